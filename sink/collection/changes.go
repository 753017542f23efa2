package collection

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

// maxChanges is how many changes the file keeps. It trades space against the chance that
// a reader falls so far behind that it must read all samples again.
const maxChanges = 1024

// change is what one transaction did. The list of them lets a command see what any other
// has collected.
type change struct {
	// Gained covers the spans whose fused answers may have changed.
	Gained []sampleRange `cbor:"4,keyasint,omitempty"`
	// Seconded covers the spans that only got a node's own answers, the same as another's.
	Seconded []sampleRange `cbor:"5,keyasint,omitempty"`
	// Rerun covers the samples that a newly added head can answer.
	Rerun sampleRange `cbor:"3,keyasint"`
}

// ranges returns the samples whose fused answers the change touches, and with own those whose nodes' answers it does.
func (c change) ranges(own bool) []sampleRange {
	ranges := slices.Clone(c.Gained)
	if own {
		ranges = append(ranges, c.Seconded...)
	}
	if c.Rerun.From < c.Rerun.To {
		ranges = append(ranges, c.Rerun)
	}
	return ranges
}

// cover returns the ranges of some stored spans. Each reaches to the spans before and after it, so that live samples,
// which never touch, make one range.
func cover(tx *bolt.Tx, spans []wire.Span) []sampleRange {
	ranges, cursor := make([]sampleRange, len(spans)), tx.Bucket(answersBucket).Cursor()
	for i, span := range spans {
		ranges[i] = sampleRange{From: span.First, To: span.End()}
		key := boltfile.SpanKey(span)
		cursor.Seek(key)
		if before, _ := cursor.Prev(); before != nil {
			ranges[i].From = min(span.First, spanOf(before).End())
		}
		cursor.Seek(key)
		if after, _ := cursor.Next(); after != nil {
			ranges[i].To = max(span.End(), spanOf(after).First)
		}
	}
	return join(ranges)
}

// sampleRange is the samples from From up to but excluding To.
type sampleRange struct {
	_        struct{} `cbor:",toarray"`
	From, To int64
}

// with returns the smallest range that covers both.
func (r sampleRange) with(other sampleRange) sampleRange {
	if r.From >= r.To {
		return other
	}
	return sampleRange{From: min(r.From, other.From), To: max(r.To, other.To)}
}

func addChange(tx *bolt.Tx, c change) error {
	bucket := tx.Bucket(changesBucket)
	bucket.FillPercent = 1 // Its keys only ever rise.
	number, err := bucket.NextSequence()
	if err == nil && number > maxChanges {
		err = bucket.Delete(boltfile.Key(number - maxChanges))
	}
	return cmp.Or(err, bucket.Put(boltfile.Key(number), boltfile.Seal(c)), unmark(tx, c))
}

// Revision counts the changes to the collection so far.
func (c *Collection) Revision() (revision uint64, err error) {
	err = c.view(func(tx *bolt.Tx) error {
		revision = tx.Bucket(changesBucket).Sequence()
		return nil
	})
	return revision, err
}

// Changed yields, in order, the samples that may have changed after a revision, and
// moves the revision on. With own, it yields the nodes' own answers too.
func (c *Collection) Changed(revision *uint64, own bool) iter.Seq2[Sample, error] {
	return func(yield func(Sample, error) bool) {
		var ranges []sampleRange
		err := c.view(func(tx *bolt.Tx) (err error) {
			ranges, err = changedSince(tx, *revision, own)
			*revision = tx.Bucket(changesBucket).Sequence()
			return err
		})
		if err != nil {
			yield(Sample{}, err)
			return
		}
		for _, r := range join(ranges) {
			for sample, err := range c.Samples(Query{From: r.From, To: r.To, Own: own}) {
				if !yield(sample, err) || err != nil {
					return
				}
			}
		}
	}
}

// changedSince returns the ranges that have changed after a revision.
func changedSince(tx *bolt.Tx, revision uint64, own bool) ([]sampleRange, error) {
	var ranges []sampleRange
	changes := tx.Bucket(changesBucket).Cursor()
	key, value := changes.Seek(boltfile.Key(revision + 1))
	if key != nil && binary.BigEndian.Uint64(key) > revision+1 {
		return []sampleRange{{To: math.MaxInt64}}, nil // The changes in between are forgotten.
	}
	for ; key != nil; key, value = changes.Next() {
		change, err := boltfile.Unseal[change](value)
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, change.ranges(own)...)
	}
	return ranges, nil
}

// join sorts ranges, and joins those that touch.
func join(ranges []sampleRange) (joined []sampleRange) {
	slices.SortFunc(ranges, func(a, b sampleRange) int { return cmp.Compare(a.From, b.From) })
	for _, r := range ranges {
		if last := len(joined) - 1; last >= 0 && r.From <= joined[last].To {
			joined[last] = joined[last].with(r)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

// without returns what is left of some ranges once others are taken out. Both must have been joined.
func without(ranges, holes []sampleRange) (left []sampleRange) {
	for _, r := range ranges {
		for len(holes) > 0 && holes[0].To <= r.From {
			holes = holes[1:]
		}
		for _, hole := range holes {
			if hole.From >= r.To {
				break
			}
			if hole.From > r.From {
				left = append(left, sampleRange{From: r.From, To: hole.From})
			}
			r.From = hole.To
		}
		if r.From < r.To {
			left = append(left, r)
		}
	}
	return left
}
