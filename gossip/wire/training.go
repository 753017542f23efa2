package wire

import (
	"patchwork/internal/floats"
	"patchwork/topology"
)

// Signal says what a [Share] or a [Frame] is for. Only an Offer carries data.
type Signal uint8

// The signals.
const (
	Offer    Signal = iota // the sender's result for the step
	Reminder               // the sender still lacks the receiver's result for the step
	Delayed                // the sender has no result for the step yet, because it is waiting for another node
	Absent                 // the sender takes no part in the span
)

// Share announces a node's weights after a round of training. The receiver fetches them if it has a use for them.
type Share struct {
	Signal Signal `cbor:"1,keyasint,omitempty"`
	// Lineage names the weights and inputs that the run started from. Only shares of one lineage are averaged.
	Lineage Hash `cbor:"2,keyasint"`
	Round   int  `cbor:"3,keyasint,omitempty"`
	// Rows is the sender's weight in the mean. It is zero, and there are no Weights, if the sender has only just taken
	// over a partner's weights.
	Rows float64 `cbor:"4,keyasint,omitempty"`
	// Work sums the rows of all earlier rounds that went into the weights.
	Work float64 `cbor:"5,keyasint,omitempty"`
	// Mixed is one more than the last round in which the sender took in the receiver's weights.
	Mixed int `cbor:"6,keyasint,omitempty"`
	// Partners lists the nodes that the sender expects to average with in this round.
	Partners []Partner `cbor:"7,keyasint,omitempty"`
	Weights  *Blob     `cbor:"8,keyasint,omitempty"`
}

// Partner is a node and its weight in a mean.
type Partner struct {
	_    struct{} `cbor:",toarray"`
	Slot int
	Rows int
}

// Frame is what a node offers a neighbour after one stage of a lockstep method. It is sent even when it has no data,
// so that the neighbour does not wait to find that out.
type Frame struct {
	Signal  Signal `cbor:"1,keyasint,omitempty"`
	Lineage Hash   `cbor:"2,keyasint"`
	// Span is zero in training, and Step is zero in prediction.
	Span  Span `cbor:"3,keyasint"`
	Step  int  `cbor:"4,keyasint,omitempty"`
	Stage int  `cbor:"5,keyasint,omitempty"`
	// Heard has the nodes whose readings or losses went into Data.
	Heard topology.Set `cbor:"6,keyasint,omitempty"`
	Data  floats.Slice `cbor:"7,keyasint,omitempty"`
}
