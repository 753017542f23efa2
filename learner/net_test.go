package learner_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"patchwork/learner"
	"patchwork/learner/internal/gradcheck"
)

var nan = float32(math.NaN())

func matrix(rows int, data ...float32) learner.Matrix {
	return learner.Matrix{Rows: rows, Cols: len(data) / rows, Data: data}
}

func wantClose(t *testing.T, what string, got []float32, want ...float32) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestDenseLayoutIsWeightsByOutputThenBias(t *testing.T) {
	net := learner.MLP(3, 2)
	copy(net.Weights, []float32{1, 2, 3, 4, 5, 6, 10, 20})
	wantClose(t, "outputs", net.Infer(matrix(3, 1, 0, 0, 1, 0, -1)).Data, 11, 9, 24, 19)
}

func TestNetsInferAtOnceFromSharedWeightsAndHoldNoGradients(t *testing.T) {
	weights := []float32{1, 2, 3, 4, 5, 6, 10, 20}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			net := learner.SharedMLP(weights, 3, 2)
			wantClose(t, "outputs", net.Infer(matrix(3, 1, 0, 0)).Data, 11, 24)
			if &net.Weights[0] != &weights[0] || net.Grads != nil {
				t.Error("the net has weights or gradients of its own")
			}
		})
	}
	group.Wait()
}

func TestLayerGradients(t *testing.T) {
	for name, net := range map[string]*learner.Net{
		"dense": learner.MLP(19, 7),
		"relu":  learner.MLP(5, 17, 9, 3),
		"tanh":  learner.NewNet(5, learner.Dense(9), learner.Tanh()),
	} {
		t.Run(name, func(t *testing.T) {
			gradcheck.Net(t, net, 21)
			gradcheck.Net(t, net, 1)
		})
	}
}

func TestSoftmaxInPlaceAndAtExtremes(t *testing.T) {
	logits := func() learner.Matrix { return matrix(2, 0, 1000, -1000, float32(math.Log(3)), 0, -1000) }
	m := logits()
	learner.Softmax(m, m)
	wantClose(t, "softmax", m.Data, 0.25, 1, 0.5, 0.75, 0, 0.5)
	m = logits()
	learner.LogSoftmax(m, m)
	wantClose(t, "log softmax", m.Data, -2*math.Ln2, 0, -math.Ln2, float32(math.Log(0.75)), -1000, -math.Ln2)
}

func TestCrossEntropy(t *testing.T) {
	const rows, cols = 5, 150 // More than one strip of columns.
	rng := rand.New(rand.NewPCG(1, 2))
	logits, grad := gradcheck.Random(rng, rows, cols), gradcheck.Random(rng, rows, cols)
	learner.LogSoftmax(grad, logits)
	classes, weights := make([]float32, cols), make([]float32, cols)
	classes[0] = nan
	var want float64
	for j := 1; j < cols; j++ {
		classes[j], weights[j] = float32(rng.IntN(rows)), 3*rng.Float32()
		want -= float64(weights[j]*grad.Row(int(classes[j]))[j]) / (cols - 1)
	}
	loss := func() float32 { return learner.CrossEntropy(grad, logits, classes, weights) }
	wantClose(t, "loss", []float32{loss()}, float32(want))

	// Scaled up, so that the slopes dwarf the check's tolerance.
	slopes := slices.Clone(grad.Data)
	for i := range slopes {
		slopes[i] *= 32
	}
	gradcheck.Slopes(t, "logit", logits.Data, slopes, func() float64 { return 32 * float64(loss()) })

	loss()
	learner.CrossEntropy(logits, logits, classes, weights)
	wantClose(t, "gradient in place", logits.Data, grad.Data...)
}

func TestSquaredErrorSkipsUnknownTargets(t *testing.T) {
	y := matrix(2, 1, 2, 3, 4)
	loss := learner.SquaredError(y, y, matrix(2, 0, nan, 6, nan))
	wantClose(t, "loss and gradient", append(y.Data, loss), 1, 0, -3, 0, 5)
}

