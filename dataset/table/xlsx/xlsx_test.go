package xlsx_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"patchwork/dataset/table"
	_ "patchwork/dataset/table/xlsx" // This is the package under test.
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, book *excelize.File, hints table.Hints) (*table.Table, error) {
	t.Helper()
	data, err := book.WriteToBuffer()
	must(t, err)
	return table.Parse("book.xlsx", bytes.NewReader(data.Bytes()), hints)
}

func TestCellsKeepWhatTheirFormatHides(t *testing.T) {
	book := excelize.NewFile()
	at := time.Date(2024, 2, 1, 9, 5, 7, 0, time.UTC)
	must(t, book.SetSheetRow("Sheet1", "A1", &[]string{"A title"}))
	must(t, book.SetSheetRow("Sheet1", "A3", &[]string{"when", "clock", "level", "open", "code", "note"}))
	must(t, book.SetSheetRow("Sheet1", "A4", &[]any{at, 0.75, 1234.5678, true, "007"}))
	for cell, format := range map[string]int{"A4": 14, "B4": 20, "C4": 3} { // mm-dd-yy, h:mm and #,##0
		style, err := book.NewStyle(&excelize.Style{NumFmt: format})
		must(t, err)
		must(t, book.SetCellStyle("Sheet1", cell, cell, style))
	}
	parsed, err := parse(t, book, table.Hints{})
	must(t, err)
	var got []string
	for column := range parsed.Header {
		got = append(got, parsed.Cell(0, column))
	}
	if want := "2024-02-01 09:05:07|18:00:00|1234.5678|TRUE|007|"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %s", got, want)
	}
	if got := parsed.Errorf(0, "fault").Error(); got != "book.xlsx, line 4: fault" {
		t.Errorf("got %s, want the sheet's own row number", got)
	}
}

func TestWhichSheetIsRead(t *testing.T) {
	book := excelize.NewFile()
	for i, name := range []string{"Notes", "May", "June"} {
		_, err := book.NewSheet(name)
		must(t, err)
		must(t, book.SetSheetRow(name, "A1", &[]string{"x", name}))
		must(t, book.SetSheetRow(name, "A2", &[]int{i, i}))
	}
	for want, hints := range map[string]table.Hints{
		"[x May]":  {Columns: []string{"may"}},
		"[x June]": {Columns: []string{"x"}, Sheet: "june"},
	} {
		parsed, err := parse(t, book, hints)
		must(t, err)
		if got := fmt.Sprint(parsed.Header); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if _, err := parse(t, book, table.Hints{Columns: []string{"x"}}); !errors.Is(err, table.ErrSheets) {
		t.Errorf("got %v, want a refusal to choose", err)
	}
}

func TestAVastSheetIsRefused(t *testing.T) {
	book := excelize.NewFile()
	must(t, book.SetCellInt("Sheet1", "XFD1", 1))
	must(t, book.SetCellInt("Sheet1", "A5000", 1))
	if _, err := parse(t, book, table.Hints{}); err == nil || !strings.Contains(err.Error(), "larger than the limit") {
		t.Errorf("got %v", err)
	}
}
