// Package prediction is an answer as it leaves Patchwork. A node publishes the same
// row that a sink prints, so one program can read both. The package holds the row
// alone, so that the daemon does not link the sink.
package prediction

import (
	"patchwork/dataset"
	"patchwork/gossip/wire"
)

// Row is one answer for one sample.
type Row struct {
	Sample int64 `json:"sample"`
	// Time is the start of the sample's window, if its table or the mesh knew the date.
	Time    string `json:"time,omitempty"`
	Undated bool   `json:"undated,omitempty"`
	// Node is empty for the sink's fused answer.
	Node string `json:"node,omitempty"`
	// A class has a Label and a Confidence, and a numeric target a Value.
	Label      *string  `json:"label,omitempty"`
	Value      *float32 `json:"value,omitempty"`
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
