package learner

import (
	"math/rand/v2"

	"patchwork/learner/kernel"
)

const (
	convChannels = 16
	// A patch narrower than this has no texture to find.
	minConvSide = 4
	// The filter visits at most this many places along each side, so a large
	// patch costs little more than a small one.
	maxConvSide = 8
	// The filter's answers are averaged over this many cells along each side.
	cellsPerSide = 2
)

// textured reports whether an encoder starts with a convolution. In a colour
// patch, texture says much of what the scene is wherever it lies, and dense
// layers are slow to learn that. Grey patches do well enough at a third of the cost.
func textured(s Shape) bool { return s.Channels > 1 && min(s.Height, s.Width) >= minConvSide }

func textureFilter(s Shape) Filter {
	stride := (max(s.Height, s.Width) + maxConvSide - 1) / maxConvSide
	side := max(3, stride|1)
	return Filter{Height: min(side, s.Height|1), Width: min(side, s.Width|1), Channels: convChannels, Stride: stride}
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
