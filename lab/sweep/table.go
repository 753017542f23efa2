package sweep

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"gonum.org/v1/gonum/stat"
)

// Stat is a figure over several seeds.
type Stat struct {
	Mean  float64
	SD    float64 // the sample standard deviation; 0 for one seed
	Seeds int
}

// Summarise returns the mean and standard deviation of one value for each seed.
func Summarise(values []float64) Stat {
	switch len(values) {
	case 0:
		return Stat{}
	case 1:
		return Stat{Mean: values[0], Seeds: 1}
	}
	mean, sd := stat.MeanStdDev(values, nil)
	return Stat{mean, sd, len(values)}
}

// String gives three decimals, and a dash for a figure that no seed has.
func (s Stat) String() string {
	switch s.Seeds {
	case 0:
		return "-"
	case 1:
		return fmt.Sprintf("%.3f", s.Mean)
	}
	return fmt.Sprintf("%.3f ±%.3f", s.Mean, s.SD)
}

// Table is rows of text under a header.
type Table struct {
	Header []string
	Rows   [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

func (t Table) lines() [][]string { return slices.Concat([][]string{t.Header}, t.Rows) }

// CSV returns the table as a CSV file.
func (t Table) CSV() []byte {
	var out bytes.Buffer
	_ = csv.NewWriter(&out).WriteAll(t.lines()) // A buffer takes every write.
	return out.Bytes()
}

// Markdown returns the table in GitHub's dialect.
func (t Table) Markdown() []byte {
	var out []byte
	for i, cells := range t.lines() {
		for _, cell := range cells {
			out = fmt.Appendf(out, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
		}
		out = append(out, "|\n"...)
		if i == 0 {
			out = append(out, strings.Repeat("|---", len(cells))+"|\n"...)
		}
	}
	return out
}

// Text returns the table in aligned columns, for a terminal.
func (t Table) Text() []byte {
	var out bytes.Buffer
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, cells := range t.lines() {
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // A buffer takes every write.
	}
	_ = columns.Flush()
	return out.Bytes()
}
