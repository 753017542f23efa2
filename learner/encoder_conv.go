package learner

import (
	"math/rand/v2"

	"patchwork/learner/kernel"
)

// texture is the convolution that an encoder starts with, or zero if it has none. Texture
// says much of what the scene is wherever it lies, and dense layers are slow to learn that.
type texture struct{ filters, stride int }

func chooseTexture(s Shape, effort float64) texture {
	if min(s.Height, s.Width) < minConvSide || (!s.Colour() && effort < greyConvEffort) {
		return texture{}
	}
	return texture{filters: convFilters, stride: max(leastStride(s), minConvStride)}
}

func leastStride(s Shape) int { return (max(s.Height, s.Width) + maxConvSide - 1) / maxConvSide }

// suits reports whether a texture from a file is one that a patch can be given.
func (t texture) suits(s Shape) bool {
	return min(s.Height, s.Width) >= minConvSide && t.filters <= convFilters && t.stride >= leastStride(s)
}

// filter covers its stride, and at least 25 values.
func (t texture) filter(s Shape) Filter {
	side := max(5, t.stride|1)
	if s.Colour() {
		side = max(3, t.stride|1)
	}
	return Filter{Height: min(side, s.Height|1), Width: min(side, s.Width|1), Channels: t.filters, Stride: t.stride}
}

// cellMeans averages each channel of an image over a coarse grid of cells.
type cellMeans struct {
	in    Shape
	y, dx Matrix
}

func (c *cellMeans) Plan(int) (int, int) { return cellsPerSide * cellsPerSide * c.in.Channels, 0 }

func (c *cellMeans) Init([]float32, *rand.Rand) {}

func (c *cellMeans) positions() int { return c.in.Height * c.in.Width }

// share returns the weight of one position in its cell.
func (c *cellMeans) share() float32 { return cellsPerSide * cellsPerSide / float32(c.positions()) }

func (c *cellMeans) cell(position int) int {
	row, column := position/c.in.Width, position%c.in.Width
	return row*cellsPerSide/c.in.Height*cellsPerSide + column*cellsPerSide/c.in.Width
}

func (c *cellMeans) Forward(_ []float32, x Matrix, _ bool) Matrix {
	c.y.Zero(cellsPerSide*cellsPerSide*c.in.Channels, x.Cols)
	for p := range c.positions() {
		kernel.Add(c.y.Group(c.cell(p), c.in.Channels).Data, x.Group(p, c.in.Channels).Data)
	}
	kernel.Scale(c.y.Data, c.share())
	return c.y
}

func (c *cellMeans) Backward(_, _ []float32, dy Matrix, _ bool) Matrix {
	c.dx.Resize(c.in.Size(), dy.Cols)
	kernel.Scale(dy.Data, c.share())
	for p := range c.positions() {
		copy(c.dx.Group(p, c.in.Channels).Data, dy.Group(c.cell(p), c.in.Channels).Data)
	}
	return c.dx
}
