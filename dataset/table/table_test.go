package table_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"patchwork/dataset/table"
)

func cells(t *table.Table) string {
	rows := []string{strings.Join(t.Header, "|")}
	for row := range t.Len() {
		var cells []string
		for column := range t.Header {
			cells = append(cells, t.Cell(row, column))
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	return strings.Join(rows, " ")
}

// check wants a result, or an error that contains the same text.
func check[T any](t *testing.T, input string, got T, err error, want string) {
	t.Helper()
	if (err != nil && !strings.Contains(err.Error(), want)) || (err == nil && fmt.Sprint(got) != want) {
		t.Errorf("%q: got %v, %v; want %s", input, got, err, want)
	}
}

func TestLayouts(t *testing.T) {
	const clean = "a|b|c 1||x 3|4|y"
	for text, want := range map[string]string{
		"a,b,c\n1,,x\n3,4,y":                                clean,
		"\ufeffa;b;c;\r\n1;;x;\r\n;;;\r\n3;4;y;\r\n":        clean,
		"a\tb\tc\r1\t\tx\r3\t4\ty\r":                        clean,
		"a, b, c\n1, , \"x\"\n  \n3, 4, y,\n":               clean,
		"sep=|\na|b|c\n1||x\n3|4|y\n":                       clean,
		"Report,,\nBy,me\n,,\na,b,c\n1,,x\n3,4,y\nTotal,4,": clean,
		"left,left,right\na,b,c\nkg,m,\n1,,x\na,b,c\n3,4,y": clean,
		"t,v\n2024-01-31,inf\n2024-02-01,2\n":               "t|v 2024-01-31|inf 2024-02-01|2",
		"# a,b,c\n1,,x\n3,4,y\n":                            clean,
		"\xff\xfea\x00,\x00b\x00\n\x001\x00,\x002\x00":      "a|b 1|2",
		"a;b\n1,5;2,5\n3,5;4,5\n":                           "a|b 1,5|2,5 3,5|4,5",
		",a\n0,5\n1,6\n":                                    "Unnamed: 0|a 0|5 1|6",
		"\"a\" \"b\"\n\"1\" 5 \"x y\"\n\"2\" 6 \"z\"\n":     "Unnamed: 0|a|b 1|5|x y 2|6|z",
		"a,b,c\n1,2\n3,4\n":                                 "line 2: found 2 cells for 3 columns",
		"a,b,c\n1,2\n3,4\n5,6,x\n":                          "a|b|c 1|2| 3|4| 5|6|x",
		"a,b\n1,2\n3":                                       "line 3: found 1 cell for 2 columns",
		"a,b\n1,2\n3,4,5\n6,7\n":                            "line 3: found 3 cells",
		"a,b\n1,\"2\n3,4\n":                                 "line 2: a quote",
		"a,b,a\n1,2,3\n":                                    `columns 1 and 3 are both named "a"`,
		"a,b\n1,caf\xe9\n":                                  "a|b 1|café",
		"a\x00,\x00b\x00":                                   "not text",
		"PK\x03\x04":                                        "workbook",
		"\x1f\x8b\x08":                                      "truncated or damaged",
		"\n\n":                                              "is empty",
		strings.Repeat("a,", 10_000) + "a\n":                "the limit is",
	} {
		got := ""
		parsed, err := table.Parse("f", strings.NewReader(text), table.Hints{})
		if err == nil {
			got = cells(parsed)
		}
		check(t, text, got, err, want)
	}
}

func TestReadList(t *testing.T) {
	for text, want := range map[string]string{
		"# edges\nhall lab\nlab  attic 2\n": "from|to|cost hall|lab| lab|attic|2",
		"To;From\n1;0\n":                    "To|From 1|0",
		"0,1\n1,2\n":                        "from|to|cost 0|1| 1|2|",
		"# 3 hops\n#DIV/0!,1\n":             "from|to|cost #DIV/0!|1|",
		"0,1\n1,2,3,4\n":                    "line 2: found 4 cells",
	} {
		path := filepath.Join(t.TempDir(), "edges")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		got := ""
		list, err := table.ReadList(path, "from", "to", "cost")
		if err == nil {
			got = cells(list)
		}
		check(t, text, got, err, want)
	}
}

// column makes a table of the given cells, with one other cell beside each.
func column(t *testing.T, cells, beside string) *table.Table {
	t.Helper()
	text := "x;y\n" + strings.ReplaceAll(cells+"|", "|", ";"+beside+"\n")
	parsed, err := table.Parse("f", strings.NewReader(text), table.Hints{Columns: []string{"x"}})
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestNumbers(t *testing.T) {
	for _, c := range []struct{ cells, beside, want string }{
		{"1.5|-2e3|\u22123|12%", "0", "[1.5 -2000 -3 12]"},
		{"0||NA|?|-|Inf|#DIV/0!", "0", "[0 NaN NaN NaN NaN NaN NaN]"},
		{"1.234|0,5|1\u00a0234,5", "0", "[1234 0.5 1234.5]"},
		{"1,234|1,234.5", "0", "[1234 1234.5]"},
		{"1,234", "0,5", "[1.234]"},
		{"1.234", "0.5", "[1.234]"},
		{"0.234|1.234", "0", "[0.234 1.234]"},
		{"7|1.234", "0", `line 3: in column x, "1.234" could be 1.234 or 1234`},
		{"1.5|2,5", "0", "another decimal mark"},
		{"1|0x1p2", "0", "not a number"},
		{"21,5 °C", "0", "it has a unit"},
	} {
		got, err := column(t, c.cells, c.beside).Numbers(0)
		check(t, c.cells, got, err, c.want)
	}
	for cell, want := range map[string]string{
		"1.234": "1.234", "2,5": "2.5", "": "NaN", "1,234": "could be", "x": "not a number",
	} {
		got, err := table.Number(cell)
		check(t, cell, got, err, want)
	}
}

func TestTimes(t *testing.T) {
	want := time.Date(2024, 1, 31, 9, 5, 0, 0, time.UTC).String()
	for _, cell := range []string{
		"2024-01-31 9:05:00", "2024-01-31T09:05:00Z", "2024-01-31 10:05:00+01:00",
		"2024-01-31 04:05 -0500", "2024/1/31 09:05",
		"31.01.2024 09:05", "1/31/24 9:05 am", "31 Jan 2024 9:05:00",
		"January 31, 2024, 9:05 AM", "2024-01-31 09:05:00.000 UTC",
		"1706691900", "1706691900000", "45322.378472222", "20240131090500",
		"202401310905", "20240131T100500+0100", "2024-01-31_09-05-00",
		"Wed Jan 31 09:05:00 2024", "Wed Jan 31 09:05:00 UTC 2024", "31/Jan/2024:09:05:00 +0000", "2024:01:31 09:05:00",
	} {
		got, err := table.Time(cell)
		check(t, cell, got, err, want)
	}
	for cell, want := range map[string]string{
		"01/02/2024": "1 February or 2 January", "31/02/2024": "not a time", "7": "not a time",
	} {
		got, err := table.Time(cell)
		check(t, cell, got, err, want)
	}
	for cells, want := range map[string]string{
		"01/02/2024|13/02/2024": "February", "01/02/2024|01/13/2024": "January", "01.02.2024": "February",
		"01/02/2024|02/02/2024": "line 2: in column x", "13/01/2024|01/13/2024": "line 3",
	} {
		var month time.Month
		times, err := column(t, cells, "0").Times(0, time.UTC)
		if err == nil {
			month = times[0].Month()
		}
		check(t, cells, month, err, want)
	}
}

func TestALocalTimeInTheRepeatedHourIsTheNearerOne(t *testing.T) {
	berlin, err := table.Zone("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for cell, want := range map[string][2]string{
		"2023-10-29 02:30":       {"00:30", "01:30"},
		"2023-10-29 03:30":       {"02:30", "02:30"},
		"2023-10-28 24:00":       {"22:00", "22:00"},
		"2023-10-29 02:30 GMT+1": {"01:30", "01:30"},
	} {
		stamp, err := table.ParseStamp(cell)
		for i := range want {
			near := time.Date(2023, 10, 29, 2*i, 0, 0, 0, time.UTC)
			check(t, cell, stamp.In(berlin, near).Format("15:04"), err, want[i])
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Title\n\nwhen;x\n31.01.2024 9:05 PM +01:00;1.234,5\n")
	f.Add("a b\n1 \"2\" 3\n")
	f.Fuzz(func(_ *testing.T, text string) {
		parsed, err := table.Parse("f", strings.NewReader(text), table.Hints{})
		if err != nil {
			return
		}
		for column := range parsed.Header {
			_, _ = parsed.Numbers(column)
			_, _ = parsed.Times(column, time.UTC)
		}
	})
}
