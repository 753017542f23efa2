package learner

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"patchwork/learner/kernel"
)

// maxWeight is the largest float16, and far beyond any weight that training reaches.
const maxWeight = 65504

// Floats is a slice that CBOR carries as one little-endian byte string.
type Floats []float32

// MarshalBinary implements encoding.BinaryMarshaler. It never fails.
func (f Floats) MarshalBinary() ([]byte, error) { return f.bytes(), nil }

func (f Floats) bytes() []byte {
	data := make([]byte, 4*len(f))
	for i, v := range f {
		binary.LittleEndian.PutUint32(data[4*i:], math.Float32bits(v))
	}
	return data
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (f *Floats) UnmarshalBinary(data []byte) error {
	if len(data)%4 != 0 {
		return fmt.Errorf("%d bytes are not a whole number of float32 values", len(data))
	}
	values := make(Floats, len(data)/4)
	for i := range values {
		values[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	*f = values
	return nil
}

// Halve appends src to dst as little-endian IEEE float16.
func Halve(dst []byte, src []float32) []byte {
	start := len(dst)
	dst = slices.Grow(dst, 2*len(src))[:start+2*len(src)]
	kernel.Halve(dst[start:], src)
	return dst
}

// Widen fills dst from what Halve wrote: two bytes of src for each value.
func Widen(dst []float32, src []byte) { kernel.Widen(dst, src) }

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
