package layers

import (
	"math/rand/v2"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

// LSTM reads a window with features rows a step, oldest first, and outputs its
// last hidden state. Its weights are those of one Dense, from a step's features
// and the hidden state before it to the input, forget and output gates and the
// candidate.
func LSTM(features, hidden int) learner.Layer { return &lstm{features: features, hidden: hidden} }

// vanished is the squared size below which a gradient is not followed further
// back. It teaches nothing by then, and a long window would take it on into the
// denormal range, which is slow.
const vanished = 1e-26

type lstm struct {
	features, hidden int
	steps            []lstmStep
	y, cell, dx      learner.Matrix

	dgates, dcell, dgatesTotal learner.Matrix
	dots                       kernel.Dots
}

// lstmStep keeps what the backward pass needs of one step.
type lstmStep struct {
	joined, gates    learner.Matrix // the input of the dense layer, and its output once squashed
	before, squashed learner.Matrix // the old cell state, and the tanh of the new
}

func (l *lstm) Plan(inputs int) (int, int) {
	l.steps = make([]lstmStep, inputs/l.features)
	return l.hidden, 4 * l.hidden * (l.features + l.hidden + 1)
}

func (l *lstm) Init(weights []float32, rng *rand.Rand) { learner.Uniform(weights, l.hidden, rng) }

func (l *lstm) split(weights []float32) (w kernel.Block, bias []float32) {
	rows, cols := 4*l.hidden, l.features+l.hidden
	return learner.Matrix{Rows: rows, Cols: cols, Data: weights[:rows*cols]}.Block(), weights[rows*cols:]
}

func (l *lstm) gates(m learner.Matrix) (input, forget, output, candidate []float32) {
	n := l.hidden
	return m.Group(0, n).Data, m.Group(1, n).Data, m.Group(2, n).Data, m.Group(3, n).Data
}

func (l *lstm) Forward(weights []float32, x learner.Matrix, training bool) learner.Matrix {
	w, bias := l.split(weights)
	l.y.Zero(l.hidden, x.Cols)
	l.cell.Zero(l.hidden, x.Cols)
	for t := range l.steps {
		s := &l.steps[0] // Inference keeps nothing, so one step's buffers serve for all.
		if training {
			s = &l.steps[t]
		}
		s.joined.Resize(w.Cols, x.Cols)
		n := copy(s.joined.Data, x.Group(t, l.features).Data)
		copy(s.joined.Data[n:], l.y.Data)
		s.gates.Resize(w.Rows, x.Cols)
		kernel.Gemm(s.gates.Block(), w, s.joined.Block(), bias, 0)

		input, forget, output, candidate := l.gates(s.gates)
		sigmoids := s.gates.Slice(0, 3*l.hidden).Data
		kernel.Sigmoid(sigmoids, sigmoids)
		kernel.Tanh(candidate, candidate)

		s.before, l.cell = l.cell, s.before
		l.cell.Resize(l.hidden, x.Cols)
		kernel.Mul(l.cell.Data, input, candidate)
		kernel.MulAdd(l.cell.Data, forget, s.before.Data)
		s.squashed.Resize(l.hidden, x.Cols)
		kernel.Tanh(s.squashed.Data, l.cell.Data)
		kernel.Mul(l.y.Data, output, s.squashed.Data)
	}
	return l.y
}

func (l *lstm) Backward(weights, grads []float32, dy learner.Matrix, input bool) learner.Matrix {
	clear(grads)
	w, _ := l.split(weights)
	dw, dbias := l.split(grads)
	fromFeatures, fromHidden := w, w
	fromFeatures.Cols = l.features
	fromHidden.Cols, fromHidden.Data = l.hidden, w.Data[l.features:]
	if input {
		l.dx.Zero(len(l.steps)*l.features, dy.Cols)
	}
	l.dgates.Resize(w.Rows, dy.Cols)
	l.dgatesTotal.Zero(w.Rows, dy.Cols)
	l.dcell.Zero(l.hidden, dy.Cols)
	for t := len(l.steps) - 1; t >= 0; t-- { // dy is the gradient of step t's hidden state.
		l.throughGates(&l.steps[t], dy.Data)
		l.dots.Mul(dw, l.dgates.Block(), l.steps[t].joined.Block(), kernel.Accumulate)
		kernel.Add(l.dgatesTotal.Data, l.dgates.Data)
		if input {
			kernel.Gemm(l.dx.Group(t, l.features).Block(), fromFeatures, l.dgates.Block(), nil, kernel.Transposed)
		}
		if t == 0 {
			break
		}
		kernel.Gemm(dy.Block(), fromHidden, l.dgates.Block(), nil, kernel.Transposed)
		if kernel.Dot(l.dcell.Data, l.dcell.Data) < vanished && kernel.Dot(dy.Data, dy.Data) < vanished {
			break
		}
	}
	for i := range dbias {
		dbias[i] = kernel.Sum(l.dgatesTotal.Row(i))
	}
	return l.dx
}

// throughGates sets dgates, and takes dcell back by one step. It clobbers dhidden.
func (l *lstm) throughGates(s *lstmStep, dhidden []float32) {
	input, forget, output, candidate := l.gates(s.gates)
	dinput, dforget, doutput, dcandidate := l.gates(l.dgates)
	dcell := l.dcell.Data
	kernel.GateGrad(doutput, dhidden, s.squashed.Data, output)
	kernel.TanhGrad(dhidden, dhidden, s.squashed.Data)
	kernel.MulAdd(dcell, dhidden, output)

	kernel.GateGrad(dinput, dcell, candidate, input)
	kernel.Mul(dcandidate, dcell, input)
	kernel.TanhGrad(dcandidate, dcandidate, candidate)
	kernel.GateGrad(dforget, dcell, s.before.Data, forget)
	kernel.Mul(dcell, dcell, forget)
}
