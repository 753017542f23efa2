package impact

import (
	"math"

	"patchwork/topology"
)

// rangeErrors is the half width of a range, in standard errors. Two would cover the true score 19 times in 20. A later
// measurement has noise of its own, so the range is wider.
const rangeErrors = 2.5

// Range is the scores that a later measurement can be expected to lie between.
type Range struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// expectation is a score, and its range.
type expectation struct {
	score float64
	Range
	episodes int
}

// expect returns what to expect of answers from the given nodes. With balanced, each class counts the same.
//
// The rows of one episode are nearly copies of each other, so the range comes from how the episodes differ. A few
// episodes may all go well by luck. So its low end also allows for one more that scores 0, and its high end for one
// that scores 1.
func (s *Study) expect(heard topology.Set, balanced bool) (e expectation) {
	support := s.support()
	var weights, sums []float64
	for row, score := range s.rowScores(heard, 0, len(s.targets)) {
		weight := 1 / float64(len(s.targets))
		if balanced {
			weight = 1 / float64(len(support)*support[s.targets[row]])
		}
		if row == 0 || s.starts.Has(row) {
			weights, sums = append(weights, 0), append(sums, 0)
		}
		weights[len(weights)-1] += weight
		sums[len(sums)-1] += weight * score
		e.score += weight * score
	}
	e.episodes = len(weights)
	// concentration is the weight of the episode that an average row is in.
	var concentration, variance float64
	for i, weight := range weights {
		concentration += weight * weight
		variance += (sums[i] - weight*e.score) * (sums[i] - weight*e.score)
	}
	spread, extra := rangeErrors*math.Sqrt(variance), concentration/(1+concentration)
	e.Low = e.score - spread - extra*math.Abs(e.score)
	e.High = min(1, e.score+spread+extra*(1-e.score))
	if !s.model.Head.Task().Numeric() {
		e.Low = max(0, e.Low)
	}
	return e
}

// support counts the validation rows of each target.
func (s *Study) support() map[float32]int {
	counts := map[float32]int{}
	for _, target := range s.targets {
		counts[target]++
	}
	return counts
}
