package table

import (
	"slices"
	"strings"
	"unicode"
)

// A layout says where a file's data is.
type layout struct {
	header      []string
	start       int // the first line that may hold data
	fewestCells int // that a row of data must have
	// heading is the rows above the data. Files that were joined end to end repeat them.
	heading []record
}

// findLayout judges a file's layout from its first records, and notes what it skips.
func (t *Table) findLayout(top []record, expect []string) layout {
	at := findHeader(top, expect)
	if at > 0 {
		t.note("skipped the lines above the header on line %d", top[at].line)
	}
	header, below := top[at].cells, top[at+1:]
	if hasRowNames(header, below) {
		header = slices.Insert(slices.Clone(header), 0, "")
	}
	last := at + countUnitRows(below)
	t.titles, t.units = top[:at], top[at+1:last+1]
	switch last - at {
	case 0:
	case 1:
		t.note("skipped line %d, which holds units", top[last].line)
	default:
		t.note("skipped lines %d to %d, which describe the columns", top[at+1].line, top[last].line)
	}
	// Some loggers end a row before the columns that they fill only on an event.
	fewest := len(trimEnd(header))
	if data := top[last+1:]; len(data) > 0 && t.separator != ' ' {
		width, _ := usualWidth(data)
		fewest = min(fewest, max(width, 2))
	}
	return layout{header: header, start: top[last].line + 1, fewestCells: fewest, heading: top[:last+1]}
}

// repeatsHeading reports whether a row is the header or a line of the heading again,
// or an annotation such as "#datatype" that the heading also has.
func (l layout) repeatsHeading(row record) bool {
	first := row.cells[0]
	isAnnotation := strings.HasPrefix(first, "#") && !isErrorCell(first)
	return slices.Equal(row.cells, l.header) || slices.ContainsFunc(l.heading, func(above record) bool {
		return first == above.cells[0] && (isAnnotation || slices.Equal(row.cells, above.cells))
	})
}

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

// usualWidth returns the most common number of cells among the records that have
// more than one, and how many records have it.
func usualWidth(records []record) (width, rows int) {
	rowsOfWidth := map[int]int{}
	for _, row := range records {
		n := len(row.cells)
		rowsOfWidth[n]++
		if n > 1 && rowsOfWidth[n] > rows {
			width, rows = n, rowsOfWidth[n]
		}
	}
	return width, rows
}

// findSeparator picks the separator that cuts the most rows to one width.
// Commas lose ties, since they may be decimal marks, and spaces count only if
// nothing else cuts most rows.
func findSeparator(text []byte) rune {
	best, bestRows := ',', 0
	for _, separator := range "\t;|, " {
		top := topRecords(text, separator)
		_, rows := usualWidth(top)
		cut := 0
		for _, row := range top {
			if len(row.cells) > 1 {
				cut++
			}
		}
		if 2*cut >= len(top) && rows > bestRows && (separator != ' ' || bestRows == 0) {
			best, bestRows = separator, rows
		}
	}
	return best
}

// findHeader picks the record that has an expected name, or else the one with the
// most distinct names above the data. Titles and rows of group names have fewer than
// the header has, and so have rows of numbers. A tie goes to the first record that is
// no wider than the data.
func findHeader(top []record, expect []string) int {
	width, _ := usualWidth(top[len(top)/2:])
	width = max(width, 1)
	best, bestScore := 0, 0
	for i, row := range top {
		names := map[string]bool{}
		for column, cell := range row.cells[:min(width, len(row.cells))] {
			// An index column has no name, and must not cost the header a point.
			if isWord(cell) || (column == 0 && cell == "") {
				names[cell] = true
			}
		}
		score := 2 * len(names)
		if len(trimEnd(row.cells)) > width {
			score--
		}
		// A file with a row for each reading has the expected name in its data, beside a time.
		if row.names(expect) && !row.hasTime() {
			score += 2 * maxColumns
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// hasTime reports whether a record holds a date, a time of day or Unix time.
func (r record) hasTime() bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool {
		return strings.ContainsAny(cell, "0123456789") && (IsTime(cell) || readMoment(cell).zoned)
	})
}

func isWord(cell string) bool {
	return strings.ContainsFunc(cell, unicode.IsLetter) && !Missing(cell) && !IsNumber(cell) && !IsTime(cell)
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

// countUnitRows returns how many of the rows under a header describe its columns, as
// units do, and are not data. Such rows have no time, and between them they have
// words above most of the numbers in the first row of data.
func countUnitRows(below []record) int {
	const most = 8 // more would risk taking sparse rows of text for units
	below = below[:min(len(below), most+1)]
	count := slices.IndexFunc(below, record.hasTime)
	if count < 0 {
		count = slices.IndexFunc(below, func(r record) bool { return slices.ContainsFunc(r.cells, IsNumber) })
	}
	if count <= 0 {
		return 0
	}
	data := below[count].cells
	described := map[int]bool{}
	for i, row := range below[:count] {
		words, numbers := 0, 0
		for column, cell := range row.cells[:min(len(row.cells), len(data))] {
			switch {
			case !IsNumber(data[column]) || Missing(cell):
			case IsNumber(cell):
				numbers++
			default:
				words++
				described[column] = true
			}
		}
		if words <= numbers {
			count = i
			break
		}
	}
	numbers := slices.DeleteFunc(slices.Clone(data), func(cell string) bool { return !IsNumber(cell) })
	if 2*len(described) <= len(numbers) {
		return 0
	}
	return count
}
