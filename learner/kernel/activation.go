package kernel

import "math"

// ReLU sets dst to src, with negative values replaced by zero.
func ReLU(dst, src []float32) {
	need(src, len(dst))
	for i := reluSIMD(dst, src); i < len(dst); i++ {
		dst[i] = max(src[i], 0)
	}
}

// AddReLU sets dst to the ReLU of x plus y.
func AddReLU(dst, x, y []float32) {
	needAll(len(dst), x, y)
	for i := addReLUSIMD(dst, x, y); i < len(dst); i++ {
		dst[i] = max(x[i]+y[i], 0)
	}
}

// ReLUGrad sets dst to dy where ReLU's output y is positive, and to zero elsewhere.
func ReLUGrad(dst, dy, y []float32) {
	need(dy, len(dst))
	need(y, len(dst))
	for i := reluGradSIMD(dst, dy, y); i < len(dst); i++ {
		if y[i] > 0 {
			dst[i] = dy[i]
		} else {
			dst[i] = 0
		}
	}
}

// Exp sets dst to e to the power of src, which is first clamped to -50..88.
// The floor keeps a tiny probability, and the gradients made from it, out of
// the denormal range, where some processors are a hundred times slower.
func Exp(dst, src []float32) {
	need(src, len(dst))
	for i := expSIMD(dst, src); i < len(dst); i++ {
		dst[i] = exp(src[i])
	}
}

// Tanh sets dst to the hyperbolic tangent of src, with an absolute error under 1e-6.
func Tanh(dst, src []float32) { squash(dst, src, 2) }

// Sigmoid sets dst to the logistic function of src, with an absolute error under 1e-6.
func Sigmoid(dst, src []float32) { squash(dst, src, 1) }

// squash is the S-curve that rises by span, to 1.
func squash(dst, src []float32, span float32) {
	need(src, len(dst))
	for i := squashSIMD(dst, src, span); i < len(dst); i++ {
		dst[i] = 1 - span/(exp(min(span*src[i], saturated))+1)
	}
}

// TanhGrad sets dst to dy times the slope of Tanh where its output is y.
func TanhGrad(dst, dy, y []float32) {
	need(dy, len(dst))
	need(y, len(dst))
	for i := tanhGradSIMD(dst, dy, y); i < len(dst); i++ {
		dst[i] = dy[i] * (1 - y[i]*y[i])
	}
}

// GateGrad sets dst to the gradient of a Sigmoid's input, given its output gate
// and the gradient dy of gate times x.
func GateGrad(dst, dy, x, gate []float32) {
	needAll(len(dst), dy, x, gate)
	for i := gateGradSIMD(dst, dy, x, gate); i < len(dst); i++ {
		dst[i] = dy[i] * x[i] * (gate[i] * (1 - gate[i]))
	}
}

const (
	expFloor, expCeiling = -50, 88
	saturated            = 40          // tanh(saturated/2) is 1 in float32
	rounder              = 3 << 22     // adding it leaves a float32 no bits for a fraction
	ln2High              = 0.693359375 // nine bits, so that n times it is exact
	ln2Low               = math.Ln2 - ln2High
)

// exp writes x as n·ln 2 + r with |r| at most ln 2 / 2, sums the Taylor series
// of r, and multiplies by a float32 built with the exponent n.
func exp(x float32) float32 {
	x = min(max(x, expFloor), expCeiling)
	rounded := x*math.Log2E + rounder
	n := rounded - rounder
	r := x - n*ln2High - n*ln2Low
	series := 1 + r*(1+r*(1.0/2+r*(1.0/6+r*(1.0/24+r*(1.0/120+r*(1.0/720))))))
	return series * math.Float32frombits(math.Float32bits(rounded)<<23+math.Float32bits(1))
}
