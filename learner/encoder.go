package learner

import (
	"slices"

	"patchwork/learner/kernel"
)

const (
	// An encoder's first dense layer has this many units for each input or
	// byte of latent, up to a limit.
	encoderFanOut    = 4
	maxEncoderHidden = 64
	// pixelGain spreads centred pixels over about -1..1.
	pixelGain = 2
	// Columns that change slowly come with far fewer independent labels than rows,
	// and a deep encoder would learn each episode by heart. Above this
	// persistence an encoder is a single layer.
	maxDeepPersistence = 0.25
)

// Encoder turns one node's readings into latents. It is not safe for
// concurrent use.
type Encoder struct {
	shape          Shape
	hidden, latent int // hidden is 0 if there is one layer
	scaling        Scaling
	ramps          ramps
	texture        texture
	brightness     float32 // the mean pixel in training, in 0..1
	habits         habits
	net            *Net
	x              Matrix
}

// FitEncoder trains a node's encoder, with no help from other nodes, so that
// a latent both rebuilds its reading and hints at its target. Nothing is
// fitted on held rows. Rows whose target is unknown still teach it to rebuild.
func FitEncoder(recipe Recipe, slot int, readings Readings, targets []float32, held []bool) *Encoder {
	var rows []int
	for row := range readings.Len() {
		if (held == nil || !held[row]) && !readings.Absent(row) {
			rows = append(rows, row)
		}
	}
	e := &Encoder{shape: readings.Shape, latent: recipe.Latent, scaling: FitScaling(readings, rows), habits: learnHabits(readings)}
	e.ramps, e.texture = fitRamps(e.scaling, readings, rows), chooseTexture(e.shape, recipe.effort())
	rng := stream(recipe.Seed, encoderStream+uint64(slot))
	inputs := survey(e, readings, rows, rng)
	if readings.IsImage() {
		e.brightness = inputs.mean / pixelGain
	}
	if inputs.persistence <= maxDeepPersistence {
		e.hidden = min(encoderFanOut*max(e.inputs(), e.latent), maxEncoderHidden, recipe.hidden())
	}
	e.net = e.newNet()
	e.net.Init(rng)
	if len(rows) > 0 {
		newEncoderTrainer(e, recipe, inputs, readings, targets, held, rows, rng).train(recipe.encoderWork(len(rows)))
	}
	return e
}

// inputs returns the number of rows that load makes.
func (e *Encoder) inputs() int { return e.scaling.Inputs() + e.ramps.inputs() }

// widths returns the widths of the encoder's dense layers, their input's first.
func (e *Encoder) widths() []int {
	inputs := e.inputs()
	if e.texture.filters > 0 {
		inputs = cellsPerSide * cellsPerSide * e.texture.filters
	}
	if e.hidden == 0 {
		return []int{inputs, e.latent}
	}
	return []int{inputs, e.hidden, (e.hidden + 1) / 2, e.latent}
}

func (e *Encoder) newNet() *Net {
	var layers []Layer
	if e.texture.filters > 0 {
		filter := e.texture.filter(e.shape)
		layers = append(layers, Conv(e.shape, filter), ReLU(), &cellMeans{in: filter.Output(e.shape)})
	}
	return NewNet(e.inputs(), slices.Concat(layers, denseLayers(e.widths()[1:]), []Layer{Tanh()})...)
}

// load returns the net's input for the given rows.
func (e *Encoder) load(r Readings, rows []int) Matrix {
	e.scaling.Load(&e.x, r, rows)
	e.ramps.extend(&e.x)
	if r.IsImage() {
		kernel.Affine(e.x.Data, e.x.Data, pixelGain, -pixelGain*e.brightness)
	}
	return e.x
}

// Parameters returns the number of weights.
func (e *Encoder) Parameters() int { return len(e.net.Weights) }

// Latent returns the bytes in each latent.
func (e *Encoder) Latent() int { return e.latent }

// Fits reports whether the encoder was fitted on readings like r.
func (e *Encoder) Fits(r Readings) bool { return e.scaling.Fits(r) }

// Encode returns one latent after another for readings that the encoder Fits.
// A reading in which every value is missing gets a Missing latent.
func (e *Encoder) Encode(r Readings) []byte {
	latents := make([]byte, r.Len()*e.latent)
	for rows := range inBatches(r.Len()) {
		y := e.net.Infer(e.load(r, rows))
		for feature := range e.latent {
			for i, v := range y.Row(feature) {
				latents[rows[i]*e.latent+feature] = byte(int32(v*latentSteps+128.5) - 128) // rounds to nearest
			}
		}
		for _, row := range rows {
			if r.Absent(row) {
				latents[row*e.latent] = Missing
			}
		}
	}
	return latents
}
