package layers

import (
	"math"
	"math/rand/v2"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

// PyTorch's defaults.
const (
	epsilon  = 1e-5
	momentum = 0.1 // the weight of each batch in the running statistics
)

// BatchNorm standardises each channel over all positions and samples. Its
// weights are the gains, the shifts, the running means and the running
// variances. A training pass updates the last two. Their gradient is zero, so
// AdamW leaves them alone.
func BatchNorm(channels int) learner.Layer {
	return &batchNorm{channels: channels, floor: float32(math.Inf(-1))}
}

// BatchNormReLU is BatchNorm and then ReLU, at the cost of BatchNorm alone.
func BatchNormReLU(channels int) learner.Layer { return &batchNorm{channels: channels} }

type batchNorm struct {
	channels, positions int
	floor               float32   // of the output
	inverse             []float32 // one over each channel's deviation
	x, y                learner.Matrix

	// Each is the size of one position. A number for each channel is repeated
	// along its row, so that one vector call handles a whole position.
	mean, scale, shift, sums, products learner.Matrix
}

func (b *batchNorm) Plan(inputs int) (int, int) {
	b.positions, b.inverse = inputs/b.channels, make([]float32, b.channels)
	return inputs, 4 * b.channels
}

func (b *batchNorm) split(weights []float32) (gain, shift, mean, variance []float32) {
	n := b.channels
	return weights[:n], weights[n : 2*n], weights[2*n : 3*n], weights[3*n:]
}

func (b *batchNorm) Init(weights []float32, _ *rand.Rand) {
	clear(weights)
	gain, _, _, variance := b.split(weights)
	fill(gain, 1)
	fill(variance, 1)
}

// measure sets mean and inverse from the batch, and updates the running statistics.
func (b *batchNorm) measure(runningMean, runningVariance []float32) {
	// One pass gives both moments. They are taken about the first position's
	// mean, since about zero a large mean would round the variance away.
	pivots, count := b.mean, float32(b.positions*b.x.Cols)
	for c := range b.channels {
		fill(pivots.Row(c), kernel.Sum(b.x.Row(c))/float32(b.x.Cols))
	}
	b.sums.Zero(b.channels, b.x.Cols)
	b.products.Zero(b.channels, b.x.Cols)
	for p := range b.positions {
		kernel.Moments(b.sums.Data, b.products.Data, b.x.Group(p, b.channels).Data, pivots.Data)
	}
	for c := range b.channels {
		offset := kernel.Sum(b.sums.Row(c)) / count
		mean, variance := pivots.Row(c)[0]+offset, max(kernel.Sum(b.products.Row(c))/count-offset*offset, 0)
		fill(b.mean.Row(c), mean)
		b.inverse[c] = inverseDeviation(variance)
		runningMean[c] += momentum * (mean - runningMean[c])
		runningVariance[c] += momentum * (variance*count/max(count-1, 1) - runningVariance[c])
	}
}

func (b *batchNorm) Forward(weights []float32, x learner.Matrix, training bool) learner.Matrix {
	gain, shift, runningMean, runningVariance := b.split(weights)
	b.x = x
	b.y.Resize(x.Rows, x.Cols)
	b.scale.Resize(b.channels, x.Cols)
	b.shift.Resize(b.channels, x.Cols)
	if training {
		b.mean.Resize(b.channels, x.Cols)
		b.measure(runningMean, runningVariance)
	}
	for c := range b.channels {
		mean, inverse := runningMean[c], inverseDeviation(runningVariance[c])
		if training {
			mean, inverse = b.mean.Row(c)[0], b.inverse[c]
		}
		fill(b.scale.Row(c), gain[c]*inverse)
		fill(b.shift.Row(c), shift[c]-mean*gain[c]*inverse)
	}
	for p := range b.positions {
		kernel.Rescale(b.y.Group(p, b.channels).Data, x.Group(p, b.channels).Data, b.scale.Data, b.shift.Data, b.floor)
	}
	return b.y
}

// Backward computes, with z the standardised input and means over a channel,
//
//	dx = scale * (dy - mean(dy) - z*mean(dy*z))
func (b *batchNorm) Backward(_, grads []float32, dy learner.Matrix, _ bool) learner.Matrix {
	n := b.channels
	clear(grads)
	dgain, dshift, _, _ := b.split(grads)
	b.sums.Zero(n, dy.Cols)
	b.products.Zero(n, dy.Cols)
	for p := range b.positions {
		kernel.RescaleGrad(dy.Group(p, n).Data, b.sums.Data, b.products.Data, b.x.Group(p, n).Data, b.mean.Data,
			b.scale.Data, b.shift.Data, b.floor)
	}
	// As dx is linear in x, a slope and a shift take the place of the two sums.
	slopes, shifts, count := b.products, b.sums, float32(b.positions*dy.Cols)
	for c, inverse := range b.inverse {
		dshift[c], dgain[c] = kernel.Sum(b.sums.Row(c)), kernel.Sum(b.products.Row(c))*inverse
		scale, mean := b.scale.Row(c)[0], b.mean.Row(c)[0]
		slope := -scale * dgain[c] / count * inverse
		fill(slopes.Row(c), slope)
		fill(shifts.Row(c), -scale*dshift[c]/count-slope*mean)
	}
	for p := range b.positions {
		kernel.Blend(dy.Group(p, n).Data, b.scale.Data, b.x.Group(p, n).Data, slopes.Data, shifts.Data)
	}
	return dy
}

// LayerNorm standardises the channels of each position of each sample. Its
// weights are the gains, then the shifts.
func LayerNorm(channels int) learner.Layer { return &layerNorm{channels: channels} }

type layerNorm struct {
	channels, positions int
	z, y                learner.Matrix // z is the standardised input
	inverse             learner.Matrix // one over the deviation, a row for each position
	sums                learner.Matrix
}

func (l *layerNorm) Plan(inputs int) (int, int) {
	l.positions = inputs / l.channels
	return inputs, 2 * l.channels
}

func (l *layerNorm) Init(weights []float32, _ *rand.Rand) {
	clear(weights)
	fill(weights[:l.channels], 1)
}

func (l *layerNorm) Forward(weights []float32, x learner.Matrix, _ bool) learner.Matrix {
	n := l.channels
	l.z.Resize(x.Rows, x.Cols)
	l.y.Resize(x.Rows, x.Cols)
	l.inverse.Zero(l.positions, x.Cols)
	for p := range l.positions {
		x, y, z, inverse := x.Group(p, n), l.y.Group(p, n), l.z.Group(p, n), l.inverse.Row(p)
		l.sums.Zero(1, x.Cols)
		mean := l.sums.Data
		for c := range n {
			kernel.Axpy(mean, 1/float32(n), x.Row(c))
		}
		for c := range n {
			kernel.Sub(z.Row(c), x.Row(c), mean)
		}
		addProducts(inverse, z, z)
		for j, squares := range inverse {
			inverse[j] = inverseDeviation(squares / float32(n))
		}
		for c := range n {
			kernel.Mul(z.Row(c), z.Row(c), inverse)
			kernel.Affine(y.Row(c), z.Row(c), weights[c], weights[n+c])
		}
	}
	return l.y
}

// Backward computes, with dz = gain*dy and means over the channels,
//
//	dx = inverse * (dz - mean(dz) - z*mean(dz*z))
func (l *layerNorm) Backward(weights, grads []float32, dy learner.Matrix, _ bool) learner.Matrix {
	n := l.channels
	clear(grads)
	for p := range l.positions {
		d, z := dy.Group(p, n), l.z.Group(p, n)
		l.sums.Zero(2, dy.Cols)
		shift, slope := l.sums.Row(0), l.sums.Row(1)
		for c := range n {
			grads[c] += kernel.Dot(d.Row(c), z.Row(c))
			grads[n+c] += kernel.Sum(d.Row(c))
			kernel.Scale(d.Row(c), weights[c])
			kernel.Add(shift, d.Row(c))
		}
		addProducts(slope, d, z)
		kernel.Scale(l.sums.Data, -1/float32(n))
		addScaled(d, z, slope)
		for c := range n {
			kernel.Add(d.Row(c), shift)
			kernel.Mul(d.Row(c), d.Row(c), l.inverse.Row(p))
		}
	}
	return dy
}

func inverseDeviation(variance float32) float32 {
	return 1 / float32(math.Sqrt(float64(max(variance, 0)+epsilon)))
}

func fill(dst []float32, value float32) {
	clear(dst)
	kernel.Affine(dst, dst, 0, value)
}
