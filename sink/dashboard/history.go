package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"time"

	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/internal/prediction"
	"patchwork/learner"
	"patchwork/learner/forecast"
	"patchwork/manifest"
	"patchwork/sink/collection"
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
	// spreadDigits is how many digits of their range the values on the page resolve.
	spreadDigits = 3
)

// answers is what the page shows of the collection.
type answers struct {
	// Total sums up all of Points, and Latest is newest first.
	Total  point    `json:"total"`
	Points []point  `json:"points"`
	Latest []sample `json:"latest"`
	// Answered counts, by slot, the test rows that each node has answered, if nodes have rows of their own.
	Answered map[int]int `json:"answered"`
	// Doubts has, by sensor, why the latest sample has a stand-in for it.
	Doubts map[int]string `json:"doubts"`

	estimated []estimated
}

// point sums up a stretch of samples.
type point struct {
	First   moment `json:"first"`
	End     moment `json:"end"`
	Samples int    `json:"samples"`
	// Heard is how many nodes the sink heard on average, and OwnHeard how many a node did.
	Heard    *float64 `json:"heard"`
	OwnHeard *float64 `json:"own_heard"`
	// Score and OwnScore are their accuracy or R², on the Labelled samples.
	Labelled int      `json:"labelled"`
	Score    *float64 `json:"score"`
	OwnScore *float64 `json:"own_score"`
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
	// Interval spells a value's 90% interval.
	Interval string `json:"interval,omitempty"`
	// Doubt is "dead" or "suspect" if the text is a stand-in for a sensor.
	Doubt string `json:"doubt,omitempty"`
}

// entry is what the charts need of one sample. Misses are 1 for a wrong class, and
// for a value its squared error.
type entry struct {
	sample        int64
	heard         int
	labelled      bool
	guess, truth  float32
	miss, ownMiss float64
	// own counts the nodes' own answers, over which ownHeard and ownMiss are sums.
	own, ownHeard int
}

// history is the latest samples, in order.
type history struct {
	manifest *manifest.Manifest
	truth    func(sample int64) (float32, bool)
	entries  []entry
	latest   []collection.Sample
	// answered has, by slot, the test rows that each node has answered, if nodes have rows of their own.
	answered map[int]topology.Set
	// times has those of a file's rows, if it is dated.
	times prediction.Times
	// task is nil unless the mesh predicts its own sensors. Then estimated has the latest samples' estimates.
	task      *forecast.Task
	estimated []estimated
}

func (h *history) moment(sample int64) moment {
	at := momentOf(sample, h.manifest)
	if sample < int64(len(h.times)) && h.times[sample] != dataset.NoTime {
		at.Time = spellTime(time.UnixMicro(h.times[sample]), h.manifest)
	}
	return at
}

// reach returns how many samples a new history starts with. Estimating all the sensors of many would be slow.
func (h *history) reach() int {
	if h.task != nil {
		return maxEstimated
	}
	return maxHistory
}

