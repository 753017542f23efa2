package learner

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// Sharpness is fitted for this many bands of the number of nodes heard.
	calibrationBands = 4
	// calibrationDoubt pulls sharpness towards 1, so that a few held rows that
	// are all easy do not make a head certain.
	calibrationDoubt = 20
	calibrationSteps = 3
	// No band's sharpness strays further than this factor from 1.
	maxSharpness = 3
)

// band is the evidence for one sharpness: samples' logits, one sample after
// another, each less the logit of its true class.
type band []float32

// calibrate sets the head's sharpness, which must be all 1, by temperature
// scaling on masked rows that it was not fitted on.
func (h *Head) calibrate(l Latents, targets []float32, rows []int, rng *rand.Rand) {
	known := 0
	for _, k := range h.known {
		if k {
			known++
		}
	}
	bandOf := func(heard int) int { return min(max(heard-1, 0)*calibrationBands/max(known, 1), calibrationBands-1) }
	var bands [calibrationBands]band
	h.inferMasked(l, rows, rng, func(batch []int, y Matrix) {
		for i, row := range batch {
			b, truth := &bands[bandOf(h.inputs.heard[i])], y.Row(int(targets[row]))[i]
			for class := range y.Rows {
				*b = append(*b, y.Row(class)[i]-truth)
			}
		}
	})
	var sharpness [calibrationBands]float32
	for i, b := range bands {
		sharpness[i] = b.sharpness(h.task.Classes)
	}
	for heard := range h.sharpness {
		h.sharpness[heard] = sharpness[bandOf(heard)]
	}
}

// sharpness minimises the band's cross-entropy by Newton's method. Its slope
// and curvature are the mean and variance of the logits under the softmax.
func (b band) sharpness(classes int) float32 {
	s := 1.0
	for range calibrationSteps {
		slope, curvature := calibrationDoubt*(s-1), float64(calibrationDoubt)
		for logits := range slices.Chunk(b, classes) {
			var total, mean, square float64
			top := slices.Max(logits)
			for _, logit := range logits {
				z, p := float64(logit), math.Exp(s*float64(logit-top))
				total, mean, square = total+p, mean+p*z, square+p*z*z
			}
			mean /= total
			slope, curvature = slope+mean, curvature+square/total-mean*mean
		}
		s = min(max(s-slope/curvature, s/2, 1.0/maxSharpness), maxSharpness)
	}
	return float32(s)
}
