package learner

import (
	"math"
	"math/rand/v2"
	"slices"

	"patchwork/learner/kernel"
)

// sharpen multiplies each sample's logits by the sharpness for the number of nodes that it heard.
func (h *Head) sharpen(y Matrix, heard []int) {
	for class := range h.task.Classes {
		logits := y.Row(class)
		for i, count := range heard {
			logits[i] *= h.sharpness[count]
		}
	}
}

// interpret turns outputs into predictions in place. Training gives rare classes more weight,
// which improves the guess but inflates their probabilities. So the guess is chosen first, and
// then the favour is subtracted from the logits. A class that would now lead is held just
// behind the guess.
func (h *Head) interpret(y Matrix) {
	if len(h.favour) > 0 {
		var peaks, ceilings [inferenceBatch]float32
		var guesses [inferenceBatch]int
		columnPeaks(peaks[:y.Cols], y, 0)
		for class, favour := range slices.Backward(h.favour) {
			for i, logit := range y.Row(class) {
				if logit == peaks[i] {
					guesses[i], ceilings[i] = class, logit-favour
				}
			}
		}
		for class, favour := range h.favour {
			logits := y.Row(class)
			kernel.Affine(logits, logits, 1, -favour)
			for i := range logits {
				if class != guesses[i] {
					logits[i] = min(logits[i], ceilings[i]-guessLead)
				}
			}
		}
	}
	h.task.Interpret(y, y, h.units)
}

// calibrate sets the head's sharpness, which must be all 1, on masked rows that it
// was not fitted on.
func (h *Head) calibrate(l Latents, targets []float32, rows []int, rng *rand.Rand) {
	var batches []maskedBatch
	h.inferMasked(l, rows, rng, func(rows []int, y Matrix) {
		y.Data = slices.Clone(y.Data)
		batches = append(batches, maskedBatch{y, slices.Clone(rows), slices.Clone(h.inputs.heard)})
	})
	// A band with little evidence does better to follow all the bands than to stay at 1.
	h.fitSharpness(batches, targets, make([]int, h.slots+1))
	h.fitSharpness(batches, targets, h.bands())
}

// maskedBatch is the head's logits for some rows, and how many nodes each was given.
type maskedBatch struct {
	logits      Matrix
	rows, heard []int
}

// fitSharpness bisects for where each band's mean confidence is its accuracy.
func (h *Head) fitSharpness(batches []maskedBatch, targets []float32, bands []int) {
	prior := h.sharpness[0]
	var shifts [calibrationBands]float64 // the logarithm of each band's factor on the prior
	var y Matrix
	var confidences [inferenceBatch]float32
	for step := range calibrationSteps {
		var excess [calibrationBands]float64
		for _, b := range batches {
			y.Set(b.logits)
			h.sharpen(y, b.heard)
			h.interpret(y)
			columnPeaks(confidences[:y.Cols], y, 0)
			for i, row := range b.rows {
				band := bands[b.heard[i]]
				excess[band] += float64(confidences[i])
				if y.Row(int(targets[row]))[i] == confidences[i] {
					excess[band]--
				}
			}
		}
		for band := range shifts {
			if pull := excess[band] + calibrationDoubt*shifts[band]; pull != 0 {
				shifts[band] -= math.Copysign(math.Log(maxSharpness)/float64(int(2)<<step), pull)
			}
		}
		for heard, band := range bands {
			h.sharpness[heard] = prior * float32(math.Exp(shifts[band]))
		}
	}
}

// bands returns the band of each number of nodes heard.
func (h *Head) bands() []int {
	known := 0
	for _, k := range h.known {
		if k {
			known++
		}
	}
	bands := make([]int, h.slots+1)
	for heard := range bands {
		bands[heard] = min(int(calibrationBands*math.Sqrt(float64(heard)/float64(max(known, 1)))), calibrationBands-1)
	}
	return bands
}
