package layers

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"patchwork/learner"
	"patchwork/learner/internal/gradcheck"
)

func newNet(inputs int, layers ...learner.Layer) *learner.Net {
	net := learner.NewNet(inputs, layers...)
	net.Init(rand.New(rand.NewPCG(1, 2)))
	return net
}

func matrix(rows int, data ...float32) learner.Matrix {
	return learner.Matrix{Rows: rows, Cols: len(data) / rows, Data: data}
}

func wantClose(t *testing.T, what string, got []float32, want ...float32) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestGradients(t *testing.T) {
	evenPool, _ := MaxPool(learner.Shape{Height: 4, Width: 2, Channels: 3})
	oddPool, _ := MaxPool(learner.Shape{Height: 3, Width: 5, Channels: 2})
	for name, net := range map[string]*learner.Net{
		"residual":   newNet(6, Residual(learner.Dense(6), learner.Tanh())),
		"join":       newNet(6, Join(learner.Tanh(), learner.Dense(6))),
		"stack":      newNet(6, Stack(learner.Dense(2), learner.Tanh(), learner.Dense(3))),
		"select":     newNet(6, Select([]int{4, 0, 4})),
		"even pool":  newNet(24, evenPool),
		"odd pool":   newNet(30, oddPool),
		"mean pool":  newNet(12, MeanPool(3)),
		"batch norm": newNet(12, BatchNorm(3)),
		"norm, ReLU": newNet(12, BatchNormReLU(3)),
		"layer norm": newNet(15, LayerNorm(5)),
		"attention":  newNet(3*parts*6, Attention(6, 2)),
		"lstm":       newNet(12, LSTM(3, 5)),
	} {
		t.Run(name, func(t *testing.T) {
			gradcheck.Net(t, net, 11)
			gradcheck.Net(t, net, 2)
		})
	}
}

func TestWiring(t *testing.T) {
	net := newNet(2, Stack(Select([]int{1}), Residual(learner.ReLU())))
	wantClose(t, "outputs", net.Infer(matrix(2, -3, 5)).Data, 5, -3, 10)
}

func TestPools(t *testing.T) {
	pool, _ := MaxPool(learner.Shape{Height: 3, Width: 3, Channels: 1})
	net, x := newNet(9, pool), matrix(9, 4, 4, -1, 4, 4, -2, 7, 3, 8)
	wantClose(t, "greatest", net.Forward(x).Data, 4, -1, 7, 8)
	wantClose(t, "a tie's gradient goes to one corner",
		net.BackwardInput(matrix(4, 1, 2, 3, 4)).Data, 0, 0, 2, 0, 1, 0, 3, 0, 4)
	wantClose(t, "means", newNet(9, MeanPool(3)).Infer(x).Data, 5, 11.0/3, 5.0/3)
}

func TestBatchNormStatisticsLiveInTheWeightsAndSurviveAdamW(t *testing.T) {
	net, x := newNet(2, BatchNorm(1)), matrix(2, 8, 12, 12, 8)
	wantClose(t, "training", net.Forward(x).Data, -1, 1, 1, -1)
	statistics := []float32{1, 0.9 + 0.1*16/3}
	wantClose(t, "running statistics", net.Weights[2:], statistics...)

	net.Backward(matrix(2, 1, 2, 3, 5))
	learner.NewAdamW(len(net.Weights), 0.5).Step(net.Weights, net.Grads, 0.1)
	net.Infer(x)
	wantClose(t, "after a step and an inference", net.Weights[2:], statistics...)

	copy(net.Weights, []float32{3, 1, 10, 4})
	wantClose(t, "inference", net.Infer(x).Data, -2, 4, 4, -2)
}

func TestBatchNormKeepsTheVarianceUnderALargeMean(t *testing.T) {
	net := newNet(2, BatchNorm(1))
	net.Forward(matrix(2, 99998, 100002, 100002, 99998))
	wantClose(t, "running variance", net.Weights[3:], 0.9+0.1*16/3)
}

func TestLayerNormStandardisesEachPosition(t *testing.T) {
	net := newNet(4, LayerNorm(2))
	copy(net.Weights, []float32{2, 3, 10, 20})
	wantClose(t, "outputs", net.Infer(matrix(4, 1, 5, 70, 30)).Data, 8, 23, 12, 17)
}

func TestAttentionHeadsMixSeparately(t *testing.T) {
	// Two heads of two channels. The first token's first head scores the second
	// token ln 3 above itself, and so takes 3/4 of it. All other scores are equal.
	q := float32(math.Log(3) * math.Sqrt2)
	x := matrix(24,
		q, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 4,
		0, 0, 0, 0, 1, 1, 1, 1, 8, 8, 0, 0)
	wantClose(t, "outputs", newNet(24, Attention(4, 2)).Infer(x).Data, 6, 4, 1, 2, 4, 4, 2, 2)
}

func TestLSTMFollowsTheTextbook(t *testing.T) {
	net, x := newNet(3, LSTM(1, 1)), []float32{0.5, -2, 1}
	var hidden, cell float64
	for _, v := range x {
		gate := func(i int) float64 {
			return float64(net.Weights[2*i]*v) + float64(net.Weights[2*i+1])*hidden + float64(net.Weights[8+i])
		}
		sigmoid := func(i int) float64 { return 1 / (1 + math.Exp(-gate(i))) }
		cell = sigmoid(1)*cell + sigmoid(0)*math.Tanh(gate(3))
		hidden = sigmoid(2) * math.Tanh(cell)
	}
	wantClose(t, "hidden state", net.Infer(matrix(3, x...)).Data, float32(hidden))
}

func TestLSTMGradientStopsShortOfDenormals(t *testing.T) {
	const steps = 400
	net := newNet(steps, LSTM(1, 8))
	dx := net.BackwardInput(net.Forward(gradcheck.Random(rand.New(rand.NewPCG(1, 2)), steps, 4)))
	if slices.ContainsFunc(dx.Data, func(g float32) bool { return g != 0 && math.Abs(float64(g)) < 0x1p-126 }) {
		t.Error("the gradient has denormals")
	}
	if recent := dx.Row(steps - 20); slices.Contains(recent, 0) {
		t.Errorf("the gradient twenty steps back is %v", recent)
	}
}
