// Package table reads delimited text as people, spreadsheets, R and pandas
// save it, and parses the numbers and times in it.
//
// It owns every question of spelling: separators, title rows, decimal commas,
// the order of day and month. Where a file can be read two ways it stops and
// names the line, the value and the fix. What a column means is the caller's
// business.
package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Limits on one table.
const (
	MaxBytes   = 256 << 20 // of text, once unzipped
	MaxColumns = 10_000
	MaxCells   = 50_000_000
)

// A Table is a header and rows of cells, trimmed of spaces. Its methods are
// safe for concurrent use.
type Table struct {
	Name   string   // of the file, for messages
	Header []string // distinct and not empty
	Notes  []string // what was skipped, for the user to check

	// All cells share one string: a string each would cost ten times the file.
	text      string
	bounds    []uint32 // cell i is text[bounds[i]:bounds[i+1]]
	stride    int      // cells in a row
	lines     []int
	separator rune
	byKey     map[string]int // the first column with each Key
	fileMarks func() marks   // scans the whole file, once a column has needed that
}

// Len returns the number of rows below the header.
func (t *Table) Len() int { return len(t.lines) }

// Cell returns the text at a row and column, both counted from 0.
func (t *Table) Cell(row, column int) string {
	i := row*t.stride + column
	return t.text[t.bounds[i]:t.bounds[i+1]]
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
	return fmt.Errorf("%s, line %d: %w", t.Name, t.lines[row], fmt.Errorf(format, args...))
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
