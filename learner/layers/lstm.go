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
	stepGrads        []float32
	y, dx            learner.Matrix

	dgates, dcell, scratch learner.Matrix
}

// lstmStep keeps what the backward pass needs of one step.
type lstmStep struct {
	dense          learner.Layer  // every step's is lent the same weights
	joined, gates  learner.Matrix // the input of dense, and its output once squashed
	cell, squashed learner.Matrix // the new cell state, and its tanh
}

func (l *lstm) Plan(inputs int) (_, weights int) {
	l.steps = make([]lstmStep, inputs/l.features)
	for t := range l.steps {
		l.steps[t].dense = learner.Dense(4 * l.hidden)
		_, weights = l.steps[t].dense.Plan(l.features + l.hidden)
	}
	l.stepGrads = make([]float32, weights)
	return l.hidden, weights
}

func (l *lstm) Init(weights []float32, rng *rand.Rand) { learner.Uniform(weights, l.hidden, rng) }

func (l *lstm) split(gates learner.Matrix) (input, forget, output, candidate []float32) {
	n := l.hidden
	return gates.Group(0, n).Data, gates.Group(1, n).Data, gates.Group(2, n).Data, gates.Group(3, n).Data
}

func (l *lstm) Forward(weights []float32, x learner.Matrix, training bool) learner.Matrix {
	l.y.Zero(l.hidden, x.Cols)
	for t := range l.steps {
		s := &l.steps[t]
		s.joined.Resize(l.features+l.hidden, x.Cols)
		n := copy(s.joined.Data, x.Group(t, l.features).Data)
		copy(s.joined.Data[n:], l.y.Data)
		s.gates = s.dense.Forward(weights, s.joined, training)

		// sigmoid(x) = tanh(x/2)/2 + 1/2, so one tanh squashes all four.
		sigmoids := s.gates.Slice(0, 3*l.hidden).Data
		kernel.Scale(sigmoids, 0.5)
		kernel.Tanh(s.gates.Data, s.gates.Data)
		kernel.Affine(sigmoids, sigmoids, 0.5, 0.5)

		input, forget, output, candidate := l.split(s.gates)
		s.cell.Resize(l.hidden, x.Cols)
		s.squashed.Resize(l.hidden, x.Cols)
		kernel.Mul(s.cell.Data, input, candidate)
		if t > 0 {
			kernel.MulAdd(s.cell.Data, forget, l.steps[t-1].cell.Data)
		}
		kernel.Tanh(s.squashed.Data, s.cell.Data)
		kernel.Mul(l.y.Data, output, s.squashed.Data)
	}
	return l.y
}

func (l *lstm) Backward(weights, grads []float32, dy learner.Matrix, _ bool) learner.Matrix {
	clear(grads)
	l.dx.Zero(len(l.steps)*l.features, dy.Cols)
	l.dgates.Resize(4*l.hidden, dy.Cols)
	l.dcell.Zero(l.hidden, dy.Cols)
	l.scratch.Resize(3*l.hidden, dy.Cols)
	dinput, dforget, doutput, dcandidate := l.split(l.dgates)
	dhidden, dcell := dy.Data, l.dcell.Data
	for t := len(l.steps) - 1; t >= 0; t-- {
		s := &l.steps[t]
		input, forget, output, candidate := l.split(s.gates)
		kernel.Mul(doutput, dhidden, s.squashed.Data)
		kernel.TanhGrad(dhidden, dhidden, s.squashed.Data)
		kernel.MulAdd(dcell, dhidden, output)

		kernel.Mul(dinput, dcell, candidate)
		kernel.Mul(dcandidate, dcell, input)
		if t > 0 {
			kernel.Mul(dforget, dcell, l.steps[t-1].cell.Data)
		} else {
			clear(dforget)
		}
		kernel.Mul(dcell, dcell, forget)

		// Back through the squashing. A sigmoid's slope is y*(1-y).
		slopes := l.scratch.Data
		kernel.Affine(slopes, s.gates.Data, -1, 1)
		kernel.Mul(slopes, slopes, s.gates.Data)
		kernel.Mul(l.dgates.Data[:len(slopes)], l.dgates.Data, slopes)
		kernel.TanhGrad(dcandidate, dcandidate, candidate)

		djoined := s.dense.Backward(weights, l.stepGrads, l.dgates, true)
		kernel.Add(grads, l.stepGrads)
		n := copy(l.dx.Group(t, l.features).Data, djoined.Data)
		dhidden = djoined.Data[n:]
		if kernel.Dot(dcell, dcell) < vanished && kernel.Dot(dhidden, dhidden) < vanished {
			break
		}
	}
	return l.dx
}
