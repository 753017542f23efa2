package learner

import (
	"math"
	"math/rand/v2"
	"slices"
)

// HeadTrainer is one member of a crew that trains a head. Each member takes
// its share of the steps, and the caller averages their weights between rounds.
type HeadTrainer struct {
	recipe           Recipe
	latents          Latents
	targets          []float32
	validation       []int
	head             *Head
	objective        *objective
	optimiser        *AdamW
	rng              *rand.Rand
	deck             deck
	noise            noise
	rate             float32
	noiseSize        float32
	batch            []int
	rounds, perRound int // perRound counts steps
}

// NewHeadTrainer returns the trainer of the given rank in a crew. It fits on
// the rows that have a target and are not held, starting from start, or from
// weights drawn from the recipe's seed if start is nil or of another shape.
func NewHeadTrainer(
	recipe Recipe, latents Latents, targets []float32, held []bool, start *Head, rank, crew int,
) *HeadTrainer {
	fit, validation := Labelled(targets, held)
	t := &HeadTrainer{
		recipe: recipe, latents: latents, targets: targets, validation: validation,
		objective: newObjective(recipe.Task, targets, fit),
		rng:       stream(recipe.Seed, trainerStream+uint64(rank)),
		deck:      deck{rows: fit},
	}
	if start != nil && start.task == recipe.Task && start.slots == latents.Slots && start.latent == latents.Width {
		t.head = start.withWeights(start.net.Weights)
		t.objective.units = start.units
	} else {
		t.head = t.freshHead()
	}
	work := recipe.headWork(len(fit))
	batch := int(min(work/minHeadSteps, crewBatch)) / crew / minBatch * minBatch
	t.batch = make([]int, min(max(batch, minBatch), maxBatch))
	t.rate = headRate * float32(math.Sqrt(max(maxHidden/float64(t.head.hidden), 1)))
	t.noise = newNoise(len(t.batch), t.rng)
	t.optimiser = NewAdamW(t.head.Parameters(), headDecay)

	t.noiseSize = min(noisePerEpoch*float32(work)/float32(max(len(fit), 1)), maxHeadNoise)
	steps := int(math.Ceil(work / float64(crew*len(t.batch))))
	affordable := min(max(linkBytes/t.head.Parameters(), minRounds), maxRounds)
	t.rounds = max(1, min(affordable, steps/minRoundSteps))
	t.perRound = (steps + t.rounds - 1) / t.rounds
	return t
}

// freshHead returns an untrained head. An input that training will never feed
// starts at zero and so stays there, instead of keeping a random weight.
func (t *HeadTrainer) freshHead() *Head {
	h := &Head{
		task: t.recipe.Task, slots: t.latents.Slots, latent: t.latents.Width, hidden: t.recipe.hidden(len(t.deck.rows)),
		units: t.objective.units, inputs: new(headInputs),
	}
	h.net = MLP(headWidths(h.task, h.slots, h.latent, h.hidden)...)
	h.net.Init(stream(t.recipe.Seed, startStream))
	for slot := range h.slots {
		covered := t.latents.Covers(slot, t.deck.rows)
		for unit := range h.hidden {
			weights := h.slotWeights(h.net.Weights, unit, slot)
			if !covered {
				clear(weights)
			} else if !t.recipe.uses("flags") {
				weights[h.latent] = 0
			}
		}
	}
	return h
}

// Rounds returns the number of rounds, which is the same for the whole crew.
func (t *HeadTrainer) Rounds() int { return t.rounds }

// Weights returns the live weights, for the caller to average between rounds.
func (t *HeadTrainer) Weights() []float32 { return t.head.net.Weights }

// Train takes one round's steps. Any round may be the first.
func (t *HeadTrainer) Train(round int) {
	for step := range t.perRound {
		t.step(t.rate * Schedule(round*t.perRound+step, t.rounds*t.perRound))
	}
}

func (t *HeadTrainer) step(rate float32) {
	net, inputs := t.head.net, t.head.inputs
	t.deck.deal(t.batch, t.rng)
	inputs.begin(t.latents, t.batch)
	if t.recipe.uses("masks") {
		inputs.mask(t.rng)
	}
	x := inputs.load(t.latents)
	inputs.jitter(t.noiseSize, t.noise, t.rng)
	if !t.recipe.uses("flags") {
		for slot := range t.latents.Slots {
			clear(inputs.flags(slot))
		}
	}
	y := net.Forward(x)
	t.objective.loss(y, t.targets, t.batch)
	net.Backward(y)
	t.optimiser.Step(net.Weights, net.Grads, rate)
}

// Head returns a head with the present weights, calibrated on the held rows. The weights
// are rounded to float16, which halves the head's file and changes no answer that matters.
func (t *HeadTrainer) Head() *Head {
	weights := slices.Clone(t.Weights())
	roundToFloat16(weights)
	h := t.head.withWeights(weights)
	h.sharpness = slices.Repeat([]float32{1}, h.slots+1)
	h.favour = nil
	for _, weight := range t.objective.rarity {
		h.favour = append(h.favour, float32(math.Log(float64(weight))))
	}
	if !h.task.Numeric() && t.recipe.uses("masks") {
		h.calibrate(t.latents, t.targets, slices.Clone(t.validation), stream(t.recipe.Seed, maskStream))
	}
	if h.task.Numeric() {
		h.fitReach(t.latents, t.targets, slices.Clone(t.validation), t.deck.rows, stream(t.recipe.Seed, maskStream))
	}
	return h
}
