package learner

import (
	"math"
	"slices"
)

// A lens picks the parts of a reading that an encoder sees: the levels, some of the details, and
// some spans of the past. The zero lens picks the levels alone.
type lens struct {
	// details counts blocks, each of which has one detail of every column.
	details, spans int
}

// usualDetails returns how many blocks of details it takes to cover those that most readings have.
func usualDetails(r Readings, rows []int) int {
	rows = evenSample(rows, maxRangeRows)
	for detail := r.Details - 1; detail >= 0; detail-- {
		if mostlyKnown(r, rows, r.Columns+detail) {
			return detail/r.Columns + 1
		}
	}
	return 0
}

func mostlyKnown(r Readings, rows []int, column int) bool {
	known := 0
	for _, row := range rows {
		if finite(r.Values[row*r.Width+column]) {
			known++
		}
	}
	return 2*known > len(rows)
}

// traced returns the blocks that each span has: the levels, and the spreads if the lens has details.
func (l lens) traced() int { return 1 + min(l.details, 1) }

// blocks returns how many values the lens gives for each column.
func (l lens) blocks() int { return 1 + l.details + l.spans*l.traced() }

// apply returns plain readings of what the lens picks. The past is given as its difference from the
// present. A span that is missing repeats the one before it, as if nothing had changed back then.
func (l lens) apply(r Readings) Readings {
	if l == (lens{}) || r.IsImage() {
		return r.Levels()
	}
	columns := r.LevelCount()
	present, traced := columns*(1+l.details), columns*l.traced()
	seen := Readings{Width: columns * l.blocks()}
	seen.Values = slices.Repeat([]float32{float32(math.NaN())}, r.Len()*seen.Width)
	change := make([]float32, traced)
	for row := range r.Len() {
		to := seen.Values[row*seen.Width:][:seen.Width]
		copy(to[:present], r.Present(row))
		for i, now := range to[:traced] {
			change[i] = 0 * now // It is missing if the present is.
		}
		for span := range l.spans {
			for i := range min(traced, r.Traced()) {
				if span < r.Spans() && finite(r.Past(row, span)[i]) {
					change[i] = r.Past(row, span)[i] - to[i]
				}
			}
			copy(to[present+span*traced:], change)
		}
	}
	return seen
}
