package kernel

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

// oracle is Gemm by one plain call to gonum.
func oracle(c, a, b Block, bias []float32, mode Mode) {
	transA, beta := blas.NoTrans, float32(0)
	if mode&Transposed != 0 {
		transA = blas.Trans
	}
	if mode&Accumulate != 0 {
		beta, bias = 1, nil
	}
	gonum.Implementation{}.Sgemm(transA, blas.NoTrans, c.Rows, c.Cols, b.Rows, 1, a.Data, a.Stride, b.Data, b.Stride,
		beta, c.Data, c.Stride)
	for i, v := range bias {
		for j := range c.Cols {
			c.Data[i*c.Stride+j] += v
		}
	}
}

// randomFactors returns up to three pairs, and blocks with data enough for them.
func randomFactors(t *testing.T, rng *rand.Rand, aRows, aCols, bRows, bCols int) (a, b Block, pairs []Pair) {
	const spare = 2
	a, _ = randomBlock(t, rng, aRows+spare, aCols, rng.IntN(3))
	b, _ = randomBlock(t, rng, bRows+spare, bCols, rng.IntN(3))
	a.Rows, b.Rows = aRows, bRows
	for range 1 + rng.IntN(3) {
		pairs = append(pairs, Pair{rng.Int32N(spare + 1), rng.Int32N(spare + 1)})
	}
	return a, b, pairs
}

func (b Block) down(rows int32) Block {
	b.Data = b.Data[int(rows)*b.Stride:]
	return b
}

// wantBlock compares the gaps between rows too.
func wantBlock(t *testing.T, got, want Block, depth int, mode Mode) {
	t.Helper()
	for i, v := range got.Data {
		if !near(v, float64(want.Data[i]), 2e-6*float64(depth)) {
			t.Fatalf("%dx%dx%d, mode %d: c[%d][%d] = %v, want %v",
				got.Rows, got.Cols, depth, mode, i/got.Stride, i%got.Stride, v, want.Data[i])
		}
	}
}

func checkGemm(t *testing.T, rng *rand.Rand, rows, cols, depth int, mode Mode) {
	t.Helper()
	aRows, aCols := rows, depth
	if mode&Transposed != 0 {
		aRows, aCols = depth, rows
	}
	a, b, pairs := randomFactors(t, rng, aRows, aCols, depth, cols)
	c, check := randomBlock(t, rng, rows, cols, rng.IntN(3))
	var bias []float32
	if rng.IntN(2) == 0 {
		bias, _ = guarded(t, rng, rows)
	}
	want, next := Block{rows, cols, c.Stride, slices.Clone(c.Data)}, mode
	for _, p := range pairs {
		oracle(want, a.down(p.A), b.down(p.B), bias, next)
		next |= Accumulate
	}
	GemmSum(c, a, b, pairs, bias, mode)
	check()
	wantBlock(t, c, want, depth*len(pairs), mode)
}

func TestGemmAgreesWithGonum(t *testing.T) {
	atEachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for mode := range Accumulate | Transposed + 1 {
			for rows := 1; rows <= 13; rows++ { // Every height of tile, alone and after a full one.
				for cols := 1; cols <= 66; cols++ { // Every width of kernel, with every mask.
					checkGemm(t, rng, rows, cols, 1+rng.IntN(5), mode)
				}
			}
			checkGemm(t, rng, 67, 131, 9, mode)
			checkGemm(t, rng, 7, 150, 9, mode)
			checkGemm(t, rng, 7, 21, depthBlock/2, mode)
			checkGemm(t, rng, 7, 21, depthBlock, mode)
			checkGemm(t, rng, 7, 21, 2*depthBlock+1, mode)
		}
	})
}

func TestGemmOfNoDepthIsTheBias(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ *rand.Rand) {
		c := Block{2, 2, 2, []float32{9, 9, 9, 9}}
		Gemm(c, Block{Rows: 2}, Block{Cols: 2, Stride: 2}, []float32{1, 2}, 0)
		if !slices.Equal(c.Data, []float32{1, 1, 2, 2}) {
			t.Errorf("got %v", c.Data)
		}
		GemmSum(c, c, c, nil, []float32{3, 4}, 0)
		if !slices.Equal(c.Data, []float32{3, 3, 4, 4}) {
			t.Errorf("with no pairs, got %v", c.Data)
		}
	})
}

func TestGemmColumnsDoNotDependOnTheirNeighbours(t *testing.T) {
	atEachLevel(t, func(t *testing.T, rng *rand.Rand) {
		const rows, cols, depth = 8, 87, 300
		a, _ := randomBlock(t, rng, rows, depth, 0)
		b, _ := randomBlock(t, rng, depth, cols, 0)
		together, _ := randomBlock(t, rng, rows, cols, 0)
		apart, _ := randomBlock(t, rng, rows, cols, 0)
		Gemm(together, a, b, nil, 0)
		for j := range cols {
			Gemm(Block{rows, 1, cols, apart.Data[j:]}, a, Block{depth, 1, cols, b.Data[j:]}, nil, 0)
		}
		if !slices.Equal(together.Data, apart.Data) {
			t.Error("a column computed alone differs from the same column in a batch")
		}
	})
}

// BenchmarkGemm times the three products of each of the head's layers on one
// core, at each level and by gonum alone.
func BenchmarkGemm(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const batch = 128
	for _, layer := range [][2]int{{144, 256}, {256, 128}, {128, 10}} {
		in, out := layer[0], layer[1]
		block := func(rows, cols int) Block {
			m, _ := randomBlock(b, rand.New(rand.NewPCG(1, 2)), rows, cols, 0)
			m.Data = slices.Clone(m.Data) // Aligned, as a net's buffers are.
			return m
		}
		w, x, y := block(out, in), block(in, batch), block(out, batch)
		dw, dx, dy := block(out, in), block(in, batch), block(out, batch)
		var dots Dots
		for _, product := range []struct {
			name        string
			ours, gonum func()
		}{
			{"forward", func() { Gemm(y, w, x, nil, 0) }, func() { oracle(y, w, x, nil, 0) }},
			{"inputs", func() { Gemm(dx, w, dy, nil, Transposed) }, func() { oracle(dx, w, dy, nil, Transposed) }},
			{"weights", func() { dots.Mul(dw, dy, x, 0) }, func() {
				gonum.Implementation{}.Sgemm(blas.NoTrans, blas.Trans, out, in, batch, 1, dy.Data, batch, x.Data,
					batch, 0, dw.Data, in)
			}},
		} {
			run := func(by string, l level, multiply func()) {
				b.Run(fmt.Sprintf("layer=%dx%d/product=%s/by=%s", in, out, product.name, by), func(b *testing.B) {
					use(b, l)
					for b.Loop() {
						multiply()
					}
					b.ReportMetric(2*float64(in*out*batch)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOPS")
				})
			}
			run("gonum", portable, product.gonum)
			for _, l := range levels() {
				if l != portable {
					run(l.String(), l, product.ours)
				}
			}
		}
	}
}
