package layers

import (
	"slices"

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
	in, out learner.Shape
	y, dx   learner.Matrix
	corners []uint8 // which corner of its square each value of y came from
}

func (m *maxPool) Plan(int) (int, int) { return m.out.Size(), 0 }

// square returns the corners under output position p. At an odd edge, some are the same.
func (m *maxPool) square(x learner.Matrix, p int) (corners [4][]float32) {
	row, col := p/m.out.Width*2, p%m.out.Width*2
	for i := range corners {
		corners[i] = x.Group(min(row+i/2, m.in.Height-1)*m.in.Width+min(col+i%2, m.in.Width-1), m.in.Channels).Data
	}
	return corners
}

func (m *maxPool) Forward(_ []float32, x learner.Matrix, _ bool) learner.Matrix {
	m.y.Resize(m.out.Size(), x.Cols)
	m.corners = slices.Grow(m.corners[:0], len(m.y.Data))[:len(m.y.Data)]
	for p := range m.out.Height * m.out.Width {
		y, s := m.y.Group(p, m.out.Channels).Data, m.square(x, p)
		kernel.Greatest(y, m.corners[p*len(y):], s[0], s[1], s[2], s[3])
	}
	return m.y
}

func (m *maxPool) Backward(_, _ []float32, dy learner.Matrix, _ bool) learner.Matrix {
	m.dx.Resize(m.in.Size(), dy.Cols)
	for p := range m.out.Height * m.out.Width {
		dy := dy.Group(p, m.out.Channels).Data
		// Of corners that are the same, the last won the tie and is written last.
		for corner, dx := range m.square(m.dx, p) {
			kernel.GreatestGrad(dx, dy, m.corners[p*len(dy):], uint8(corner))
		}
	}
	return m.dx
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
