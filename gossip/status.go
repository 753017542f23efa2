package gossip

import (
	"fmt"
	"time"

	"patchwork/topology"
)

// Codes of warnings.
const (
	WarnStore      = "store"
	WarnData       = "data"
	WarnStuck      = "sensor-stuck"
	WarnOutOfRange = "sensor-out-of-range"
	WarnDrift      = "drift"
	WarnInput      = "input"
	WarnBadReading = "bad-reading"
	WarnNoReadings = "no-readings"
	WarnClock      = "clock"
	WarnUndated    = "undated"
)

// Warning is a fault that an operator should know of.
type Warning struct {
	Code  string `cbor:"1,keyasint" json:"code"`
	Cause string `cbor:"2,keyasint" json:"cause"`
}

// Warn makes a warning that is short enough to flood.
func Warn(code string, cause error) Warning {
	return Warning{Code: code, Cause: fmt.Sprintf("%.240s", cause)}
}

// Health is the part of a report that the node's host measures.
type Health struct {
	Warnings   []Warning `cbor:"1,keyasint,omitempty"`
	BytesSent  int64     `cbor:"2,keyasint,omitempty"`
	StoreBytes int64     `cbor:"3,keyasint,omitempty"`
	// Manifest is the version of the manifest in force.
	Manifest uint64 `cbor:"4,keyasint,omitempty"`
	// Dropped counts the messages that found a link's queue full.
	Dropped int64 `cbor:"5,keyasint,omitempty"`

	// The rest is for live meshes. Time and LastReading are by the mesh's clock, and
	// ClockOffset is how far the system's is ahead of that, all in milliseconds.
	Time        int64 `cbor:"10,keyasint,omitempty"`
	LastReading int64 `cbor:"11,keyasint,omitempty"`
	ClockOffset int64 `cbor:"12,keyasint,omitempty"`
	// Readings and BadReadings count from the daemon's start.
	Readings    int64 `cbor:"13,keyasint,omitempty"`
	BadReadings int64 `cbor:"14,keyasint,omitempty"`
}

// ReadingAge returns how long before the report the node had its last live reading.
func (h Health) ReadingAge() (age time.Duration, known bool) {
	return time.Duration(max(0, h.Time-h.LastReading)) * time.Millisecond, h.LastReading > 0
}

func (h Health) textSize() int {
	size := 0
	for _, warning := range h.Warnings {
		size += 1 + len(warning.Code) + len(warning.Cause)
	}
	return size
}

// Phase is what a node is doing about training.
type Phase string

// The phases, in the order in which a run passes through them.
const (
	Idle      Phase = ""
	Fitting   Phase = "fitting"   // its encoder
	Gathering Phase = "gathering" // the others' training latents
	Training  Phase = "training"  // the head, or its part of a split net
	Waiting   Phase = "waiting"   // for others to finish the head
	Starved   Phase = "starved"   // nobody on the island has labelled readings
)

// Progress is how far a node's method has come.
type Progress struct {
	Phase Phase `cbor:"1,keyasint,omitempty"`
	// Done is the share of the phase that is over.
	Done float64 `cbor:"2,keyasint,omitempty"`
	// Training is the run that the node is training, or zero.
	Training uint64 `cbor:"3,keyasint,omitempty"`
	// Model is what the node answers with, and zero if it is not trained. Run made
	// it, from the data of Covers and the work of Trainers.
	Model    Hash         `cbor:"4,keyasint"`
	Run      uint64       `cbor:"5,keyasint,omitempty"`
	Covers   topology.Set `cbor:"6,keyasint,omitempty"`
	Trainers topology.Set `cbor:"7,keyasint,omitempty"`
	Loss     float64      `cbor:"8,keyasint,omitempty"`
	// Failed, FoldIn and Warnings go into the node's report.
	Failed   bool      `cbor:"-"`
	FoldIn   bool      `cbor:"-"`
	Warnings []Warning `cbor:"-"`
}

// Status is a node's view of itself and of its island.
type Status struct {
	Report   Report       `cbor:"1,keyasint"`
	Progress Progress     `cbor:"2,keyasint"`
	Island   topology.Set `cbor:"3,keyasint"`
	// Ordered is the last run that the operator asked for.
	Ordered uint64 `cbor:"4,keyasint,omitempty"`
	// Fetching is whether a neighbour has items that the node still lacks.
	Fetching bool `cbor:"5,keyasint,omitempty"`
	// Head is the entry of the best head that the node holds, if any.
	Head *Entry `cbor:"6,keyasint,omitempty"`
}

// SetHealth replaces the figures and warnings that come from the host.
func (n *Node) SetHealth(health Health) { n.health = health }

// Status describes the node as it is now.
func (n *Node) Status() Status {
	return Status{
		Report: n.report(), Progress: n.method.progress(), Island: n.routes().Island,
		Ordered: n.order().Run, Fetching: n.fetching(), Head: n.Held(KindHead, 0),
	}
}

// Reports returns the latest report of every other node on the island.
func (n *Node) Reports() []*Report {
	var reports []*Report
	for slot := range n.routes().Island.All() {
		if report := n.reports.bySlot[slot]; report != nil && slot != n.Self {
			reports = append(reports, report)
		}
	}
	return reports
}
