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
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"patchwork/dataset/internal/unzip"
)

// Read reads the table in a file, gzipped or not. Names of columns that the
// caller expects, if any, help to tell the header from titles above it.
func Read(path string, expect ...string) (*Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return Parse(path, file, expect...)
}

// Parse is [Read] for a stream, which messages call name.
func Parse(name string, r io.Reader, expect ...string) (*Table, error) {
	text, err := decode(name, r)
	if err != nil {
		return nil, err
	}
	t := &Table{Name: name, separator: findSeparator(text)}
	top := topRecords(text, t.separator)
	if len(top) == 0 {
		return nil, fmt.Errorf("%s is empty: it needs a row of column names, and rows of data", name)
	}
	at := findHeader(top, expect)
	if at > 0 {
		t.note("skipped the lines above the header on line %d", top[at].line)
	}
	header, start := top[at].cells, top[at].line+1
	if below := top[at+1:]; len(below) > 0 {
		if hasRowNames(header, below) {
			header = slices.Insert(header, 0, "")
		}
		if isUnits(below[0], below[1:]) {
			t.note("skipped line %d, which holds units", below[0].line)
			start = below[0].line + 1
		}
	}
	if err := t.fill(text, header, start, len(trimEnd(header))); err != nil {
		return nil, err
	}
	t.dropTotals()
	return t, t.nameColumns(header)
}

var comment = regexp.MustCompile(`(?m)^[ \t]*#.*$`)

// ReadList reads a short hand-typed file with known columns, such as a list of
// edges. A header is optional: with none, the columns are the given ones in
// that order. Rows may stop early, and lines that start with # are comments.
func ReadList(path string, columns ...string) (*Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := decode(path, file)
	if err != nil {
		return nil, err
	}
	text = comment.ReplaceAll(text, nil)
	t := &Table{Name: path, separator: findSeparator(text)}
	header, start := columns, 1
	if top := topRecords(text, t.separator); len(top) > 0 {
		if found := top[findHeader(top, columns)]; found.names(columns) {
			header, start = found.cells, found.line+1
		}
	}
	if err := t.fill(text, header, start, 0); err != nil {
		return nil, err
	}
	t.dropTotals()
	return t, t.nameColumns(header)
}

// decode returns a stream's text as UTF-8, with \n for every line end.
func decode(name string, r io.Reader) ([]byte, error) {
	text, err := unzip.ReadAll(r, MaxBytes)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	switch {
	case errors.Is(err, unzip.ErrTooLarge):
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB: use a part of it", name, MaxBytes>>20)
	case err != nil:
		return nil, fmt.Errorf("cannot read %s (%w): if it is truncated or damaged, copy it again", name, err)
	case bytes.HasPrefix(text, []byte("PK\x03\x04")) || bytes.HasPrefix(text, []byte("\xd0\xcf\x11\xe0")):
		return nil, fmt.Errorf("%s is a workbook or a zip archive: save or unpack it as CSV", name)
	}
	if bytes.ContainsRune(text, '\r') {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("%s, line %d: this is not UTF-8 text: save the file as CSV UTF-8", name, number)
		}
	}
	return norm.NFC.Bytes(text), nil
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

// fill stores the rows from line start on. Each needs at least least cells.
func (t *Table) fill(text []byte, header []string, start, least int) error {
	if t.stride = len(header); t.stride > MaxColumns {
		return fmt.Errorf("%s has %d columns, and the limit is %d: use a part of them", t.Name, t.stride, MaxColumns)
	}
	var cells strings.Builder
	cells.Grow(len(text))
	t.bounds = make([]uint32, 1, 1+min(int64(t.stride)*int64(1+bytes.Count(text, []byte("\n"))), int64(len(text)), MaxCells))
	reader := newReader(text, t.separator)
	reader.ReuseRecord = true
	for {
		row, err := next(reader)
		syntax, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case malformed && syntax.Line >= start:
			return fmt.Errorf(`%s, line %d: a quote is misplaced or never closed: put the cell in quotes, and double ("") those within it`, t.Name, syntax.StartLine)
		case malformed:
			continue
		case err != nil: // Text in memory can only end.
			t.text, t.fileMarks = cells.String(), sync.OnceValue(t.scanMarks)
			return nil
		case row.line < start || slices.Equal(row.cells, header): // Files joined end to end repeat it.
			continue
		case len(row.cells) < least && !isTotals(row.cells[0]), len(trimEnd(row.cells)) > t.stride:
			return fmt.Errorf("%s, line %d: found %d cells for %d columns: complete or remove the line, and put cells that contain %q in quotes",
				t.Name, row.line, len(row.cells), t.stride, t.separator)
		case len(t.bounds)+t.stride > MaxCells:
			return fmt.Errorf("%s has more than the limit of %d cells: use a part of it", t.Name, MaxCells)
		}
		for column := range t.stride {
			if column < len(row.cells) {
				cells.WriteString(row.cells[column])
			}
			t.bounds = append(t.bounds, uint32(cells.Len()))
		}
		t.lines = append(t.lines, row.line)
	}
}

func (t *Table) note(format string, args ...any) {
	t.Notes = append(t.Notes, t.Name+": "+fmt.Sprintf(format, args...))
}
