package gossip

import (
	"errors"

	"patchwork/gossip/wire"
	"patchwork/learner"
)

// ErrDamaged is what [Store.Keep] returns for a body that does not match its hash.
var ErrDamaged = errors.New("the body does not match its hash")

// Store is what a node remembers across restarts. Jobs call Read from other
// goroutines; only the goroutine that drives the node calls the rest.
type Store interface {
	// Entries lists the items kept, superseded heads included.
	Entries() []*wire.Entry
	// Keep durably stores an item in place of the one with the same kind and
	// slot. A superseded head stays readable for as long as a record names it.
	Keep(entry *wire.Entry, body []byte) error
	// Read returns up to size bytes of a kept body. The caller must not change them.
	Read(body wire.Hash, offset, size int) ([]byte, error)

	// Record returns the latest record of a span.
	Record(span wire.Span) (wire.Record, bool)
	// Put stores a record in place of the one with the same span. It may buffer.
	Put(record wire.Record)
	// Recent lists the last records written, newest first.
	Recent(limit int) []wire.Holding
}

// Data is a node's own training data. Only jobs call it, so it may be slow.
type Data interface {
	// Examples returns the node's labelled readings, by ascending sample.
	Examples() (samples []int64, readings learner.Readings, err error)
	// Labels returns each sample's target, NaN if unknown, and whether the
	// sample is held out for validation.
	Labels(samples []int64) (targets []float32, held []bool, err error)
}

// MaxExamples caps the labelled readings of one node.
const MaxExamples = 1 << 24
