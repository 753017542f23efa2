package wire

import (
	"time"

	"patchwork/topology"
)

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
	// Failed, FoldIn, Calls, Tardy and Warnings go into the node's report.
	Failed   bool      `cbor:"-"`
	FoldIn   bool      `cbor:"-"`
	Calls    uint64    `cbor:"-"`
	Tardy    bool      `cbor:"-"`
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
	// Links has a Link for each neighbour, dead or alive, by ascending slot. A sink gets them if it asks.
	Links []Link `cbor:"7,keyasint,omitempty"`
	// Unfetched is the bytes of the items that the node knows of and still lacks.
	Unfetched int `cbor:"8,keyasint,omitempty"`
}

// Link is what a node has measured of the path to one neighbour. Zero means not measured.
type Link struct {
	Slot int `cbor:"1,keyasint,omitempty"`
	// RoundTrip is smoothed and includes the time in queues. MinRoundTrip is that of an empty path.
	RoundTrip    time.Duration `cbor:"2,keyasint,omitempty"`
	MinRoundTrip time.Duration `cbor:"3,keyasint,omitempty"`
	// Rate is the bytes a second that the path can carry.
	Rate int `cbor:"4,keyasint,omitempty"`
	// Sent is the IP bytes that the node has sent on the link since it started, and BytesADay its recent pace.
	Sent      int64 `cbor:"5,keyasint,omitempty"`
	BytesADay int64 `cbor:"6,keyasint,omitempty"`
	// Received grows with every byte that arrives, even in the middle of a message.
	Received int64 `cbor:"-"`
	// Trouble is [WarnClone], [WarnVersion], [WarnWrongKey] or empty.
	Trouble string `cbor:"7,keyasint,omitempty"`
}
