package models

import (
	"patchwork/learner"
	"patchwork/learner/layers"
)

// byStep moves each step's flags next to its values, so that a step has twice
// Features channels.
func byStep(in Input) learner.Layer {
	var rows []int
	for step := range in.Steps {
		rows = in.withFlags(rows, step*in.Features, in.Features)
	}
	return layers.Select(rows)
}

// tcn is a causal 1D-CNN of residual blocks. Their dilation doubles until the
// last step, which alone is read out, sees the whole window.
func tcn(in Input) []learner.Layer {
	const channels, size = 32, 3
	s := stack{shape: learner.Shape{Height: 1, Width: in.Steps, Channels: 2 * in.Features}}
	s.add(byStep(in))
	for dilation, seen := 1, 1; dilation == 1 || seen < in.Steps; dilation *= 2 {
		filter := learner.Filter{Height: 1, Width: size, Channels: channels, Dilation: dilation, Causal: true}
		body, shortcut := stack{shape: s.shape}, stack{shape: s.shape}
		body.conv(filter)
		body.add(learner.ReLU())
		body.conv(filter)
		if body.shape != shortcut.shape {
			shortcut.conv(pointwise(channels))
		}
		s.join(body, shortcut)
		seen += 2 * (size - 1) * dilation
	}
	return append(s.layers, layers.Select(appendRange(nil, (in.Steps-1)*channels, channels)))
}

func lstm(in Input) []learner.Layer {
	return []learner.Layer{byStep(in), layers.LSTM(2*in.Features, 64)}
}

// pointwise is the same dense layer at every position.
func pointwise(channels int) learner.Filter {
	return learner.Filter{Height: 1, Width: 1, Channels: channels}
}
