package learner

import (
	"math"
	"slices"

	"patchwork/learner/kernel"
)

// Encoder turns one node's readings into latents. It need not be safe for concurrent use.
type Encoder interface {
	// Fits reports whether r has the width and kind of reading that the encoder takes.
	Fits(r Readings) bool
	// Encode returns one latent after another, for readings that the encoder Fits. A reading
	// that has too many gaps to say anything gets a latent that starts with [Missing].
	Encode(r Readings) []byte
	// Suits reports whether the readings that are not held are distributed much as those
	// were that the encoder was fitted on. If they are not, a new encoder would do better.
	Suits(r Readings, held []bool) bool
	// Watch returns a new watch over the sensor that the encoder was fitted on.
	Watch() *Watch
	// Parameters returns the number of weights.
	Parameters() int
	// Marshal returns the encoder as a model file. Equal encoders give equal bytes.
	Marshal() []byte
}

// netEncoder is the Encoder that [FitEncoder] trains. A reading passes through its lens, folds,
// scaling and ramps in that order, and then through its net.
type netEncoder struct {
	shape          Shape
	hidden, latent int // hidden is 0 if the net has one layer
	lens           lens
	folds          folds
	scaling        Scaling
	ramps          ramps
	brightness     float32 // the mean pixel in training, in 0..1
	texture        texture
	net            *Net
	gapCosts       gapCosts
	habits         habits
	x              Matrix // the net's input
}

// trainNet returns the trainer of a finished encoder that is learned step by step.
func (f encoderFitting) trainNet(l lens) *encoderTrainer {
	recipe, readings, rows := f.recipe, l.apply(f.readings), fitRows(f.readings, f.held)
	e := &netEncoder{
		lens: l, shape: readings.Shape, latent: recipe.Latent, habits: learnHabits(f.readings.Levels()),
		folds: fitFolds(readings, rows), texture: chooseTexture(readings.Shape, recipe.effort()),
	}
	folded := e.folds.apply(readings)
	e.scaling = FitScaling(folded, rows)
	e.ramps = fitRamps(e.scaling, folded, rows)
	rng := stream(recipe.Seed, encoderStream+uint64(f.slot))
	inputs := survey(e, folded, rows, rng)
	if readings.IsImage() {
		e.brightness = inputs.mean / pixelGain
	}
	if inputs.persistence <= maxDeepPersistence {
		e.hidden = recipe.encoderWidth(e.inputs(), len(rows))
	}
	e.net = e.newNet()
	e.net.Init(rng)
	t := newEncoderTrainer(e, recipe, inputs, folded, f.targets, rows, rng)
	if len(rows) > 0 {
		t.train(recipe.encoderWork(len(rows)))
		e.gapCosts = t.measureGapCosts(readings)
	}
	roundToFloat16(e.net.Weights)
	return t
}

// fitRows returns the rows that have a reading and are not held. A nil held holds none.
func fitRows(r Readings, held []bool) (rows []int) {
	for row := range r.Len() {
		if (held == nil || !held[row]) && !r.Absent(row) {
			rows = append(rows, row)
		}
	}
	return rows
}

// inputs returns the number of rows that load makes.
func (e *netEncoder) inputs() int { return e.scaling.Inputs() + e.ramps.inputs() }

// widths returns the widths of the encoder's dense layers, starting with their input's.
func (e *netEncoder) widths() []int {
	inputs := e.inputs()
	if e.texture.filters > 0 {
		inputs = cellsPerSide * cellsPerSide * e.texture.filters
	}
	if e.hidden == 0 {
		return []int{inputs, e.latent}
	}
	return []int{inputs, e.hidden, (e.hidden + 1) / 2, e.latent}
}

func (e *netEncoder) newNet() *Net {
	var layers []Layer
	if e.texture.filters > 0 {
		filter := e.texture.filter(e.shape)
		layers = append(layers, Conv(e.shape, filter), ReLU(), &cellMeans{in: filter.Output(e.shape)})
	}
	return NewNet(e.inputs(), slices.Concat(layers, denseLayers(e.widths()[1:]), []Layer{Tanh()})...)
}

// load returns the net's input for some rows of readings that have been folded.
func (e *netEncoder) load(folded Readings, rows []int) Matrix {
	e.scaling.Load(&e.x, folded, rows)
	e.ramps.extend(&e.x)
	if folded.IsImage() {
		kernel.Affine(e.x.Data, e.x.Data, pixelGain, -pixelGain*e.brightness)
	}
	return e.x
}

func (e *netEncoder) Parameters() int { return len(e.net.Weights) }

func (e *netEncoder) Watch() *Watch { return &Watch{habits: e.habits} }

func (e *netEncoder) Fits(r Readings) bool {
	width := r.LevelCount() * e.lens.blocks()
	return width == e.scaling.Width-len(e.folds) && (r.Len() == 0 || r.IsImage() == (len(e.scaling.Mean) == 0))
}

func (e *netEncoder) Encode(r Readings) []byte {
	r = e.lens.apply(r)
	latents, folded := make([]byte, r.Len()*e.latent), e.folds.apply(r)
	for rows := range inBatches(r.Len()) {
		y := e.net.Infer(e.load(folded, rows))
		for feature := range e.latent {
			for i, v := range y.Row(feature) {
				latents[rows[i]*e.latent+feature] = byte(int32(v*latentSteps+128.5) - 128) // rounds to nearest
			}
		}
		for _, row := range rows {
			if r.Absent(row) || e.gapCosts.misleads(r, row) {
				latents[row*e.latent] = Missing
			}
		}
	}
	return latents
}

func (e *netEncoder) Suits(r Readings, held []bool) bool {
	now := FitScaling(e.folds.apply(e.lens.apply(r)), fitRows(r, held))
	for column, spread := range e.scaling.Spread {
		shift := math.Abs(float64((now.Mean[column] - e.scaling.Mean[column]) / spread))
		stretch := now.Spread[column] / spread
		if shift > maxSuitedShift || max(stretch, 1/stretch) > maxSuitedStretch {
			return false
		}
	}
	return true
}
