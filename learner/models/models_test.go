package models

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"patchwork/learner"
	"patchwork/learner/internal/gradcheck"
)

var (
	smallImage  = Input{Image: learner.Shape{Height: 5, Width: 6, Channels: 2}}
	smallTable  = Input{Columns: []int{1, 3, 1, 2}}
	smallWindow = Input{Steps: 6, Features: 2}

	small = []struct {
		name string
		in   Input
	}{
		{"mlp", smallTable}, {"cnn", smallImage}, {"resnet8", smallImage}, {"tcn", smallWindow}, {"lstm", smallWindow},
		{"tabtransformer", smallTable}, {"tabtransformer", Input{Columns: []int{1, 1}}},
	}

	// The inputs of CIFAR-10, Adult, and a day of hourly readings. The yardstick
	// script builds the same nets in PyTorch, and prints these counts of weights.
	cifar = Input{Image: learner.Shape{Height: 32, Width: 32, Channels: 3}}
	adult = Input{Columns: []int{1, 1, 1, 1, 1, 1, 9, 16, 7, 15, 6, 5, 2, 42}}
	day   = Input{Steps: 24, Features: 8}

	full = []struct {
		name    string
		in      Input
		weights int
	}{
		{"mlp", adult, 36682}, {"cnn", cifar, 268650}, {"resnet8", cifar, 78714}, {"resnet50", cifar, 23581642},
		{"tabtransformer", adult, 75530}, {"tcn", day, 17962}, {"lstm", day, 21642 - 4*64}, // PyTorch has two biases.
	}
)

func mustBuild(t testing.TB, name string, in Input, outputs int) *learner.Net {
	t.Helper()
	net, err := New(name, in, outputs)
	if err != nil {
		t.Fatal(err)
	}
	return net
}

// trainer returns a training step on one random batch, whose class is the sign
// of its first input.
func trainer(net *learner.Net, batch int) (step func() float32, x learner.Matrix, classes []float32) {
	rng := rand.New(rand.NewPCG(1, 2))
	net.Init(rng)
	x, classes = gradcheck.Random(rng, net.Inputs(), batch), make([]float32, batch)
	for j, v := range x.Row(0) {
		if v > 0 {
			classes[j] = 1
		}
	}
	optimiser := learner.NewAdamW(len(net.Weights), 0.01)
	return func() float32 {
		y := net.Forward(x)
		loss := learner.CrossEntropy(y, y, classes, nil)
		net.Backward(y)
		optimiser.Step(net.Weights, net.Grads, 0.005)
		return loss
	}, x, classes
}

func TestSizesMatchPyTorch(t *testing.T) {
	for _, m := range full {
		if got := len(mustBuild(t, m.name, m.in, 10).Weights); got != m.weights {
			t.Errorf("%s has %d weights, want %d", m.name, got, m.weights)
		}
	}
}

func TestGradients(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under an emulator")
	}
	for _, m := range small {
		t.Run(m.name, func(t *testing.T) { gradcheck.Net(t, mustBuild(t, m.name, m.in, 2), 3) })
	}
}

func TestWeightsAloneCarryWhatWasLearned(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under an emulator")
	}
	for _, m := range small {
		t.Run(m.name, func(t *testing.T) {
			net := mustBuild(t, m.name, m.in, 2)
			step, x, classes := trainer(net, 16)
			for range 60 {
				step()
			}
			if n := testing.AllocsPerRun(2, func() { step() }); n != 0 {
				t.Errorf("a step makes %v allocations", n)
			}

			other := mustBuild(t, m.name, m.in, 2)
			copy(other.Weights, net.Weights)
			y := other.Infer(x)
			first := y.Data[0]
			if loss := learner.CrossEntropy(y, y, classes, nil); loss > 0.1 || !learner.Sane(net.Weights) {
				t.Errorf("a copy of the weights has loss %v", loss)
			}

			var xT learner.Matrix
			xT.Transpose(x)
			alone := other.Infer(learner.Matrix{Rows: x.Rows, Cols: 1, Data: xT.Row(0)}).Data[0]
			if math.Abs(float64(alone-first)) > 1e-4 {
				t.Errorf("a sample gives %v alone and %v in a batch", alone, first)
			}
		})
	}
}

func TestSeriesModelsSeeTheWholeWindow(t *testing.T) {
	for _, steps := range []int{1, 5, 6, 13, 14} {
		for _, name := range []string{"tcn", "lstm"} {
			rng := rand.New(rand.NewPCG(1, 2))
			net := mustBuild(t, name, Input{Steps: steps, Features: 2}, 1)
			net.Init(rng)
			dx := net.BackwardInput(net.Forward(gradcheck.Random(rng, net.Inputs(), 1)))
			if slices.Contains(dx.Data, 0) {
				t.Errorf("%s ignores part of a window of %d steps", name, steps)
			}
		}
	}
}

func TestRowsAreThoseThatScalingLoads(t *testing.T) {
	table := learner.Readings{Width: 7, Values: make([]float32, 7)}
	image := learner.Readings{Width: 60, Shape: smallImage.Image, Pixels: make([]uint8, 60)}
	if smallTable.Rows() != learner.FitScaling(table, nil).Inputs() ||
		smallImage.Rows() != learner.FitScaling(image, nil).Inputs() {
		t.Errorf("got %d and %d rows", smallTable.Rows(), smallImage.Rows())
	}
}

func TestBadRequestsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		name  string
		in    Input
		cause string
	}{
		{"vgg", smallImage, "choose from"},
		{"resnet", smallImage, "use resnet8"},
		{"resnet18", smallImage, "use resnet8"},
		{"resnet116", smallImage, "up to resnet110"},
		{"cnn", smallTable, "needs images"},
		{"lstm", smallTable, "needs time windows"},
		{"tabtransformer", smallWindow, "needs a table"},
		{"tabtransformer", Input{Columns: slices.Repeat([]int{2}, maxTokens+1)}, "at most 128"},
		{"mlp", Input{}, "must be one of"},
		{"mlp", Input{Columns: []int{1}, Steps: 1, Features: 1}, "must be one of"},
		{"mlp", Input{Columns: []int{3, -1}}, "positive sizes"},
		{"mlp", Input{Steps: math.MaxInt, Features: math.MaxInt}, "at most 65536"},
	} {
		if _, err := New(c.name, c.in, 2); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s on %+v: got %v, want an error with %q", c.name, c.in, err, c.cause)
		}
	}
}

// BenchmarkStep times forward, loss, backward and AdamW at batch 64, on one
// core. scripts/yardstick/models.py times the same in PyTorch.
func BenchmarkStep(b *testing.B) {
	for _, m := range full {
		b.Run(m.name, func(b *testing.B) {
			step, _, _ := trainer(mustBuild(b, m.name, m.in, 10), 64)
			step() // Grows the buffers.
			for b.Loop() {
				step()
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/step")
		})
	}
}
