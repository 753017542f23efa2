package kernel

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

// Block is a row-major matrix whose rows start Stride values apart.
type Block struct {
	Rows, Cols, Stride int
	Data               []float32
}

// check panics unless the block, moved down by some rows, lies within its data.
func (b *Block) check(down int) {
	if b.Rows < 0 || b.Cols < 0 || b.Stride < b.Cols {
		panic("kernel: malformed block")
	}
	if b.Rows > 0 && b.Cols > 0 {
		need(b.Data, (down+b.Rows-1)*b.Stride+b.Cols)
	}
}

// Pair picks one block of each factor for a sum of products. They have the
// shapes of the blocks a and b, and start A and B rows further on in their Data.
type Pair struct{ A, B int32 }

// whole is the one pair of a plain product.
var whole = []Pair{{}}

// checkPairs panics unless every pair's blocks lie within the data.
func checkPairs(a, b *Block, pairs []Pair) {
	var last Pair
	for _, p := range pairs {
		if p.A|p.B < 0 {
			panic("kernel: negative pair")
		}
		last = Pair{max(last.A, p.A), max(last.B, p.B)}
	}
	a.check(int(last.A))
	b.check(int(last.B))
}

// Mode says how Gemm reads its left factor and writes its result.
type Mode uint8

// Modes combine with |. The zero Mode overwrites c.
const (
	Accumulate Mode = 1 << iota // add to c, and ignore the bias
	Transposed                  // multiply by the transpose of a
)

// depthBlock is how many rows of b one pass over c takes. More means fewer
// passes; fewer keeps that part of b in the cache while every row of a meets it.
const depthBlock = 256

// Gemm sets c to a·b, plus bias[i] throughout row i unless bias is nil.
//
// The micro-kernels broadcast single values of a against whole rows of b, so
// they read both where they lie: nothing is packed, and a may be transposed for
// free. Each value of c is summed in the same order wherever it falls in a tile.
func Gemm(c, a, b Block, bias []float32, mode Mode) { GemmSum(c, a, b, whole, bias, mode) }

// GemmSum is Gemm for a sum of products, one for each pair. The sums stay in
// registers from one pair to the next, so even shallow products run at full speed.
func GemmSum(c, a, b Block, pairs []Pair, bias []float32, mode Mode) {
	c.check(0)
	checkPairs(&a, &b, pairs)
	rows, depth, aRow, aCol := a.Rows, a.Cols, a.Stride, 1
	if mode&Transposed != 0 {
		rows, depth, aRow, aCol = depth, rows, aCol, aRow
	}
	if c.Rows != rows || b.Rows != depth || c.Cols != b.Cols || (bias != nil && len(bias) != rows) {
		panic("kernel: shapes do not match")
	}
	if rows == 0 || c.Cols == 0 {
		return
	}
	if active == portable || depth == 0 || len(pairs) == 0 {
		gemmPortable(c, a, b, pairs, bias, mode, blas.NoTrans)
		return
	}
	var zero float32
	var p panel
	p.rows, p.bias, p.accumulate = rows, &zero, mode&Accumulate != 0
	p.aRow, p.aCol, p.aStride = aRow*floatBytes, aCol*floatBytes, a.Stride*floatBytes
	p.bRow, p.cRow = b.Stride*floatBytes, c.Stride*floatBytes
	if bias != nil {
		p.bias, p.biasRow = &bias[0], floatBytes
	}
	for len(pairs) > 0 {
		n := len(pairs)
		if n*depth > depthBlock {
			n = max(depthBlock/depth, 1)
		}
		p.first, p.last, pairs = &pairs[0], &pairs[n-1], pairs[n:]
		for k := 0; k < depth; k += depthBlock {
			p.a, p.depth = &a.Data[k*aCol], min(depthBlock, depth-k)
			for j := 0; j < c.Cols; {
				p.b, p.c = &b.Data[k*b.Stride+j], &c.Data[j]
				j += p.multiply(c.Cols - j)
			}
			p.accumulate = true
		}
	}
}

const floatBytes = 4

// panel is the work of one call to a micro-kernel: a strip of c as wide as the
// kernel's registers, which it takes six rows at a time. Each kernel computes
//
//	for i := range rows {
//		for j := range width {
//			sum := bias[i]
//			if accumulate {
//				sum = c[i][j]
//			}
//			for _, pair := range pairs {
//				for k := range depth {
//					sum += a[pair.A:][i][k] * b[pair.B+k][j]
//				}
//			}
//			c[i][j] = sum
//		}
//	}
type panel struct {
	a, b, c, bias                   *float32
	first, last                     *Pair
	aRow, aCol, bRow, cRow, biasRow int // steps, in bytes
	aStride                         int // the step that Pair.A counts: aRow, or aCol if transposed
	rows, depth                     int // at least 1
	accumulate                      bool
}

// gemmPortable is GemmSum by gonum, which can also take b transposed.
func gemmPortable(c, a, b Block, pairs []Pair, bias []float32, mode Mode, transB blas.Transpose) {
	if mode&Accumulate == 0 {
		for i := range c.Rows {
			row := c.Data[i*c.Stride:][:c.Cols]
			clear(row)
			if bias != nil {
				Affine(row, row, 0, bias[i])
			}
		}
	}
	transA, aRow, depth, bCol := blas.NoTrans, a.Stride, a.Cols, 1
	if mode&Transposed != 0 {
		transA, aRow, depth = blas.Trans, 1, a.Rows
	}
	if transB == blas.Trans {
		bCol = b.Stride
	}
	if depth == 0 {
		return
	}
	// Gonum gives a product with more than one block of c to goroutines, which
	// allocate. Callers are parallel already, so it is fed one block at a time.
	const block = 64
	for i := 0; i < c.Rows; i += block {
		for j := 0; j < c.Cols; j += block {
			for _, p := range pairs {
				gonum.Implementation{}.Sgemm(transA, transB, min(block, c.Rows-i), min(block, c.Cols-j), depth,
					1, a.Data[int(p.A)*a.Stride+i*aRow:], a.Stride, b.Data[int(p.B)*b.Stride+j*bCol:], b.Stride,
					1, c.Data[i*c.Stride+j:], c.Stride)
			}
		}
	}
}
