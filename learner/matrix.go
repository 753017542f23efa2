package learner

import "patchwork/learner/kernel"

// Matrix is a dense row-major matrix. Activations have a row for each feature
// and a column for each sample.
type Matrix struct {
	Rows, Cols int
	Data       []float32
}

// Resize gives m a new shape, reusing its capacity. The contents are undefined.
func (m *Matrix) Resize(rows, cols int) {
	// Go's allocator puts a whole number of cache lines on a line's boundary.
	const line = 16
	size := rows * cols
	if cap(m.Data) < size {
		m.Data = make([]float32, (size+line-1)/line*line)
	}
	m.Rows, m.Cols, m.Data = rows, cols, m.Data[:size]
}

// Zero is Resize with every value set to zero.
func (m *Matrix) Zero(rows, cols int) {
	m.Resize(rows, cols)
	clear(m.Data)
}

// Set makes m a copy of src.
func (m *Matrix) Set(src Matrix) {
	m.Resize(src.Rows, src.Cols)
	copy(m.Data, src.Data)
}

// Transpose makes m the transpose of src, with which it must share no data.
func (m *Matrix) Transpose(src Matrix) {
	m.Resize(src.Cols, src.Rows)
	kernel.Transpose(m.Data, src.Block())
}

// Row returns row i, sharing m's data.
func (m Matrix) Row(i int) []float32 { return m.Data[i*m.Cols : (i+1)*m.Cols] }

// Slice returns the rows from up to but excluding to, sharing m's data.
func (m Matrix) Slice(from, to int) Matrix {
	return Matrix{to - from, m.Cols, m.Data[from*m.Cols : to*m.Cols]}
}

// Group returns the ith group of size rows, such as the channels at one position.
func (m Matrix) Group(i, size int) Matrix { return m.Slice(i*size, (i+1)*size) }

// Block returns m in the form that the kernel takes.
func (m Matrix) Block() kernel.Block {
	return kernel.Block{Rows: m.Rows, Cols: m.Cols, Stride: m.Cols, Data: m.Data}
}
