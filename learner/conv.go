package learner

import (
	"math/rand/v2"

	"patchwork/learner/kernel"
)

// Filter describes a convolution. The input is padded with zeros, so that only
// the stride makes the output smaller. A time series is an image one row high.
type Filter struct {
	Height, Width int  // odd, unless Causal
	Channels      int  // of the output
	Stride        int  // 0 means 1
	Dilation      int  // 0 means 1
	Causal        bool // pad only on the left, so that no output sees a later input
	NoBias        bool // for a convolution that a normalisation follows
}

// Output returns the shape that the filter makes of an input.
func (f Filter) Output(in Shape) Shape {
	stride := max(f.Stride, 1)
	return Shape{(in.Height + stride - 1) / stride, (in.Width + stride - 1) / stride, f.Channels}
}

// Conv is a convolution over rows in a Shape's order: height, width, channel.
// Its weights are W[height][width][input channel][output channel], then the bias.
//
// In that order, the inputs under one row of the filter are consecutive rows of
// the matrix. Each such run is multiplied where it lies, so there is no im2col
// copy, and no arithmetic is spent on padding.
func Conv(in Shape, filter Filter) Layer {
	return &conv{in: in, filter: filter, taps: filter.Height * filter.Width * in.Channels}
}

type conv struct {
	in     Shape
	filter Filter
	taps   int     // rows of W
	runs   [][]run // for each output position

	x, y, dx         Matrix
	wT, dyT, dyTotal Matrix
}

// run pairs consecutive rows of the input with as many consecutive rows of W.
type run struct{ input, tap, rows int }

func (c *conv) Plan(inputs int) (int, int) {
	if inputs != c.in.Size() {
		panic("learner: a convolution's shape does not match its input")
	}
	out := c.filter.Output(c.in)
	c.runs = make([][]run, out.Height*out.Width)
	for p := range c.runs {
		c.runs[p] = c.runsAt(p/out.Width, p%out.Width)
	}
	if c.filter.NoBias {
		return out.Size(), c.taps * out.Channels
	}
	return out.Size(), (c.taps + 1) * out.Channels
}

func (c *conv) runsAt(row, col int) (runs []run) {
	f, channels := c.filter, c.in.Channels
	stride, dilation := max(f.Stride, 1), max(f.Dilation, 1)
	up, left := f.Height/2, f.Width/2
	if f.Causal {
		left = f.Width - 1
	}
	for tap := range f.Height * f.Width {
		y, x := row*stride+(tap/f.Width-up)*dilation, col*stride+(tap%f.Width-left)*dilation
		if y < 0 || y >= c.in.Height || x < 0 || x >= c.in.Width {
			continue
		}
		next := run{(y*c.in.Width + x) * channels, tap * channels, channels}
		if n := len(runs) - 1; n >= 0 && runs[n].input+runs[n].rows == next.input && runs[n].tap+runs[n].rows == next.tap {
			runs[n].rows += channels
		} else {
			runs = append(runs, next)
		}
	}
	return runs
}

func (c *conv) Init(weights []float32, rng *rand.Rand) { Uniform(weights, c.taps, rng) }

func (c *conv) split(weights []float32) (w Matrix, bias []float32) {
	size := c.taps * c.filter.Channels
	if !c.filter.NoBias {
		bias = weights[size:]
	}
	return Matrix{c.taps, c.filter.Channels, weights[:size]}, bias
}

func (c *conv) Forward(weights []float32, x Matrix, _ bool) Matrix {
	w, bias := c.split(weights)
	c.x = x
	c.y.Resize(len(c.runs)*w.Cols, x.Cols)
	// Every position reads W again, so one copy that reads in order pays for itself.
	c.wT.Transpose(w)
	for p, runs := range c.runs {
		y, mode := c.y.Group(p, w.Cols).Block(), kernel.Mode(0)
		for _, r := range runs {
			taps := kernel.Block{Rows: w.Cols, Cols: r.rows, Stride: w.Rows, Data: c.wT.Data[r.tap:]}
			kernel.Gemm(y, taps, x.Slice(r.input, r.input+r.rows).Block(), bias, mode)
			mode = kernel.Accumulate
		}
	}
	return c.y
}

func (c *conv) Backward(weights, grads []float32, dy Matrix, input bool) Matrix {
	w, _ := c.split(weights)
	dw, dbias := c.split(grads)
	clear(dw.Data)
	c.dyTotal.Zero(len(dbias), dy.Cols)
	if input {
		c.dx.Zero(c.x.Rows, dy.Cols)
	}
	for p, runs := range c.runs {
		dy := dy.Group(p, w.Cols)
		c.dyT.Transpose(dy)
		kernel.Add(c.dyTotal.Data, dy.Data)
		for _, r := range runs {
			from, to := r.input, r.input+r.rows
			kernel.Gemm(dw.Slice(r.tap, r.tap+r.rows).Block(), c.x.Slice(from, to).Block(), c.dyT.Block(), nil, kernel.Accumulate)
			if input {
				kernel.Gemm(c.dx.Slice(from, to).Block(), w.Slice(r.tap, r.tap+r.rows).Block(), dy.Block(), nil, kernel.Accumulate)
			}
		}
	}
	for i := range dbias {
		dbias[i] = kernel.Sum(c.dyTotal.Row(i))
	}
	return c.dx
}
