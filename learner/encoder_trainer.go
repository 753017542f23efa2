package learner

import (
	"math/rand/v2"
	"slices"

	"patchwork/learner/kernel"
)

const (
	encoderRate  = 0.015
	convRate     = 0.007 // for an encoder that starts with a convolution
	encoderDecay = 0.01
	encoderBatch = 64
	// However many nodes share the work, an encoder takes this many steps.
	minEncoderSteps = 24
	// Against the loss on the label, the weight of the share of a reading's
	// variance that its latent fails to rebuild. What the label needs of this
	// node alone is less than what the head can use beside the others.
	rebuildWeight = 1.0
	// Noise on the latent makes an encoder use the range of its bytes.
	encoderNoise = 0.03
	// The weight of a penalty on each latent byte's mean. A head with many
	// inputs learns much faster when they are centred.
	centringWeight = 0.3
	// The more its columns persist, the fewer independent labels an encoder has. It gives
	// up to this much more weight to rebuilding them, and more work to do that finely.
	persistentRebuild = 19
	persistentWork    = 1
	// Little of a colour patch fits in a latent, and the label is hard to find in it.
	// Rebuilding it counts this much, and it gets this much work.
	colourRebuild = 1.0 / 3
	colourWork    = 2
)

// encoderTrainer pairs an encoder with a decoder, which is thrown away. The
// decoder's outputs are the hint at the target, then the rebuilt reading.
type encoderTrainer struct {
	encoder                  *Encoder
	decoder                  *Net
	encoderAdam, decoderAdam *AdamW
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

func newEncoderTrainer(e *Encoder, recipe Recipe, inputs inputStatistics, readings Readings, targets []float32, held []bool, rows []int, rng *rand.Rand) *encoderTrainer {
	fit, _ := Labelled(targets, held)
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
		t.step(rate * ramp(step, steps))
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
	net.Backward(grad)
	t.encoderAdam.Step(net.Weights, net.Grads, rate)
	t.decoderAdam.Step(t.decoder.Weights, t.decoder.Grads, rate)
}
