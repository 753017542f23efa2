package gossip

import (
	"errors"

	"patchwork/learner"
	"patchwork/topology"
)

// ErrDamaged is what [Store.Keep] returns for a body that does not match its hash.
var ErrDamaged = errors.New("the body does not match its hash")

// Store is what a node remembers across restarts. Jobs call Read from other
// goroutines; only the goroutine that drives the node calls the rest.
type Store interface {
	// Entries lists the items kept, superseded heads included.
	Entries() []*Entry
	// Keep durably stores an item in place of the one with the same kind and
	// slot. A superseded head stays readable for as long as a record names it.
	Keep(entry *Entry, body []byte) error
	// Read returns up to size bytes of a kept body. The caller must not change them.
	Read(body Hash, offset, size int) ([]byte, error)

	// Record returns the latest record of a span.
	Record(span Span) (Record, bool)
	// Put stores a record in place of the one with the same span. It may buffer.
	Put(record Record)
	// Recent lists the last records written, newest first.
	Recent(limit int) []Holding
}

// Data is a node's own training data. Only jobs call it, so it may be slow.
type Data interface {
	// Examples returns the node's labelled readings, by ascending sample.
	Examples() (samples []int64, readings learner.Readings, err error)
	// Labels returns each sample's target, NaN if unknown, and whether the
	// sample is held out for validation.
	Labels(samples []int64) (targets []float32, held []bool, err error)
}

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
	Outputs learner.Floats `cbor:"3,keyasint,omitempty"`
}

// HeardAt returns the nodes whose readings went into the answer at a row.
func (a Answers) HeardAt(row int) topology.Set {
	if len(a.Heard) == 0 {
		return nil
	}
	return a.Heard[min(row, len(a.Heard)-1)]
}
