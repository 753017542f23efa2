package dashboard

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/internal/labels"
	"patchwork/internal/prediction"
	"patchwork/manifest"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/sink/eval"
	"patchwork/sink/report"
	"patchwork/topology"
)

// basis is what a history rests on. When it changes, and not only the collection's contents,
// the history is read anew.
type basis struct {
	manifest   *manifest.Manifest
	collection *collection.Collection
	labels     labels.Set
	take       uint64
}

func (d *Dashboard) basis() basis {
	d.mu.Lock()
	defer d.mu.Unlock()
	return basis{manifest: d.survey.Manifest, collection: d.collection, labels: d.labels, take: d.take}
}

func (b basis) equal(other basis) bool {
	// A withdrawn label's target is NaN, which equals nothing. Its time of giving tells it apart.
	same := func(x, y wire.Label) bool { return x.From == y.From && x.To == y.To && x.Given == y.Given }
	return b.manifest == other.manifest && b.take == other.take && slices.EqualFunc(b.labels, other.labels, same)
}

// reader keeps a history up to date with the collection.
type reader struct {
	basis
	history history
	// revision is the last of the collection that the history has taken in.
	revision uint64
}

// keepReading follows the collection, whichever command adds to it.
func (d *Dashboard) keepReading(ctx context.Context, s *sink.Sink) error {
	score, err := report.NewScore(s.Folder)
	if err != nil {
		return err
	}
	var r reader
	return repeat(ctx, period/2, func() (err error) {
		present := d.basis()
		if present.equal(r.basis) {
			err = r.catchUp(ctx)
		} else {
			err = r.restart(ctx, present, score.Truth)
		}
		now, _ := d.snapshot()
		summary := r.history.summary(now.Now.Sample)
		d.change(func(s *state) { s.Answers = summary })
		return err
	})
}

// restart reads the latest samples into a new history. testLabel gives the truth of a test row.
func (r *reader) restart(ctx context.Context, b basis, testLabel func(sample int64) (float32, bool)) (err error) {
	r.basis = b
	r.history = history{
		manifest: b.manifest, answered: map[int]topology.Set{},
		times: prediction.NewTimes(b.manifest.Scene), task: b.manifest.ForecastTask(),
	}
	r.history.truth = func(sample int64) (float32, bool) {
		if truth, known := testLabel(sample); known {
			return truth, true
		}
		return b.labels.At(sample)
	}
	query := collection.Query{Own: r.history.task == nil, Take: b.take}
	r.revision, err = r.collection.Revision()
	// A take starts at the first row, and a mesh split by rows has all its answers counted.
	if err == nil && b.take == 0 && !b.manifest.Method.Traits().OwnRows {
		query.From, err = r.collection.Recent(r.history.reach())
	}
	if err != nil {
		return err
	}
	return r.add(ctx, r.collection.Samples(query))
}

func (r *reader) catchUp(ctx context.Context) error {
	changed := r.collection.Changed(&r.revision, r.history.task == nil)
	if r.take == 0 {
		return r.add(ctx, changed)
	}
	query := collection.Query{From: math.MaxInt64, Own: r.history.task == nil, Take: r.take}
	for sample, err := range changed {
		if err != nil {
			return err
		}
		query.From, query.To = min(query.From, sample.Sample), sample.Sample+1
	}
	return r.add(ctx, r.collection.Samples(query))
}

func (r *reader) add(ctx context.Context, samples iter.Seq2[collection.Sample, error]) error {
	var learnedBy func(wire.Hash) []int64
	for sample, err := range samples {
		if err == nil && learnedBy == nil && r.labels.Has(sample.Sample) {
			learnedBy, err = eval.LearnedSamples(r.collection)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		learned := false
		if learnedBy != nil {
			_, learned = slices.BinarySearch(learnedBy(sample.Fused.Model), sample.Sample)
		}
		r.history.add(sample, learned)
	}
	return nil
}
