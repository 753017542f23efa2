package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A Window is the past that a forecast is made from.
type Window struct {
	Steps  int // rows of the past in one sample
	Stride int // rows from one sample to the next; 0 means 1
}

// LoadStations reads a folder of one table for each station, all with the same
// columns, as rows rather than joined on time. A sample is a window of one
// station's past, the label's own past included, and its target is the label
// one step later. Readings are step-major: all of the oldest step's inputs
// come first.
//
// The first 70% of each station's rows are for training and the rest for
// testing. No window spans that border or a gap in time.
func LoadStations(options Options, window Window) (*Set, error) {
	switch {
	case window.Steps < 1 || window.Stride < 0:
		return nil, fmt.Errorf("a window of %d steps, every %d: both must be positive", window.Steps, window.Stride)
	case options.Test != "" || len(options.Nodes) > 0:
		return nil, errors.New("stations hold the same columns and are each split in time: leave out `test` and `node`")
	}
	return load(options, func(files []file) (*Set, error) {
		return loadStations(options, window, tablesOf(options.Path, options, files))
	})
}

func loadStations(options Options, window Window, files []file) (*Set, error) {
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no tables: give `data` a folder with one for each station", options.Path)
	}
	s := &Set{Steps: window.Steps}
	sheets, err := s.readFolder(options, files)
	if err != nil {
		return nil, err
	}
	columns, err := s.stationColumns(options, sheets)
	if err != nil {
		return nil, err
	}

	// ends has, by station and part, the row that follows each window.
	ends, samples := make([][2][]int, len(sheets)), 0
	for i, sheet := range sheets {
		ends[i] = sheet.windowEnds(window)
		if len(ends[i][0]) == 0 {
			return nil, fmt.Errorf("%s has no %d rows in a run without a gap: use a shorter window, or remove the file",
				sheet.Name, window.Steps+1)
		}
		samples += len(ends[i][0]) + len(ends[i][1])
	}
	if 4*int64(samples)*int64(window.Steps)*int64(View{Columns: columns}.width()) > maxBytes {
		return nil, tooLarge(fmt.Sprintf("%s in windows of %d steps", options.Path, window.Steps))
	}
	series := make([][][]float32, len(sheets))
	err = each(len(sheets), func(i int) (err error) {
		series[i], err = sheets[i].series(columns)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.stations = make([]Silo, len(sheets))
	for i := range sheets {
		s.stations[i].Train = s.Train.addWindows(series[i], ends[i][0], window.Steps)
		s.stations[i].Test = s.Test.addWindows(series[i], ends[i][1], window.Steps)
	}
	for back := window.Steps; back > 0; back-- {
		for _, column := range columns {
			column.Name = fmt.Sprintf("%s[-%d]", column.Name, back)
			s.Train.columns = append(s.Train.columns, column)
		}
	}
	s.Test.columns = s.Train.columns
	s.Scene.Block = int64(max(window.Steps, s.Train.Len()/len(sheets)/timeBlocks))
	s.note("%d stations, in windows of %d steps; the last %.0f%% of each are its test rows",
		len(sheets), window.Steps, 100*rowsTestShare)
	return s, nil
}

// stationColumns sets the target, and returns the columns to read, the label
// last. The first station decides which they are.
func (s *Set) stationColumns(options Options, sheets []*sheet) ([]Column, error) {
	labels := make([]field, len(sheets))
	for i, sheet := range sheets {
		label, ok := sheet.findLabel(options.Label)
		if !ok {
			return nil, sheet.noColumn("label", options.Label)
		}
		labels[i] = label
	}
	header := sheets[0].Header
	target, report, err := readTarget(options, labels[0].name(), labels)
	err = cmp.Or(err, checkPatterns("ignore", options.Ignore, header), checkMissing(options.Missing, header))
	if err != nil {
		return nil, err
	}
	var columns []Column
	reports, wanted := []codeReport{report}, sheets[0].fieldsBut(options.Ignore)
	for _, f := range filter(sheets[0].fields(), func(f field) bool { return f != labels[0] }) {
		fields, _ := fieldsNamed(sheets, f.name()) // A station that lacks a wanted column is reported when it is read.
		report := blankCodes(options.Missing, f.name(), fields)
		categories, reason, err := f.judge(false)
		if !slices.Contains(wanted, f) {
			reason = "`ignore`"
		}
		switch {
		case err != nil:
			return nil, err
		case reason != "":
			s.ignored = append(s.ignored, remarked(f.name(), "%s", reason))
		default:
			columns = append(columns, Column{Name: f.name(), Categories: categories, Missing: report.codes})
			reports = append(reports, report)
		}
	}
	s.Scene.Target = target
	s.noteCodes(reports)
	return append(columns, target.column()), nil
}

// series reads the given columns in time order.
func (s *sheet) series(columns []Column) ([][]float32, error) {
	order := s.clock.Order()
	series := make([][]float32, len(columns))
	for i, column := range columns {
		fields, err := fieldsNamed([]*sheet{s}, column.Name)
		if err != nil {
			return nil, err
		}
		cells, err := fields[0].cells(column)
		if err != nil {
			return nil, err
		}
		series[i] = pickCells(cells, order)
	}
	return series, nil
}

// windowEnds returns, for the training and the test part, the places in time
// order that have a whole window before them in the same part.
func (s *sheet) windowEnds(window Window) (ends [2][]int) {
	order, times, step := s.clock.Order(), s.clock.Elapsed(), s.clock.Step
	border := s.Len() - int(rowsTestShare*float64(s.Len()))
	run := 0 // steps since the last gap or the border
	for at := 1; at < len(order); at++ {
		// A row with no time makes this NaN, which also counts as a gap.
		elapsed := times[order[at]] - times[order[at-1]]
		if at != border && elapsed > step/2 && elapsed < 1.5*step {
			run++
		} else {
			run = 0
		}
		if run >= window.Steps && (run-window.Steps)%max(1, window.Stride) == 0 {
			ends[at/border] = append(ends[at/border], at)
		}
	}
	return ends
}

// addWindows appends a row for each window whose target is known, and returns
// those rows. The last of the series is the label.
func (p *Part) addWindows(series [][]float32, ends []int, steps int) (rows []int) {
	labels := series[len(series)-1]
	ends = slices.DeleteFunc(ends, func(end int) bool { return isGap(labels[end]) })
	for _, end := range ends {
		rows, p.Targets = append(rows, p.Len()), append(p.Targets, labels[end])
	}
	if p.cells == nil {
		p.cells = make([][]float32, steps*len(series))
	}
	for i := range p.cells {
		back, cells := steps-i/len(series), series[i%len(series)]
		for _, end := range ends {
			p.cells[i] = append(p.cells[i], cells[end-back])
		}
	}
	return rows
}
