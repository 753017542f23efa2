package layers

import (
	"math/rand/v2"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

// branch is a layer beside others, and its part of their weights.
type branch struct {
	layer    learner.Layer
	from, to int
}

func (b branch) forward(weights []float32, x learner.Matrix, training bool) learner.Matrix {
	return b.layer.Forward(weights[b.from:b.to], x, training)
}

func (b branch) backward(weights, grads []float32, dy learner.Matrix, input bool) learner.Matrix {
	return b.layer.Backward(weights[b.from:b.to], grads[b.from:b.to], dy, input)
}

// fork is branches that take the same input.
type fork []branch

func newFork(layers ...learner.Layer) fork {
	f := make(fork, len(layers))
	for i, layer := range layers {
		f[i].layer = layer
	}
	return f
}

// plan returns each branch's number of outputs, and their weights in all.
func (f fork) plan(inputs int) (outputs []int, weights int) {
	for i := range f {
		rows, size := f[i].layer.Plan(inputs)
		f[i].from, f[i].to = weights, weights+size
		outputs, weights = append(outputs, rows), weights+size
	}
	return outputs, weights
}

func (f fork) Init(weights []float32, rng *rand.Rand) {
	for _, b := range f {
		b.layer.Init(weights[b.from:b.to], rng)
	}
}

// Residual adds its input to the output of a chain of layers.
func Residual(body ...learner.Layer) learner.Layer {
	return &sum{fork: newFork(learner.Chain(body...), learner.Chain())}
}

// Join gives two branches the same input, and outputs the ReLU of their sum.
func Join(body, shortcut learner.Layer) learner.Layer {
	return &sum{fork: newFork(body, shortcut), rectified: true}
}

type sum struct {
	fork
	rectified bool
	y, dy     learner.Matrix
}

func (s *sum) Plan(inputs int) (int, int) {
	outputs, weights := s.plan(inputs)
	if outputs[0] != outputs[1] {
		panic("layers: the branches of a sum differ in size")
	}
	return outputs[0], weights
}

func (s *sum) Forward(weights []float32, x learner.Matrix, training bool) learner.Matrix {
	body, shortcut := s.fork[0].forward(weights, x, training), s.fork[1].forward(weights, x, training)
	if s.rectified {
		s.y.Resize(body.Rows, body.Cols)
		kernel.AddReLU(s.y.Data, body.Data, shortcut.Data)
	} else {
		s.y.Set(body)
		kernel.Add(s.y.Data, shortcut.Data)
	}
	return s.y
}

func (s *sum) Backward(weights, grads []float32, dy learner.Matrix, input bool) learner.Matrix {
	if s.rectified {
		kernel.ReLUGrad(dy.Data, dy.Data, s.y.Data)
		s.dy = s.y // which is spent now, and still in the cache
	}
	s.dy.Set(dy) // Each branch may clobber its own.
	other := s.fork[1].backward(weights, grads, s.dy, input)
	dx := s.fork[0].backward(weights, grads, dy, input)
	if input {
		kernel.Add(dx.Data, other.Data)
	}
	return dx
}

// Stack gives each branch the same input and puts their outputs one below another.
func Stack(branches ...learner.Layer) learner.Layer { return &stack{fork: newFork(branches...)} }

type stack struct {
	fork
	bounds []int // branch i gives the rows from bounds[i] to bounds[i+1]
	y      learner.Matrix
}

func (s *stack) Plan(inputs int) (int, int) {
	outputs, weights := s.plan(inputs)
	s.bounds = make([]int, len(outputs)+1)
	for i, rows := range outputs {
		s.bounds[i+1] = s.bounds[i] + rows
	}
	return s.bounds[len(outputs)], weights
}

func (s *stack) Forward(weights []float32, x learner.Matrix, training bool) learner.Matrix {
	s.y.Resize(s.bounds[len(s.fork)], x.Cols)
	for i, b := range s.fork {
		copy(s.y.Slice(s.bounds[i], s.bounds[i+1]).Data, b.forward(weights, x, training).Data)
	}
	return s.y
}

func (s *stack) Backward(weights, grads []float32, dy learner.Matrix, input bool) (dx learner.Matrix) {
	for i, b := range s.fork {
		part := b.backward(weights, grads, dy.Slice(s.bounds[i], s.bounds[i+1]), input)
		if i == 0 {
			dx = part
		} else if input {
			kernel.Add(dx.Data, part.Data)
		}
	}
	return dx
}

// Select outputs the given rows of its input, in the order given.
func Select(rows []int) learner.Layer { return &selection{rows: rows} }

type selection struct {
	weightless
	rows   []int
	inputs int
	y, dx  learner.Matrix
}

func (s *selection) Plan(inputs int) (int, int) {
	s.inputs = inputs
	return len(s.rows), 0
}

func (s *selection) Forward(_ []float32, x learner.Matrix, _ bool) learner.Matrix {
	s.y.Resize(len(s.rows), x.Cols)
	for i, row := range s.rows {
		copy(s.y.Row(i), x.Row(row))
	}
	return s.y
}

func (s *selection) Backward(_, _ []float32, dy learner.Matrix, input bool) learner.Matrix {
	if input {
		s.dx.Zero(s.inputs, dy.Cols)
		for i, row := range s.rows {
			kernel.Add(s.dx.Row(row), dy.Row(i))
		}
	}
	return s.dx
}
