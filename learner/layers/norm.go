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
func BatchNorm(channels int) learner.Layer { return &batchNorm{channels: channels} }

type batchNorm struct {
	channels, positions int
	inverse             []float32 // one over each channel's deviation
	x, y                learner.Matrix

	// Each is the size of one position. A number for each channel is repeated
	// along its row, so that one vector call handles a whole position.
	mean, scale, shift, slope, centred learner.Matrix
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

// centre returns position p of the input less the mean.
func (b *batchNorm) centre(p int) []float32 {
	kernel.Sub(b.centred.Data, b.x.Group(p, b.channels).Data, b.mean.Data)
	return b.centred.Data
}

// measure sets mean and inverse from the batch, and updates the running statistics.
func (b *batchNorm) measure(runningMean, runningVariance []float32) {
	count := float32(b.positions * b.x.Cols)
	for p := range b.positions {
		kernel.Add(b.mean.Data, b.x.Group(p, b.channels).Data)
	}
	for c := range b.channels {
		mean := kernel.Sum(b.mean.Row(c)) / count
		fill(b.mean.Row(c), mean)
		runningMean[c] += momentum * (mean - runningMean[c])
	}
	squares := b.scale // Free until the deviations are known.
	for p := range b.positions {
		centred := b.centre(p)
		kernel.MulAdd(squares.Data, centred, centred)
	}
	for c := range b.channels {
		sum := kernel.Sum(squares.Row(c))
		b.inverse[c] = inverseDeviation(sum / count)
		runningVariance[c] += momentum * (sum/max(count-1, 1) - runningVariance[c])
	}
}

func (b *batchNorm) Forward(weights []float32, x learner.Matrix, training bool) learner.Matrix {
	gain, shift, mean, variance := b.split(weights)
	b.x = x
	b.y.Resize(x.Rows, x.Cols)
	b.mean.Zero(b.channels, x.Cols)
	b.scale.Zero(b.channels, x.Cols)
	b.shift.Resize(b.channels, x.Cols)
	b.centred.Resize(b.channels, x.Cols)
	if training {
		b.measure(mean, variance)
	}
	for c := range b.channels {
		if !training {
			fill(b.mean.Row(c), mean[c])
			b.inverse[c] = inverseDeviation(variance[c])
		}
		fill(b.scale.Row(c), gain[c]*b.inverse[c])
		fill(b.shift.Row(c), shift[c])
	}
	for p := range b.positions {
		y := b.y.Group(p, b.channels).Data
		copy(y, b.shift.Data)
		kernel.MulAdd(y, b.centre(p), b.scale.Data)
	}
	return b.y
}

// Backward computes, with z the standardised input and means over a channel,
//
//	dx = scale * (dy - mean(dy) - z*mean(dy*z))
func (b *batchNorm) Backward(_, grads []float32, dy learner.Matrix, _ bool) learner.Matrix {
	clear(grads)
	dgain, dshift, _, _ := b.split(grads)
	b.shift.Zero(b.channels, dy.Cols)
	b.slope.Zero(b.channels, dy.Cols)
	for p := range b.positions {
		dy := dy.Group(p, b.channels).Data
		kernel.Add(b.shift.Data, dy)
		kernel.MulAdd(b.slope.Data, dy, b.centre(p))
	}
	count := float32(b.positions * dy.Cols)
	for c, inverse := range b.inverse {
		dshift[c], dgain[c] = kernel.Sum(b.shift.Row(c)), kernel.Sum(b.slope.Row(c))*inverse
		fill(b.shift.Row(c), -dshift[c]/count)
		fill(b.slope.Row(c), -dgain[c]/count*inverse)
	}
	for p := range b.positions {
		dx := dy.Group(p, b.channels).Data
		kernel.Add(dx, b.shift.Data)
		kernel.MulAdd(dx, b.centre(p), b.slope.Data)
		kernel.Mul(dx, dx, b.scale.Data)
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
