package sweep

import (
	"bytes"
	"context"
	"errors"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAnInterruptedSweepResumes(t *testing.T) {
	var progress strings.Builder
	options := Options{Cache: filepath.Join(t.TempDir(), "cache"), Progress: &progress}
	var ran []int
	sweep := func(stopAfter int) ([]Record[int, int], error) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var jobs []Job[int, int]
		for _, n := range []int{1, 2, 1, 3, 4} {
			square := func(context.Context, func(float64)) (int, error) {
				ran = append(ran, n)
				if n == stopAfter {
					stop()
				}
				return n * n, nil
			}
			jobs = append(jobs, Job[int, int]{Name: "square", Settings: n, Run: square})
		}
		return Run(ctx, options, jobs)
	}
	if _, err := sweep(2); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want it cancelled", err)
	}
	records, err := sweep(0)
	if err != nil || !slices.Equal(ran, []int{1, 2, 3, 4}) {
		t.Fatalf("ran %v, want each job once: %v", ran, err)
	}
	for _, record := range records {
		if record.Result != record.Settings*record.Settings || record.Version != Version() {
			t.Errorf("got %+v", record)
		}
	}
	for _, want := range []string{"Reusing 2 finished runs", "[2/2] square (about "} {
		if !strings.Contains(progress.String(), want) {
			t.Errorf("no %q in the progress:\n%s", want, &progress)
		}
	}

	files, _ := filepath.Glob(filepath.Join(options.Cache, "*"))
	if err := os.WriteFile(files[0], []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := sweep(0); err != nil || len(ran) != 5 {
		t.Errorf("ran %v, want only the damaged record run again: %v", ran, err)
	}
	options.Fresh = true
	if _, err := sweep(0); err != nil || len(ran) != 9 {
		t.Errorf("ran %v, want all four run again: %v", ran, err)
	}
}

func TestTables(t *testing.T) {
	table := Table{Header: []string{"name", "score"}}
	table.Add("a|b, c", Summarise([]float64{1, 2, 3}).String())
	table.Add("d", Summarise(nil).String())
	for got, want := range map[string]string{
		string(table.CSV()):      "name,score\n\"a|b, c\",2.000 ±1.000\nd,-\n",
		string(table.Markdown()): "| name | score |\n|---|---|\n| a\\|b, c | 2.000 ±1.000 |\n| d | - |\n",
		string(table.Text()):     "name    score\na|b, c  2.000 ±1.000\nd       -\n",
	} {
		if got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestFigures(t *testing.T) {
	series := []Series{{"line", []Point{{0, Stat{.9, .01, 3}}, {1, Stat{.5, .1, 3}}}}}
	panels := []Panel{{Series: series}, {Series: series, Categories: []string{"a", "b"}}, {}}
	figure := Figure{Columns: 2, Panels: panels}
	data, err := figure.PNG()
	if err != nil {
		t.Fatal(err)
	}
	size, err := png.DecodeConfig(bytes.NewReader(data))
	if err != nil || math.Abs(float64(size.Width)-2*3.4*dotsPerInch) > 1 {
		t.Errorf("got %+v, want two panels across: %v", size, err)
	}
	if _, err := (Figure{}).PNG(); err == nil {
		t.Error("drew a figure of nothing")
	}
}
