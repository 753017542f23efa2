// Package xlsx lets package table open Excel workbooks. Import it for that effect:
//
//	import _ "patchwork/dataset/table/xlsx"
//
// Its library is large, so the sensors' daemon may not import it.
package xlsx

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/xuri/excelize/v2"

	"patchwork/dataset/table"
)

func init() { table.RegisterWorkbooks(read) }

func read(data []byte, limit int64) ([]table.Sheet, error) {
	// With equal limits, the library unpacks nothing to temporary files.
	options := excelize.Options{UnzipSizeLimit: limit, UnzipXMLSizeLimit: limit}
	book, err := excelize.OpenReader(bytes.NewReader(data), options)
	if err != nil {
		return nil, err
	}
	defer func() { _ = book.Close() }()
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return nil, err
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if properties.Date1904 != nil && *properties.Date1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	var sheets []table.Sheet
	for _, name := range book.GetSheetList() {
		rows, err := readRows(book, name, epoch, &limit)
		if err != nil {
			return nil, fmt.Errorf("sheet %q: %w", name, err)
		}
		if len(rows) > 0 {
			sheets = append(sheets, table.Sheet{Name: name, Text: rows})
		}
	}
	return sheets, nil
}

// readRows returns a sheet as tab-separated text, or nothing if it is empty. It takes
// the text's size off budget, since a small workbook can declare a vast sheet.
func readRows(book *excelize.File, name string, epoch time.Time, budget *int64) ([]byte, error) {
	// A cell's stored value has all its digits, and only its shown form tells a date
	// from a number. So the sheet is read both ways, in step.
	stored, errStored := book.Rows(name)
	shown, errShown := book.Rows(name)
	if err := cmp.Or(errStored, errShown); err != nil {
		return nil, err
	}
	var rows [][]string
	var width, size int64
	for stored.Next() && shown.Next() {
		cells, errStored := stored.Columns(excelize.Options{RawCellValue: true})
		forms, errShown := shown.Columns()
		if err := cmp.Or(errStored, errShown); err != nil {
			return nil, err
		}
		for i := range min(len(cells), len(forms)) {
			cells[i] = spell(cells[i], forms[i], epoch)
			size += int64(len(cells[i]))
		}
		rows, width = append(rows, cells), max(width, int64(len(cells)))
		if size+bytesPerCell*width*int64(len(rows)) > *budget {
			return nil, errors.New("it is larger than the limit on a table")
		}
	}
	if width == 0 {
		return nil, nil
	}
	var text bytes.Buffer
	out := csv.NewWriter(&text)
	out.Comma = '\t'
	for _, cells := range rows {
		_ = out.Write(append(cells, make([]string, int(width)-len(cells))...)) // A buffer cannot fail.
	}
	out.Flush()
	*budget -= int64(text.Len())
	return text.Bytes(), nil
}

// bytesPerCell is what an empty cell counts for against the limit. It holds a sheet to
// about as many cells as a table may have.
const bytesPerCell = 5

var (
	// shownAsTime matches a cell that is formatted as a date or a time of day.
	shownAsTime = regexp.MustCompile(`\d:\d\d|\d[-/.]\d+[-/.]\d` +
		`|(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`)
	subsecondsIn = regexp.MustCompile(`:\d\d\.\d`)
)

// spell returns the text of a cell, given its stored value and its shown form.
func spell(stored, shown string, epoch time.Time) string {
	days, err := strconv.ParseFloat(stored, 64)
	switch {
	case err != nil || stored == shown:
		return stored
	case shown == "TRUE" || shown == "FALSE":
		return shown
	case !shownAsTime.MatchString(shown):
		const digits = 15 // A spreadsheet's further digits are noise, as in 2.2000000000000002.
		return strconv.FormatFloat(days, 'g', digits, 64)
	}
	precision := time.Second
	if subsecondsIn.MatchString(shown) {
		precision = time.Millisecond
	}
	at := epoch.Add(time.Duration(days * float64(24*time.Hour))).Round(precision)
	switch {
	case days == 1:
		return "24:00:00"
	case days < 1:
		return at.Format("15:04:05.999")
	}
	return at.Format("2006-01-02 15:04:05.999")
}
