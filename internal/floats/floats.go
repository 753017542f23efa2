// Package floats stores float32 values as bytes. It imports nothing of Patchwork, so every layer may use it.
package floats

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Slice is a slice that CBOR carries as one little-endian byte string.
type Slice []float32

// MarshalBinary implements encoding.BinaryMarshaler. It never fails.
func (f Slice) MarshalBinary() ([]byte, error) { return f.Bytes(), nil }

// Bytes returns the values in little-endian order.
func (f Slice) Bytes() []byte {
	data := make([]byte, 4*len(f))
	for i, v := range f {
		binary.LittleEndian.PutUint32(data[4*i:], math.Float32bits(v))
	}
	return data
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (f *Slice) UnmarshalBinary(data []byte) error {
	if len(data)%4 != 0 {
		return fmt.Errorf("%d bytes are not a whole number of float32 values", len(data))
	}
	values := make(Slice, len(data)/4)
	for i := range values {
		values[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	*f = values
	return nil
}
