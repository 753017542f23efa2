package dataset

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"patchwork/dataset/table"
)

// A Column is one measured quantity. It is numeric unless it has categories.
type Column struct {
	Name       string   `toml:"name"`
	Categories []string `toml:"categories,omitempty"`
	// Missing lists the numbers and words that stand for a gap in this column,
	// beside those that do so in any.
	Missing []string `toml:"missing,omitempty"`
	// Added marks a column that a node gained after its kit was made, and Removed one that it no longer reads. A
	// column never leaves a view or moves in it, so that every stored reading and encoder still fits.
	Added   bool `toml:"added,omitempty"`
	Removed bool `toml:"removed,omitempty"`
}

// Parse reads one cell as training did, and returns a number or the index of a
// category. A gap gives NaN. Text that the column has no use for gives NaN and an
// error. The words of [table.Switch] stand for each other, and for 1 and 0 in a
// numeric column.
func (c Column) Parse(text string) (float32, error) {
	text = strings.TrimSpace(text)
	if len(c.Categories) == 0 {
		return c.parseNumber(text)
	}
	category := findName(c.Categories, text)
	switch {
	case category >= 0:
		return float32(category), nil
	case table.NoNumber(text) || c.isCode(text):
		return gap, nil
	}
	return gap, fmt.Errorf("%.40q is not a value of %s: use one of %s", text, c.Name, abridge(c.Categories))
}

func (c Column) parseNumber(text string) (float32, error) {
	if c.isCode(text) {
		return gap, nil
	}
	if on, ok := table.Switch(text); ok {
		if on {
			return 1, nil
		}
		return 0, nil
	}
	v, err := table.Number(text)
	switch {
	case err != nil:
		return gap, err
	case math.Abs(v) > math.MaxFloat32:
		return gap, fmt.Errorf("%.40q is too large: use a larger unit", text)
	}
	return float32(v), nil
}

// isCode reports whether text is one of the column's codes for a gap.
func (c Column) isCode(text string) bool {
	return slices.ContainsFunc(c.Missing, func(code string) bool { return codeTest(code)(text) })
}

// codeTest returns a test of cells against a code. Numbers are compared by value, so
// that -200.0 is -200.
func codeTest(code string) func(cell string) bool {
	want, err := table.Number(code)
	if err != nil || math.IsNaN(want) {
		return func(cell string) bool { return strings.EqualFold(cell, code) }
	}
	return func(cell string) bool {
		v, err := table.Number(cell)
		return err == nil && float32(v) == float32(want)
	}
}

// width returns how many of a reading's values the column takes.
func (c Column) width() int { return max(1, len(c.Categories)) }

// put writes a cell at the start of dst, which must be zero there.
func (c Column) put(dst []float32, cell float32) {
	switch {
	case isGap(cell):
		for i := range c.width() {
			dst[i] = gap
		}
	case len(c.Categories) == 0:
		dst[0] = cell
	default:
		dst[int(cell)] = 1
	}
}

// gap stands for a cell or a target that nobody knows.
var gap = float32(math.NaN())

func isGap(v float32) bool { return math.IsNaN(float64(v)) }
