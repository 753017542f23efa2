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
	height, width := (in.Height+stride-1)/stride, (in.Width+stride-1)/stride
	return Shape{Height: height, Width: width, Channels: f.Channels}
}

// Conv is a convolution over rows in a Shape's order: height, width, channel.
// Its weights are W[height][width][input channel][output channel], then the bias.
//
// In that order the channels at one position are a block of the matrix, and so
// are the weights of one tap of the filter. Every pass is a sum of products of
// such blocks, taken where they lie: there is no im2col copy, and no arithmetic
// is spent on padding.
func Conv(in Shape, filter Filter) Layer { return &conv{in: in, filter: filter} }

type conv struct {
	in     Shape
	filter Filter

	// The blocks that meet in each product, by their first rows. The first
	// backward pass lists the last two.
	byOutput [][]kernel.Pair // W and x, for each position of y
	byInput  [][]kernel.Pair // W and dy, for each position of dx
	byTap    [][]kernel.Pair // x and dy, for each tap in each stretch of positions

	x, y, dx, dyTotal Matrix
	dots              kernel.Dots
}

// stretch is how many positions of dy the weight gradient takes at a time. More
// means deeper products; fewer keeps them in the cache while every tap meets them.
const stretch = 6

func (c *conv) taps() int { return c.filter.Height * c.filter.Width }

func (c *conv) fanIn() int { return c.taps() * c.in.Channels }

func (c *conv) Plan(inputs int) (int, int) {
	if inputs != c.in.Size() {
		panic("learner: a convolution's shape does not match its input")
	}
	out := c.filter.Output(c.in)
	c.byOutput = make([][]kernel.Pair, out.Height*out.Width)
	for p := range c.byOutput {
		for tap := range c.taps() {
			if q, inside := c.source(p, tap); inside {
				c.byOutput[p] = append(c.byOutput[p], pair(tap*c.in.Channels, q*c.in.Channels))
			}
		}
	}
	if c.filter.NoBias {
		return out.Size(), c.fanIn() * out.Channels
	}
	return out.Size(), (c.fanIn() + 1) * out.Channels
}

func (c *conv) planBackward() {
	in, out := c.in.Channels, c.filter.Channels
	c.byInput = make([][]kernel.Pair, c.in.Height*c.in.Width)
	c.byTap = make([][]kernel.Pair, (len(c.byOutput)+stretch-1)/stretch*c.taps())
	for p := range c.byOutput {
		byTap := c.byTap[p/stretch*c.taps():]
		for tap := range c.taps() {
			if q, inside := c.source(p, tap); inside {
				c.byInput[q] = append(c.byInput[q], pair(tap*in, p*out))
				byTap[tap] = append(byTap[tap], pair(q*in, p*out))
			}
		}
	}
}

func pair(a, b int) kernel.Pair { return kernel.Pair{A: int32(a), B: int32(b)} }

// source returns the input position that a tap reads for output position p,
// unless it reads padding.
func (c *conv) source(p, tap int) (q int, inside bool) {
	f, width := c.filter, c.filter.Output(c.in).Width
	stride, dilation := max(f.Stride, 1), max(f.Dilation, 1)
	up, left := f.Height/2, f.Width/2
	if f.Causal {
		left = f.Width - 1
	}
	y, x := p/width*stride+(tap/f.Width-up)*dilation, p%width*stride+(tap%f.Width-left)*dilation
	return y*c.in.Width + x, 0 <= y && y < c.in.Height && 0 <= x && x < c.in.Width
}

func (c *conv) Init(weights []float32, rng *rand.Rand) { Uniform(weights, c.fanIn(), rng) }

func (c *conv) split(weights []float32) (w Matrix, bias []float32) {
	size := c.fanIn() * c.filter.Channels
	if !c.filter.NoBias {
		bias = weights[size:]
	}
	return Matrix{c.fanIn(), c.filter.Channels, weights[:size]}, bias
}

// groups returns m's first group of rows, with the others behind it for a kernel.Pair to pick.
func groups(m Matrix, size int) kernel.Block {
	return kernel.Block{Rows: size, Cols: m.Cols, Stride: m.Cols, Data: m.Data}
}

// convolve sets each position of dst to its sum of products of w and src.
func convolve(dst, w, src kernel.Block, byPosition [][]kernel.Pair, bias []float32, mode kernel.Mode) {
	for _, pairs := range byPosition {
		kernel.GemmSum(dst, w, src, pairs, bias, mode)
		dst.Data = dst.Data[dst.Rows*dst.Cols:]
	}
}

func (c *conv) Forward(weights []float32, x Matrix, _ bool) Matrix {
	in, out := c.in.Channels, c.filter.Channels
	w, bias := c.split(weights)
	c.x = x
	c.y.Resize(len(c.byOutput)*out, x.Cols)
	convolve(groups(c.y, out), groups(w, in), groups(x, in), c.byOutput, bias, kernel.Transposed)
	return c.y
}

func (c *conv) Backward(weights, grads []float32, dy Matrix, input bool) Matrix {
	if c.byTap == nil {
		c.planBackward()
	}
	c.weightGradient(grads, dy)
	if input {
		in, out := c.in.Channels, c.filter.Channels
		w, _ := c.split(weights)
		c.dx.Resize(c.x.Rows, dy.Cols)
		convolve(groups(c.dx, in), groups(w, in), groups(dy, out), c.byInput, nil, 0)
	}
	return c.dx
}

func (c *conv) weightGradient(grads []float32, dy Matrix) {
	in, out := c.in.Channels, c.filter.Channels
	dw, dbias := c.split(grads)
	c.dyTotal.Zero(len(dbias), dy.Cols)
	dtap, xs, dys, mode := groups(dw, in), groups(c.x, in), groups(dy, out), kernel.Mode(0)
	for p := range c.byOutput {
		if p%stretch == 0 {
			for tap, pairs := range c.byTap[p/stretch*c.taps():][:c.taps()] {
				dtap.Data = dw.Data[tap*in*out:]
				c.dots.Sum(dtap, xs, dys, pairs, mode)
			}
			mode = kernel.Accumulate
		}
		kernel.Add(c.dyTotal.Data, dy.Data[p*out*dy.Cols:])
	}
	for i := range dbias {
		dbias[i] = kernel.Sum(c.dyTotal.Row(i))
	}
}
