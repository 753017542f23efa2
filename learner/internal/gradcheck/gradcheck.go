// Package gradcheck tests a net's gradients against finite differences. Only
// tests import it.
package gradcheck

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"patchwork/learner"
)

const (
	coarse, fine = 0x1p-9, 0x1p-12 // nudges
	tolerance    = 0.002           // float32 rounding, divided by the nudge, is most of this
	probes       = 400             // of the weights, and again of the inputs
)

// Random returns a matrix of values in -1..1.
func Random(rng *rand.Rand, rows, cols int) (m learner.Matrix) {
	m.Resize(rows, cols)
	learner.Uniform(m.Data, 1, rng)
	return m
}

// Net checks the gradients of net's weights and inputs on a random batch. The
// loss is a random weighting of the outputs.
func Net(t *testing.T, net *learner.Net, batch int) {
	t.Helper()
	rng := rand.New(rand.NewPCG(1, 2))
	net.Init(rng)
	// Weights that start at exactly 0 or 1 would hide a forgotten factor.
	weights := Random(rng, 1, len(net.Weights)).Data
	for i, w := range net.Weights {
		weights[i] = w + weights[i]/8
	}
	x, dy := Random(rng, net.Inputs(), batch), Random(rng, net.Outputs(), batch)
	loss := func() (sum float64) {
		copy(net.Weights, weights)
		for i, y := range net.Forward(x).Data {
			sum += float64(y) * float64(dy.Data[i])
		}
		return sum
	}

	var scratch learner.Matrix
	loss()
	scratch.Set(dy)
	dx := slices.Clone(net.BackwardInput(scratch).Data)
	grads := slices.Clone(net.Grads)

	loss()
	scratch.Set(dy)
	copy(net.Grads, weights)
	net.Backward(scratch)
	if !slices.Equal(net.Grads, grads) {
		t.Error("a second backward pass, without the input gradient, left other Grads")
	}

	Slopes(t, "weight", weights, grads, loss)
	Slopes(t, "input", x.Data, dx, loss)
}

// Slopes checks that grads is the gradient of loss with respect to values. Each
// must lie between the slopes to the left and to the right, which holds even
// where a nudge crosses the kink of a ReLU. In a deep net it can cross two
// that bend opposite ways, so a finer nudge gets a second try.
func Slopes(t *testing.T, name string, values, grads []float32, loss func() float64) {
	t.Helper()
	centre := loss()
	slope := func(i int, nudge float32) float64 {
		v := values[i]
		defer func() { values[i] = v }()
		values[i] += nudge
		return (loss() - centre) / float64(nudge)
	}
	agrees := func(i int, nudge float32) bool {
		got, left, right := float64(grads[i]), slope(i, -nudge), slope(i, nudge)
		slack := tolerance * max(1, math.Abs(got))
		return min(left, right)-slack <= got && got <= max(left, right)+slack
	}
	order := rand.New(rand.NewPCG(5, 6)).Perm(len(values))
	for _, i := range order[:min(probes, len(order))] {
		if !agrees(i, coarse) && !agrees(i, fine) {
			t.Fatalf("%s %d of %d: gradient %.5f, but the slopes are %.5f and %.5f",
				name, i, len(values), grads[i], slope(i, -coarse), slope(i, coarse))
		}
	}
}
