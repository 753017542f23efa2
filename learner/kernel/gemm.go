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

func (b *Block) check() {
	if b.Rows < 0 || b.Cols < 0 || b.Stride < b.Cols {
		panic("kernel: malformed block")
	}
	if b.Rows > 0 && b.Cols > 0 {
		need(b.Data, (b.Rows-1)*b.Stride+b.Cols)
	}
}

// Mode says how Gemm reads its left factor and writes its result.
type Mode uint8

// Modes combine with |. The zero Mode overwrites c.
const (
	Accumulate Mode = 1 << iota // add to c, and ignore the bias
	Transposed                  // multiply by the transpose of a
)

// level is an instruction set for which there are micro-kernels.
type level int

const (
	portable level = iota
	avx2
	avx512
	neon
)

func (l level) String() string { return [...]string{"portable", "avx2", "avx512", "neon"}[l] }

// active is the best level that this processor runs. Only tests change it.
var active = levels()[0]

// Name returns the instruction set in use: avx512, avx2, neon or portable.
func Name() string { return active.String() }

// depthBlock is how many rows of b one pass over c takes. More means fewer
// passes; fewer keeps that part of b in the cache while every row of a meets it.
const depthBlock = 256

// Gemm sets c to a·b, plus bias[i] throughout row i unless bias is nil.
//
// The micro-kernels broadcast single values of a against whole rows of b, so
// they read both where they lie: nothing is packed, and a may be transposed for
// free. Each value of c is summed in the same order wherever it falls in a tile.
func Gemm(c, a, b Block, bias []float32, mode Mode) {
	c.check()
	a.check()
	b.check()
	rows, depth, aRow, aCol := a.Rows, a.Cols, a.Stride, 1
	if mode&Transposed != 0 {
		rows, depth, aRow, aCol = depth, rows, aCol, aRow
	}
	if c.Rows != rows || b.Rows != depth || c.Cols != b.Cols || bias != nil && len(bias) != rows {
		panic("kernel: shapes do not match")
	}
	if rows == 0 || c.Cols == 0 {
		return
	}
	if active == portable || depth == 0 {
		gemmPortable(c, a, b, bias, mode)
		return
	}
	var zero float32
	p := panel{
		rows: rows, bias: &zero, accumulate: mode&Accumulate != 0,
		aRow: aRow * floatBytes, aCol: aCol * floatBytes, bRow: b.Stride * floatBytes, cRow: c.Stride * floatBytes,
	}
	if bias != nil {
		p.bias, p.biasRow = &bias[0], floatBytes
	}
	for k := 0; k < depth; k += depthBlock {
		p.a, p.depth = &a.Data[k*aCol], min(depthBlock, depth-k)
		for j := 0; j < c.Cols; {
			p.b, p.c = &b.Data[k*b.Stride+j], &c.Data[j]
			j += p.multiply(c.Cols - j)
		}
		p.accumulate = true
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
//			for k := range depth {
//				sum += a[i][k] * b[k][j]
//			}
//			c[i][j] = sum
//		}
//	}
type panel struct {
	a, b, c, bias                   *float32
	aRow, aCol, bRow, cRow, biasRow int // steps, in bytes
	rows, depth                     int // at least 1
	accumulate                      bool
}

func gemmPortable(c, a, b Block, bias []float32, mode Mode) {
	if mode&Accumulate == 0 {
		for i := range c.Rows {
			row := c.Data[i*c.Stride:][:c.Cols]
			clear(row)
			if bias != nil {
				Affine(row, row, 0, bias[i])
			}
		}
	}
	// Gonum gives a product with more than one block of c to goroutines, which
	// allocate. Callers are parallel already, so it is fed one block at a time.
	const block = 64
	transpose, aRow := blas.NoTrans, a.Stride
	if mode&Transposed != 0 {
		transpose, aRow = blas.Trans, 1
	}
	for i := 0; i < c.Rows && b.Rows > 0; i += block {
		for j := 0; j < c.Cols; j += block {
			gonum.Implementation{}.Sgemm(transpose, blas.NoTrans, min(block, c.Rows-i), min(block, c.Cols-j), b.Rows,
				1, a.Data[i*aRow:], a.Stride, b.Data[j:], b.Stride, 1, c.Data[i*c.Stride+j:], c.Stride)
		}
	}
}
