package wire

import (
	"patchwork/internal/floats"
	"patchwork/topology"
)

// Share is one chunk of a node's weights after a round. With no Parts, it asks the
// receiver for that chunk of its own.
type Share struct {
	Lineage Hash `cbor:"1,keyasint"`
	Round   int  `cbor:"2,keyasint,omitempty"`
	// Rows is the sender's weight in the mean, and Work all the rows that went
	// into its weights before this round.
	Rows float64 `cbor:"3,keyasint,omitempty"`
	Work float64 `cbor:"4,keyasint,omitempty"`
	// Met is one more than the last round in which the sender took in the
	// receiver's weights.
	Met   int    `cbor:"5,keyasint,omitempty"`
	Part  int    `cbor:"6,keyasint,omitempty"`
	Parts int    `cbor:"7,keyasint"`
	Data  []byte `cbor:"8,keyasint"`
}

// Frame is what a node offers a neighbour after one stage of a lockstep method. It
// is sent even when there is nothing in it, so that nobody waits to find that out.
type Frame struct {
	_       struct{} `cbor:",toarray"`
	Lineage Hash
	// Span is zero in training, and Step otherwise.
	Span        Span
	Step, Stage int
	// Heard has the nodes that have had a say in it.
	Heard topology.Set
	Data  floats.Slice
	// Absent means that the sender takes no part in the span.
	Absent bool
}
