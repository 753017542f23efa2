package silo

import (
	"math/rand/v2"
	"slices"

	"patchwork/learner"
)

// Trainer trains a model on one silo's rows, a round at a time. Between rounds
// its caller averages into Weights. The optimiser's moments stay with the silo.
type Trainer struct {
	*Model
	examples  Examples
	slot      int
	adam      *learner.AdamW
	rehearsal rehearsal
	// deck has the rows that the current epoch has yet to use.
	deck []int
}

// NewTrainer returns a trainer for the silo in a slot, which must have some examples.
func NewTrainer(model *Model, slot int, examples Examples) *Trainer {
	return &Trainer{Model: model, examples: examples, slot: slot, adam: learner.NewAdamW(len(model.Weights()), 0)}
}

// Rows returns the number of rows that the trainer learns from.
func (t *Trainer) Rows() int { return len(t.examples.Rows) }

// Rehearse tells the trainer what the other silos hold, living or not.
func (t *Trainer) Rehearse(others []Profile) {
	if t.recipe.Aggregate == Rehearse {
		t.rehearsal = newRehearsal(t.examples.byClass(t.recipe.Task), others)
	}
}

// Train takes one round's steps. Any round may be the first.
func (t *Trainer) Train(round int) {
	rng := rand.New(rand.NewPCG(t.recipe.Seed, uint64(round+1)<<16|uint64(t.slot)))
	steps, rounds := t.recipe.Steps(t.Rows()), t.recipe.Rounds()
	for step := range steps {
		done := (float64(round) + (float64(step)+0.5)/float64(steps)) / float64(rounds)
		t.step(t.deal(rng), rng)
		t.adam.Step(t.net.Weights, t.net.Grads, t.recipe.rate(done))
	}
}

// deal returns the next batch. An epoch's last two share what is left, since a
// batch of a few rows would throw batch normalisation and Adam off.
func (t *Trainer) deal(rng *rand.Rand) []int {
	if len(t.deck) == 0 {
		t.deck = slices.Clone(t.examples.Rows)
		rng.Shuffle(len(t.deck), func(i, j int) { t.deck[i], t.deck[j] = t.deck[j], t.deck[i] })
	}
	size := min(batchRows, len(t.deck))
	if left := len(t.deck); left > batchRows && left < 2*batchRows {
		size = left / 2
	}
	batch := t.deck[:size]
	t.deck = t.deck[size:]
	return batch
}

// step leaves the gradient of a batch's loss in the net.
func (t *Trainer) step(rows []int, rng *rand.Rand) {
	readings, targets := t.examples.Readings.Pick(rows), make([]float32, len(rows))
	for i, row := range rows {
		targets[i] = t.examples.Targets[row]
	}
	readings, targets = t.rehearsal.extend(readings, targets, rng)
	all := make([]int, len(targets))
	for i := range all {
		all[i] = i
	}
	t.recipe.Scaling.Load(&t.inputs, readings, all)
	outputs := t.net.Forward(t.inputs)
	for class, offset := range t.rehearsal.offsets {
		for i := range targets {
			outputs.Row(class)[i] += offset
		}
	}
	t.recipe.Task.Loss(outputs, targets, nil, t.recipe.units())
	t.net.Backward(outputs)
}
