package wire

import (
	"cmp"
	"slices"

	"patchwork/topology"
)

// Cursor is how much of one store a sink has seen. It goes by write sequence and
// not by sample, because a late latent rewrites an old sample.
type Cursor struct {
	Store uint64 `cbor:"1,keyasint,omitempty"`
	// Seen is ascending, and its ranges do not touch. Transfers go newest first, so
	// each one that is cut short leaves a hole.
	Seen []Range `cbor:"2,keyasint,omitempty"`
}

// Range is the writes First to Last, both included. The first write is number 1.
type Range struct {
	_           struct{} `cbor:",toarray"`
	First, Last uint64
}

// For returns the cursor if it is about a store whose last write is given, and
// otherwise one that has seen nothing. A cursor that is ahead of its store is
// about a life that a restored card has forgotten.
func (c Cursor) For(store, last uint64) Cursor {
	if c.Store != store || len(c.Seen) > 0 && c.Seen[len(c.Seen)-1].Last > last {
		return Cursor{Store: store}
	}
	return c
}

// With returns the cursor after a page of an index has been stored.
func (c Cursor) With(index *Index) Cursor {
	next := Cursor{Store: index.Store}
	ranges := append([]Range{index.Listed}, c.For(index.Store, index.Listed.Last).Seen...)
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	for _, r := range ranges {
		if last := len(next.Seen) - 1; last >= 0 && r.First <= next.Seen[last].Last+1 {
			next.Seen[last].Last = max(next.Seen[last].Last, r.Last)
		} else if r.First <= r.Last {
			next.Seen = append(next.Seen, r)
		}
	}
	return next
}

// Find returns the range that has a write, if one does.
func (c Cursor) Find(write uint64) (Range, bool) {
	i, _ := slices.BinarySearchFunc(c.Seen, write, func(r Range, write uint64) int { return cmp.Compare(r.Last, write) })
	if i < len(c.Seen) && c.Seen[i].First <= write {
		return c.Seen[i], true
	}
	return Range{}, false
}

// List asks for the newest records that a cursor has not seen.
type List struct {
	Cursor Cursor `cbor:"1,keyasint"`
	// Bytes is about how much the listed records may weigh in all.
	Bytes int `cbor:"2,keyasint"`
}

// Index is one page of a store's records, newest first.
type Index struct {
	Store uint64    `cbor:"1,keyasint"`
	Lines []Summary `cbor:"2,keyasint,omitempty"`
	// Listed is the writes that the cursor and this page cover between them. The
	// last page's starts at 1.
	Listed Range `cbor:"3,keyasint"`
	// Gap, on the last page, says that records went before the cursor saw them.
	Gap *Gap `cbor:"4,keyasint,omitempty"`
}

// Gap tells of records that a full store dropped.
type Gap struct {
	// Before is a sample after all of theirs.
	Before int64 `cbor:"1,keyasint"`
}

// Summary tells a sink enough of a record to skip what it has from another node.
type Summary struct {
	_     struct{} `cbor:",toarray"`
	Write uint64
	Span  Span
	// Model answered from the parcels of Read, which therefore have its encoders.
	// Unread are the other parcels that have latents.
	Model        Hash
	Read, Unread topology.Set
	// Answers is the hash of the record's answers.
	Answers Hash
}

// Pick asks for parts of a listed record. The reply has a record for each pick,
// empty if the record has since been revised or dropped.
type Pick struct {
	_       struct{} `cbor:",toarray"`
	Write   uint64
	Parcels topology.Set
	Answers bool
}
