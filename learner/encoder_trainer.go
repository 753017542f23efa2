package learner

import (
	"math/rand/v2"
	"slices"

	"patchwork/learner/kernel"
)

// encoderTrainer pairs an encoder with a decoder, which is thrown away. The
// decoder's outputs are the hint at the target, then the rebuilt reading.
type encoderTrainer struct {
	encoder                  *netEncoder
	decoder                  *Net
	encoderAdam, decoderAdam *AdamW // encoderAdam is nil if the encoder stays as it is
	readings                 Readings
	targets                  []float32
	objective                *objective
	hint, rebuild            float32 // the weights of the two losses
	persistence              float32
	rng                      *rand.Rand
	deck                     deck
	noise                    noise
	batch                    []int
	noisy                    Matrix
}

// newEncoderTrainer returns a trainer for the given rows of readings that have been folded.
func newEncoderTrainer(
	e *netEncoder, recipe Recipe, inputs inputStatistics, readings Readings, targets []float32,
	rows []int, rng *rand.Rand,
) *encoderTrainer {
	fit := slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return isNaN(targets[row]) })
	widths := []int{e.latent, recipe.Task.Outputs() + e.inputs()}
	if e.hidden > 0 {
		widths = slices.Insert(widths, 1, e.hidden)
	}
	t := &encoderTrainer{
		encoder: e, decoder: MLP(widths...), persistence: inputs.persistence,
		readings: readings, targets: targets, objective: newObjective(recipe.Task, targets, fit),
		rng: rng, deck: deck{rows: rows}, noise: newNoise(encoderBatch, rng), batch: make([]int, encoderBatch),
	}
	t.decoder.Init(rng)
	t.encoderAdam = NewAdamW(len(e.net.Weights), encoderDecay)
	t.decoderAdam = NewAdamW(len(t.decoder.Weights), encoderDecay)
	if recipe.uses("labels") {
		t.hint = 1
	}
	if recipe.uses("rebuild") {
		t.rebuild = rebuildWeight * (1 + persistentRebuild*t.persistence) / inputs.variance
		if e.shape.Colour() {
			t.rebuild *= colourRebuild
		}
	}
	return t
}

// train shows the encoder its share of samples, and more if they persist or are in colour.
func (t *encoderTrainer) train(samples float64) {
	samples *= float64(1 + persistentWork*t.persistence)
	if t.encoder.shape.Colour() {
		samples *= colourWork
	}
	rate := float32(encoderRate)
	if t.encoder.texture.filters > 0 {
		rate = convRate
	}
	steps := max(int(samples/float64(len(t.batch))), minEncoderSteps)
	for step := range steps {
		t.step(rate * Schedule(step, steps))
	}
}

func (t *encoderTrainer) step(rate float32) {
	net, size := t.encoder.net, float32(len(t.batch))
	t.deck.deal(t.batch, t.rng)
	x := t.encoder.load(t.readings, t.batch)
	latents := net.Forward(x)
	t.noisy.Set(latents)
	for feature := range latents.Rows {
		kernel.Axpy(t.noisy.Row(feature), encoderNoise, t.noise.draw(len(t.batch), t.rng))
	}

	y := t.decoder.Forward(t.noisy)
	hint, rebuilt := y.Slice(0, y.Rows-x.Rows), y.Slice(y.Rows-x.Rows, y.Rows)
	t.objective.loss(hint, t.targets, t.batch)
	kernel.Scale(hint.Data, t.hint)
	SquaredError(rebuilt, rebuilt, x)
	kernel.Scale(rebuilt.Data, t.rebuild)

	grad := t.decoder.BackwardInput(y)
	for feature := range latents.Rows {
		mean := kernel.Sum(latents.Row(feature)) / size
		kernel.Affine(grad.Row(feature), grad.Row(feature), 1, centringWeight*mean/size)
	}
	if t.encoderAdam != nil {
		net.Backward(grad)
		t.encoderAdam.Step(net.Weights, net.Grads, rate)
	}
	t.decoderAdam.Step(t.decoder.Weights, t.decoder.Grads, rate)
}
