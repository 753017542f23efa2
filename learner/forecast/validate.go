package forecast

import (
	"math"
	"slices"
)

// validate hands each the head's interval and the truth, both as levels, for masked queries about the held rows from a
// window on. The queries depend only on the history and on which sensors the head knows and believes.
func (h *Head) validate(
	task *Task, history History, from int64, each func(q *query, horizon int, guess Interval, truth float32),
) {
	wanted := func(row int) bool { return history.held(row) && history.Moments[row].Window >= from }
	e := h.examples(history, history.rows(max(validationExamples/task.Sensors(), minRows), wanted))
	e.dropSuspects(h)
	d := newDrawer(task, h, e, 0, 0)
	for left := validationExamples; left > 0 && len(d.choices) > 0; left -= batchSize {
		d.draw(h)
		outputs := h.net.Infer(h.pass.load(h))
		for i := range h.pass.queries {
			q := &h.pass.queries[i]
			for horizon, truth := range d.truths.Row(i) {
				if !isUnknown(truth) {
					each(q, horizon, h.interval(q, outputs, i, horizon), truth)
				}
			}
		}
	}
}

// calibrate sets the stretches, which must all be 1, to the least at which the intervals hold enough of the truths.
func (h *Head) calibrate(task *Task, history History) {
	needed := make([][]float32, len(h.stretches))
	h.validate(task, history, math.MinInt64, func(q *query, horizon int, guess Interval, truth float32) {
		reach := guess.High - guess.Value
		if truth < guess.Value {
			reach = guess.Value - guess.Low
		}
		if reach > 0 {
			band := h.stretch(q, horizon)
			needed[band] = append(needed[band], abs(truth-guess.Value)/reach)
		}
	})
	for band, stretches := range needed {
		if len(stretches) < minBandExamples {
			stretches = slices.Concat(needed[band/peerBands*peerBands:][:peerBands]...)
		}
		if len(stretches) >= minBandExamples {
			h.stretches[band] = min(max(quantile(stretches, coverage), minDistance), maxLevel)
		}
	}
}

// Validate scores the head on the held rows from a window on, with nodes masked as in training. The rival guesses each
// sensor's mean over the whole history, so any two heads can be compared.
func (h *Head) Validate(task *Task, history History, from int64) (tally Tally) {
	means := make([]float32, len(h.profiles))
	for sensor := range means {
		mean, _ := fitUnits(history.Readings[sensor])
		means[sensor] = h.profiles[sensor].standardise(mean)
	}
	h.validate(task, history, from, func(q *query, _ int, guess Interval, truth float32) {
		tally.Add(q.sensor, guess, truth, means[q.sensor])
	})
	return tally
}
