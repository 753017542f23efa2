package learner

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Head turns whichever latents a node has into a prediction. Its weights never
// change, but it has buffers and is not safe for concurrent use: see Share.
type Head struct {
	task                  Task
	slots, latent, hidden int
	units                 Units
	// sharpness multiplies the logits, by the number of nodes heard, so that
	// confidence means what it says however many are missing.
	sharpness []float32
	// favour is what training added to each class's logit for being rare, or empty.
	favour []float32
	// reach has, by the number of nodes heard, how far below and above a value its interval ends, in standard units. It
	// is empty for classes, and in a head from before intervals.
	reach []float32
	net   *Net
	known []bool // the slots that the net has any weight for
	// inputs lies apart, so that copying a head reads nothing that Predict writes.
	inputs *headInputs
}

// headWidths returns the widths of a head's layers. Each slot's inputs are its
// latent and then a flag that says whether it is present.
func headWidths(task Task, slots, latent, hidden int) []int {
	return []int{slots * (latent + 1), hidden, (hidden + 1) / 2, task.Outputs()}
}

// withWeights returns a head like h, with buffers of its own and a copy of weights.
func (h Head) withWeights(weights []float32) *Head {
	h.net = MLP(headWidths(h.task, h.slots, h.latent, h.hidden)...)
	h.inputs = new(headInputs)
	copy(h.net.Weights, weights)
	nonzero := func(w float32) bool { return w != 0 }
	h.known = make([]bool, h.slots)
	for slot := range h.known {
		for unit := 0; unit < h.hidden && !h.known[slot]; unit++ {
			h.known[slot] = slices.ContainsFunc(h.slotWeights(weights, unit, slot), nonzero)
		}
	}
	return &h
}

// slotWeights returns the part of weights that joins a slot's inputs to one
// unit of the first layer.
func (h *Head) slotWeights(weights []float32, unit, slot int) []float32 {
	return weights[(unit*h.slots+slot)*(h.latent+1):][:h.latent+1]
}

// Share returns a head that may be used at the same time as h. Both only read their common weights.
func (h *Head) Share() *Head {
	twin := *h
	twin.net = SharedMLP(h.net.Weights, headWidths(h.task, h.slots, h.latent, h.hidden)...)
	twin.inputs = new(headInputs)
	return &twin
}

// Slots returns the number of slots that the head takes latents from.
func (h *Head) Slots() int { return h.slots }

// Task returns what the head predicts.
func (h *Head) Task() Task { return h.task }

// Latent returns the bytes in each latent that the head takes.
func (h *Head) Latent() int { return h.latent }

// Reads reports whether the head has any weights for a slot. It ignores the latents of the others.
func (h *Head) Reads(slot int) bool { return h.known[slot] }

// Parameters returns the number of weights.
func (h *Head) Parameters() int { return len(h.net.Weights) }

// Widen returns a head for at least as many slots. It ignores the new slots
// and those that keep refuses, until it is trained on them, and otherwise
// predicts what h does.
func (h *Head) Widen(slots int, keep func(slot int) bool) *Head {
	wide := *h
	wide.slots = max(slots, h.slots)
	wide.sharpness = slices.Clone(h.sharpness)
	for len(wide.sharpness) <= wide.slots {
		wide.sharpness = append(wide.sharpness, h.sharpness[h.slots])
	}
	wide.reach = slices.Clone(h.reach)
	for len(h.reach) > 0 && len(wide.reach) < 2*len(wide.sharpness) {
		wide.reach = append(wide.reach, h.reach[2*h.slots:]...)
	}
	perSlot := h.hidden * (h.latent + 1)
	weights := append(make([]float32, wide.slots*perSlot), h.net.Weights[h.slots*perSlot:]...)
	for slot := range h.slots {
		if !keep(slot) {
			continue
		}
		for unit := range h.hidden {
			copy(wide.slotWeights(weights, unit, slot), h.slotWeights(h.net.Weights, unit, slot))
		}
	}
	return wide.withWeights(weights)
}

// Predict returns, for each sample in turn, its class probabilities or its
// value in the user's units. l must have the head's slots and latent width.
func (h *Head) Predict(l Latents) []float32 {
	outputs := h.task.Outputs()
	predictions := make([]float32, l.Len()*outputs)
	for rows := range inBatches(l.Len()) {
		h.inputs.begin(l, rows)
		y := h.infer(l)
		h.interpret(y)
		for output := range outputs {
			for i, v := range y.Row(output) {
				predictions[rows[i]*outputs+output] = v
			}
		}
	}
	return predictions
}

// infer runs the net on the batch in h.inputs, and returns sharpened logits
// or a value in standard units.
func (h *Head) infer(l Latents) Matrix {
	h.inputs.keepOnly(h.known)
	y := h.net.Infer(h.inputs.load(l))
	h.sharpen(y, h.inputs.heard)
	return y
}

// Loss returns the head's loss on the held rows, or on all if none is held,
// with nodes masked as in training. The masks depend on the seed and the
// latents only, and not on which slots the head reads, so any two heads can be compared.
func (h *Head) Loss(l Latents, targets []float32, held []bool, seed uint64) float64 {
	fit, rows := Labelled(targets, held)
	objective := newObjective(h.task, targets, fit)
	if len(rows) == 0 {
		rows = fit
	}
	var sum, count float64
	h.inferMasked(l, rows, stream(seed, maskStream), func(batch []int, y Matrix) {
		if h.task.Numeric() { // into the objective's units, which no head has a say in
			for i, v := range y.Data {
				y.Data[i] = (h.units.Mean + h.units.Spread*v - objective.units.Mean) / objective.units.Spread
			}
		}
		sum += float64(objective.loss(y, targets, batch)) * float64(len(batch))
		count += float64(len(batch))
	})
	if math.IsNaN(sum) {
		return math.Inf(1)
	}
	return sum / max(count, 1)
}

// inferMasked hands each the head's outputs for batches of rows with random
// nodes masked. It repeats few rows and samples from many.
func (h *Head) inferMasked(l Latents, rows []int, rng *rand.Rand, each func(batch []int, y Matrix)) {
	deck := deck{rows: rows}
	batch := make([]int, inferenceBatch)
	for left := min(lossSamples, maxPasses*len(rows)); left > 0; left -= len(batch) {
		batch = batch[:min(left, inferenceBatch)]
		deck.deal(batch, rng)
		h.inputs.begin(l, batch)
		h.inputs.mask(rng)
		each(batch, h.infer(l))
	}
}
