// Package readings holds a sensor's raw readings in memory. It knows where each
// part of a reading lies, and nothing of learning, so a package that only carries readings
// need not import the learner.
package readings

import (
	"math"
	"slices"
)

// Shape is the shape of a pixel reading, stored by height, then width, then
// channel. It is zero for columns.
type Shape struct{ Height, Width, Channels int }

// Size returns the number of values in one reading.
func (s Shape) Size() int { return s.Height * s.Width * s.Channels }

// Colour reports whether a pixel has more than one channel.
func (s Shape) Colour() bool { return s.Channels > 1 }

// Readings holds Width values for each sample, sample after sample, in one of
// Pixels and Values.
//
// A row of Values has up to three parts: each column's level, which is its mean over the
// window; details of the columns' course within the window; and the windows before it.
// Each part is made of blocks that have one value for each column.
type Readings struct {
	Width  int
	Shape  Shape
	Pixels []uint8
	Values []float32 // NaN is a missing value
	// Columns counts the levels. It may be zero if a row has nothing else.
	Columns int
	// Details counts the details. If there are any, the first Columns of them measure each column's spread.
	Details int
	// Lookback counts the earlier windows. EachWindow makes each of them a span of its own,
	// which is missing only if that very window had no reading.
	Lookback   int
	EachWindow bool
}

// Len returns the number of samples.
func (r Readings) Len() int {
	if r.Width == 0 {
		return 0
	}
	return (len(r.Pixels) + len(r.Values)) / r.Width
}

// Slice returns the samples from up to but excluding to, sharing r's data.
func (r Readings) Slice(from, to int) Readings {
	if r.IsImage() {
		r.Pixels = r.Pixels[from*r.Width : to*r.Width]
	} else {
		r.Values = r.Values[from*r.Width : to*r.Width]
	}
	return r
}

// Pick returns a copy of the given samples, in the order given.
func (r Readings) Pick(rows []int) Readings {
	if r.IsImage() {
		r.Pixels = pickRows(r.Pixels, r.Width, rows)
	} else {
		r.Values = pickRows(r.Values, r.Width, rows)
	}
	return r
}

// IsImage reports whether the readings are pixels and not columns.
func (r Readings) IsImage() bool {
	return len(r.Pixels) > 0 || (len(r.Values) == 0 && r.Shape != Shape{})
}

// Absent reports whether every value of one sample's reading is missing.
func (r Readings) Absent(row int) bool {
	present := func(v float32) bool { return !math.IsNaN(float64(v)) }
	return !r.IsImage() && !slices.ContainsFunc(r.Slice(row, row+1).Values, present)
}

func pickRows[T any](data []T, width int, rows []int) []T {
	picked := make([]T, 0, width*len(rows))
	for _, row := range rows {
		picked = append(picked, data[row*width:(row+1)*width]...)
	}
	return picked
}
