package dashboard

import (
	"cmp"
	"context"
	"slices"

	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/sink/report"
	"patchwork/topology"
)

const (
	// maxHistory is how many of the latest samples the charts cover.
	maxHistory = 10_000
	// A chart has at most maxPoints. Each sums up at least minPointSamples, below which
	// an accuracy would be mostly noise.
	maxPoints       = 80
	minPointSamples = 20
	// maxLatest is how many samples the page shows one by one.
	maxLatest = 8
)

// answers is what the page shows of the collection.
type answers struct {
	// Total sums up all of Points, and Latest is newest first.
	Total  point    `json:"total"`
	Points []point  `json:"points"`
	Latest []sample `json:"latest"`
}

// point sums up a stretch of samples.
type point struct {
	First   moment `json:"first"`
	Samples int    `json:"samples"`
	// Heard is how many nodes the sink heard on average, and OwnHeard how many a node did.
	Heard    float64  `json:"heard"`
	OwnHeard *float64 `json:"own_heard"`
	// Score and OwnScore are their accuracy or R², on the Labelled samples.
	Labelled int      `json:"labelled"`
	Score    *float64 `json:"score"`
	OwnScore *float64 `json:"own_score"`
}

// moment names a sample. It goes as text, since JavaScript's numbers have only 53 bits.
type moment struct {
	Sample int64  `json:"sample,string"`
	Time   string `json:"time,omitempty"`
}

type sample struct {
	moment
	answer
	Heard topology.Set `json:"heard"`
	Truth *string      `json:"truth"`
	// Own is by slot.
	Own map[int]answer `json:"own"`
}

type answer struct {
	Text       string  `json:"text"`
	Confidence float32 `json:"confidence"`
	Count      int     `json:"count"`
}

// entry is what the charts need of one sample. Misses are 1 for a wrong class, and
// for a value its squared error.
type entry struct {
	sample        int64
	heard         int
	labelled      bool
	truth         float32
	miss, ownMiss float64
	// own counts the nodes' own answers, over which ownHeard and ownMiss are sums.
	own, ownHeard int
}

// history is the latest samples, in order.
type history struct {
	target  dataset.Target
	truth   func(sample int64) (float32, bool)
	entries []entry
	latest  []collection.Sample
}

// keepReading follows the collection, whichever command adds to it.
func (d *Dashboard) keepReading(ctx context.Context, s *sink.Sink) error {
	score, scoreErr := report.NewScore(s.Folder)
	revision, revisionErr := s.Collection.Revision()
	from, recentErr := s.Collection.Recent(maxHistory)
	if err := cmp.Or(scoreErr, revisionErr, recentErr); err != nil {
		return err
	}
	h := history{target: s.Folder.Manifest.Scene.Target, truth: score.Truth}
	samples := s.Collection.Samples(collection.Query{From: from, Own: true})
	return repeat(ctx, period/2, func() error {
		changed := false
		for sample, err := range samples {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			h.add(sample)
			changed = true
		}
		samples = s.Collection.Changed(&revision, true)
		if changed {
			summary := h.summary()
			d.change(func(s *state) { s.Answers = summary })
		}
		return nil
	})
}

func (h *history) add(s collection.Sample) {
	e := entry{sample: s.Sample, heard: s.Fused.Heard.Len(), own: len(s.Own)}
	e.truth, e.labelled = h.truth(s.Sample)
	e.miss = h.target.Task().Miss(e.truth, s.Fused.Guess)
	for _, own := range s.Own {
		e.ownHeard += own.Heard.Len()
		e.ownMiss += h.target.Task().Miss(e.truth, own.Guess)
	}
	h.entries = keepLatest(h.entries, e, maxHistory, func(e entry) int64 { return e.sample })
	h.latest = keepLatest(h.latest, s, maxLatest, func(s collection.Sample) int64 { return s.Sample })
}

// keepLatest puts an item in its place in a sorted list, or in place of its earlier self.
func keepLatest[T any](list []T, item T, limit int, sample func(T) int64) []T {
	at, found := slices.BinarySearchFunc(list, item, func(a, b T) int { return cmp.Compare(sample(a), sample(b)) })
	switch {
	case found:
		list[at] = item
	case at > 0 || len(list) < limit:
		list = slices.Insert(list, at, item)
	}
	return list[max(0, len(list)-limit):]
}

func (h *history) summary() answers {
	// R² is against the spread of all the truths, since that of a short stretch is next to none.
	truths := learner.NewTally(h.target.Task())
	for _, e := range h.entries {
		if e.labelled {
			truths.Add(e.truth, e.truth)
		}
	}
	scale := truths.MissScale()
	a := answers{Total: sumUp(h.entries, scale)}
	size := minPointSamples
	for size*maxPoints < len(h.entries) {
		size *= 2 // Doubling leaves most points as they are while the history grows.
	}
	for start := 0; start < len(h.entries); start += size {
		// A short last stretch borrows from the one before.
		end := min(start+size, len(h.entries))
		a.Points = append(a.Points, sumUp(h.entries[max(0, end-size):end], scale))
	}
	for _, s := range slices.Backward(h.latest) {
		shown := sample{moment: momentOf(s.Sample), answer: h.spell(s.Fused), Heard: s.Fused.Heard}
		shown.Own = map[int]answer{}
		if truth, known := h.truth(s.Sample); known {
			shown.Truth = new(h.target.Format(truth))
		}
		for _, own := range s.Own {
			shown.Own[own.Slot] = h.spell(own.Answer)
		}
		a.Latest = append(a.Latest, shown)
	}
	return a
}

func momentOf(sample int64) moment { return moment{Sample: sample, Time: wire.FormatSample(sample)} }

func (h *history) spell(a collection.Answer) answer {
	return answer{Text: h.target.Format(a.Guess), Confidence: a.Confidence, Count: a.Heard.Len()}
}

func sumUp(entries []entry, scale float64) point {
	p := point{First: momentOf(entries[0].sample), Samples: len(entries)}
	var own, ownHeard, ownLabelled int
	var miss, ownMiss float64
	for _, e := range entries {
		p.Heard += float64(e.heard)
		own += e.own
		ownHeard += e.ownHeard
		if e.labelled {
			p.Labelled++
			ownLabelled += e.own
			miss += e.miss
			ownMiss += e.ownMiss
		}
	}
	p.Heard /= float64(len(entries))
	if own > 0 {
		p.OwnHeard = new(float64(ownHeard) / float64(own))
	}
	score := func(miss float64, count int) *float64 {
		if count == 0 || scale == 0 {
			return nil
		}
		return new(1 - miss/float64(count)/scale)
	}
	p.Score, p.OwnScore = score(miss, p.Labelled), score(ownMiss, ownLabelled)
	return p
}
