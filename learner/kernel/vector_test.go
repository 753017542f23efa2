package kernel

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/x448/float16"
)

func TestElementwiseLoops(t *testing.T) {
	type v = []float32
	for name, loop := range map[string]struct {
		run  func(dst, x, y v)
		want func(dst, x, y float64) float64
	}{
		"Add":      {func(d, x, _ v) { Add(d, x) }, func(d, x, _ float64) float64 { return d + x }},
		"Axpy":     {func(d, x, _ v) { Axpy(d, 3, x) }, func(d, x, _ float64) float64 { return d + 3*x }},
		"Scale":    {func(d, _, _ v) { Scale(d, 3) }, func(d, _, _ float64) float64 { return 3 * d }},
		"Affine":   {func(d, x, _ v) { Affine(d, x, 3, 5) }, func(_, x, _ float64) float64 { return 3*x + 5 }},
		"Sub":      {Sub, func(_, x, y float64) float64 { return x - y }},
		"Mul":      {Mul, func(_, x, y float64) float64 { return x * y }},
		"MulAdd":   {MulAdd, func(d, x, y float64) float64 { return d + x*y }},
		"Max":      {Max, func(_, x, y float64) float64 { return max(x, y) }},
		"ReLU":     {func(d, x, _ v) { ReLU(d, x) }, func(_, x, _ float64) float64 { return max(x, 0) }},
		"AddReLU":  {AddReLU, func(_, x, y float64) float64 { return max(x+y, 0) }},
		"ReLUGrad": {ReLUGrad, func(_, x, y float64) float64 { return x * max(math.Copysign(1, y), 0) }},
		"Exp":      {func(d, x, _ v) { Exp(d, x) }, func(_, x, _ float64) float64 { return math.Exp(x) }},
		"Tanh":     {func(d, x, _ v) { Tanh(d, x) }, func(_, x, _ float64) float64 { return math.Tanh(x) }},
		"Sigmoid": {func(d, x, _ v) { Sigmoid(d, x) },
			func(_, x, _ float64) float64 { return 1 / (1 + math.Exp(-x)) }},
		"GateGrad": {func(d, x, y v) { GateGrad(d, d, x, y) },
			func(d, x, y float64) float64 { return d * x * y * (1 - y) }},
		"TanhGrad": {TanhGrad, func(_, x, y float64) float64 { return x * (1 - y*y) }},
	} {
		t.Run(name, func(t *testing.T) {
			atEachLevel(t, func(t *testing.T, rng *rand.Rand) {
				for n := range 70 {
					dst, check := guarded(t, rng, n)
					x, _ := guarded(t, rng, n)
					y, _ := guarded(t, rng, n)
					before := slices.Clone(dst)
					loop.run(dst, x, y)
					check()
					for i, got := range dst {
						if want := loop.want(float64(before[i]), float64(x[i]), float64(y[i])); !near(got, want, 1e-6) {
							t.Fatalf("value %d of %d is %v, want %v", i, n, got, want)
						}
					}
				}
			})
		})
	}
}

func TestSumAndDot(t *testing.T) {
	atEachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := range 70 {
			x, _ := guarded(t, rng, n)
			y, _ := guarded(t, rng, n)
			var sum, dot float64
			for i := range x {
				sum += float64(x[i])
				dot += float64(x[i]) * float64(y[i])
			}
			if !near(Sum(x), sum, 1e-5) || !near(Dot(x, y), dot, 1e-5) {
				t.Fatalf("%d values: got %v and %v, want %v and %v", n, Sum(x), Dot(x, y), sum, dot)
			}
		}
	})
}

func TestExponentialsOverTheWholeRange(t *testing.T) {
	x := []float32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)), 0, 1e30, -1e30}
	for v := float32(-100); v < 100; v += 0.037 {
		x = append(x, v)
	}
	atEachLevel(t, func(t *testing.T, _ *rand.Rand) {
		exps, tanhs, sigmoids := slices.Clone(x), slices.Clone(x), slices.Clone(x)
		Sigmoid(sigmoids, x)
		Exp(exps, x)
		Tanh(tanhs, x)
		if !math.IsNaN(float64(exps[0])) || !math.IsNaN(float64(tanhs[0])) {
			t.Errorf("NaN became %v and %v", exps[0], tanhs[0])
		}
		for i := 1; i < len(x); i++ {
			want := math.Exp(float64(min(max(x[i], expFloor), expCeiling)))
			if !near(exps[i]/float32(want), 1, 1e-6) || !near(tanhs[i], math.Tanh(float64(x[i])), 1e-6) {
				t.Fatalf("at %v: exp %v, tanh %v", x[i], exps[i], tanhs[i])
			}
			if !near(sigmoids[i], 1/(1+math.Exp(-float64(x[i]))), 1e-6) {
				t.Fatalf("at %v: sigmoid %v", x[i], sigmoids[i])
			}
		}
	})
}

