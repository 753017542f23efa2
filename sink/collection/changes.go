package collection

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

// change is what one page did. The list of them lets a command see what any other
// has collected.
type change struct {
	_ struct{} `cbor:",toarray"`
	// Gained are the spans whose fused answers may have changed. To those of Seconded
	// it only added a node's own answers, the same as another's.
	Gained, Seconded []wire.Span
}

func addChange(tx *bolt.Tx, c change) error {
	bucket := tx.Bucket(changesBucket)
	bucket.FillPercent = 1 // keys only ever rise
	number, err := bucket.NextSequence()
	return cmp.Or(err, bucket.Put(boltfile.Key(number), boltfile.Seal(c)))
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
		runs, err := c.changedRuns(revision, own)
		if err != nil {
			yield(Sample{}, err)
			return
		}
		for _, query := range cover(runs) {
			query.Own = own
			for sample, err := range c.Samples(query) {
				if !yield(sample, err) || err != nil {
					return
				}
			}
		}
	}
}

// changedRuns returns runs of samples, as queries. A run takes in the emptiness
// between its spans, so that live samples, which never touch, are read together.
func (c *Collection) changedRuns(revision *uint64, own bool) (runs []Query, err error) {
	err = c.view(func(tx *bolt.Tx) error {
		changes, spans := tx.Bucket(changesBucket).Cursor(), tx.Bucket(answersBucket).Cursor()
		for key, value := changes.Seek(boltfile.Key(*revision + 1)); key != nil; key, value = changes.Next() {
			change, err := boltfile.Unseal[change](value)
			if err != nil {
				return err
			}
			if own {
				change.Gained = append(change.Gained, change.Seconded...)
			}
			for _, span := range change.Gained {
				run := Query{From: span.First, To: span.End()}
				spans.Seek(boltfile.SpanKey(span))
				if following, _ := spans.Next(); following != nil {
					run.To = max(run.To, spanOf(following).First)
				}
				runs = append(runs, run)
			}
			*revision = binary.BigEndian.Uint64(key)
		}
		return nil
	})
	return runs, err
}

// cover sorts runs, and joins those that touch.
func cover(runs []Query) (joined []Query) {
	slices.SortFunc(runs, func(a, b Query) int { return cmp.Compare(a.From, b.From) })
	for _, run := range runs {
		if last := len(joined) - 1; last >= 0 && run.From <= joined[last].To {
			joined[last].To = max(joined[last].To, run.To)
		} else {
			joined = append(joined, run)
		}
	}
	return joined
}
