// Package report prints what a sink knows, as a table for people or as CSV or
// JSON Lines for programs. Names and labels are the user's own text, and stay
// text in each format. The package calls no node.
package report

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"patchwork/dataset/table"
)

// The formats.
const (
	Table = "table"
	JSONL = "jsonl"
	CSV   = "csv"
)

// Formats lists the formats, the default first.
var Formats = []string{Table, JSONL, CSV}

// Row is one line of a report. As JSON it is whatever it marshals to.
type Row interface {
	// Cells returns the row's text, under the report's header. People get it
	// shorter and rounder than programs do.
	Cells(forPeople bool) []string
}

// Writer prints rows in one format.
type Writer struct {
	out   *bufio.Writer
	table *tabwriter.Writer
	csv   *csv.Writer
	json  *json.Encoder
}

// NewWriter starts a report.
func NewWriter(out io.Writer, format string, header ...string) (*Writer, error) {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10)}
	switch format {
	case Table:
		w.table = tabwriter.NewWriter(w.out, 0, 0, 2, ' ', 0)
		_, err := fmt.Fprintln(w.table, strings.ToUpper(strings.Join(header, "\t")))
		return w, err
	case CSV:
		w.csv = csv.NewWriter(w.out)
		return w, w.csv.Write(header)
	case JSONL:
		w.json = json.NewEncoder(w.out)
		w.json.SetEscapeHTML(false)
		return w, nil
	}
	return nil, fmt.Errorf("unknown `format` %q: use one of %s", format, strings.Join(Formats, ", "))
}

// Print writes a whole report.
func Print[R Row](out io.Writer, format string, header []string, rows []R) error {
	w, err := NewWriter(out, format, header...)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if err := w.Write(row); err != nil {
			return err
		}
	}
	return w.Flush()
}

// Write prints one row.
func (w *Writer) Write(row Row) error {
	if w.json != nil {
		return w.json.Encode(row)
	}
	cells := row.Cells(w.table != nil)
	for i, cell := range cells {
		if w.csv != nil {
			cells[i] = table.Inert(cell)
		} else {
			cells[i] = table.Printable(cell)
		}
	}
	if w.csv != nil {
		return w.csv.Write(cells)
	}
	_, err := fmt.Fprintln(w.table, strings.Join(cells, "\t"))
	return err
}

// Flush prints all rows written so far. A table aligns the rows between flushes.
func (w *Writer) Flush() error {
	switch {
	case w.table != nil:
		if err := w.table.Flush(); err != nil {
			return err
		}
	case w.csv != nil:
		w.csv.Flush()
	}
	return w.out.Flush()
}
