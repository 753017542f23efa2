package learner

import (
	"math/rand/v2"

	"patchwork/learner/kernel"
)

const (
	encoderRate  = 0.015
	encoderDecay = 0.01
	encoderBatch = 64
	// However many nodes share the work, an encoder takes this many steps.
	minEncoderSteps = 24
	// The first layer has this many units for each input or byte of latent,
	// up to a limit.
	encoderFanOut    = 4
	maxEncoderHidden = 64
	// Against the loss on the label, the weight of the share of a reading's
	// variance that its latent fails to rebuild. What the label needs of this
	// node alone is less than what the head can use beside the others.
	rebuildWeight = 1.0
	// Noise on the latent makes an encoder use the whole range of its bytes.
	encoderNoise = 0.03
)

// Encoder turns one node's readings into latents. It is not safe for
// concurrent use.
type Encoder struct {
	hidden, latent int
	scaling        Scaling
	habits         habits
	net            *Net
	x              Matrix
}

// Parameters returns the number of weights.
func (e *Encoder) Parameters() int { return len(e.net.Weights) }

// widths returns the widths of the encoder's dense layers, the input's first.
func (e *Encoder) widths() []int {
	return []int{e.scaling.Inputs(), e.hidden, (e.hidden + 1) / 2, e.latent}
}

func (e *Encoder) newNet() *Net {
	w := e.widths()
	return NewNet(w[0], Dense(w[1]), ReLU(), Dense(w[2]), ReLU(), Dense(w[3]), Tanh())
}

// FitEncoder trains a node's encoder, with no help from other nodes, so that
// a latent both rebuilds its reading and hints at its target. Nothing is
// fitted on held rows. Rows whose target is unknown still teach it to rebuild.
func FitEncoder(recipe Recipe, slot int, readings Readings, targets []float32, held []bool) *Encoder {
	var rows []int
	for row := range readings.Len() {
		if (held == nil || !held[row]) && !readings.absent(row) {
			rows = append(rows, row)
		}
	}
	e := &Encoder{latent: recipe.Latent, scaling: FitScaling(readings, rows), habits: learnHabits(readings)}
	e.hidden = min(encoderFanOut*max(e.scaling.Inputs(), e.latent), maxEncoderHidden, recipe.hidden())
	e.net = e.newNet()
	rng := stream(recipe.Seed, encoderStream+uint64(slot))
	e.net.Init(rng)
	if len(rows) == 0 {
		return e
	}
	t := newEncoderTrainer(e, recipe, readings, targets, held, rows, rng)
	steps := max(int(recipe.encoderWork(len(rows)))/encoderBatch, minEncoderSteps)
	for step := range steps {
		t.step(encoderRate * ramp(step, steps))
	}
	return e
}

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
	rng                      *rand.Rand
	deck                     deck
	noise                    noise
	batch                    []int
	noisy                    Matrix
}

func newEncoderTrainer(e *Encoder, recipe Recipe, readings Readings, targets []float32, held []bool, rows []int, rng *rand.Rand) *encoderTrainer {
	fit, _ := labelled(targets, held)
	t := &encoderTrainer{
		encoder: e, decoder: MLP(e.latent, e.hidden, recipe.Task.Outputs()+e.scaling.Inputs()),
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
		t.rebuild = rebuildWeight / max(t.variance(), minVariance)
	}
	return t
}

// minVariance stops a patch that is nearly always blank from being all that matters.
const minVariance = 0.01

// variance estimates the mean variance of the encoder's inputs.
func (t *encoderTrainer) variance() float32 {
	sample := make([]int, min(len(t.deck.rows), 512))
	t.deck.deal(sample, t.rng)
	var x Matrix
	t.encoder.scaling.Load(&x, t.readings, sample)
	var total float32
	for input := range x.Rows {
		var sum, squares float32
		for _, v := range x.Row(input) {
			sum, squares = sum+v, squares+v*v
		}
		total += squares - sum*sum/float32(x.Cols)
	}
	return total / float32(len(x.Data))
}

func (t *encoderTrainer) step(rate float32) {
	e := t.encoder
	t.deck.deal(t.batch, t.rng)
	e.scaling.Load(&e.x, t.readings, t.batch)
	latents := e.net.Forward(e.x)
	t.noisy.Set(latents)
	for feature := range t.noisy.Rows {
		kernel.Axpy(t.noisy.Row(feature), encoderNoise, t.noise.draw(len(t.batch), t.rng))
	}

	y := t.decoder.Forward(t.noisy)
	hint, rebuilt := y.Slice(0, y.Rows-e.x.Rows), y.Slice(y.Rows-e.x.Rows, y.Rows)
	t.objective.loss(hint, t.targets, t.batch)
	kernel.Scale(hint.Data, t.hint)
	SquaredError(rebuilt, rebuilt, e.x)
	kernel.Scale(rebuilt.Data, t.rebuild)

	e.net.Backward(t.decoder.BackwardInput(y))
	t.encoderAdam.Step(e.net.Weights, e.net.Grads, rate)
	t.decoderAdam.Step(t.decoder.Weights, t.decoder.Grads, rate)
}

// Latent returns the bytes in each latent.
func (e *Encoder) Latent() int { return e.latent }

// Fits reports whether the encoder was fitted on readings like r.
func (e *Encoder) Fits(r Readings) bool {
	return r.Width == e.scaling.Width && (r.Len() == 0 || r.pixels() == (len(e.scaling.Mean) == 0))
}

// Encode returns one latent after another for readings that the encoder Fits.
// A reading in which every value is missing gets a Missing latent.
func (e *Encoder) Encode(r Readings) []byte {
	latents := make([]byte, r.Len()*e.latent)
	rows := make([]int, 0, min(inferenceBatch, r.Len()))
	for first := 0; first < r.Len(); first += len(rows) {
		rows = rows[:min(inferenceBatch, r.Len()-first)]
		for i := range rows {
			rows[i] = first + i
		}
		e.scaling.Load(&e.x, r, rows)
		y := e.net.Infer(e.x)
		for feature := range e.latent {
			for i, v := range y.Row(feature) {
				latents[(first+i)*e.latent+feature] = byte(int32(v*latentSteps+128.5) - 128) // rounds to nearest
			}
		}
		for _, row := range rows {
			if r.absent(row) {
				latents[row*e.latent] = Missing
			}
		}
	}
	return latents
}

// absent reports whether every value of a reading is missing.
func (r Readings) absent(row int) bool {
	if r.pixels() {
		return false
	}
	for _, v := range r.Values[row*r.Width:][:r.Width] {
		if !isNaN(v) {
			return false
		}
	}
	return true
}
