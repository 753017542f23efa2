package readings

import (
	"cmp"
	"math"
	"slices"
)

// LevelCount returns the number of levels in a row.
func (r Readings) LevelCount() int { return cmp.Or(r.Columns, r.Width) }

// Levels returns the readings without their details and their past.
func (r Readings) Levels() Readings {
	if r.LevelCount() == r.Width {
		return r
	}
	levels := Readings{Width: r.Columns, Values: make([]float32, 0, r.Len()*r.Columns)}
	for row := range r.Len() {
		levels.Values = append(levels.Values, r.Present(row)[:r.Columns]...)
	}
	return levels
}

// Present returns the levels and the details of a row, sharing r's data.
func (r Readings) Present(row int) []float32 {
	return r.Values[row*r.Width:][:r.LevelCount()+r.Details]
}

// Traced returns how many of a row's first values its past keeps: the levels, and the spreads if there are details.
func (r Readings) Traced() int { return r.LevelCount() + min(r.Details, r.LevelCount()) }

// Past returns the means of the traced values over one span of a row's past, sharing r's data.
func (r Readings) Past(row, span int) []float32 {
	return r.Values[row*r.Width+r.LevelCount()+r.Details+span*r.Traced():][:r.Traced()]
}

// Reshape returns the readings with room for so many details and earlier windows. A value that
// r does not have is missing. The result shares r's data if nothing changes.
func (r Readings) Reshape(details, lookback int) Readings {
	if r.IsImage() || r.Width == 0 || (details == r.Details && lookback == r.Lookback) {
		return r
	}
	to := Readings{Columns: r.LevelCount(), Details: details, Lookback: lookback, EachWindow: r.EachWindow}
	to.Width = to.Columns + details + to.Spans()*to.Traced()
	to.Values = slices.Repeat([]float32{missing}, r.Len()*to.Width)
	for row := range r.Len() {
		copy(to.Present(row), r.Present(row))
		for span := range min(r.Spans(), to.Spans()) {
			copy(to.Past(row, span), r.Past(row, span))
		}
	}
	return to
}

// Concat returns a copy of the rows of several readings of one sensor, with the details of the most detailed and the
// columns of the widest.
func Concat(parts ...Readings) Readings {
	var columns, blocks int
	var all Readings
	for _, part := range parts {
		columns = max(columns, part.LevelCount())
		blocks = max(blocks, part.Details/max(1, part.LevelCount()))
	}
	for _, part := range parts {
		if part.Width == 0 {
			continue
		}
		pixels, values := all.Pixels, all.Values
		all = part.WithColumns(columns, nil).Reshape(blocks*columns, part.Lookback)
		all.Pixels, all.Values = append(pixels, all.Pixels...), append(values, all.Values...)
	}
	return all
}

var missing = float32(math.NaN())

func isMissing(v float32) bool { return math.IsNaN(float64(v)) }

// WithColumns returns the readings with so many columns. Those that r lacks are missing, and so are those for which
// blank holds, unless it is nil. The result shares r's data if nothing changes.
func (r Readings) WithColumns(columns int, blank func(column int) bool) Readings {
	if r.IsImage() || r.Width == 0 {
		return r
	}
	had := r.LevelCount()
	var kept []int
	for column := range min(had, columns) {
		if blank == nil || !blank(column) {
			kept = append(kept, column)
		}
	}
	if had == columns && len(kept) == columns {
		return r
	}
	to := Readings{Width: r.Width / had * columns, Details: r.Details / had * columns, Lookback: r.Lookback}
	if r.Columns > 0 {
		to.Columns = columns
	}
	to.Values = slices.Repeat([]float32{missing}, r.Len()*to.Width)
	for block := range len(r.Values) / had {
		for _, column := range kept {
			to.Values[block*columns+column] = r.Values[block*had+column]
		}
	}
	return to
}
