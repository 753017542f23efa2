package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func checkDots(t *testing.T, rng *rand.Rand, dots *Dots, rows, cols, depth int, mode Mode) {
	t.Helper()
	a, b, pairs := randomFactors(t, rng, rows, depth, cols, depth)
	c, check := randomBlock(t, rng, rows, cols, rng.IntN(3))
	want := Block{rows, cols, c.Stride, slices.Clone(c.Data)}
	for i := range rows {
		for j := range cols {
			sum := &want.Data[i*c.Stride+j]
			if mode != Accumulate {
				*sum = 0
			}
			for _, p := range pairs {
				for k := range depth {
					*sum += a.down(p.A).Data[i*a.Stride+k] * b.down(p.B).Data[j*b.Stride+k]
				}
			}
		}
	}
	dots.Sum(c, a, b, pairs, mode)
	check()
	wantBlock(t, c, want, depth*len(pairs), mode)
}

func TestDotsAgreeWithThePlainLoop(t *testing.T) {
	atEachLevel(t, func(t *testing.T, rng *rand.Rand) {
		var dots Dots
		for _, mode := range []Mode{0, Accumulate} {
			for rows := 1; rows <= 13; rows++ { // Every height of band.
				for depth := range 50 { // Every mask, alone and after whole vectors.
					checkDots(t, rng, &dots, rows, 1+rng.IntN(13), depth, mode)
				}
			}
			for _, cols := range []int{17, 64, 80, 131, 150} { // Tall and shallow, so by Gemm.
				checkDots(t, rng, &dots, 100, cols, 9, mode)
			}
		}
	})
}
