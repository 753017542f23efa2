package learner

import (
	"math"
	"slices"
)

// minProbability bounds what one answer can do in [Task.Fuse]. Without it, a node that
// rules a class out would overrule all the others.
const minProbability = 1e-30

// Task says what is predicted: one of several classes, or a numeric value. Its methods
// hold the arithmetic that differs between the two, and [Tally] holds the scores.
//
// A target is a float32 everywhere: a class index or a value in the user's units, and
// NaN where it is unknown.
type Task struct {
	Classes int // 0 means a numeric value
}

// Numeric reports whether the target is a value and not a class.
func (t Task) Numeric() bool { return t.Classes == 0 }

// Outputs returns how many outputs a model for the task has.
func (t Task) Outputs() int { return max(t.Classes, 1) }

// Includes reports whether a model for another task can serve this one. It can if it only lacks the last classes.
func (t Task) Includes(other Task) bool {
	return t.Numeric() == other.Numeric() && other.Classes <= t.Classes
}

// Admits reports whether a target is one of the task's classes, a finite value, or unknown.
func (t Task) Admits(target float32) bool {
	switch {
	case isNaN(target):
		return true
	case t.Numeric():
		return finite(target)
	}
	return target >= 0 && target < float32(t.Classes) && target == float32(int(target))
}

// Decide returns the guess that one sample's prediction stands for: the likeliest class
// and its probability, or the value and zero.
func (t Task) Decide(prediction []float32) (guess, confidence float32) {
	if t.Numeric() {
		return prediction[0], 0
	}
	confidence = slices.Max(prediction)
	return float32(max(0, slices.Index(prediction, confidence))), confidence // Index returns -1 for NaN.
}

// Miss returns the error of a guess: 1 for a wrong class, or the squared error of a value.
func (t Task) Miss(truth, guess float32) float64 {
	gap := float64(truth) - float64(guess)
	if t.Numeric() || gap == 0 {
		return gap * gap
	}
	return 1
}

// Baseline returns the best constant guess: the commonest class, or the mean value.
// Unknown targets are left out.
func (t Task) Baseline(targets []float32) float32 {
	rows, _ := Labelled(targets, nil)
	if t.Numeric() {
		return t.FitUnits(targets, rows).Mean
	}
	counts := t.count(targets, rows)
	return float32(slices.Index(counts, slices.Max(counts)))
}

// count returns how many of the given rows are of each class.
func (t Task) count(targets []float32, rows []int) []float64 {
	counts := make([]float64, t.Classes)
	for _, row := range rows {
		counts[int(targets[row])]++
	}
	return counts
}

// Fuse combines several predictions of one sample into one. It takes the normalised
// geometric mean of probabilities, or the mean of values.
func (t Task) Fuse(predictions [][]float32) []float32 {
	mean := Matrix{Rows: t.Outputs(), Cols: 1, Data: make([]float32, t.Outputs())}
	for seen, prediction := range predictions {
		for i, output := range prediction {
			if !t.Numeric() {
				output = float32(math.Log(max(float64(output), minProbability)))
			}
			mean.Data[i] += (output - mean.Data[i]) / float32(seen+1)
		}
	}
	t.Interpret(mean, mean, Units{Spread: 1})
	return mean.Data
}

// Metric names a score, by a key for programs and a name for people.
type Metric struct{ Key, Name string }

// Metric names what [Tally.Score] returns for the task.
func (t Task) Metric() Metric {
	if t.Numeric() {
		return Metric{Key: "r2", Name: "R²"}
	}
	return Metric{Key: "macro_f1", Name: "macro-F1"}
}

// Units is the scale in which a net learns a numeric value: the net's output y stands
// for Mean + Spread*y. Classes have no units, and ignore it.
type Units struct{ Mean, Spread float32 }

// FitUnits returns the units in which the targets of the given rows have mean 0 and
// variance 1. For classes it returns units that change nothing.
func (t Task) FitUnits(targets []float32, rows []int) Units {
	units := Units{Spread: 1}
	if !t.Numeric() || len(rows) == 0 {
		return units
	}
	var sum, squares float64
	for _, row := range rows {
		sum += float64(targets[row])
	}
	mean := sum / float64(len(rows))
	for _, row := range rows {
		gap := float64(targets[row]) - mean
		squares += gap * gap
	}
	units.Mean = float32(mean)
	if spread := float32(math.Sqrt(squares / float64(len(rows)))); spread > 0 {
		units.Spread = spread
	}
	return units
}

// Interpret turns a net's outputs into predictions: class probabilities, or values in
// the user's units. dst must have the shape of outputs, and may be outputs.
func (t Task) Interpret(dst, outputs Matrix, units Units) {
	if !t.Numeric() {
		Softmax(dst, outputs)
		return
	}
	for i, y := range outputs.Data {
		dst.Data[i] = units.Mean + units.Spread*y
	}
}

// Loss returns the mean cross-entropy or squared error of a net's outputs, and replaces
// the outputs with its gradient. There is a target for each column, and Loss may
// overwrite them. Unless weights is nil, it multiplies each sample's cross-entropy.
func (t Task) Loss(outputs Matrix, targets, weights []float32, units Units) float32 {
	if !t.Numeric() {
		return CrossEntropy(outputs, outputs, targets, weights)
	}
	for i, target := range targets {
		targets[i] = (target - units.Mean) / units.Spread
	}
	return SquaredError(outputs, outputs, Matrix{Rows: 1, Cols: len(targets), Data: targets})
}
