package kernel

import "gonum.org/v1/gonum/blas"

// Dots multiplies by a transposed right factor, so that each value of the
// result is the dot product of two rows. A weight gradient has this form, with
// the samples along the rows. The zero Dots is ready for use.
type Dots struct{ transposed []float32 }

// Mul sets c to a·bᵀ, or adds that to c if mode is Accumulate.
func (d *Dots) Mul(c, a, b Block, mode Mode) { d.Sum(c, a, b, whole, mode) }

// Sum is Mul for a sum of products, one for each pair.
//
// There are two ways. Multiplying the rows as they lie ends in a sum across
// lanes for each value of c, which only a deep product repays. Transposing b
// for Gemm is repaid only by many rows of a.
func (d *Dots) Sum(c, a, b Block, pairs []Pair, mode Mode) {
	c.check(0)
	checkPairs(&a, &b, pairs)
	if c.Rows != a.Rows || c.Cols != b.Rows || a.Cols != b.Cols || mode&Transposed != 0 {
		panic("kernel: shapes do not match")
	}
	switch depth := len(pairs) * a.Cols; {
	case c.Rows == 0 || c.Cols == 0:
	case active == portable || depth == 0:
		gemmPortable(c, a, b, pairs, nil, mode, blas.Trans)
	case inPlace(c, depth):
		dotsInPlace(c, a, b, pairs, mode)
	default:
		d.byGemm(c, a, b, pairs, mode)
	}
}

// inPlace chooses between the two ways, at about where they tie on amd64. Gemm
// is also slow on a narrow c, and NEON has no fast transpose.
func inPlace(c Block, depth int) bool {
	return depth >= min(4*c.Rows, 256) || c.Cols <= 16 || active == neon
}

// byGemm transposes b a strip at a time, so that Gemm finds it in the cache.
func (d *Dots) byGemm(c, a, b Block, pairs []Pair, mode Mode) {
	const strip, widest = 64, 80 // The last strip takes in a narrow remainder.
	if size := min(widest, b.Rows) * b.Cols; len(d.transposed) < size {
		d.transposed = make([]float32, size)
	}
	for j := 0; j < b.Rows; {
		width := b.Rows - j
		if width > widest {
			width = strip
		}
		mode := mode
		for _, p := range pairs {
			Transpose(d.transposed, Block{width, b.Cols, b.Stride, b.Data[(int(p.B)+j)*b.Stride:]})
			Gemm(Block{c.Rows, width, c.Stride, c.Data[j:]},
				Block{a.Rows, a.Cols, a.Stride, a.Data[int(p.A)*a.Stride:]},
				Block{b.Cols, width, width, d.transposed}, nil, mode)
			mode = Accumulate
		}
		j += width
	}
}

// A micro-kernel's tile is tileCols values of c wide, and at most maxTileRows high.
const tileCols, maxTileRows = 4, 6

func dotsInPlace(c, a, b Block, pairs []Pair, mode Mode) {
	var p band
	var tile [maxTileRows][tileCols]float32 // stands in for the columns of c that do not fill one
	p.first, p.last, p.depth = &pairs[0], &pairs[len(pairs)-1], a.Cols
	p.aRow, p.bRow, p.accumulate = a.Stride*floatBytes, b.Stride*floatBytes, mode == Accumulate
	height, ragged := bandRows(), c.Cols%tileCols
	for i := 0; i < c.Rows; i += p.rows {
		// A low band has too few sums to keep the processor busy, so the last two share evenly.
		p.rows = min(height, c.Rows-i)
		if c.Rows-i > height && c.Rows-i < 2*height {
			p.rows = (c.Rows - i) / 2
		}
		p.a = &a.Data[i*a.Stride]
		p.tiles = c.Cols / tileCols
		if p.tiles > 0 {
			p.b, p.c, p.cRow = &b.Data[0], &c.Data[i*c.Stride], c.Stride*floatBytes
			p.pick(tileCols)
			p.multiply()
		}
		if ragged > 0 {
			j := c.Cols - ragged
			for row := range p.rows {
				copy(tile[row][:ragged], c.Data[(i+row)*c.Stride+j:])
			}
			p.b, p.c, p.cRow, p.tiles = &b.Data[j*b.Stride], &tile[0][0], tileCols*floatBytes, 1
			p.pick(ragged)
			p.multiply()
			for row := range p.rows {
				copy(c.Data[(i+row)*c.Stride+j:], tile[row][:ragged])
			}
		}
	}
}

// band is the work of one call to a micro-kernel: some tiles of c, side by
// side. Each kernel computes, in an order of its own,
//
//	for i := range rows {
//		for j := range tiles * tileCols {
//			if !accumulate {
//				c[i][j] = 0
//			}
//			for _, pair := range pairs {
//				for k := range depth {
//					c[i][j] += a[pair.A+i][k] * b[pair.B+j][k]
//				}
//			}
//		}
//	}
type band struct {
	a, b, c            *float32
	first, last        *Pair
	aRow, bRow, cRow   int // steps, in bytes
	b1, b2, b3         int // from a tile's first row of b to its others, in bytes
	rows, tiles, depth int // at least 1
	accumulate         bool
}

// pick makes each tile read n rows of b, and the last again in place of any more.
func (p *band) pick(n int) {
	p.b1, p.b2, p.b3 = min(1, n-1)*p.bRow, min(2, n-1)*p.bRow, min(3, n-1)*p.bRow
}
