package silo

import (
	"math"
	"math/rand/v2"
	"slices"

	"patchwork/learner"
)

// rounding is how far float32 moments may miss an identity that holds exactly.
const rounding = 1e-4

// rehearsal is what a silo adds to its batches, so that it does not unlearn the
// classes that it is short of. The zero value adds nothing.
type rehearsal struct {
	groups []Group
	// odds has the running total of the groups' made-up rows for each real one.
	odds []float64
	// offsets, added to the logits in training, excuse the net from learning
	// how the silo's mix of classes differs from the whole mesh's.
	offsets []float32
}

// newRehearsal decides how many rows of each class to make up. A silo's fair share of a
// class is what it would hold if classes were spread evenly. It makes up all of that share
// if it has no such rows, and none once it has half, so an even mesh does not rehearse.
func newRehearsal(own [][]int, others []Profile) (r rehearsal) {
	elsewhere := make([]float64, len(own))
	var rows, all float64
	for _, class := range own {
		rows += float64(len(class))
	}
	for _, profile := range others {
		for _, group := range profile.Groups {
			elsewhere[group.Class] += float64(group.Rows)
			all += float64(group.Rows)
		}
	}
	madeUp := make([]float64, len(own))
	for class := range own {
		has := float64(len(own[class]))
		fair := (has + elsewhere[class]) * rows / (rows + all)
		madeUp[class] = max(fair-2*has, 0)
		r.offsets = append(r.offsets, float32(math.Log((has+madeUp[class]+1)/(fair+1))))
	}
	total := 0.0
	for _, profile := range others {
		for _, group := range profile.Groups {
			if madeUp[group.Class] > 0 {
				total += madeUp[group.Class] / rows * float64(group.Rows) / elsewhere[group.Class]
				r.groups, r.odds = append(r.groups, group), append(r.odds, total)
			}
		}
	}
	return r
}

// extend appends made-up rows to a batch.
func (r rehearsal) extend(readings learner.Readings, targets []float32, rng *rand.Rand) (learner.Readings, []float32) {
	if len(r.groups) == 0 {
		return readings, targets
	}
	total := r.odds[len(r.odds)-1]
	for range int(total*float64(len(targets)) + rng.Float64()) {
		i, _ := slices.BinarySearch(r.odds, total*rng.Float64())
		group := r.groups[i]
		targets = append(targets, float32(group.Class))
		if readings.Pixels != nil {
			readings.Pixels = group.drawPixels(readings.Pixels, rng)
		} else {
			readings.Values = group.drawValues(readings.Values, rng)
		}
	}
	return readings, targets
}

func (g Group) drawPixels(pixels []uint8, rng *rand.Rand) []uint8 {
	for i, mean := range g.Mean {
		pixels = append(pixels, uint8(min(max(mean+g.Deviation[i]*float32(rng.NormFloat64())+0.5, 0), 255)))
	}
	return pixels
}

// drawValues appends one made-up row. A column of zeros and ones must stay that way, or
// the net would tell made-up rows from real ones and learn nothing from them. Such columns
// are drawn by systematic sampling: they lie end to end on a line, each as long as its mean,
// and one random point is drawn in each unit of the line. A column is 1 if a point falls in
// it. So each column keeps about its mean, and a one-hot category gets exactly one 1.
func (g Group) drawValues(values []float32, rng *rand.Rand) []float32 {
	along, point := float32(0), rng.Float32()
	for i, mean := range g.Mean {
		deviation := g.Deviation[i]
		if gap := deviation*deviation - mean*(1-mean); !(gap > -rounding && gap < rounding) {
			values = append(values, mean+deviation*float32(rng.NormFloat64()))
			continue
		}
		hit := along <= point && point < along+mean
		along += mean
		if along > 1-rounding {
			along, point = along-1, rng.Float32()
			hit = hit || point < along
		}
		values = append(values, 0)
		if hit {
			values[len(values)-1] = 1
		}
	}
	return values
}
