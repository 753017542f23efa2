package wire

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"patchwork/topology"
)

// Report is what a node tells the whole mesh about itself. Its state, which is what [Report.SameState] compares,
// steers other nodes and is flooded at once. Its health is only for the operator, and travels with other traffic.
type Report struct {
	Slot int `cbor:"1,keyasint,omitempty"`
	// Version rises with each change of state, and Revision with each later change of health.
	Version  uint64 `cbor:"2,keyasint,omitempty"`
	Revision uint32 `cbor:"10,keyasint,omitempty"`
	// Links are the neighbours that it hears.
	Links topology.Set `cbor:"3,keyasint,omitempty"`
	// Rate is the bytes a second of its slowest link, or zero if none is slow. Delay is the milliseconds that its
	// longest link takes one way. Both are rounded, so that they seldom change.
	Rate  int `cbor:"11,keyasint,omitempty"`
	Delay int `cbor:"12,keyasint,omitempty"`
	// Training is the run whose head it is training, or zero.
	Training uint64 `cbor:"4,keyasint,omitempty"`
	// Unfit means that its store or its last run failed, so nobody should rely on it.
	Unfit bool `cbor:"5,keyasint,omitempty"`
	// Model is what it answers with, and Run the run that made that model.
	Model Hash   `cbor:"6,keyasint"`
	Run   uint64 `cbor:"7,keyasint,omitempty"`
	// FoldIn asks for the tables to be sent to the crew. The node holds one that the head has not learned from, and
	// most nodes of a large mesh will never see that table.
	FoldIn bool `cbor:"9,keyasint,omitempty"`
	// Calls is the run for which it asks every node to publish its latest readings, or zero. Only a mesh that predicts
	// its own sensors heeds that, and only for the run that comes next.
	Calls uint64 `cbor:"15,keyasint,omitempty"`
	// Tardy means that its latents come later than the others' or not at all, so no bundle should wait for them.
	Tardy bool `cbor:"13,keyasint,omitempty"`
	// Watched means that a sink is asking it about its island, so every node should keep its report fresh.
	Watched bool   `cbor:"14,keyasint,omitempty"`
	Health  Health `cbor:"8,keyasint"`
}

// Digest tells the report's state from every other state of the node.
func (r *Report) Digest() uint32 { return uint32(Scramble(uint64(r.Slot), r.Version)) }

// Follows reports whether r is later than other, which may be nil.
func (r *Report) Follows(other *Report) bool {
	return other == nil || cmp.Or(cmp.Compare(r.Version, other.Version), cmp.Compare(r.Revision, other.Revision)) > 0
}

// SameState reports whether two reports of one node agree on its state.
func (r *Report) SameState(other *Report) bool {
	return r.Links.Equal(other.Links) && r.Rate == other.Rate && r.Delay == other.Delay &&
		r.Training == other.Training && r.Unfit == other.Unfit && r.Model == other.Model &&
		r.FoldIn == other.FoldIn && r.Calls == other.Calls && r.Tardy == other.Tardy && r.Watched == other.Watched
}

// Codes of warnings.
const (
	WarnStore      = "store"
	WarnData       = "data"
	WarnStuck      = "sensor-stuck"
	WarnOutOfRange = "sensor-out-of-range"
	WarnSuspect    = "sensor-suspect"
	WarnDrift      = "drift"
	WarnInput      = "input"
	WarnBadReading = "bad-reading"
	WarnBadValue   = "bad-value"
	WarnNoReadings = "no-readings"
	WarnClock      = "clock"
	WarnClone      = "clone"
	WarnVersion    = "version"
	WarnWrongKey   = "wrong-key"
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
	// PassedOver counts the messages that were no readings for this node.
	PassedOver int64 `cbor:"20,keyasint,omitempty"`
	// LateReadings counts those of the Readings that came after their window had been answered.
	LateReadings int64 `cbor:"31,keyasint,omitempty"`
}

// ReadingAge returns how long before the report the node had its last live reading.
func (h Health) ReadingAge() (age time.Duration, known bool) {
	return time.Duration(max(0, h.Time-h.LastReading)) * time.Millisecond, h.LastReading > 0
}

// SameWarnings reports whether two healths have warnings of the same codes.
func (h Health) SameWarnings(other Health) bool {
	return slices.EqualFunc(h.Warnings, other.Warnings, func(a, b Warning) bool { return a.Code == b.Code })
}

// TextSize returns the bytes of the warnings.
func (h Health) TextSize() int {
	size := 0
	for _, warning := range h.Warnings {
		size += 1 + len(warning.Code) + len(warning.Cause)
	}
	return size
}
