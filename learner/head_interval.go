package learner

import (
	"math/rand/v2"
	"slices"
)

// Interval returns the bounds that hold the truth nine times in ten, around a value that the head predicted from so
// many nodes. It reports false if the head has no intervals.
func (h *Head) Interval(value float32, heard int) (low, high float32, ok bool) {
	if len(h.reach) == 0 {
		return 0, 0, false
	}
	reach := h.reach[2*min(heard, h.slots):]
	return value - h.units.Spread*reach[0], value + h.units.Spread*reach[1], true
}

// fitReach measures the head's errors on masked rows that it was not fitted on, apart for each number of nodes heard.
// Too few held rows would say nothing, so then the others are taken as well.
func (h *Head) fitReach(l Latents, targets []float32, held, fit []int, rng *rand.Rand) {
	if len(held) < minIntervalRows {
		held = slices.Concat(held, fit)
	}
	misses := make([][]float32, h.slots+1)
	h.inferMasked(l, held, rng, func(rows []int, y Matrix) {
		for i, row := range rows {
			heard := h.inputs.heard[i]
			misses[heard] = append(misses[heard], (targets[row]-h.units.Mean)/h.units.Spread-y.Data[i])
		}
	})
	h.reach = nil
	for heard := range misses {
		near := slices.Clone(misses[heard])
		for distance := 1; len(near) < minIntervalMisses && distance <= h.slots; distance++ {
			for _, other := range []int{heard - distance, heard + distance} {
				if other > 0 && other <= h.slots {
					near = append(near, misses[other]...)
				}
			}
		}
		if len(near) == 0 {
			h.reach = nil
			return
		}
		below, above := Reach(near, len(held))
		h.reach = append(h.reach, min(below, maxWeight), min(above, maxWeight))
	}
}

// Reach returns how far below and above a value its interval must end, to hold the truth nine times in ten. It takes
// the truth less the value for some answers, which it sorts. They come from so many rows, and the fewer those are, the
// wider the interval is, as in split conformal prediction.
func Reach(misses []float32, rows int) (below, above float32) {
	slices.Sort(misses)
	tail := max(0, (1-intervalCoverage)/2-1/float64(2*rows))
	outside := int(tail * float64(len(misses)))
	return max(-misses[outside], 0), max(misses[len(misses)-1-outside], 0)
}
