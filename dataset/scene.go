package dataset

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"patchwork/dataset/summary"
	"patchwork/dataset/table"
	"patchwork/learner"
)

// A Scene is what all nodes watch together and what they should say about it.
type Scene struct {
	// Image is the size of the whole picture, or nil if no node sees one.
	Image  *learner.Shape `toml:"image,omitempty,inline"`
	Target Target         `toml:"target"`
	// Forecast is nil unless the scene has no labels. The target is then only a name.
	Forecast *Forecast `toml:"forecast,omitempty"`
	// Block is the number of consecutive rows that are validated on together:
	// 1 unless the rows are ordered in time. See [Scene.Held].
	Block int64 `toml:"block"`
	// Zone is the time zone of times that name none, as [table.Zone] reads it. It is
	// empty if the user gave none.
	Zone string `toml:"zone,omitempty"`
	// StepUS is the usual number of microseconds from one of a table's samples to the next, or 0.
	StepUS int64 `toml:"step_us,omitempty"`
	// Values is how many values the fastest column has in a sample. It is 0 if each row was a sample.
	Values int `toml:"values,omitempty"`
	// Lookback is how many earlier windows a reading carries. An encoder uses as
	// many of them as validation favours, or all of them if FixedLookback is set.
	Lookback      int  `toml:"lookback,omitempty"`
	FixedLookback bool `toml:"fixed_lookback,omitempty"`
	// EachWindow is as in [learner.Readings]. Training rows then carry no past, since they come in order.
	EachWindow bool `toml:"each_window,omitempty"`
	// Times is the packed [Scene.Timetable], and Dated says that its times have dates.
	Dated bool   `toml:"dated,omitempty"`
	Times string `toml:"times,omitempty"`
}

// Location returns the scene's zone, which is UTC if it has none.
func (s Scene) Location() *time.Location {
	zone, err := table.Zone(s.Zone)
	if err != nil { // A manifest with such a zone does not pass its checks.
		return time.UTC
	}
	return zone
}

// Blank returns no rows, with the width and shape of a view's readings of a table, without their past.
func (s Scene) Blank(v View) learner.Readings {
	if v.Patch != nil && s.Image != nil {
		shape := v.Patch.shape(*s.Image)
		return learner.Readings{Width: shape.Size(), Shape: shape, Pixels: []uint8{}}
	}
	levels := learner.Readings{Width: v.width(), Values: []float32{}}
	return levels.Reshape(summary.Details(levels.Width, s.Values), 0)
}

// A Target is the thing to predict, in the user's own words.
type Target struct {
	Name string `toml:"name"`
	// Classes names each class. With none, the target is a numeric value.
	Classes []string `toml:"classes,omitempty"`
	// Missing lists the codes that stand for no label. See [Column.Missing].
	Missing []string `toml:"missing,omitempty"`
}

// Task returns the target as the learner sees it.
func (t Target) Task() learner.Task { return learner.Task{Classes: len(t.Classes)} }

// Format spells a class index or a value as the user does. What is unknown
// is the empty string.
func (t Target) Format(v float32) string {
	switch {
	case len(t.Classes) == 0 && !isGap(v):
		return strconv.FormatFloat(float64(v), 'f', -1, 32)
	case v >= 0 && v < float32(len(t.Classes)):
		return t.Classes[int(v)]
	}
	return ""
}

// Parse is the inverse of Format, and forgives what retyping does to a class:
// a full stop after it, 1.0 for 1, another letter case. An empty cell or "NA"
// gives NaN.
func (t Target) Parse(text string) (float32, error) {
	text = strings.TrimSpace(text)
	column := t.column()
	cell, err := column.Parse(text)
	if len(t.Classes) > 0 && isGap(cell) && !table.Missing(text) && !column.isCode(text) {
		return 0, fmt.Errorf("%.40q is not a class of %s: use one of %s", text, t.Name, abridge(t.Classes))
	}
	return cell, err
}

func (t Target) column() Column {
	return Column{Name: t.Name, Categories: t.Classes, Missing: t.Missing}
}

// count returns how many of the targets are of each class.
func (t Target) count(targets []float32) []int {
	counts := make([]int, len(t.Classes))
	for _, class := range targets {
		if !isGap(class) {
			counts[int(class)]++
		}
	}
	return counts
}
