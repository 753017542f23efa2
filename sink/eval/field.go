package eval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/internal/labels"
	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/sink"
	"patchwork/sink/collection"
)

// maxPeriods caps the periods of a field score. More show a change sooner, and rest each on fewer answers.
const maxPeriods = 32

// periodLengths are the lengths from which that of a field score's periods is chosen.
var periodLengths = []time.Duration{
	time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour, 28 * 24 * time.Hour,
}

// Field is the score of the answers that a mesh split by features has given, against labels that it had not seen.
type Field struct {
	Manifest *manifest.Manifest
	Tally    learner.Tally
	// Periods divide the live answers by time, in order.
	Periods []Period
	// Learned counts the labelled answers that were left out, because their model had been trained on that sample.
	Learned int
}

// Period is the score of the answers from a time until the next period.
type Period struct {
	Start time.Time
	Tally learner.Tally
}

// ScoreField scores the sink's collection against live labels, and against the folder's test labels if it has any.
func ScoreField(s *sink.Sink, given labels.Set) (Field, error) {
	m := s.Folder.Manifest
	task := m.Scene.Target.Task()
	f := Field{Manifest: m, Tally: learner.NewTally(task)}
	truth, truthErr := s.Folder.Truth()
	learned, err := LearnedSamples(s.Collection)
	if err := cmp.Or(truthErr, err); err != nil {
		return f, err
	}
	minutes := map[int64]*learner.Tally{}
	for sample, err := range s.Collection.Samples(collection.Query{AsGiven: true}) {
		if err != nil {
			return f, err
		}
		target, known := given.At(sample.Sample)
		if row := sample.Sample - m.Rows.Train; row >= 0 && row < int64(len(truth)) {
			target, known = truth[row], true
		}
		if !known {
			continue
		}
		if _, seen := slices.BinarySearch(learned(sample.Fused.Model), sample.Sample); seen {
			f.Learned++
			continue
		}
		f.Tally.Add(target, sample.Fused.Guess)
		if wire.Dated(sample.Sample) {
			minute := sample.Sample / time.Minute.Milliseconds()
			if minutes[minute] == nil {
				minutes[minute] = new(learner.NewTally(task))
			}
			minutes[minute].Add(target, sample.Fused.Guess)
		}
	}
	if f.Tally.Count() == 0 {
		return f, fmt.Errorf("none of the sink's answers has a label that its model had not learned (%d have one "+
			`that it had): label a time since the last training with "patchwork sink label", or replay test rows`,
			f.Learned)
	}
	f.Periods = groupPeriods(minutes, m.Scene.Location())
	return f, nil
}

// LearnedSamples returns a function that gives the ascending samples which a model was trained or validated on.
func LearnedSamples(c *collection.Collection) (func(wire.Hash) []int64, error) {
	heads, err := c.Heads()
	unpacked := map[wire.Hash][]int64{}
	return func(model wire.Hash) []int64 {
		for _, head := range heads {
			if head.Hash == model && unpacked[model] == nil {
				unpacked[model] = slices.Collect(wire.UnpackSamples(head.Samples, gossip.MaxExamples))
			}
		}
		return unpacked[model]
	}, err
}

// groupPeriods merges tallies by the minute into the shortest periods of which there are few enough.
func groupPeriods(minutes map[int64]*learner.Tally, zone *time.Location) (periods []Period) {
	for _, length := range periodLengths {
		periods = nil
		for _, minute := range slices.Sorted(maps.Keys(minutes)) {
			start := periodStart(time.Unix(60*minute, 0).In(zone), length)
			if len(periods) == 0 || !periods[len(periods)-1].Start.Equal(start) {
				periods = append(periods, Period{Start: start, Tally: learner.NewTally(minutes[minute].Task)})
			}
			periods[len(periods)-1].Tally.Merge(*minutes[minute])
		}
		if len(periods) <= maxPeriods {
			break
		}
	}
	return periods
}

// periodStart rounds a time down by the clock of its zone, so that a day begins at midnight there.
func periodStart(at time.Time, length time.Duration) time.Time {
	_, offset := at.Zone()
	wall := at.UTC().Add(time.Duration(offset) * time.Second).Truncate(length)
	return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, at.Location())
}
