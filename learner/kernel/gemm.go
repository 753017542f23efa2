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

// Mode says how Gemm reads its left factor and writes its result.
type Mode uint8

// Modes combine with |. The zero Mode overwrites c with a·b.
const (
	Accumulate Mode = 1 << iota // add to c
	Transposed                  // multiply by the transpose of a
)

// Gemm sets c to a·b, plus bias[i] throughout row i unless bias is nil.
func Gemm(c, a, b Block, bias []float32, mode Mode) {
	transpose, beta := blas.NoTrans, float32(0)
	if mode&Transposed != 0 {
		transpose = blas.Trans
	}
	if mode&Accumulate != 0 {
		beta = 1
	}
	if c.Rows == 0 || c.Cols == 0 {
		return
	}
	gonum.Implementation{}.Sgemm(transpose, blas.NoTrans, c.Rows, c.Cols, b.Rows, 1, a.Data, max(a.Stride, 1), b.Data, b.Stride, beta, c.Data, c.Stride)
	for i, v := range bias {
		row := c.Data[i*c.Stride:][:c.Cols]
		Affine(row, row, 1, v)
	}
}
