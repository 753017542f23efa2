package kernel

import "math"

// AdamStep holds the coefficients of one step of AdamW, bias corrections included.
type AdamStep struct {
	Beta1, Beta2 float32 // how much of each moment is kept
	Rate         float32
	Epsilon      float32
	Shrink       float32 // the share of each weight that decay removes
}

// Values below these become zero. A moment whose gradient has stopped would
// otherwise decay into the denormal range and stay there, slowing every step.
const (
	tinyGradient = 1e-15
	tinyVariance = tinyGradient * tinyGradient
)

// Adam updates weights and their two moments. A weight with no variance, which
// has had no gradient for as long as the moments remember, does not decay.
func Adam(weights, grads, mean, variance []float32, s AdamStep) {
	need(grads, len(weights))
	need(mean, len(weights))
	need(variance, len(weights))
	for i := adamSIMD(weights, grads, mean, variance, &s); i < len(weights); i++ {
		g := flush(grads[i], tinyGradient)
		m := flush(s.Beta1*mean[i]+(1-s.Beta1)*g, tinyGradient)
		v := flush(s.Beta2*variance[i]+(1-s.Beta2)*(g*g), tinyVariance)
		mean[i], variance[i] = m, v
		if v != 0 {
			weights[i] -= s.Shrink*weights[i] + s.Rate*m/(float32(math.Sqrt(float64(v)))+s.Epsilon)
		}
	}
}

func flush(x, tiny float32) float32 {
	if math.Float32frombits(math.Float32bits(x)&^(1<<31)) < tiny {
		return 0
	}
	return x
}
