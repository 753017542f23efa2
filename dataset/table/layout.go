package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Unnamed starts the name given to a column that has none, as in pandas.
const Unnamed = "Unnamed: "

// topRecords returns enough of a file's start to judge its layout by.
func topRecords(text []byte, separator rune) []record {
	const mostRecords, mostBytes = 100, 4 << 20
	reader := newReader(text[:min(len(text), mostBytes)], separator)
	reader.LazyQuotes = true // The separator may be the wrong one.
	var top []record
	for len(top) < mostRecords {
		row, err := next(reader)
		if err != nil {
			break
		}
		top = append(top, row)
	}
	return top
}

// findSeparator picks the separator that cuts the most rows to one width.
// Commas lose ties, since they may be decimal marks, and spaces count only if
// nothing else cuts most rows.
func findSeparator(text []byte) rune {
	best, bestRows := ',', 0
	for _, separator := range "\t;|, " {
		top := topRecords(text, separator)
		rowsOfWidth, cut, rows := map[int]int{}, 0, 0
		for _, row := range top {
			if width := len(row.cells); width > 1 {
				cut++
				rowsOfWidth[width]++
				rows = max(rows, rowsOfWidth[width])
			}
		}
		if 2*cut >= len(top) && rows > bestRows && (separator != ' ' || bestRows == 0) {
			best, bestRows = separator, rows
		}
	}
	return best
}

// findHeader picks the first of the records with the most distinct names,
// preferring those with an expected one. Titles and rows of group names have
// fewer than the header has, and so have rows of numbers.
func findHeader(top []record, expect []string) int {
	best, bestScore := 0, 0
	for i, row := range top {
		names := map[string]bool{}
		for column, cell := range row.cells {
			// An index column has no name, and must not cost the header a point.
			if isWord(cell) || column == 0 && cell == "" {
				names[cell] = true
			}
		}
		score := len(names)
		if row.names(expect) {
			score += MaxColumns
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

func isWord(cell string) bool {
	return strings.ContainsFunc(cell, unicode.IsLetter) && !Missing(cell) && !IsNumber(cell)
}

// names reports whether a record holds one of the given column names.
func (r record) names(columns []string) bool {
	return slices.ContainsFunc(columns, func(name string) bool {
		key := Key(name)
		return key != "" && slices.ContainsFunc(r.cells, func(cell string) bool { return Key(cell) == key })
	})
}

// hasRowNames recognises R's write.table, whose rows start with a unique name
// that the header has no cell for.
func hasRowNames(header []string, rows []record) bool {
	names, filled := map[string]bool{}, false
	for _, row := range rows {
		if len(row.cells) != len(header)+1 || names[row.cells[0]] {
			return false
		}
		names[row.cells[0]] = true
		filled = filled || row.cells[len(header)] != ""
	}
	return filled
}

// isUnits reports whether a row has no number and no time, and has text above
// most of the numbers in the row after it.
func isUnits(row record, below []record) bool {
	if len(below) == 0 || slices.ContainsFunc(row.cells, IsNumber) || slices.ContainsFunc(row.cells, IsTime) {
		return false
	}
	numbers, units := 0, 0
	for column, cell := range below[0].cells {
		if IsNumber(cell) {
			numbers++
			if column < len(row.cells) && !Missing(row.cells[column]) {
				units++
			}
		}
	}
	return 2*units > numbers
}

var isTotals = regexp.MustCompile(`(?i)^(grand )?(totals?|sum):?$`).MatchString

// dropTotals removes a last row that starts with "Total", unless that is a
// value like any other in its column.
func (t *Table) dropTotals() {
	last := t.Len() - 1
	if last < 1 || !isTotals(t.Cell(last, 0)) {
		return
	}
	for row := range last {
		if isTotals(t.Cell(row, 0)) {
			return
		}
	}
	t.note("skipped line %d, which holds totals", t.lines[last])
	t.lines = t.lines[:last]
}

// nameColumns sets the header, less the empty columns at its end.
func (t *Table) nameColumns(header []string) error {
	width := len(trimEnd(header))
	for row := range t.Len() {
		for column := width; column < t.stride; column++ {
			if t.Cell(row, column) != "" {
				width = column + 1
			}
		}
	}
	seen := map[string]int{}
	t.byKey = map[string]int{}
	for column, name := range header[:width] {
		// NumPy writes its header as a comment.
		if name = strings.Join(strings.Fields(strings.TrimPrefix(name, "# ")), " "); name == "" {
			name = fmt.Sprint(Unnamed, column)
		}
		if first, ok := seen[name]; ok {
			return fmt.Errorf("%s: columns %d and %d are both named %q: start the file with a row of distinct column names", t.Name, first+1, column+1, name)
		}
		if _, taken := t.byKey[Key(name)]; !taken {
			t.byKey[Key(name)] = column
		}
		seen[name] = column
		t.Header = append(t.Header, name)
	}
	return nil
}
