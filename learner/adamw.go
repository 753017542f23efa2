package learner

import (
	"math"

	"patchwork/learner/kernel"
)

// AdamW is Adam with decoupled weight decay and PyTorch's default coefficients.
// A weight whose gradient is always zero is left exactly as it is, so running
// statistics can live among the weights and be averaged with them.
type AdamW struct {
	mean, variance []float32
	decay          float32
	steps          int
}

// NewAdamW returns an optimiser for size weights. With no decay it is plain Adam.
func NewAdamW(size int, decay float32) *AdamW {
	return &AdamW{mean: make([]float32, size), variance: make([]float32, size), decay: decay}
}

// Reset forgets every step taken.
func (a *AdamW) Reset() {
	clear(a.mean)
	clear(a.variance)
	a.steps = 0
}

// Step moves weights against grads at the given learning rate.
func (a *AdamW) Step(weights, grads []float32, rate float32) {
	const beta1, beta2, epsilon = 0.9, 0.999, 1e-8
	a.steps++
	// Both moments start at zero. Correcting the coefficients for that, rather
	// than each moment, saves two multiplications a weight.
	first := 1 - math.Pow(beta1, float64(a.steps))
	second := math.Sqrt(1 - math.Pow(beta2, float64(a.steps)))
	kernel.Adam(weights, grads, a.mean, a.variance, kernel.AdamStep{
		Beta1: beta1, Beta2: beta2,
		Rate:    rate * float32(second/first),
		Epsilon: float32(epsilon * second),
		Shrink:  rate * a.decay,
	})
}