// add takes in a sample. One that its model has learned from counts in no score.
func (h *history) add(s collection.Sample, learned bool) {
	e := entry{sample: s.Sample, guess: s.Fused.Guess, heard: s.Fused.Heard.Len(), own: len(s.Own)}
	e.truth, e.labelled = h.truth(s.Sample)
	e.labelled = e.labelled && !learned
	e.miss = h.manifest.Scene.Target.Task().Miss(e.truth, s.Fused.Guess)
	for _, own := range s.Own {
		e.ownHeard += own.Heard.Len()
		e.ownMiss += h.manifest.Scene.Target.Task().Miss(e.truth, own.Guess)
	}
	if m := h.manifest; m.Method.Traits().OwnRows {
		for slot := range s.Fused.Heard.All() {
			rows := h.answered[slot]
			rows.Add(int(s.Sample - m.Rows.Train))
			h.answered[slot] = rows
		}
	}
	if h.task != nil {
		item := estimated{moment: h.moment(s.Sample), window: h.task.Moment(s.Sample).Window, all: s.Fused.Estimates}
		h.estimated = keepLatest(h.estimated, item, maxEstimated, func(e estimated) int64 { return e.Sample })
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

// summary sums up the history as it stands at a time of the mesh.
func (h *history) summary(now int64) answers {
	if len(h.entries) == 0 {
		return answers{}
	}
	// R² is against the spread of all the truths, since that of a short stretch is next to none.
	truths := learner.NewTally(h.manifest.Scene.Target.Task())
	for _, e := range h.entries {
		if e.labelled {
			truths.Add(e.truth, e.truth)
		}
	}
	scale := truths.MissScale()
	a := answers{Total: sumUp(h.entries, scale), Answered: map[int]int{}}
	if last := h.entries[len(h.entries)-1].sample; h.manifest.Live != nil && wire.Live(last) {
		a.Points = h.overTime(now, scale)
	} else {
		a.Points = h.overRows(scale)
	}
	for slot, rows := range h.answered {
		a.Answered[slot] = rows.Len()
	}
	spell := h.speller()
	for _, s := range slices.Backward(h.latest) {
		shown := sample{moment: h.moment(s.Sample), Heard: s.Fused.Heard, Own: map[int]answer{}}
		shown.answer = describeAnswer(s.Fused, spell)
		if truth, known := h.truth(s.Sample); known {
			shown.Truth = new(spell(truth))
		}
		for _, own := range s.Own {
			shown.Own[own.Slot] = describeAnswer(own.Answer, spell)
		}
		if h.task != nil {
			shown.Own = sensorsByNode(h.task, s.Fused.Estimates)
		}
		a.Latest = append(a.Latest, shown)
	}
	if h.task != nil {
		a.estimated, a.Doubts = slices.Clone(h.estimated), doubts(h.estimated[len(h.estimated)-1].all)
	}
	return a
}

// overRows cuts the history into stretches with equally many samples.
func (h *history) overRows(scale float64) (points []point) {
	size := minPointSamples
	for size*maxPoints < len(h.entries) {
		size *= 2 // Doubling leaves most points as they are while the history grows.
	}
	for start := 0; start < len(h.entries); start += size {
		// A short last stretch borrows from the one before.
		end := min(start+size, len(h.entries))
		stretch := h.entries[max(0, end-size):end]
		p := sumUp(stretch, scale)
		p.First, p.End = h.moment(stretch[0].sample), h.moment(h.entries[end-1].sample)
		points = append(points, p)
	}
	return points
}

// overTime cuts the time until now into equal stretches, so that one with no answers shows as a gap.
// It leaves out samples that were counted by another clock, such as the rows of a file.
func (h *history) overTime(now int64, scale float64) (points []point) {
	last := h.entries[len(h.entries)-1].sample
	entries := h.entries[slices.IndexFunc(h.entries, func(e entry) bool { return sameClock(e.sample, last) }):]
	if !sameClock(now, last) || now-last < overdue(h.manifest.Live).Milliseconds() {
		now = last // The windows since then may yet be answered.
	}
	size := h.manifest.Live.WindowMS
	for size*maxPoints < now-entries[0].sample {
		size *= 2
	}
	for start := entries[0].sample / size * size; start <= now; start += size {
		count := sort.Search(len(entries), func(i int) bool { return entries[i].sample >= start+size })
		p := sumUp(entries[:count], scale)
		p.First, p.End = h.moment(start), h.moment(start+size)
		points = append(points, p)
		entries = entries[count:]
	}
	return points
}

// sameClock reports whether the difference of two samples is a length of time.
func sameClock(a, b int64) bool {
	if wire.Undated(a) && wire.Undated(b) {
		return wire.Era(a) == wire.Era(b)
	}
	return wire.Dated(a) && wire.Dated(b)
}

// speller returns a function that spells a class, or a value with the digits that tell the history's values apart.
func (h *history) speller() func(guess float32) string {
	target := h.manifest.Scene.Target
	byGuess := func(a, b entry) int { return cmp.Compare(a.guess, b.guess) }
	spread := slices.MaxFunc(h.entries, byGuess).guess - slices.MinFunc(h.entries, byGuess).guess
	if !target.Task().Numeric() {
		return target.Format
	}
	return func(guess float32) string { return spellValue(guess, spread, spreadDigits) }
}

// spellValue rounds a value so that it resolves so many digits of a spread, and with no spread not at all.
func spellValue(value, spread float32, digits int) string {
	decimals := -1
	if spread > 0 {
		decimals = max(0, digits-1-int(math.Floor(math.Log10(float64(spread)))))
	}
	return strconv.FormatFloat(float64(value), 'f', decimals, 32)
}

func describeAnswer(a collection.Answer, spell func(float32) string) answer {
	shown := answer{Text: spell(a.Guess), Confidence: a.Confidence, Count: a.Heard.Len()}
	if len(a.Bounds) == 2 {
		shown.Interval = fmt.Sprintf("90%% sure to be %s to %s", spell(a.Bounds[0]), spell(a.Bounds[1]))
	}
	return shown
}

func sumUp(entries []entry, scale float64) point {
	p := point{Samples: len(entries)}
	var heard, own, ownHeard, ownLabelled int
	var miss, ownMiss float64
	for _, e := range entries {
		heard += e.heard
		own += e.own
		ownHeard += e.ownHeard
		if e.labelled {
			p.Labelled++
			ownLabelled += e.own
			miss += e.miss
			ownMiss += e.ownMiss
		}
	}
	if len(entries) > 0 {
		p.Heard = new(float64(heard) / float64(len(entries)))
	}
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