func TestAdam(t *testing.T) {
	step := AdamStep{Beta1: 0.5, Beta2: 0.75, Rate: 0.125, Epsilon: 0.25, Shrink: 0.0625}
	atEachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := range 35 {
			w, checkWeights := guarded(t, rng, n)
			m, checkMean := guarded(t, rng, n)
			v, checkVariance := guarded(t, rng, n)
			g, _ := guarded(t, rng, n)
			Mul(v, v, v)
			w0, m0, v0 := slices.Clone(w), slices.Clone(m), slices.Clone(v)
			Adam(w, g, m, v, step)
			checkWeights()
			checkMean()
			checkVariance()
			for i := range w {
				mean, variance := float64(m0[i]+g[i])/2, float64(3*v0[i]+g[i]*g[i])/4
				weight := float64(w0[i])*15/16 - mean/8/(math.Sqrt(variance)+0.25)
				if !near(w[i], weight, 1e-6) || !near(m[i], mean, 1e-6) || !near(v[i], variance, 1e-6) {
					t.Fatalf("value %d of %d: got %v %v %v, want %v %v %v",
						i, n, w[i], m[i], v[i], weight, mean, variance)
				}
			}
		}
	})
}

func TestAdamNeverMakesADenormal(t *testing.T) {
	const n, smallestNormal = 19, 0x1p-126
	atEachLevel(t, func(t *testing.T, _ *rand.Rand) {
		w, g, m, v := slices.Repeat([]float32{1}, n), make([]float32, n), make([]float32, n), make([]float32, n)
		for i := range g {
			g[i] = float32(math.Pow(-0.01, float64(i))) // 1 down to 1e-36
		}
		for step := range 1500 {
			Adam(w, g, m, v, AdamStep{Beta1: 0.9, Beta2: 0.9, Rate: 1e-3, Epsilon: 1e-8, Shrink: 0.06})
			clear(g)
			for _, x := range slices.Concat(w, m, v) {
				if x != 0 && math.Abs(float64(x)) < smallestNormal {
					t.Fatalf("step %d left %v", step, x)
				}
			}
		}
		if Dot(m, m) != 0 || Sum(v) != 0 || w[n-1] != 1 {
			t.Errorf("moments %v and %v should be zero, and the weight with no gradient, %v, still 1", m, v, w[n-1])
		}
	})
}

func TestFloat16(t *testing.T) {
	atEachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := range 35 {
			src, _ := guarded(t, rng, n)
			copy(src, []float32{1e-7, -1e6, 65504, 1 + 0x1p-11, 1 + 0x3p-11, 0})
			halves := slices.Repeat([]byte{0xaa}, 2*n+16)
			Halve(halves, src)
			dst, check := guarded(t, rng, n)
			Widen(dst, halves)
			check()
			if slices.ContainsFunc(halves[2*n:], func(b byte) bool { return b != 0xaa }) {
				t.Fatalf("Halve wrote past %d values", n)
			}
			for i, v := range src {
				want := float16.Fromfloat32(v)
				if binary.LittleEndian.Uint16(halves[2*i:]) != want.Bits() || dst[i] != want.Float32() {
					t.Fatalf("%v came back as %v, want %v", v, dst[i], want)
				}
			}
		}
	})
}

func TestTransposeAndGatherPixels(t *testing.T) {
	atEachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for rows := range 26 {
			for cols := range 26 {
				src, _ := randomBlock(t, rng, rows, cols, rng.IntN(3))
				transposed, checkTransposed := guarded(t, rng, rows*cols)
				Transpose(transposed, src)
				checkTransposed()

				pixels, order := make([]uint8, rows*cols), rng.Perm(rows)
				for i := range pixels {
					pixels[i] = uint8(rng.Uint32())
				}
				gathered, checkGathered := guarded(t, rng, rows*cols)
				GatherPixels(gathered, pixels, cols, order)
				checkGathered()

				for at := range rows * cols {
					i, j := at%rows, at/rows
					if transposed[at] != src.Data[i*src.Stride+j] ||
						!near(gathered[at], float64(pixels[order[i]*cols+j])/255, 1e-7) {
						t.Fatalf("%dx%d: wrong value from row %d, column %d", rows, cols, i, j)
					}
				}
			}
		}
	})
}
