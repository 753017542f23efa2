package dataset

import (
	"iter"
	"slices"

	"patchwork/learner"
)

// A View is what one node sees of the scene: a patch of its image or some of
// its columns. The zero View sees nothing.
type View struct {
	Patch   *Patch   `toml:"patch,omitempty,inline"`
	Columns []Column `toml:"columns,omitempty,inline"`
}

// A Patch is a rectangle of the scene's image, in pixels from its top left.
type Patch struct {
	X      int `toml:"x"`
	Y      int `toml:"y"`
	Width  int `toml:"width"`
	Height int `toml:"height"`
}

// Readings returns what a view sees of every row. A categorical column is
// one-hot, and a column that the part lacks is missing throughout.
func (p Part) Readings(v View) learner.Readings {
	r := Scene{Image: &p.shape}.Blank(v)
	if v.Patch != nil {
		r.Pixels = make([]uint8, 0, p.Len()*r.Width)
		for row := range p.Len() {
			r.Pixels = v.Patch.cut(r.Pixels, p.pixels[p.place(row)*p.shape.Size():], p.shape)
		}
		return r
	}
	cells := make(map[string][]float32, len(p.columns))
	for i, column := range p.columns {
		cells[column.Name] = p.cells[i]
	}
	r.Values = make([]float32, p.Len()*r.Width)
	at := 0
	for _, column := range v.Columns {
		source := cells[column.Name]
		for row := range p.Len() {
			cell := gap
			if source != nil {
				cell = source[p.place(row)]
			}
			column.put(r.Values[row*r.Width+at:], cell)
		}
		at += column.width()
	}
	if p.waveforms != nil && r.Width > 0 {
		return p.summarise(v, r)
	}
	return r
}

// Chunks yields the same as [Part.Readings], a little at a time.
func (p Part) Chunks(v View) iter.Seq[learner.Readings] {
	const chunkRows = 1024
	return func(yield func(learner.Readings) bool) {
		for rows := range slices.Chunk(upTo(p.Len()), chunkRows) {
			if !yield(p.Pick(rows).Readings(v)) {
				return
			}
		}
	}
}

// Reading returns the one reading that has the given cells, one for each of the
// view's columns, as [Column.Parse] gives them.
func (v View) Reading(cells []float32) learner.Readings {
	r := learner.Readings{Width: v.width(), Values: make([]float32, v.width())}
	at := 0
	for i, column := range v.Columns {
		column.put(r.Values[at:], cells[i])
		at += column.width()
	}
	return r
}

// Cells spells the levels of one reading, with a cell for each of the view's columns. A gap is the empty string, and a
// column with categories has the one that took most of the window.
func (v View) Cells(r learner.Readings) (cells []string) {
	levels := r.Levels().WithColumns(v.width(), nil).Values
	for _, column := range v.Columns {
		values := levels[:column.width()]
		levels = levels[len(values):]
		cell := values[0]
		if len(column.Categories) > 0 {
			cell = float32(slices.Index(values, slices.Max(values))) // Index returns -1 for NaN.
		}
		cells = append(cells, Target{Classes: column.Categories}.Format(cell))
	}
	return cells
}

func (p Patch) shape(image learner.Shape) learner.Shape {
	return learner.Shape{Height: p.Height, Width: p.Width, Channels: image.Channels}
}

// cut appends the patch's pixels of an image to dst.
func (p Patch) cut(dst, image []uint8, shape learner.Shape) []uint8 {
	for y := p.Y; y < p.Y+p.Height; y++ {
		dst = append(dst, image[(y*shape.Width+p.X)*shape.Channels:][:p.Width*shape.Channels]...)
	}
	return dst
}

func (v View) width() int {
	width := 0
	for _, column := range v.Columns {
		width += column.width()
	}
	return width
}
