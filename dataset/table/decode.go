package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"patchwork/dataset/internal/unzip"
)

// A Sheet is one page of a workbook, as tab-separated text.
type Sheet struct {
	Name string
	Text []byte
}

// A WorkbookReader returns the sheets of a workbook that hold anything. It fails if
// the workbook unpacks to more than limit bytes.
type WorkbookReader func(data []byte, limit int64) ([]Sheet, error)

var readWorkbook WorkbookReader = func([]byte, int64) ([]Sheet, error) {
	return nil, errors.New("this program reads no workbooks")
}

// RegisterWorkbooks lets this package open .xlsx files. Package xlsx calls it when it is
// imported, so that only the programs that need that large library link it.
func RegisterWorkbooks(read WorkbookReader) { readWorkbook = read }

func tooLarge(name string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB: use a part of it", name, maxBytes>>20)
}

// decode returns a stream's table as UTF-8 text, with \n for every line end.
func (t *Table) decode(r io.Reader) ([]byte, error) {
	text, err := unzip.ReadAll(r, maxBytes)
	switch {
	case errors.Is(err, unzip.ErrTooLarge):
		return nil, tooLarge(t.Name)
	case err != nil:
		return nil, fmt.Errorf("cannot read %s (%w): if it is truncated or damaged, copy it again", t.Name, err)
	case bytes.HasPrefix(text, []byte("\xd0\xcf\x11\xe0")):
		return nil, fmt.Errorf("%s is an old or encrypted workbook: save it as .xlsx or CSV", t.Name)
	case bytes.HasPrefix(text, []byte("PK\x03\x04")):
		text, err = t.chooseSheet(text)
		if err != nil {
			return nil, err
		}
	}
	unmarked := encoding.Nop // the encoding of text with no byte-order mark
	if !utf8.Valid(text) {
		unmarked = charmap.Windows1252
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), text)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s is not text in a known encoding: save it as CSV UTF-8", t.Name)
	}
	if bytes.ContainsRune(text, '\r') {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	return norm.NFC.Bytes(text), nil
}

// ErrSheets ends the error for a workbook in which several sheets could be the table.
var ErrSheets = errors.New("save the one that you mean as a file of its own")

// chooseSheet returns the sheet of a workbook that the hints name, or else the one
// with an expected column, or else the only one.
func (t *Table) chooseSheet(workbook []byte) ([]byte, error) {
	all, err := readWorkbook(workbook, maxBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s as a workbook (%w): save or unpack it as CSV", t.Name, err)
	}
	var names []string
	var fitting []Sheet
	for _, sheet := range all {
		names = append(names, sheet.Name)
		fits := strings.EqualFold(sheet.Name, t.hints.Sheet)
		if t.hints.Sheet == "" {
			top := topRecords(sheet.Text, '\t')
			fits = slices.ContainsFunc(top, func(r record) bool { return r.names(t.hints.Columns) })
		}
		if fits {
			fitting = append(fitting, sheet)
		}
	}
	switch {
	case len(all) == 0:
		return nil, nil
	case len(all) == 1:
		return all[0].Text, nil
	case len(fitting) != 1:
		return nil, fmt.Errorf("%s has the sheets %q: %w", t.Name, names, ErrSheets)
	}
	t.note("read only the sheet %q of %q", fitting[0].Name, names)
	return fitting[0].Text, nil
}
