package wire

import (
	"patchwork/internal/floats"
	"patchwork/topology"
)

// Record is all that a node knows of one span: the latents that reached it, and
// its own answers.
type Record struct {
	Span    Span    `cbor:"1,keyasint"`
	Parcels Parcels `cbor:"2,keyasint"` // omitempty would encode them twice
	Answers Answers `cbor:"3,keyasint"`
}

// Slots returns the slots whose parcels the record has.
func (r Record) Slots() topology.Set {
	var slots topology.Set
	for _, parcel := range r.Parcels {
		slots.Add(parcel.Slot)
	}
	return slots
}

// Holding says whose parcels a node has for a span.
type Holding struct {
	_    struct{} `cbor:",toarray"`
	Span Span
	Have topology.Set
}

// Answers are the predictions for a run of samples. The zero value is what an
// untrained node has to say.
type Answers struct {
	Model Hash `cbor:"1,keyasint"`
	// Heard has one set for each sample, or a single one that holds for all. A
	// sample for which nobody was heard has no answer.
	Heard []topology.Set `cbor:"2,keyasint,omitempty"`
	// Outputs has each sample's class probabilities, or its value.
	Outputs floats.Slice `cbor:"3,keyasint,omitempty"`
}

// HeardAt returns the nodes whose readings went into the answer at a row.
func (a Answers) HeardAt(row int) topology.Set {
	if len(a.Heard) == 0 {
		return nil
	}
	return a.Heard[min(row, len(a.Heard)-1)]
}
