package learner

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// FitEncoder trains a node's encoder, with no help from other nodes and on no held row.
//
// It starts with a net on the columns' levels. If the readings have details of waveforms, a
// discriminant on those takes its place, unless the net's hints at the held rows' targets are
// clearly better. It then adds the recent past, and then all the past, if each is clearly better.
func FitEncoder(recipe Recipe, slot int, readings Readings, targets []float32, held []bool) Encoder {
	f := encoderFitting{recipe: recipe, slot: slot, readings: readings, targets: targets, held: held}
	_, f.validation = Labelled(targets[:readings.Len()], held)
	f.validation = evenSample(slices.DeleteFunc(f.validation, readings.Absent), maxRangeRows)
	var l lens
	if recipe.FixedLookback {
		l.spans = readings.Spans()
	}
	best := f.fit(l)
	l.details = usualDetails(readings, fitRows(readings, held))
	if l.details > 0 {
		if detailed := f.fit(l); !f.clearlyBetter(best, detailed) {
			best = detailed
		}
	}
	l = best.encoder.lens
	for _, spans := range []int{min(recentSpans, readings.Spans()), readings.Spans()} {
		if spans > l.spans && f.canImprove(best) {
			l.spans = spans
			if longer := f.fit(l); f.clearlyBetter(longer, best) {
				best = longer
			}
		}
	}
	return best.encoder
}

// encoderFitting is what a node's encoder is fitted to.
type encoderFitting struct {
	recipe   Recipe
	slot     int
	readings Readings
	targets  []float32
	held     []bool
	// validation has held rows that have both a reading and a target, in order.
	validation []int
}

// fit returns the trainer of a finished encoder that has the given lens.
//
// A net's latent must hint at its reading's target, and must also rebuild the reading. Rebuilding
// keeps what matters only beside other nodes' latents, which no node can judge alone. It is
// dropped for slow columns that explain most of a numeric target by themselves, if the hint
// is then better on the held rows. For other data, dropping it costs the head accuracy.
func (f encoderFitting) fit(l lens) *encoderTrainer {
	if l.details > 0 && f.recipe.uses("labels") {
		return f.fitDiscriminant(l)
	}
	t := f.trainNet(l)
	if t.encoder.hidden > 0 || !f.recipe.Task.Numeric() || len(f.recipe.Without) > 0 ||
		len(f.validation) < minValidationRows {
		return t
	}
	loss := f.loss(t, f.validation)
	if loss > maxUnexplained*t.objective.constantLoss(f.targets, f.validation) {
		return t
	}
	f.recipe.Without = []string{"rebuild"}
	if plain := f.trainNet(l); f.loss(plain, f.validation) < loss {
		return plain
	}
	return t
}

func (f encoderFitting) loss(t *encoderTrainer, rows []int) float32 {
	return t.hintLoss(t.encoder.lens.apply(f.readings.Pick(rows)), rows)
}

// minGain returns the least fall in an encoder's loss that is worth a change.
func (f encoderFitting) minGain(t *encoderTrainer) float32 {
	return minHintGain * t.objective.constantLoss(f.targets, f.validation)
}

// canImprove reports whether the held rows could show that another encoder is clearly better.
func (f encoderFitting) canImprove(t *encoderTrainer) bool {
	judged := len(f.validation) >= 2*validationStretches && f.recipe.uses("labels")
	return judged && f.loss(t, f.validation) > f.minGain(t)
}

// clearlyBetter reports whether one encoder's hints beat another's on the held rows, by enough to matter and by
// more than chance. Neighbouring rows err together, so chance is judged over stretches of them.
func (f encoderFitting) clearlyBetter(one, other *encoderTrainer) bool {
	if !f.canImprove(other) {
		return false
	}
	gains := make([]float64, validationStretches)
	for i := range gains {
		rows := f.validation[i*len(f.validation)/len(gains) : (i+1)*len(f.validation)/len(gains)]
		gains[i] = float64(f.loss(other, rows) - f.loss(one, rows))
	}
	gain, deviation := stat.MeanStdDev(gains, nil)
	return gain > float64(f.minGain(other)) && gain > clearErrors*deviation/math.Sqrt(validationStretches)
}
