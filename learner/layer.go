package learner

import (
	"math"
	"math/rand/v2"

	"patchwork/learner/kernel"
)

// Layer is one differentiable step of a Net. It owns its buffers but not its
// weights, which it is lent on each call, and it belongs to one place in one Net.
type Layer interface {
	// Plan fixes the number of input rows. It returns the number of output
	// rows and of weights.
	Plan(inputs int) (outputs, weights int)
	// Init draws the starting weights.
	Init(weights []float32, rng *rand.Rand)
	// Forward returns the output. The caller leaves x and the output as they
	// are until Backward has run.
	Forward(weights []float32, x Matrix, training bool) Matrix
	// Backward overwrites grads, given the gradient dy of the last training
	// pass's output, which it may clobber. The result is the gradient of x if
	// input is set, and otherwise undefined. The caller may clobber it in turn.
	Backward(weights, grads []float32, dy Matrix, input bool) Matrix
}

// Uniform fills weights from ±1/√fanIn, as PyTorch does by default.
func Uniform(weights []float32, fanIn int, rng *rand.Rand) {
	bound := float32(1 / math.Sqrt(float64(max(fanIn, 1))))
	for i := range weights {
		weights[i] = (2*rng.Float32() - 1) * bound
	}
}

// Dense is a fully connected layer. Its weights are W[outputs][inputs], then bias[outputs].
func Dense(outputs int) Layer { return &dense{outputs: outputs} }

type dense struct {
	inputs, outputs int
	x, y, dx        Matrix
	dots            kernel.Dots
}

func (d *dense) Plan(inputs int) (int, int) {
	d.inputs = inputs
	return d.outputs, d.outputs * (inputs + 1)
}

func (d *dense) Init(weights []float32, rng *rand.Rand) { Uniform(weights, d.inputs, rng) }

func (d *dense) split(weights []float32) (w kernel.Block, bias []float32) {
	size := d.outputs * d.inputs
	return Matrix{d.outputs, d.inputs, weights[:size]}.Block(), weights[size:]
}

func (d *dense) Forward(weights []float32, x Matrix, _ bool) Matrix {
	w, bias := d.split(weights)
	d.x = x
	d.y.Resize(d.outputs, x.Cols)
	kernel.Gemm(d.y.Block(), w, x.Block(), bias, 0)
	return d.y
}

func (d *dense) Backward(weights, grads []float32, dy Matrix, input bool) Matrix {
	dw, dbias := d.split(grads)
	d.dots.Mul(dw, dy.Block(), d.x.Block(), 0)
	for i := range dbias {
		dbias[i] = kernel.Sum(dy.Row(i))
	}
	if input {
		w, _ := d.split(weights)
		d.dx.Resize(d.inputs, dy.Cols)
		kernel.Gemm(d.dx.Block(), w, dy.Block(), nil, kernel.Transposed)
	}
	return d.dx
}

// ReLU replaces negative values by zero.
func ReLU() Layer { return &activation{apply: kernel.ReLU, grad: kernel.ReLUGrad} }

// Tanh squashes values into -1..1.
func Tanh() Layer { return &activation{apply: kernel.Tanh, grad: kernel.TanhGrad} }

// activation is an element-wise function whose slope follows from its output.
type activation struct {
	apply func(y, x []float32)
	grad  func(dx, dy, y []float32)
	y     Matrix
}

func (a *activation) Plan(inputs int) (int, int) { return inputs, 0 }

func (a *activation) Init([]float32, *rand.Rand) {}

func (a *activation) Forward(_ []float32, x Matrix, _ bool) Matrix {
	a.y.Resize(x.Rows, x.Cols)
	a.apply(a.y.Data, x.Data)
	return a.y
}

func (a *activation) Backward(_, _ []float32, dy Matrix, _ bool) Matrix {
	a.grad(dy.Data, dy.Data, a.y.Data)
	return dy
}
