package learner_test

import (
	"testing"

	"patchwork/learner"
	"patchwork/learner/internal/gradcheck"
)

func TestConvPadsStridesAndDilates(t *testing.T) {
	image, series := learner.Shape{Height: 3, Width: 3, Channels: 1}, learner.Shape{Height: 1, Width: 9, Channels: 1}
	for name, c := range map[string]struct {
		in            learner.Shape
		filter        learner.Filter
		weights, want []float32
	}{
		// Each filter puts the inputs that it reads in separate decimal digits.
		"above and right": {image, learner.Filter{Height: 3, Width: 3, Channels: 1},
			[]float32{0, 10, 0, 0, 0, 1, 0, 0, 0, 100}, []float32{102, 103, 100, 115, 126, 130, 148, 159, 160}},
		"stride": {image, learner.Filter{Height: 3, Width: 3, Channels: 1, Stride: 2, NoBias: true},
			[]float32{10, 0, 0, 0, 1, 0, 0, 0, 0}, []float32{1, 3, 7, 59}},
		"causal": {series, learner.Filter{Height: 1, Width: 3, Channels: 1, Dilation: 2, Causal: true, NoBias: true},
			[]float32{100, 10, 1}, []float32{1, 2, 13, 24, 135, 246, 357, 468, 579}},
		"channels": {learner.Shape{Height: 1, Width: 3, Channels: 3},
			learner.Filter{Height: 1, Width: 1, Channels: 2, NoBias: true},
			[]float32{100, 1, 10, 10, 1, 100}, []float32{123, 321, 456, 654, 789, 987}},
	} {
		net := learner.NewNet(9, learner.Conv(c.in, c.filter))
		copy(net.Weights, c.weights)
		wantClose(t, name, net.Infer(matrix(9, 1, 2, 3, 4, 5, 6, 7, 8, 9)).Data, c.want...)
	}
}

func TestConvGradients(t *testing.T) {
	in := learner.Shape{Height: 4, Width: 5, Channels: 3}
	for name, filter := range map[string]learner.Filter{
		"plain":     {Height: 3, Width: 3, Channels: 9},
		"strided":   {Height: 7, Width: 7, Channels: 2, Stride: 2, NoBias: true},
		"pointwise": {Height: 1, Width: 1, Channels: 4, Stride: 2},
		"causal":    {Height: 1, Width: 3, Channels: 4, Dilation: 2, Causal: true},
	} {
		t.Run(name, func(t *testing.T) { gradcheck.Net(t, learner.NewNet(in.Size(), learner.Conv(in, filter)), 9) })
	}
}
