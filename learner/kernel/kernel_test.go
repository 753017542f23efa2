package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// atEachLevel runs a test once for every instruction set that this processor has.
func atEachLevel(t *testing.T, test func(t *testing.T, rng *rand.Rand)) {
	for _, l := range levels() {
		t.Run(l.String(), func(t *testing.T) {
			use(t, l)
			test(t, rand.New(rand.NewPCG(1, 2)))
		})
	}
}

func use(t testing.TB, l level) {
	before := active
	t.Cleanup(func() { active = before })
	active = l
}

const guard = -12345

// guarded returns n random values at a random alignment, and a check that the
// values on either side of them are still as they were.
func guarded(t testing.TB, rng *rand.Rand, n int) (values []float32, check func()) {
	const margin = 64
	start := margin + rng.IntN(16)
	all := slices.Repeat([]float32{guard}, start+n+margin)
	values = all[start : start+n : start+n]
	for i := range values {
		values[i] = 4*rng.Float32() - 2
	}
	return values, func() {
		t.Helper()
		for i, v := range all {
			if (i < start || i >= start+n) && v != guard {
				t.Fatalf("wrote at index %d of %d values", i-start, n)
			}
		}
	}
}

func randomBlock(t testing.TB, rng *rand.Rand, rows, cols, gap int) (Block, func()) {
	data, check := guarded(t, rng, max((rows-1)*(cols+gap)+cols, 0))
	return Block{rows, cols, cols + gap, data}, check
}

func near(got float32, want, tolerance float64) bool {
	return math.Abs(float64(got)-want) <= tolerance*max(1, math.Abs(want))
}

func TestShortSlicesPanicBeforeAnyWrite(t *testing.T) {
	dst, long, short := make([]float32, 16), slices.Repeat([]float32{1}, 16), slices.Repeat([]float32{1}, 16)[:15]
	square := func(data []float32) Block { return Block{4, 4, 4, data} }
	for name, call := range map[string]func(){
		"Add":         func() { Add(dst, short) },
		"Mul":         func() { Mul(dst, long, short) },
		"Exp":         func() { Exp(dst, short) },
		"Adam":        func() { Adam(dst, long, long, short, AdamStep{Rate: 1}) },
		"Widen":       func() { Widen(dst, make([]byte, 31)) },
		"Transpose":   func() { Transpose(dst, square(short)) },
		"Gemm data":   func() { Gemm(square(dst), square(long), square(short), nil, 0) },
		"Gemm bias":   func() { Gemm(square(dst), square(long), square(long), long[:3], 0) },
		"Gemm pairs":  func() { GemmSum(square(dst), square(long), square(long), []Pair{{}, {0, 1}}, nil, 0) },
		"Dots pairs":  func() { new(Dots).Sum(square(dst), square(long), square(long), []Pair{{}, {-1, 0}}, 0) },
		"Dots shapes": func() { new(Dots).Mul(square(dst), square(long), Block{4, 3, 4, long}, 0) },
		"Gemm shapes": func() { Gemm(square(dst), square(long), Block{3, 4, 4, long}, nil, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil || slices.Max(dst) != 0 {
					t.Errorf("no panic, or dst was written: %v", dst)
				}
			}()
			call()
		})
	}
}
