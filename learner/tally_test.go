package learner_test

import (
	"testing"

	"patchwork/learner"
)

// mergedTally adds alternate pairs of truth and guess to two tallies, and merges them.
func mergedTally(task learner.Task, pairs ...[2]float32) learner.Tally {
	halves := [2]learner.Tally{learner.NewTally(task), learner.NewTally(task)}
	for i, pair := range pairs {
		halves[i%2].Add(pair[0], pair[1])
	}
	all := learner.NewTally(task)
	all.Merge(learner.NewTally(task))
	all.Merge(halves[0])
	all.Merge(halves[1])
	return all
}

func TestTallyOfClassesAveragesOverThosePresent(t *testing.T) {
	got := mergedTally(learner.Task{Classes: 4}, [][2]float32{{0, 0}, {0, 0}, {0, 1}, {1, 1}, {1, 2}, {nan, 3}}...)
	wantClose(t, "count, accuracy and macro-F1",
		[]float32{float32(got.Count()), float32(got.Accuracy()), float32(got.Score())}, 5, 0.6, (0.8+0.5)/2)
}

func TestTallyOfValuesSurvivesALargeOffset(t *testing.T) {
	const base = 1 << 23
	got := mergedTally(learner.Task{},
		[][2]float32{{base, base + 1}, {base + 2, base + 2}, {base + 7, base + 5}, {nan, 0}}...)
	wantClose(t, "count, MAE and R²",
		[]float32{float32(got.Count()), float32(got.MAE()), float32(got.Score())}, 3, 1, 1-5.0/26)
}

func TestEmptyTallyScoresZero(t *testing.T) {
	classes, values := mergedTally(learner.Task{Classes: 2}), mergedTally(learner.Task{})
	if sum := classes.Accuracy() + classes.MacroF1() + values.R2() + values.MAE(); sum != 0 {
		t.Errorf("scores sum to %v", sum)
	}
}
