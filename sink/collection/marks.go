package collection

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

// marksBucket maps each [Mark] to the ranges of samples that bear it. It is made with the first mark.
var marksBucket = []byte("marks")

// pruneBatch is how many spans one transaction deletes. It trades the cost of syncing the file against the time that
// other commands wait for it.
const pruneBatch = 16 << 10

// Mark is something that has been done with a sample's answers. A sample loses its marks when its answers change.
type Mark string

// The marks. Their values are stored.
const (
	// Exported answers have been written out for a program, so the collection's copy is not the only one.
	Exported Mark = "exported"
	// Delivered answers have gone to a reader who asks only for what is new. DeliveredOwn is the same for the nodes'
	// own answers.
	Delivered    Mark = "delivered"
	DeliveredOwn Mark = "delivered own"
)

// Pass is one reading of some of the collection's samples, which can then be marked.
type Pass struct {
	collection *Collection
	query      Query
	ranges     []sampleRange
	revision   uint64
}

// Begin starts a pass over the samples that a query selects, except those that bear a mark. The mark may be empty. The
// samples that are left out cost nothing.
func (c *Collection) Begin(query Query, except Mark) (*Pass, error) {
	p := &Pass{collection: c, query: query}
	err := c.view(func(tx *bolt.Tx) error {
		marked, err := optional[[]sampleRange](tx, marksBucket, []byte(except))
		p.ranges = without([]sampleRange{{From: query.From, To: cmp.Or(query.To, math.MaxInt64)}}, marked)
		p.revision = tx.Bucket(changesBucket).Sequence()
		return err
	})
	return p, err
}

// Samples yields the samples of the pass, in order.
func (p *Pass) Samples() iter.Seq2[Sample, error] {
	return func(yield func(Sample, error) bool) {
		query := p.query
		for _, r := range p.ranges {
			query.From, query.To = r.From, r.To
			for sample, err := range p.collection.Samples(query) {
				if !yield(sample, err) || err != nil {
					return
				}
			}
		}
	}
}

// Mark marks the samples of the pass, except those that have changed since it began.
func (p *Pass) Mark(marks ...Mark) error {
	if len(marks) == 0 || len(p.ranges) == 0 {
		return nil
	}
	return p.collection.update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(marksBucket)
		if err != nil {
			return err
		}
		for _, mark := range marks {
			changed, err := changedSince(tx, p.revision, mark == DeliveredOwn)
			err = cmp.Or(err, revise(bucket, []byte(mark), false, func(marked []sampleRange) []sampleRange {
				return join(append(marked, without(p.ranges, join(changed))...))
			}))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// unmark takes the marks off the samples that a change touches.
func unmark(tx *bolt.Tx, c change) error {
	bucket := tx.Bucket(marksBucket)
	for _, mark := range []Mark{Exported, Delivered, DeliveredOwn} {
		if bucket == nil || bucket.Get([]byte(mark)) == nil {
			continue
		}
		err := revise(bucket, []byte(mark), false, func(marked []sampleRange) []sampleRange {
			return without(marked, join(c.ranges(mark == DeliveredOwn)))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Pruned counts the samples that pruning has dropped, and those that it has spared because they are not exported.
type Pruned struct {
	Dropped int `json:"dropped"`
	Spared  int `json:"spared"`
}

// Prune drops the latents and answers of the spans that lie between two samples. It spares those that are not
// [Exported], unless it is told to drop all. The file does not shrink, and later answers take the freed space.
func (c *Collection) Prune(from, to int64, all bool) (pruned Pruned, err error) {
	last, err := c.Last()
	next := boltfile.Key(uint64(from))
	for err == nil && last > 0 && next != nil {
		err = c.update(func(tx *bolt.Tx) error {
			exported, err := optional[[]sampleRange](tx, marksBucket, []byte(Exported))
			var doomed [][]byte
			cursor := tx.Bucket(answersBucket).Cursor()
			key, _ := cursor.Seek(next)
			for ; key != nil && spanOf(key).End() <= to && len(doomed) < pruneBatch; key, _ = cursor.Next() {
				span := spanOf(key)
				if all || covers(exported, span) {
					doomed = append(doomed, slices.Clone(key))
					pruned.Dropped += span.Count
				} else {
					pruned.Spared += span.Count
				}
			}
			next = nil
			if len(doomed) == pruneBatch {
				next = slices.Clone(key)
			}
			for _, key := range doomed {
				err = cmp.Or(err, tx.Bucket(answersBucket).Delete(key), tx.Bucket(latentsBucket).Delete(key))
			}
			return err
		})
	}
	return pruned, err
}

// covers reports whether one of some joined ranges has a whole span.
func covers(ranges []sampleRange, span wire.Span) bool {
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].To >= span.End() })
	return i < len(ranges) && ranges[i].From <= span.First
}
