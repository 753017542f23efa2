package learner

import (
	"math"
	"slices"
)

// gapCosts has, for each column, the harm that a gap in it does to a latent's hint at the
// target. A gap is filled with the column's mean, and an encoder that never met one takes
// that for a real value. At a cost of 1 the hint is no better than a constant guess.
// It is empty if no costs were measured.
type gapCosts []float32

// misleads reports whether the gaps in a reading make its latent worse than none.
func (g gapCosts) misleads(r Readings, row int) bool {
	var total float32
	for column, cost := range g {
		if !finite(r.Values[row*r.Width+column]) {
			total += cost
		}
	}
	return total >= 1
}

// measureGapCosts blanks each column in turn in some training rows, and sees how much the
// hint suffers. A column whose gaps the encoder has met in training costs nothing. The
// columns of one set of categories go missing together, so the first bears their cost.
func (t *encoderTrainer) measureGapCosts(readings Readings) gapCosts {
	if readings.IsImage() || readings.Width > maxGapColumns || t.hint == 0 {
		return nil
	}
	rows := evenSample(slices.Sorted(slices.Values(t.deck.rows)), surveyRows)
	sample := readings.Pick(rows)
	blind, whole := t.objective.constantLoss(t.targets, rows), t.hintLoss(sample, rows)
	worth := max(blind-whole, minHintWorth*blind)
	if !(worth > 0) {
		return nil
	}
	costs := make(gapCosts, sample.Width)
	var span int
	for column := 0; column < len(costs); column += span {
		span = oneHotSpan(sample, column)
		blanked, met := readings.Pick(rows), 0
		for i := column; i < len(blanked.Values); i += blanked.Width {
			if !finite(blanked.Values[i]) {
				met++
			}
			for j := range span {
				blanked.Values[i+j] = float32(math.NaN())
			}
		}
		if float64(met) < familiarGapShare*float64(len(rows)) {
			costs[column] = min(max(t.hintLoss(blanked, rows)-whole, 0)/worth, 1)
		}
	}
	return costs
}

// oneHotSpan returns how many columns, from the first given, are one set of categories:
// all are 0 or 1, and one is 1 in each row that has them. It is 1 for any other column.
func oneHotSpan(r Readings, first int) int {
	ones := make([]float32, r.Len())
	for column := first; column < r.Width; column++ {
		complete := true
		for row := range ones {
			v := r.Values[row*r.Width+column]
			ones[row] += v
			if finite(v) && ((v != 0 && v != 1) || ones[row] > 1) {
				return 1
			}
			complete = complete && ones[row] != 0
		}
		if complete {
			return column - first + 1
		}
	}
	return 1
}

// hintLoss returns the loss of the hints that come from some readings, which stand for the given rows.
func (t *encoderTrainer) hintLoss(r Readings, rows []int) float32 {
	e := t.encoder
	all := make([]int, len(rows))
	for i := range all {
		all[i] = i
	}
	y := t.decoder.Infer(e.net.Infer(e.load(e.folds.apply(r), all)))
	return t.objective.loss(y.Slice(0, t.objective.task.Outputs()), t.targets, rows)
}
