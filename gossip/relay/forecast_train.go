package relay

import (
	"math"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/forecast"
)

// forecastRows returns how many of its latest readings a node offers to a forecaster's run.
func (p *planner) forecastRows() int {
	task := p.method.Forecast
	if task == nil || p.rate() == 0 {
		return forecast.MaxRows
	}
	affordable := p.rate() * int(maxReadingsTime/gossip.Second) / (task.Sensors() * forecast.ReadingBytes)
	return min(max(affordable, 4*task.MinRows()), forecast.MaxRows)
}

// makeForecastTable returns a table of at most so many of the node's latest readings. It holds only the first bytes of
// each latent, because a trainer can work out the rest. Readings in the old table that the node no longer has stay in,
// so a replacement device carries on its predecessor's record.
func makeForecastTable(data gossip.Data, task *forecast.Task, slot int, old table, limit int) (table, error) {
	samples, readings, err := data.Examples()
	if err != nil {
		return old, err
	}
	rows := slices.Concat(samples, thinSamples(old.Samples, forecast.MaxRows))
	slices.Sort(rows)
	rows = latest(slices.Compact(rows), limit)
	if len(rows) < minForecastRows || len(task.Columns[slot]) == 0 {
		return old, nil
	}
	latents, levels := learner.NewLatents(len(rows), 1, task.PerNode*forecast.ReadingBytes), readings.Levels()
	if c, found := old.column(forecastEncoderID); found {
		old.fill(latents, 0, c, rows)
	}
	for i, sample := range samples {
		row, wanted := slices.BinarySearch(rows, sample)
		for j, column := range task.Columns[slot] {
			if wanted && column.Offset < levels.Width {
				reading := levels.Values[i*levels.Width+column.Offset]
				forecast.PutReading(latents.At(row, 0)[j*forecast.ReadingBytes:], reading)
			}
		}
	}
	c := column{Encoder: forecastEncoder, Rows: len(rows)}
	c.setLatents(latents.Data)
	return table{Samples: wire.PackSamples(rows), Columns: []column{c}}, nil
}

func latest(samples []int64, limit int) []int64 { return samples[max(0, len(samples)-limit):] }

// history joins the latest readings in a forecaster's tables.
func (c *corpus) history(task *forecast.Task, self int) (history forecast.History, err error) {
	c.samples, err = c.allSamples(self)
	if err != nil {
		return history, err
	}
	c.samples = latest(c.samples, max(maxReadings/task.Sensors(), task.MinRows()))
	latents, err := c.latents(slices.Repeat([]wire.EncoderID{forecastEncoderID}, len(c.tables)))
	if err != nil {
		return history, err
	}
	bySensor := learner.Latents{Slots: task.Sensors(), Width: forecast.ReadingBytes, Data: latents.Data}
	history = forecast.History{Moments: task.Moments(c.samples), Readings: make([][]float32, task.Sensors())}
	for sensor := range history.Readings {
		if task.Column(sensor).Name == "" {
			continue
		}
		series := make([]float32, len(c.samples))
		for row := range series {
			series[row] = forecast.Reading(bySensor.At(row, sensor))
		}
		history.Readings[sensor] = series
	}
	return history, nil
}

// prepareForecaster makes the trainer of a forecaster. That always starts afresh, because each sensor's peers and units
// are chosen anew.
func (h *headRun) prepareForecaster() error {
	c := &corpus{store: h.mesh.Store(), tables: h.tables, width: h.task.PerNode * forecast.ReadingBytes}
	history, err := c.history(h.task, h.mesh.Self())
	if err != nil {
		return err
	}
	trainer, err := forecast.NewTrainer(h.task, h.recipe, history, slices.Index(h.crew, h.mesh.Self()), len(h.crew))
	if err != nil {
		return err
	}
	h.header.Rows, h.header.Last = len(c.samples), c.samples[len(c.samples)-1]
	h.trainer, h.conclude = trainer, func() (*run.Result, error) { return h.judgeForecaster(trainer, history) }
	return nil
}

// judgeForecaster returns the new head. If the parent knows the same sensors, and does clearly better on the
// held rows that neither has learned from, it returns the parent under the new number.
func (h *headRun) judgeForecaster(trainer *forecast.Trainer, history forecast.History) (*run.Result, error) {
	head, err := trainer.Head()
	if err != nil {
		return nil, err
	}
	header := h.header
	header.Encoders = slices.Clone(header.Encoders)
	for slot := range header.Encoders {
		// A slot that only the parent reads stays named, since a head that named fewer could never replace it.
		if head.Reads(slot) {
			header.Encoders[slot] = forecastEncoderID
		} else if header.Encoders[slot] != 0 {
			header.Unrehearsed.Add(slot)
		}
	}
	from := int64(math.MinInt64)
	if h.parent != nil && h.parent.Last < header.Last {
		from = h.task.Moment(h.parent.Last).Window + 1
	}
	tally := head.Validate(h.task, history, from)
	header.Validation = new(Validation)
	if h.parent != nil && h.parent.Forecaster.KnowsAsMuch(head) {
		parents := h.parent.Forecaster.Validate(h.task, history, from)
		header.Validation.Parent = new(parents.Skill(history.HeldRows()))
		if parents.ErrorRatio() < (1-worthKeeping)*tally.ErrorRatio() {
			head, tally, header.Validation.Kept = h.parent.Forecaster, parents, true
		}
	}
	header.Loss, header.Validation.Skill = tally.ErrorRatio(), tally.Skill(history.HeldRows())
	result := modelBody{Header: header, Head: head.Marshal(), Forecasts: true}.result()
	result.Entry.Rollback = h.rollback
	return result, nil
}
