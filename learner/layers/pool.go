package layers

import (
	"patchwork/learner"
	"patchwork/learner/kernel"
)

// MaxPool keeps the greatest of each 2x2 square, and returns the shape that
// results. An odd last row or column is kept.
func MaxPool(in learner.Shape) (learner.Layer, learner.Shape) {
	out := learner.Shape{Height: (in.Height + 1) / 2, Width: (in.Width + 1) / 2, Channels: in.Channels}
	return &maxPool{in: in, out: out}, out
}

type maxPool struct {
	weightless
	in, out      learner.Shape
	x, y, dx     learner.Matrix
	upper, lower learner.Matrix // for the two halves of one square
}

func (m *maxPool) Plan(int) (int, int) { return m.out.Size(), 0 }

// square returns the corners under output position p. At an odd edge, some are the same.
func (m *maxPool) square(x learner.Matrix, p int) (a, b, c, d []float32) {
	at := func(row, col int) []float32 {
		return x.Group(min(row, m.in.Height-1)*m.in.Width+min(col, m.in.Width-1), m.in.Channels).Data
	}
	row, col := p/m.out.Width*2, p%m.out.Width*2
	return at(row, col), at(row, col+1), at(row+1, col), at(row+1, col+1)
}

func (m *maxPool) Forward(_ []float32, x learner.Matrix, _ bool) learner.Matrix {
	m.x = x
	m.y.Resize(m.out.Size(), x.Cols)
	for p := range m.out.Height * m.out.Width {
		a, b, c, d := m.square(x, p)
		y := m.y.Group(p, m.out.Channels).Data
		kernel.Max(y, a, b)
		kernel.Max(y, y, c)
		kernel.Max(y, y, d)
	}
	return m.y
}

func (m *maxPool) Backward(_, _ []float32, dy learner.Matrix, _ bool) learner.Matrix {
	m.dx.Resize(m.x.Rows, dy.Cols)
	m.upper.Resize(m.in.Channels, dy.Cols)
	m.lower.Resize(m.in.Channels, dy.Cols)
	upper, lower := m.upper.Data, m.lower.Data
	for p := range m.out.Height * m.out.Width {
		a, b, c, d := m.square(m.x, p)
		da, db, dc, dd := m.square(m.dx, p)
		kernel.Max(upper, a, b)
		kernel.Max(lower, c, d)
		route(upper, lower, upper, lower, dy.Group(p, m.out.Channels).Data)
		route(da, db, a, b, upper)
		route(dc, dd, c, d, lower)
	}
	return m.dx
}

// route gives dy to da where a is greater than b, and otherwise to db. Ties go
// to db, which is written last, so da and db may be the same corner.
func route(da, db, a, b, dy []float32) {
	kernel.Sub(da, a, b)
	kernel.ReLUGrad(da, dy, da)
	kernel.Sub(db, dy, da)
}

// MeanPool averages each channel over all positions.
func MeanPool(channels int) learner.Layer { return &meanPool{channels: channels} }

type meanPool struct {
	weightless
	channels, positions int
	y, dx               learner.Matrix
}

func (m *meanPool) Plan(inputs int) (int, int) {
	m.positions = inputs / m.channels
	return m.channels, 0
}

func (m *meanPool) Forward(_ []float32, x learner.Matrix, _ bool) learner.Matrix {
	m.y.Zero(m.channels, x.Cols)
	for p := range m.positions {
		kernel.Axpy(m.y.Data, 1/float32(m.positions), x.Group(p, m.channels).Data)
	}
	return m.y
}

func (m *meanPool) Backward(_, _ []float32, dy learner.Matrix, _ bool) learner.Matrix {
	m.dx.Resize(m.positions*m.channels, dy.Cols)
	for p := range m.positions {
		kernel.Affine(m.dx.Group(p, m.channels).Data, dy.Data, 1/float32(m.positions), 0)
	}
	return m.dx
}
