package learner

import (
	"math"
	"testing"
)

func TestATaskAdmitsOnlyItsOwnTargets(t *testing.T) {
	for target, want := range map[float32][2]bool{
		0: {true, true}, 2: {true, true}, 3: {false, true}, -1: {false, true}, 0.5: {false, true},
		unknown: {true, true}, float32(math.Inf(1)): {false, false},
	} {
		if got := [2]bool{Task{Classes: 3}.Admits(target), Task{}.Admits(target)}; got != want {
			t.Errorf("%v as a class and as a value: got %v, want %v", target, got, want)
		}
	}
}

func TestBaselineAndMiss(t *testing.T) {
	classes, values, targets := Task{Classes: 5}, Task{}, []float32{4, unknown, 1, 4}
	if class, value := classes.Baseline(targets), values.Baseline(targets); class != 4 || value != 3 {
		t.Errorf("the best constant guesses are class %v and value %v", class, value)
	}
	got := [3]float64{classes.Miss(4, 4), classes.Miss(4, 1), values.Miss(4, 1)}
	if got != [3]float64{0, 1, 9} {
		t.Errorf("the misses are %v", got)
	}
}

func TestFuseTakesTheMeanThatSuitsTheTask(t *testing.T) {
	if got := (Task{}).Fuse([][]float32{{1}, {2}, {6}}); got[0] != 3 {
		t.Errorf("the values fuse to %v", got)
	}
	// The geometric mean of the odds 1:1 and 9:1 is 3:1.
	got := Task{Classes: 2}.Fuse([][]float32{{0.5, 0.5}, {0.9, 0.1}})
	if math.Abs(float64(got[0])-0.75) > 1e-5 {
		t.Errorf("the probabilities fuse to %v", got)
	}
	if got := (Task{Classes: 2}).Fuse([][]float32{{0, 1}, {1, 0}}); got[0] != 0.5 {
		t.Errorf("two answers that rule each other out fuse to %v", got)
	}
}
