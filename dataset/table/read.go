package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"patchwork/internal/plural"
)

// Hints settle what a file leaves open. Each may be left out.
type Hints struct {
	// Columns are names that the caller expects. They tell the header from titles above it.
	Columns []string
	// Sheet names the sheet to read, in a workbook that has several.
	Sheet string
	// Dates is the order of day and month in a column where no cell shows it.
	Dates DateOrder
	// Decimal is the decimal mark in a column where no cell shows it.
	Decimal DecimalMark
}

// Read reads the table in a file, gzipped or not. For expect, see [Hints.Columns].
func Read(path string, expect ...string) (*Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return Parse(path, file, Hints{Columns: expect})
}

// Parse is [Read] for a stream, which messages call name.
func Parse(name string, r io.Reader, hints Hints) (*Table, error) {
	t := &Table{Name: name, hints: hints}
	text, err := t.decode(r)
	if err != nil {
		return nil, err
	}
	t.separator = findSeparator(text)
	top := topRecords(text, t.separator)
	if len(top) == 0 {
		return nil, fmt.Errorf("%s is empty: it needs a row of column names, and rows of data", name)
	}
	return t, t.fill(text, t.findLayout(top, hints.Columns))
}

var (
	comment   = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	firstWord = regexp.MustCompile(`#[^\s,;|]*`)
)

// ReadList reads a short hand-typed file with known columns, such as a list of
// edges. A header is optional: with none, the columns are the given ones in
// that order. Rows may stop early. A line that starts with # is a comment, unless
// it starts with a spreadsheet's error, such as #DIV/0!.
func ReadList(path string, columns ...string) (*Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	t := &Table{Name: path, hints: Hints{Columns: columns}}
	text, err := t.decode(file)
	if err != nil {
		return nil, err
	}
	text = comment.ReplaceAllFunc(text, func(line []byte) []byte {
		if isErrorCell(string(firstWord.Find(line))) {
			return line
		}
		return nil
	})
	t.separator = findSeparator(text)
	l := layout{header: columns, start: 1}
	if top := topRecords(text, t.separator); len(top) > 0 {
		if found := top[findHeader(top, columns)]; found.names(columns) {
			l = layout{header: found.cells, start: found.line + 1}
		}
	}
	return t, t.fill(text, l)
}

// A record is one row of the file, and the line that it starts on.
type record struct {
	line  int
	cells []string
}

func newReader(text []byte, separator rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord = separator, -1
	r.TrimLeadingSpace = separator != '\t' // It would swallow empty cells between tabs.
	return r
}

// next returns the next record that holds anything.
func next(r *csv.Reader) (record, error) {
	for {
		cells, err := r.Read()
		if err != nil {
			return record{}, err
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		if len(trimEnd(cells)) > 0 && !strings.HasPrefix(cells[0], "```") {
			line, _ := r.FieldPos(0)
			return record{line, cells}, nil
		}
	}
}

// trimEnd drops the empty cells that trailing separators leave.
func trimEnd(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// fill stores the rows of data, and completes the table.
func (t *Table) fill(text []byte, l layout) error {
	t.stride = len(l.header)
	if t.stride > maxColumns {
		return fmt.Errorf("%s has %d columns, and the limit is %d: use a part of them", t.Name, t.stride, maxColumns)
	}
	var cells strings.Builder
	cells.Grow(len(text))
	lines := int64(1 + bytes.Count(text, []byte("\n")))
	t.bounds = make([]uint32, 1, 1+min(int64(t.stride)*lines, int64(len(text)), maxCells))
	reader := newReader(text, t.separator)
	reader.ReuseRecord = true
	widest := 0
	for {
		row, err := next(reader)
		if errors.Is(err, io.EOF) {
			break
		}
		syntax, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case malformed && syntax.Line >= l.start:
			return fmt.Errorf(`%s, line %d: a quote is misplaced or never closed: put the cell in quotes, `+
				`and double ("") those within it`, t.Name, syntax.StartLine)
		case malformed || row.line < l.start || l.repeatsHeading(row):
			continue
		case len(row.cells) < l.fewestCells && !isTotals(row.cells[0]), len(trimEnd(row.cells)) > t.stride:
			return t.wrongWidth(row.line, len(row.cells))
		case len(t.bounds)+t.stride > maxCells:
			return fmt.Errorf("%s has more than the limit of %d cells: use a part of it", t.Name, maxCells)
		}
		for column := range t.stride {
			if column < len(row.cells) {
				cells.WriteString(row.cells[column])
			}
			t.bounds = append(t.bounds, uint32(cells.Len()))
		}
		t.lines = append(t.lines, row.line)
		widest = max(widest, len(row.cells))
	}
	// If no row is as wide as the header, the cells may not be under their names.
	if l.fewestCells > 0 && t.Len() > 0 && widest < len(trimEnd(l.header)) {
		return t.wrongWidth(t.lines[0], widest)
	}
	t.text = cells.String()
	t.dropTotals()
	return t.finish(l.header)
}

func (t *Table) wrongWidth(line, cells int) error {
	return fmt.Errorf("%s, line %d: found %s for %s: complete or remove the line, "+
		"and put cells that contain %q in quotes",
		t.Name, line, plural.Of(cells, "cell"), plural.Of(t.stride, "column"), t.separator)
}

var isTotals = regexp.MustCompile(`(?i)^(grand )?(totals?|sum):?$`).MatchString

// dropTotals removes a last row that starts with "Total", unless that is a
// value like any other in its column.
func (t *Table) dropTotals() {
	last := t.Len() - 1
	if last < 1 || !isTotals(t.written(last, 0)) {
		return
	}
	for row := range last {
		if isTotals(t.written(row, 0)) {
			return
		}
	}
	t.note("skipped line %d, which holds totals", t.lines[last])
	t.bounds = slices.Clip(t.bounds[:1+last*t.stride])
}
