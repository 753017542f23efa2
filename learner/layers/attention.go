package layers

import (
	"math"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

// Attention is scaled dot-product attention among all positions. At each, the
// input holds a query, a key and a value of width channels, and the output
// holds the mixed value. The projections on either side are other layers' work.
//
// Channel c belongs to head c % heads. The heads' rows then lie end to end, and
// are treated as one longer batch.
func Attention(width, heads int) learner.Layer { return &attention{width: width, heads: heads} }

type attention struct {
	weightless
	width, heads, tokens int
	x, y, dx             learner.Matrix
	shares               learner.Matrix // row i*tokens+j is how much token i takes of token j
	dscores, total       learner.Matrix
}

// The parts of a token.
const (
	query = iota
	key
	value
	parts
)

func (a *attention) Plan(inputs int) (int, int) {
	a.tokens = inputs / (parts * a.width)
	return a.tokens * a.width, 0
}

// folded returns the ith group of width rows, with the heads side by side.
func (a *attention) folded(m learner.Matrix, i int) learner.Matrix {
	return learner.Matrix{Rows: a.width / a.heads, Cols: a.heads * m.Cols, Data: m.Group(i, a.width).Data}
}

func (a *attention) part(m learner.Matrix, token, part int) learner.Matrix {
	return a.folded(m, token*parts+part)
}

func (a *attention) scale() float32 { return float32(1 / math.Sqrt(float64(a.width/a.heads))) }

func (a *attention) Forward(_ []float32, x learner.Matrix, _ bool) learner.Matrix {
	a.x = x
	a.y.Zero(a.tokens*a.width, x.Cols)
	a.shares.Zero(a.tokens*a.tokens, a.heads*x.Cols)
	for i := range a.tokens {
		shares := a.shares.Group(i, a.tokens)
		for j := range a.tokens {
			addProducts(shares.Row(j), a.part(x, i, query), a.part(x, j, key))
		}
		kernel.Scale(shares.Data, a.scale())
		learner.Softmax(shares, shares)
		for j := range a.tokens {
			addScaled(a.folded(a.y, i), a.part(x, j, value), shares.Row(j))
		}
	}
	return a.y
}

func (a *attention) Backward(_, _ []float32, dy learner.Matrix, _ bool) learner.Matrix {
	a.dx.Zero(a.x.Rows, dy.Cols)
	for i := range a.tokens {
		shares, dy := a.shares.Group(i, a.tokens), a.folded(dy, i)
		a.dscores.Zero(a.tokens, dy.Cols)
		for j := range a.tokens {
			addProducts(a.dscores.Row(j), dy, a.part(a.x, j, value))
			addScaled(a.part(a.dx, j, value), dy, shares.Row(j))
		}
		// Back through the softmax: dscore = share * (dshare - sum(share*dshare)).
		a.total.Zero(1, dy.Cols)
		addProducts(a.total.Data, a.dscores, shares)
		for j := range a.tokens {
			dscore := a.dscores.Row(j)
			kernel.Sub(dscore, dscore, a.total.Data)
			kernel.Mul(dscore, dscore, shares.Row(j))
			kernel.Scale(dscore, a.scale())
			addScaled(a.part(a.dx, i, query), a.part(a.x, j, key), dscore)
			addScaled(a.part(a.dx, j, key), a.part(a.x, i, query), dscore)
		}
	}
	return a.dx
}

// addProducts adds to dst the dot product of each column of x with that of y.
func addProducts(dst []float32, x, y learner.Matrix) {
	for i := range x.Rows {
		kernel.MulAdd(dst, x.Row(i), y.Row(i))
	}
}

// addScaled adds to dst each column of x times its factor.
func addScaled(dst, x learner.Matrix, factors []float32) {
	for i := range x.Rows {
		kernel.MulAdd(dst.Row(i), x.Row(i), factors)
	}
}
