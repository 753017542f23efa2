// Package prediction is an answer as it leaves Patchwork. A node publishes the same
// row that a sink prints, so one program can read both. The package holds the row
// alone, so that the daemon does not link the sink.
package prediction

import (
	"fmt"

	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/learner/forecast"
	"patchwork/manifest"
)

// Row is one answer for one sample.
type Row struct {
	Sample int64 `json:"sample"`
	// Time is the start of the sample's window, if its table or the mesh knew the date.
	Time    string `json:"time,omitempty"`
	Undated bool   `json:"undated,omitempty"`
	// Node is empty for the sink's fused answer.
	Node string `json:"node,omitempty"`
	// A mesh with no labels has a row for each Column, and for each horizon so many seconds Ahead.
	Column string   `json:"column,omitempty"`
	Ahead  *float64 `json:"ahead,omitempty"`
	// A class has a Label and a Confidence. A number has a Value, and a 90% interval from Low to High.
	Label *string  `json:"label,omitempty"`
	Value *float32 `json:"value,omitempty"`
	Low   *float32 `json:"low,omitempty"`
	High  *float32 `json:"high,omitempty"`
	// At 0 ahead, Reading is what the column's sensor read, if it was heard. Suspect means that its peers dispute that.
	Reading    *float32 `json:"reading,omitempty"`
	Suspect    bool     `json:"suspect,omitempty"`
	Confidence *float32 `json:"confidence"`
	Heard      []string `json:"heard"`
	Model      string   `json:"model"`
}

// NewRow spells out a sample and a guess. Who made it, and from what, is left to the caller.
func NewRow(target dataset.Target, sample int64, guess, confidence float32) Row {
	row := Row{Sample: sample, Time: wire.FormatSample(sample), Undated: wire.Undated(sample)}
	if !target.Task().Numeric() {
		row.Label, row.Confidence = &target.Classes[int(guess)], new(confidence)
	} else {
		row.Value = new(guess)
	}
	return row
}

// SetBounds gives a value its interval, unless bounds is empty.
func (r *Row) SetBounds(bounds []float32) {
	if len(bounds) == 2 {
		r.Low, r.High = new(bounds[0]), new(bounds[1])
	}
}

// Estimates returns a copy of the row for each of some estimates and each horizon. The task is the manifest's.
func (r Row) Estimates(m *manifest.Manifest, task *forecast.Task, estimates []wire.Estimate) []Row {
	rows := make([]Row, 0, len(estimates)*len(task.Ahead))
	for _, e := range estimates {
		r.Column, r.Heard = task.Column(e.Sensor).Name, m.Names(e.Heard)
		if r.Column == "" { // Another command has learned of a new node, and collected from it.
			r.Column = fmt.Sprintf("sensor %d", e.Sensor)
		}
		for horizon, windows := range task.Ahead {
			row := r
			if horizon == 0 {
				row.Reading, row.Suspect = e.Reading, e.Suspect
			}
			value, low, high := e.At(horizon)
			row.Ahead = new(m.Scene.Forecast.Horizon(windows).Seconds())
			row.Value, row.Low, row.High = &value, &low, &high
			rows = append(rows, row)
		}
	}
	return rows
}
