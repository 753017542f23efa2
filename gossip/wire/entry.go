package wire

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/binary"
	"math"
	"slices"

	"patchwork/topology"
)

// Kind is what an item of the catalogue holds. The values are stored.
type Kind uint8

// The kinds, in the order in which a node fetches them.
const (
	KindManifest Kind = iota // the signed manifest
	KindLabels               // one batch of labels from a sink
	KindOrder                // the operator's last order to train
	KindHead                 // the best head
	KindTable                // one node's encoder and training latents
	KindPart                 // what one node alone learned, which under relay is its earlier encoders
	kinds
)

// The limits of an entry.
const (
	// MaxItem caps the size of an item's body.
	MaxItem = 256 << 20
	// MaxRun keeps a garbage run or version from wrapping round when it is counted up.
	MaxRun = 1 << 48
	// MaxOwnRuns caps the runs that a mesh starts by itself after one order. It is therefore also the most by which a
	// member can raise the number of the operator's next order.
	MaxOwnRuns = 1 << 12
	// MaxTableEncoders allows a new encoder beside the one that the head names.
	MaxTableEncoders = 2
)

// Entry describes an item well enough to tell whether it is worth fetching. A catalogue holds the best item under each
// [Key]. Entries never change.
type Entry struct {
	Kind Kind `cbor:"1,keyasint,omitempty"`
	// Slot is the node that the item belongs to, or zero if it belongs to the whole mesh.
	Slot    int    `cbor:"2,keyasint,omitempty"`
	Version uint64 `cbor:"3,keyasint,omitempty"`
	Body    Hash   `cbor:"4,keyasint"`
	Size    int    `cbor:"5,keyasint"`
	// Run is the training run that the item was made for.
	Run uint64 `cbor:"6,keyasint,omitempty"`
	// Encoders are those in a table, newest first.
	Encoders []EncoderID `cbor:"7,keyasint,omitempty"`
	// Rows is the number of samples in a table.
	Rows int `cbor:"14,keyasint,omitempty"`
	// A head names the nodes whose data it learned from, and its validation loss.
	Covers topology.Set `cbor:"8,keyasint,omitempty"`
	Loss   float64      `cbor:"9,keyasint,omitempty"`

	// Author is the node that signed the item, unless Sink is the key of the sink or the operator that did.
	Author    int               `cbor:"10,keyasint,omitempty"`
	Signature []byte            `cbor:"11,keyasint,omitempty"`
	Sink      ed25519.PublicKey `cbor:"12,keyasint,omitempty"`
	// Epoch is the [Keyring.Epoch] in which a node signed the item.
	Epoch uint64 `cbor:"13,keyasint,omitempty"`
	// Rollback is the version under which the operator last chose a head. Every head that is trained afterwards
	// inherits it.
	Rollback uint64 `cbor:"20,keyasint,omitempty"`
}

// Chosen reports whether the entry, which may be nil, is of an earlier head that the operator has put back in use.
func (e *Entry) Chosen() bool { return e != nil && e.Kind == KindHead && e.Sink != nil }

// Key is an item's place in the catalogue.
type Key struct {
	Kind Kind
	Slot int
	// Batch is the hash of the body of a batch of labels, and zero for other items. Each batch has a place of its
	// own, so none can displace another.
	Batch Hash
}

// Key returns the entry's place in the catalogue.
func (e *Entry) Key() Key {
	if e.Kind == KindLabels && e.Sink != nil {
		return Key{Kind: e.Kind, Batch: e.Body}
	}
	return Key{Kind: e.Kind, Slot: e.Slot}
}

// Compare orders keys by how urgently their items are needed.
func (k Key) Compare(other Key) int {
	return cmp.Or(
		cmp.Compare(k.Kind, other.Kind),
		cmp.Compare(k.Slot, other.Slot),
		bytes.Compare(k.Batch[:], other.Batch[:]),
	)
}

// Digest tells the entry from any other under the same key.
func (e *Entry) Digest() uint32 {
	return uint32(Scramble(uint64(e.Kind), uint64(e.Slot), e.Epoch, e.Version, binary.LittleEndian.Uint64(e.Body[:])))
}

// Beats reports whether e should replace other, which may be nil. The order is total, so all nodes that have met end
// with the same item.
//
// The epoch counts first, so whatever members make after a revocation replaces whatever the revoked device made. Heads
// then go by the last rollback, so that none from before it returns. After that they go by the number of current
// members that they cover, then by run, then by loss.
func (e *Entry) Beats(other *Entry, members topology.Set) bool {
	return other == nil || cmp.Or(
		cmp.Compare(e.Epoch, other.Epoch),
		cmp.Compare(e.Rollback, other.Rollback),
		cmp.Compare(e.Covers.Intersect(members).Len(), other.Covers.Intersect(members).Len()),
		cmp.Compare(e.Version, other.Version),
		cmp.Compare(other.Loss, e.Loss),
		bytes.Compare(e.Body[:], other.Body[:]),
		cmp.Compare(len(e.Signature), len(other.Signature)),
	) > 0
}

// Plausible checks what can be checked without the body or any key, in a mesh of so many slots.
func (e *Entry) Plausible(slots int) bool {
	ownedByMesh := e.Kind == KindManifest || e.Kind == KindOrder || e.Kind == KindHead
	switch {
	case e.Kind >= kinds || e.Slot < 0 || e.Slot >= slots || (ownedByMesh && e.Slot != 0):
		return false
	case e.Size <= 0 || e.Size > MaxItem || e.Version >= MaxRun || e.Run >= MaxRun:
		return false
	case len(e.Encoders) > MaxTableEncoders || slices.Contains(e.Encoders, 0):
		return false
	case len(e.Signature) > ed25519.SignatureSize || len(e.Sink) > ed25519.PublicKeySize:
		return false
	case e.Kind == KindHead:
		return len(e.Covers) <= slots && e.Loss >= 0 && !math.IsInf(e.Loss, 0) && e.Rollback <= e.Version
	}
	return len(e.Covers) == 0 && e.Loss == 0 && e.Rollback == 0
}

// FitsOrder reports whether an item can have been made under the given order, whose run is zero if it is not known.
// Only a head or a table may be of a later run, because the mesh starts runs by itself: to fold in late nodes, and to
// learn from new readings where it needs no labels.
func (e *Entry) FitsOrder(ordered uint64) bool {
	switch {
	case e.Kind <= KindOrder || e.Chosen():
		return true
	case e.Kind == KindHead:
		return max(e.Run, e.Version) <= ordered+MaxOwnRuns
	case e.Kind == KindTable, ordered == 0:
		return e.Run <= ordered+MaxOwnRuns
	}
	return e.Run <= ordered
}
