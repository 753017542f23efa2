package learner

import "math"

// Tally scores guesses against the truth. Tallies of different rows merge into
// exactly the tally of all those rows, which averaging their scores would not
// give. Every score of an empty tally is 0.
type Tally struct {
	Task      Task
	Samples   int64
	Confusion []int64 // classes: the count at [truth*Classes+guess]

	// Numeric values. The truths are kept as a mean and the squares about it,
	// since raw sums of squares cancel when values are large and close together.
	Mean, Variation               float64
	SquaredErrors, AbsoluteErrors float64
}

// NewTally returns an empty tally.
func NewTally(task Task) Tally {
	return Tally{Task: task, Confusion: make([]int64, task.Classes*task.Classes)}
}

// Add records one guess. It does nothing if the truth or the guess is NaN.
func (t *Tally) Add(truth, guess float32) {
	if isNaN(truth) || isNaN(guess) {
		return
	}
	if n := t.Task.Classes; n > 0 {
		t.Confusion[int(truth)*n:][:n][int(guess)]++
		t.Samples++
		return
	}
	miss := float64(guess) - float64(truth)
	t.Merge(Tally{Samples: 1, Mean: float64(truth), SquaredErrors: miss * miss, AbsoluteErrors: math.Abs(miss)})
}

// Merge adds a tally of the same task.
func (t *Tally) Merge(other Tally) {
	if other.Samples == 0 {
		return
	}
	for i, count := range other.Confusion {
		t.Confusion[i] += count
	}
	gap, share := other.Mean-t.Mean, float64(other.Samples)/float64(t.Samples+other.Samples)
	t.Variation += other.Variation + gap*gap*share*float64(t.Samples)
	t.Mean += gap * share
	t.SquaredErrors += other.SquaredErrors
	t.AbsoluteErrors += other.AbsoluteErrors
	t.Samples += other.Samples
}

// Count returns the number of guesses recorded.
func (t Tally) Count() int { return int(t.Samples) }

// Support returns the number of samples whose truth is the class.
func (t Tally) Support(class int) (count int64) {
	for _, c := range t.Confusion[class*t.Task.Classes:][:t.Task.Classes] {
		count += c
	}
	return count
}

// Accuracy returns the share of guesses that named the right class.
func (t Tally) Accuracy() float64 {
	var right int64
	for class := range t.Task.Classes {
		right += t.Confusion[class*t.Task.Classes+class]
	}
	return float64(right) / float64(max(t.Samples, 1))
}

// MacroF1 returns the mean F1 score of the classes that occur among the truths.
func (t Tally) MacroF1() float64 {
	n, sum, present := t.Task.Classes, 0.0, 0
	for class := range n {
		support := t.Support(class)
		if support == 0 {
			continue
		}
		var guessed int64
		for truth := range n {
			guessed += t.Confusion[truth*n+class]
		}
		sum += 2 * float64(t.Confusion[class*n+class]) / float64(support+guessed)
		present++
	}
	return sum / float64(max(present, 1))
}

// R2 returns the share of the truths' variance that the guesses explain, or 0
// if the truths do not vary.
func (t Tally) R2() float64 {
	if t.Variation == 0 {
		return 0
	}
	return 1 - t.SquaredErrors/t.Variation
}

// MAE returns the mean absolute error.
func (t Tally) MAE() float64 { return t.AbsoluteErrors / float64(max(t.Samples, 1)) }

// Score returns MacroF1 for classes and R2 for a numeric value.
func (t Tally) Score() float64 {
	if t.Task.Numeric() {
		return t.R2()
	}
	return t.MacroF1()
}

// MissScale returns the mean [Task.Miss] that scores 0 on the tally's truths: 1 for classes,
// and the truths' variance for a value. One minus a mean miss over it is the accuracy, or R².
func (t Tally) MissScale() float64 {
	if t.Task.Numeric() {
		return t.Variation / float64(max(t.Samples, 1))
	}
	return 1
}

// Recall returns the share of a class's samples that were guessed rightly.
func (t Tally) Recall(class int) float64 {
	return float64(t.Confusion[class*t.Task.Classes+class]) / float64(max(t.Support(class), 1))
}

// Present returns the classes that occur among the truths.
func (t Tally) Present() (classes []int) {
	for class := range t.Task.Classes {
		if t.Support(class) > 0 {
			classes = append(classes, class)
		}
	}
	return classes
}