func TestAdamWFollowsTheTextbook(t *testing.T) {
	const rate, decay = 0.1, 0.2
	optimiser, weights := learner.NewAdamW(2, decay), []float32{1, 7}
	w, m, v := 1.0, 0.0, 0.0
	for i, g := range []float64{0.5, -2, 0, 1e-3, 1} {
		optimiser.Step(weights, []float32{float32(g), 0}, rate)
		m, v = 0.9*m+0.1*g, 0.999*v+0.001*g*g
		step := float64(i + 1)
		w -= rate * (decay*w + m/(1-math.Pow(0.9, step))/(math.Sqrt(v/(1-math.Pow(0.999, step)))+1e-8))
		wantClose(t, "a trained weight and one with no gradient", weights, float32(w), 7)
	}
	optimiser.Reset()
	optimiser.Step(weights, []float32{0, 3}, rate)
	wantClose(t, "after Reset", weights, float32(w), 7*(1-rate*decay)-rate)
}

// pixelTrainer returns one whole step of training on random images, whose class
// is whether the first pixel is brighter than the last. It returns the loss.
func pixelTrainer(batch int, nets ...*learner.Net) func() float32 {
	rng := rand.New(rand.NewPCG(1, 2))
	width := nets[0].Inputs()
	readings := learner.Readings{Width: width, Pixels: make([]uint8, 4096*width)}
	for i := range readings.Pixels {
		readings.Pixels[i] = uint8(rng.Uint32())
	}
	scaling := learner.FitScaling(readings, nil)
	var optimisers []*learner.AdamW
	for _, net := range nets {
		net.Init(rng)
		optimisers = append(optimisers, learner.NewAdamW(len(net.Weights), 0.01))
	}
	rows, classes := make([]int, batch), make([]float32, batch)
	var x learner.Matrix
	return func() float32 {
		for j := range rows {
			rows[j], classes[j] = rng.IntN(4096), 0
			if image := readings.Pixels[rows[j]*width:]; image[0] > image[width-1] {
				classes[j] = 1
			}
		}
		scaling.Load(&x, readings, rows)
		y := x
		for _, net := range nets {
			y = net.Forward(y)
		}
		loss := learner.CrossEntropy(y, y, classes, nil)
		for i, net := range slices.Backward(nets) {
			if i > 0 {
				y = net.BackwardInput(y)
			} else {
				net.Backward(y)
			}
			optimisers[i].Step(net.Weights, net.Grads, 0.01)
		}
		return loss
	}
}

func TestNetLearnsWithoutAllocating(t *testing.T) {
	step := pixelTrainer(32,
		learner.NewNet(9, learner.Dense(16), learner.ReLU(), learner.Dense(8), learner.Tanh(), learner.Dense(2)))
	var loss float32
	for range 400 {
		loss += (step() - loss) / 20
	}
	if loss > 0.15 {
		t.Errorf("loss is still %v", loss)
	}
	if n := testing.AllocsPerRun(3, func() { step() }); n != 0 {
		t.Errorf("a step makes %v allocations", n)
	}
}

// BenchmarkNetStep times a whole step: gather, forward, loss, backward and AdamW.
func BenchmarkNetStep(b *testing.B) {
	for _, c := range []struct {
		name string
		step func() float32
	}{
		// An MVFL node's two nets, with its encoder widened to feed the second.
		{"node/batch=64", pixelTrainer(64, learner.MLP(49, 16, 64), learner.MLP(64, 64, 10))},
		{"encoder/batch=128", pixelTrainer(128, learner.NewNet(49, learner.Dense(64), learner.ReLU(), learner.Dense(8),
			learner.Tanh()), learner.MLP(8, 64, 59))},
		{"head/batch=128", pixelTrainer(128, learner.MLP(144, 256, 128, 10))},
		{"head/batch=256", pixelTrainer(256, learner.MLP(144, 256, 128, 10))},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.step()
			}
		})
	}
}

func BenchmarkNetInferOne(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	net, x := learner.MLP(144, 256, 128, 10), gradcheck.Random(rng, 144, 1)
	net.Init(rng)
	for b.Loop() {
		net.Infer(x)
	}
}
