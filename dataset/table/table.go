// Package table reads tables as people, loggers, spreadsheets, R and pandas save
// them, and parses the numbers and times in them.
//
// It owns every question of spelling: separators, title rows, decimal commas,
// the order of day and month. Where a file can be read two ways, it stops and
// names the line, the value and the fix. It does not decide what a column means,
// and it writes no file.
package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// These limits on one table keep it within the memory of a laptop.
const (
	maxBytes   = 256 << 20 // of text, once unzipped
	maxColumns = 10_000
	maxCells   = 50_000_000
)

// A Table is a header and rows of cells, trimmed of spaces. Its methods are safe
// for concurrent use, except that [Table.Blank] needs its column to itself.
type Table struct {
	Name   string   // of the file, for messages
	Header []string // distinct and not empty
	Notes  []string // what was skipped or assumed, for the user to check

	// All cells share one string, since a string for each would cost ten times the file.
	text    string
	bounds  []uint32 // cell i is text[bounds[i]:bounds[i+1]]
	stride  int      // the number of cells in a row
	blanked [][]bool // by column and row; nil for a column with no blanked cell

	lines   []int   // the line of the file that each row starts on
	sources [][]int // in a table made by Widen: by column and row, the index into lines

	titles, units []record // the rows above the header, and those between it and the data

	byKey     map[string]int // the first column with each Key
	separator rune
	hints     Hints
	fileMarks func() marks // scans the whole file, the first time that a column needs it
}

// Len returns the number of rows below the header.
func (t *Table) Len() int { return (len(t.bounds) - 1) / t.stride }

// Cell returns the text at a row and column, both counted from 0.
func (t *Table) Cell(row, column int) string {
	if blanked := t.blanked[column]; blanked != nil && blanked[row] {
		return ""
	}
	return t.written(row, column)
}

// written returns a cell as the file has it, even if it has been blanked.
func (t *Table) written(row, column int) string {
	i := row*t.stride + column
	return t.text[t.bounds[i]:t.bounds[i+1]]
}

// Blank makes a cell empty from now on.
func (t *Table) Blank(row, column int) {
	if t.blanked[column] == nil {
		t.blanked[column] = make([]bool, t.Len())
	}
	t.blanked[column][row] = true
}

// Column finds a column by name: as spelled, or else by its [Key].
func (t *Table) Column(name string) (column int, ok bool) {
	column, ok = t.byKey[Key(name)]
	if ok && t.Header[column] != name {
		column = max(column, slices.Index(t.Header, name))
	}
	return column, ok
}

// Errorf returns an error that starts with the file and line of a row.
func (t *Table) Errorf(row int, format string, args ...any) error {
	return t.cellErrorf(row, 0, format, args...)
}

func (t *Table) cellErrorf(row, column int, format string, args ...any) error {
	if t.sources != nil {
		row = t.sources[column][row]
	}
	return fmt.Errorf("%s, line %d: %w", t.Name, t.lines[row], fmt.Errorf(format, args...))
}

func (t *Table) note(format string, args ...any) {
	t.Notes = append(t.Notes, t.Name+": "+fmt.Sprintf(format, args...))
}

// Widen returns a table of the given number of rows, made of this one's cells. For
// each name in header, pick returns the column that it is taken from, and the row
// there for each new row, or -1 for an empty cell.
func (t *Table) Widen(header []string, rows int, pick func(i int) (column int, rows []int)) (*Table, error) {
	if len(header) > maxColumns || int64(len(header))*int64(rows) > maxCells {
		return nil, fmt.Errorf("%s makes %d columns of %d rows, and the limits are %d columns and %d cells: "+
			"use a part of it", t.Name, len(header), rows, maxColumns, maxCells)
	}
	wide := &Table{
		Name: t.Name, Notes: t.Notes, lines: t.lines, separator: t.separator, hints: t.hints,
		stride: len(header), bounds: []uint32{0}, sources: make([][]int, len(header)),
	}
	columns := make([]int, len(header))
	for i := range header {
		columns[i], wide.sources[i] = pick(i)
	}
	var text strings.Builder
	for row := range rows {
		for i, column := range columns {
			if source := wide.sources[i][row]; source >= 0 {
				text.WriteString(t.Cell(source, column))
			}
			wide.bounds = append(wide.bounds, uint32(text.Len()))
		}
		if text.Len() > maxBytes {
			return nil, tooLarge(t.Name + ", with a column for each series,")
		}
	}
	wide.text = text.String()
	return wide, wide.finish(header)
}

// finish completes a table whose cells are stored. It sets the header, less the
// empty columns at its end.
func (t *Table) finish(header []string) error {
	t.blanked = make([][]bool, t.stride)
	t.fileMarks = sync.OnceValue(t.scanMarks)
	width := len(trimEnd(header))
	for row := range t.Len() {
		for column := width; column < t.stride; column++ {
			if t.written(row, column) != "" {
				width = column + 1
			}
		}
	}
	seen := map[string]int{}
	t.byKey = map[string]int{}
	for column, name := range header[:width] {
		name = strings.TrimPrefix(name, "# ") // NumPy writes its header as a comment.
		name = strings.Join(strings.Fields(name), " ")
		if name == "" {
			name = fmt.Sprint("Unnamed: ", column) // This is what pandas calls it.
		}
		if first, ok := seen[name]; ok {
			return fmt.Errorf("%s: columns %d and %d are both named %q: "+
				"start the file with a row of distinct column names", t.Name, first+1, column+1, name)
		}
		if _, taken := t.byKey[Key(name)]; !taken {
			t.byKey[Key(name)] = column
		}
		seen[name] = column
		t.Header = append(t.Header, name)
	}
	return nil
}

// Key reduces a column's name to what people keep when they retype it:
// "S1 Temp", "s1_temp" and R's "S1.Temp" all give "s1_temp".
func Key(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || r == '-' || unicode.IsSpace(r) {
			return '_'
		}
		return unicode.ToLower(r)
	}, strings.TrimSpace(name))
}

// Printable quotes text that would move a terminal's cursor or break a column.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
