// Package models owns the architectures that a mesh split by rows can train.
// It only composes layers, and does no arithmetic of its own. A net's Weights
// hold all that it has learned, running statistics included.
package models

import (
	"errors"
	"fmt"
	"strings"

	"patchwork/learner"
)

// Names lists the models, for help and error messages.
const Names = "mlp, cnn, resnet8 (or 14, 20, and so on by six), resnet50, tabtransformer, tcn, lstm"

// maxValues caps one reading, and so the size of a net that a manifest can ask for.
const maxValues = 1 << 16

// Input describes the readings that a model takes, once learner.Scaling has
// loaded them. Set Image, or Columns, or Steps and Features.
type Input struct {
	Image learner.Shape
	// Columns has the width of each column of a table: 1 for a number, more for
	// a one-hot category.
	Columns []int
	// A time window is Steps steps, oldest first, of Features values each.
	Steps, Features int
}

// values returns the width of one reading.
func (in Input) values() int {
	n := in.Image.Size() + in.Steps*in.Features
	for _, width := range in.Columns {
		n += width
	}
	return n
}

// Rows returns the number of rows that learner.Scaling makes of a reading.
func (in Input) Rows() int {
	if in.isImage() {
		return in.values()
	}
	return 2 * in.values() // Each value has a flag.
}

func (in Input) isImage() bool  { return in.Image != learner.Shape{} }
func (in Input) isTable() bool  { return len(in.Columns) > 0 }
func (in Input) isWindow() bool { return in.Steps != 0 || in.Features != 0 }

func (in Input) validate() error {
	var size float64 // A product of declared sizes can overflow an int.
	var least int
	switch image, table, window := in.isImage(), in.isTable(), in.isWindow(); {
	case image && !table && !window:
		s := in.Image
		size, least = float64(s.Height)*float64(s.Width)*float64(s.Channels), min(s.Height, s.Width, s.Channels)
	case window && !image && !table:
		size, least = float64(in.Steps)*float64(in.Features), min(in.Steps, in.Features)
	case table && !image && !window:
		least = 1
		for _, width := range in.Columns {
			size, least = size+float64(width), min(least, width)
		}
	default:
		return errors.New("a model's input must be one of an image, a table's columns and a time window")
	}
	if least < 1 || size > maxValues {
		return fmt.Errorf("a model's input must have positive sizes and at most %d values: use smaller readings",
			maxValues)
	}
	return nil
}

// New builds the named model, with all weights zero; see learner.Net.Init.
func New(name string, in Input, outputs int) (*learner.Net, error) {
	if err := in.validate(); err != nil {
		return nil, err
	}
	if outputs < 1 || outputs > maxValues {
		return nil, fmt.Errorf("a model needs 1 to %d outputs, not %d", maxValues, outputs)
	}
	body, err := build(name, in)
	if err != nil {
		return nil, err
	}
	return learner.NewNet(in.Rows(), append(body, learner.Dense(outputs))...), nil
}

// build returns every layer but the last.
func build(name string, in Input) ([]learner.Layer, error) {
	depth, isResNet := strings.CutPrefix(name, "resnet")
	switch {
	case name == "mlp":
		return mlp(), nil
	case (name == "cnn" || isResNet) && !in.isImage():
		return nil, fmt.Errorf("model %s needs images: use mlp for other data", name)
	case name == "cnn":
		return cnn(in.Image), nil
	case isResNet:
		return resNet(in.Image, depth)
	case name == "tabtransformer" && !in.isTable():
		return nil, fmt.Errorf("model %s needs a table: use mlp for other data", name)
	case name == "tabtransformer":
		return tabTransformer(in)
	case (name == "tcn" || name == "lstm") && !in.isWindow():
		return nil, fmt.Errorf("model %s needs time windows: use mlp for other data", name)
	case name == "tcn":
		return tcn(in), nil
	case name == "lstm":
		return lstm(in), nil
	}
	return nil, fmt.Errorf("unknown model %q: choose from %s", name, Names)
}

func mlp() []learner.Layer {
	return []learner.Layer{learner.Dense(128), learner.ReLU(), learner.Dense(64), learner.ReLU()}
}

// withFlags appends the rows that hold values from..from+n of a reading, then
// the rows of their flags.
func (in Input) withFlags(rows []int, from, n int) []int {
	return appendRange(appendRange(rows, from, n), in.values()+from, n)
}

func appendRange(rows []int, from, n int) []int {
	for i := range n {
		rows = append(rows, from+i)
	}
	return rows
}
