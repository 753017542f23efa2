package wire

import (
	"bytes"
	"cmp"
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
	KindLabels               // the labels that sinks gave to one node
	KindOrder                // the operator's last order to train
	KindHead                 // the best head
	KindTable                // one node's encoder and training latents
	KindPart                 // what one node alone learned under another method
	kinds
)

// MaxItem caps the size of an item's body.
const MaxItem = 256 << 20

// Entry describes an item well enough to tell whether it is worth fetching. A
// catalogue holds the best item of each kind and slot. Entries never change.
type Entry struct {
	Kind Kind `cbor:"1,keyasint,omitempty"`
	// Slot is the node that the item belongs to, or zero for a kind of which the
	// mesh has only one.
	Slot    int    `cbor:"2,keyasint,omitempty"`
	Version uint64 `cbor:"3,keyasint,omitempty"`
	Body    Hash   `cbor:"4,keyasint"`
	Size    int    `cbor:"5,keyasint"`
	// Run is the training run that the item was made for.
	Run uint64 `cbor:"6,keyasint,omitempty"`
	// Encoders are those in a table, newest first.
	Encoders []EncoderID `cbor:"7,keyasint,omitempty"`

	// A head names the nodes whose data it learned from, and its validation loss.
	// Its author signs them.
	Covers    topology.Set `cbor:"8,keyasint,omitempty"`
	Loss      float64      `cbor:"9,keyasint,omitempty"`
	Author    int          `cbor:"10,keyasint,omitempty"`
	Signature []byte       `cbor:"11,keyasint,omitempty"`
}

// Key is an item's place in the catalogue.
type Key struct {
	Kind Kind
	Slot int
}

func (e *Entry) Key() Key { return Key{e.Kind, e.Slot} }

func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Slot, other.Slot))
}

func (e *Entry) Digest() uint64 {
	return Scramble(uint64(e.Kind), uint64(e.Slot), e.Version, binary.LittleEndian.Uint64(e.Body[:]))
}

// Beats reports whether e should replace other, which may be nil. The order is
// total, so all nodes that have met end with the same item. Heads go by the
// current members covered, then run, then loss.
func (e *Entry) Beats(other *Entry, members topology.Set) bool {
	return other == nil || cmp.Or(
		cmp.Compare(e.Covers.Intersect(members).Len(), other.Covers.Intersect(members).Len()),
		cmp.Compare(e.Version, other.Version),
		cmp.Compare(other.Loss, e.Loss),
		bytes.Compare(e.Body[:], other.Body[:]),
	) > 0
}

// Signed returns the bytes that Signature signs.
func (e *Entry) Signed() []byte {
	unsigned := *e
	unsigned.Signature = nil
	return append([]byte("patchwork entry 1\n"), Marshal(unsigned)...)
}

// MaxRun keeps a garbage run or version from wrapping round when it is counted up.
const MaxRun = 1 << 48

// Plausible checks what can be checked without the body.
func (e *Entry) Plausible(slots int) bool {
	shared := e.Kind == KindManifest || e.Kind == KindOrder || e.Kind == KindHead
	return e.Kind < kinds && e.Slot >= 0 && e.Slot < slots && (!shared || e.Slot == 0) &&
		e.Size > 0 && e.Size <= MaxItem && e.Version < MaxRun && e.Run < MaxRun &&
		len(e.Encoders) <= MaxTableEncoders && !slices.Contains(e.Encoders, 0) &&
		len(e.Covers) <= slots && len(e.Signature) <= 64 &&
		(e.Kind == KindHead || len(e.Covers) == 0) && e.Loss >= 0 && !math.IsInf(e.Loss, 0)
}

// MaxTableEncoders allows a new encoder beside the one that the head names.
const MaxTableEncoders = 2
