package layers

import (
	"math/rand/v2"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

// Residual adds its input to the output of a chain of layers.
func Residual(body ...learner.Layer) learner.Layer {
	return Sum(learner.Chain(body...), learner.Chain())
}

// Sum gives each branch the same input and adds their outputs.
func Sum(branches ...learner.Layer) learner.Layer { return newFork(branches, false) }

// Stack gives each branch the same input and puts their outputs one below another.
func Stack(branches ...learner.Layer) learner.Layer { return newFork(branches, true) }

type fork struct {
	branches []branch
	stacked  bool
	outputs  int
	y        learner.Matrix
}

type branch struct {
	learner.Layer
	first, last int // its weights
	top, bottom int // its rows of the output
	dy          learner.Matrix
}

func newFork(layers []learner.Layer, stacked bool) *fork {
	f := &fork{branches: make([]branch, len(layers)), stacked: stacked}
	for i, layer := range layers {
		f.branches[i].Layer = layer
	}
	return f
}

func (f *fork) Plan(inputs int) (outputs, weights int) {
	for i := range f.branches {
		b := &f.branches[i]
		rows, size := b.Plan(inputs)
		if f.stacked {
			b.top = outputs
		} else if i > 0 && rows != outputs {
			panic("layers: the branches of a sum differ in size")
		}
		b.bottom, b.first, b.last = b.top+rows, weights, weights+size
		outputs, weights = b.bottom, b.last
	}
	f.outputs = outputs
	return outputs, weights
}

func (f *fork) Init(weights []float32, rng *rand.Rand) {
	for _, b := range f.branches {
		b.Init(weights[b.first:b.last], rng)
	}
}

func (f *fork) Forward(weights []float32, x learner.Matrix, training bool) learner.Matrix {
	f.y.Resize(f.outputs, x.Cols)
	for i, b := range f.branches {
		y := b.Forward(weights[b.first:b.last], x, training)
		if f.stacked || i == 0 {
			copy(f.y.Slice(b.top, b.bottom).Data, y.Data)
		} else {
			kernel.Add(f.y.Data, y.Data)
		}
	}
	return f.y
}

func (f *fork) Backward(weights, grads []float32, dy learner.Matrix, input bool) (dx learner.Matrix) {
	for i := range f.branches {
		b := &f.branches[i]
		share := dy.Slice(b.top, b.bottom)
		if !f.stacked && i < len(f.branches)-1 { // A branch may clobber what the next one needs.
			b.dy.Set(share)
			share = b.dy
		}
		part := b.Backward(weights[b.first:b.last], grads[b.first:b.last], share, input)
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
