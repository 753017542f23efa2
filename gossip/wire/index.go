package wire

import (
	"cmp"
	"slices"

	"patchwork/topology"
)

// Cursor is how much of one store a sink has seen. A store numbers its writes from 1,
// and the cursor goes by those numbers, because a late latent rewrites an old sample.
//
// A store that is restored from an image uses the same numbers again for other
// records. So each run of a daemon writes under a new random epoch, and the cursor
// names the epoch of the last write that it knows of.
type Cursor struct {
	Store uint64 `cbor:"1,keyasint,omitempty"`
	// Seen is ascending, and its ranges do not touch. Transfers go newest first, so
	// each one that is cut short leaves a hole.
	Seen []Range `cbor:"2,keyasint,omitempty"`
	// Epoch is zero for writes that were made before stores had epochs.
	Epoch uint64 `cbor:"3,keyasint,omitempty"`
}

// Range is the writes First to Last, both included.
type Range struct {
	_           struct{} `cbor:",toarray"`
	First, Last uint64
}

// Last returns the last write that the cursor has seen, or zero.
func (c Cursor) Last() uint64 {
	if len(c.Seen) == 0 {
		return 0
	}
	return c.Seen[len(c.Seen)-1].Last
}

// UpTo returns the cursor without the writes after last.
func (c Cursor) UpTo(last uint64) Cursor {
	var seen []Range
	for _, r := range c.Seen {
		if r.First <= last {
			seen = append(seen, Range{First: r.First, Last: min(r.Last, last)})
		}
	}
	c.Seen = seen
	return c
}

// With returns the cursor after the index that answered it has been stored.
func (c Cursor) With(index *Index) Cursor {
	next := Cursor{Store: index.Store, Epoch: index.Epoch}
	ranges := append(c.UpTo(index.Common).Seen, index.Listed)
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	for _, r := range ranges {
		last := len(next.Seen) - 1
		if last >= 0 && r.First <= next.Seen[last].Last+1 {
			next.Seen[last].Last = max(next.Seen[last].Last, r.Last)
		} else if r.First <= r.Last {
			next.Seen = append(next.Seen, r)
		}
	}
	return next
}

// Find returns the range that has a write, if one does.
func (c Cursor) Find(write uint64) (Range, bool) {
	i, _ := slices.BinarySearchFunc(c.Seen, write, func(r Range, write uint64) int {
		return cmp.Compare(r.Last, write)
	})
	if i < len(c.Seen) && c.Seen[i].First <= write {
		return c.Seen[i], true
	}
	return Range{}, false
}

// List asks for the newest records that a cursor has not seen.
type List struct {
	Cursor Cursor `cbor:"1,keyasint"`
	// Lines is the most records to list. The node lists at least one if there is any,
	// and no more than [MaxPage] or than fit in [MaxPageBytes].
	Lines int `cbor:"2,keyasint"`
}

// Index is one page of a store's records, newest first.
type Index struct {
	Store uint64    `cbor:"1,keyasint"`
	Lines []Summary `cbor:"2,keyasint,omitempty"`
	// Listed is the writes that the cursor and this page cover between them. It ends
	// at the store's last write, and on the last page it starts at 1.
	Listed Range `cbor:"3,keyasint"`
	// Gap, on the last page, says that records were dropped before the sink saw them.
	Gap *Gap `cbor:"4,keyasint,omitempty"`
	// Epoch is that of the store's last write.
	Epoch uint64 `cbor:"5,keyasint,omitempty"`
	// Common is the last write up to which the cursor holds for this store. It is less
	// than the cursor's last if the store has been restored or replaced.
	Common uint64 `cbor:"6,keyasint,omitempty"`
}

// Gap tells of records that a full store dropped.
type Gap struct {
	// Every sample of the dropped records is below Before.
	Before int64 `cbor:"1,keyasint"`
}

// Summary tells a sink enough of a record to skip what it has from another node.
// Stores keep it in this form.
type Summary struct {
	_     struct{} `cbor:",toarray"`
	Write uint64
	Span  Span
	// Model is the head that answered. Read has the slots whose parcels it used, which therefore come from its
	// encoders.
	// Unread are the other parcels that have latents.
	Model        Hash
	Read, Unread topology.Set
	// Answers is the hash of the record's answers.
	Answers Hash
}

// Pick asks for parts of a listed record. The reply has a record for each pick,
// which is empty if the record has since been revised or dropped.
type Pick struct {
	Write   uint64       `cbor:"1,keyasint"`
	Parcels topology.Set `cbor:"2,keyasint,omitempty"`
	Answers bool         `cbor:"3,keyasint,omitempty"`
	// From and To select the rows from..to of the record's span. A zero To selects all.
	From int `cbor:"4,keyasint,omitempty"`
	To   int `cbor:"5,keyasint,omitempty"`
}
