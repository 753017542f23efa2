package forecast

import (
	"math"

	"patchwork/learner"
)

// Tally scores estimates against the truth, and against a simple rival's guesses. The zero value is empty.
type Tally struct {
	Count, inside   int
	misses, squares float64
	// bySensor sums each sensor's errors, because sensors may have different units.
	bySensor []sensorSums
}

type sensorSums struct{ own, rival, ownSquares, rivalSquares float64 }

// Add counts one estimate.
func (t *Tally) Add(sensor int, guess Interval, truth, rival float32) {
	miss, rivalMiss := math.Abs(float64(truth)-float64(guess.Value)), math.Abs(float64(truth)-float64(rival))
	t.Count++
	t.misses += miss
	t.squares += miss * miss
	if guess.Low <= truth && truth <= guess.High {
		t.inside++
	}
	for len(t.bySensor) <= sensor {
		t.bySensor = append(t.bySensor, sensorSums{})
	}
	sums := &t.bySensor[sensor]
	sums.own, sums.ownSquares = sums.own+miss, sums.ownSquares+miss*miss
	sums.rival, sums.rivalSquares = sums.rival+rivalMiss, sums.rivalSquares+rivalMiss*rivalMiss
}

// MAE returns the mean absolute error.
func (t *Tally) MAE() float64 { return t.misses / float64(t.Count) }

// RMSE returns the root of the mean squared error.
func (t *Tally) RMSE() float64 { return math.Sqrt(t.squares / float64(t.Count)) }

// Inside returns the share of the truths that were inside their intervals.
func (t *Tally) Inside() float64 { return float64(t.inside) / float64(t.Count) }

// ErrorRatio returns a sensor's absolute error over the rival's, averaged over the sensors on which the rival errs.
func (t *Tally) ErrorRatio() float64 {
	return t.meanRatio(func(s sensorSums) (float64, float64) { return s.own, s.rival })
}

// R2 is like one minus ErrorRatio, for squared errors. It is R² if the rival guesses each sensor's mean.
func (t *Tally) R2() float64 {
	return 1 - t.meanRatio(func(s sensorSums) (float64, float64) { return s.ownSquares, s.rivalSquares })
}

// Skill returns R2 as the score of so many rows, beside the rival's.
func (t *Tally) Skill(rows int) learner.Skill {
	const minGain = 0.02 // A smaller one is not worth calling learned.
	return learner.Skill{Rows: rows, Score: t.R2(), Learned: t.R2() > minGain}
}

func (t *Tally) meanRatio(errors func(sensorSums) (own, rival float64)) float64 {
	var sum, sensors float64
	for _, sums := range t.bySensor {
		if own, rival := errors(sums); rival > 0 {
			sum += own / rival
			sensors++
		}
	}
	if sensors == 0 {
		return 1
	}
	return sum / sensors
}
