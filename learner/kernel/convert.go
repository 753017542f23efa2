package kernel

import (
	"encoding/binary"

	"github.com/x448/float16"
)

// Halve fills dst with src as little-endian IEEE float16, rounded to nearest even.
func Halve(dst []byte, src []float32) {
	need(dst, 2*len(src))
	for i := halveSIMD(src, dst); i < len(src); i++ {
		binary.LittleEndian.PutUint16(dst[2*i:], float16.Fromfloat32(src[i]).Bits())
	}
}

// Widen undoes Halve.
func Widen(dst []float32, src []byte) {
	need(src, 2*len(dst))
	for i := widenSIMD(dst, src); i < len(dst); i++ {
		dst[i] = float16.Frombits(binary.LittleEndian.Uint16(src[2*i:])).Float32()
	}
}
