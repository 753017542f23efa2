package learner

import (
	"math"
	"slices"

	"patchwork/internal/floats"
	"patchwork/learner/kernel"
)

// maxWeight is the largest float16, and far beyond any weight that training reaches.
const maxWeight = 65504

// Halve appends src to dst as little-endian IEEE float16.
func Halve(dst []byte, src []float32) []byte {
	start := len(dst)
	dst = slices.Grow(dst, 2*len(src))[:start+2*len(src)]
	kernel.Halve(dst[start:], src)
	return dst
}

// Widen fills dst from what Halve wrote: two bytes of src for each value.
func Widen(dst []float32, src []byte) { kernel.Widen(dst, src) }

// roundToFloat16 rounds values in place, so that a model file holds them in two bytes each.
func roundToFloat16(values []float32) { Widen(values, Halve(nil, values)) }

// Sane reports whether every weight is finite and small enough for Halve.
func Sane(weights []float32) bool {
	for _, w := range weights {
		// Without their signs, floats order as their bits do, with NaN on top.
		if math.Float32bits(w)<<1 > math.Float32bits(maxWeight)<<1 {
			return false
		}
	}
	return true
}

// Floats is a slice that CBOR carries as one byte string.
type Floats = floats.Slice
