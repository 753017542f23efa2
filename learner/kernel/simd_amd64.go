package kernel

import "math"

// Each twin runs the loop of the function that calls it, over as many whole
// vectors as its first argument holds, and returns how many values it did: none
// at the portable level. These loops wait on memory more than on arithmetic, so
// AVX2 serves the AVX-512 level too, except in squash. Every processor with
// AVX2 has F16C.
//
// Except in the sums, they round at the same steps as the Go loops, so a value
// comes out the same whether it falls in a vector or in the tail.

//go:noescape
func axpySIMD(dst, src []float32, a float32) int

//go:noescape
func affineSIMD(dst, src []float32, a, b float32) int

//go:noescape
func subSIMD(dst, x, y []float32) int

//go:noescape
func mulSIMD(dst, x, y []float32) int

//go:noescape
func mulAddSIMD(dst, x, y []float32) int

//go:noescape
func maxSIMD(dst, x, y []float32) int

//go:noescape
func sumSIMD(x []float32) (done int, sum float32)

//go:noescape
func dotSIMD(x, y []float32) (done int, sum float32)

//go:noescape
func reluSIMD(dst, src []float32) int

//go:noescape
func addReLUSIMD(dst, x, y []float32) int

//go:noescape
func reluGradSIMD(dst, dy, y []float32) int

//go:noescape
func expSIMD(dst, src []float32) int

//go:noescape
func squashAVX2(dst, src []float32, span float32) int

//go:noescape
func squashAVX512(dst, src []float32, span float32)

//go:noescape
func tanhGradSIMD(dst, dy, y []float32) int

//go:noescape
func gateGradSIMD(dst, dy, x, gate []float32) int

//go:noescape
func momentsSIMD(sums, squares, x, pivot []float32) int

//go:noescape
func rescaleSIMD(dst, x, scale, shift []float32, floor float32) int

//go:noescape
func rescaleGradSIMD(dy, sums, products, x, mean, scale, shift []float32, floor float32) int

//go:noescape
func blendSIMD(dst, scale, x, slope, shift []float32) int

//go:noescape
func greatestSIMD(dst []float32, which []uint8, a, b, c, d []float32) int

//go:noescape
func greatestGradSIMD(dst, dy []float32, which []uint8, place uint8) int

//go:noescape
func adamSIMD(weights, grads, mean, variance []float32, s *AdamStep) int

//go:noescape
func halveSIMD(src []float32, dst []byte) int

//go:noescape
func widenSIMD(dst []float32, src []byte) int

func squashSIMD(dst, src []float32, span float32) int {
	if active == avx512 {
		squashAVX512(dst, src, span)
		return len(dst)
	}
	return squashAVX2(dst, src, span)
}

// Assembly cannot name a Go floating-point constant, so it reads them from here.
//
//nolint:unused // Read by assembly.
type constantTable struct {
	one, tinyGradient, tinyVariance, pixelScale float32
	expFloor, expCeiling, saturated             float32
	log2E, rounder, ln2High, ln2Low             float32
	series                                      [5]float32
	places                                      [4]uint32
}

//nolint:unused // Read by assembly.
var constants = constantTable{
	1, tinyGradient, tinyVariance, pixelScale,
	expFloor, expCeiling, saturated,
	math.Log2E, rounder, ln2High, ln2Low,
	[5]float32{1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720},
	[4]uint32{0, 1, 2, 3},
}
