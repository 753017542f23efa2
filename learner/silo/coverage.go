package silo

import (
	"math"
	"slices"

	"patchwork/learner"
)

// Range is where a score can lie. Low may be minus infinity.
type Range struct{ Low, High float64 }

// Unseen returns the classes of which a tally has no rows.
func Unseen(tally learner.Tally) (classes []int) {
	for class := range tally.Task.Classes {
		if tally.Support(class) == 0 {
			classes = append(classes, class)
		}
	}
	return classes
}

// AccuracyRange bounds the accuracy over a tally's rows and some more, which nobody scored.
func AccuracyRange(tally learner.Tally, unscored int) Range {
	right, all := tally.Accuracy()*float64(tally.Samples), float64(max(tally.Count()+unscored, 1))
	return Range{right / all, (right + float64(unscored)) / all}
}

// ScoreRange bounds the Score over a tally's rows and some more, which nobody
// scored. It assumes nothing of those, so R² has no floor. Its ceiling needs the
// variation of all the rows' values.
func ScoreRange(tally learner.Tally, unscored int, variation float64) Range {
	switch {
	case unscored == 0:
		return Range{tally.Score(), tally.Score()}
	case tally.Task.Numeric() && variation > 0:
		return Range{math.Inf(-1), 1 - tally.SquaredErrors/variation}
	case tally.Task.Numeric():
		return Range{math.Inf(-1), 1}
	}
	var seen []f1
	for class, n := 0, tally.Task.Classes; class < n; class++ {
		if support := tally.Support(class); support > 0 {
			right, wrong := tally.Confusion[class*n+class], support
			for truth := range n {
				wrong += tally.Confusion[truth*n+class]
			}
			seen = append(seen, f1{float64(right), float64(wrong - 2*right)})
		}
	}
	// At worst each row is wrong, which counts against two classes, and the unseen
	// classes score 0. At best each is right, and they score 1.
	unseen := float64(min(tally.Task.Classes-len(seen), unscored))
	classes := float64(len(seen)) + unseen
	worst, best := spend(seen, 2*unscored, f1{wrong: 1}), spend(seen, unscored, f1{right: 1})+unseen
	return Range{worst / classes, best / classes}
}

// f1 is one class's right guesses, and its misses and false alarms together.
type f1 struct{ right, wrong float64 }

func (f f1) plus(g f1) f1   { return f1{f.right + g.right, f.wrong + g.wrong} }
func (f f1) score() float64 { return 2 * f.right / (2*f.right + f.wrong) }

// spend adds a step count times, each time to the class whose score it moves most,
// and returns the sum of the scores. Returns diminish, so no other way moves it further.
func spend(classes []f1, count int, step f1) (sum float64) {
	classes = slices.Clone(classes)
	for ; count > 0 && len(classes) > 0; count-- {
		best, most := 0, 0.0
		for i, class := range classes {
			if move := math.Abs(class.plus(step).score() - class.score()); move > most {
				best, most = i, move
			}
		}
		classes[best] = classes[best].plus(step)
	}
	for _, class := range classes {
		sum += class.score()
	}
	return sum
}
