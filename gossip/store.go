package gossip

import (
	"errors"

	"patchwork/gossip/wire"
)

// ErrDamaged is what [Store.Keep] returns for a body that does not match its hash.
var ErrDamaged = errors.New("the body does not match its hash")

// Store is what a node remembers across restarts: the catalogue's items, and its records. Jobs call it too, so it must
// be safe for concurrent use. Keep and Put must not wait for a disk.
type Store interface {
	// Entries lists the items kept, superseded heads included.
	Entries() []*wire.Entry
	// Keep stores an item in place of the one with the same key. A superseded head stays readable for as long as a
	// record names it.
	Keep(entry *wire.Entry, body []byte) error
	// Refusal returns why Keep would now refuse any item but a manifest, or nil.
	Refusal() error
	// Read returns up to size bytes of a kept body. The caller must not change them.
	Read(body wire.Hash, offset, size int) ([]byte, error)

	// Record returns the latest record of a span.
	Record(span wire.Span) (wire.Record, bool)
	// Put stores a record in place of the one with the same span.
	Put(record wire.Record)
	// Holdings lists up to limit shared spans ([wire.Holding.Shared]) that start in [from, to), newest first.
	Holdings(from, to int64, limit int) []wire.Holding
	// Summarise returns the digest of all the shared spans that start in [from, to), over the narrowest stretch
	// that has them all. If there are none, it returns the zero stretch.
	Summarise(from, to int64) wire.Stretch
	// Floor returns the sample before which the store has no room for records.
	Floor() int64
}
