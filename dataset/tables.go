package dataset

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// timeBlocks is how many blocks time-ordered rows are cut into. With fewer, more rows
	// of a block are far from its ends. With more, a tenth of them is a fairer sample.
	timeBlocks = 100
	// fewestLabels is the least that leaves rows both to learn from and to validate on.
	fewestLabels = 10
)

// A source is where some of a set's columns come from: one wide file, or one
// node's file of a folder. It has a sheet for each part, training first.
type source struct {
	prefix string // goes before its columns' names
	sheets []*sheet
	// rows has, for each part, the row of the sheet that each sample takes, or
	// -1 for none. It is nil where a sample is simply its row.
	rows [][]int
	// windows takes the place of rows if a sample is a window of several rows.
	windows []*windowRows
}

// loadTables reads one wide table, or a folder of one table for each node.
func loadTables(options Options, files []file) (*Set, error) {
	train, test, err := sortTables(options, files)
	if err != nil {
		return nil, err
	}
	s := &Set{Unsplit: len(test) == 0}
	var sources []source // The first has the label.
	if len(train) == 1 && len(test) <= 1 {
		sources, err = readWide(options, slices.Concat(train, test))
	} else {
		sources, err = s.readJoined(options, train, test)
	}
	if err != nil {
		return nil, err
	}
	label, err := s.readLabels(options, sources[0])
	if err != nil {
		return nil, err
	}
	if err := s.timeSamples(options, sources); err != nil {
		return nil, err
	}
	if err := s.readFeatures(options, sources, label); err != nil {
		return nil, err
	}
	s.countValues()
	s.holdValues()
	s.arrange(options, sources[0].sheets[0])
	if len(options.Predict) > 0 {
		return s, s.forecastTable(options, sources[0].sheets[0])
	}
	return s, s.chooseLookback(options)
}

// sortTables tells the files of training rows from those of test rows.
func sortTables(options Options, files []file) (train, test []file, err error) {
	train, test = filter(files, func(f file) bool { return !isTest(f) }), filter(files, isTest)
	// Among many files side by side, "test" is only a part of some node's name.
	inFolder := slices.ContainsFunc(test, func(f file) bool { return strings.Contains(f.path, "/") })
	if len(train) == 0 || (len(train) > 1 && !inFolder) {
		train, test = files, nil
	}
	if options.Test == "" {
		return train, test, nil
	}
	test, err = list(options.Test)
	if err != nil {
		return nil, nil, fmt.Errorf("`test`: %w", err)
	}
	test = tablesOf(options.Test, options, test)
	if len(test) == 0 {
		return nil, nil, fmt.Errorf("%s holds no table: give `test` the same kind of file as `data`", options.Test)
	}
	return train, test, nil
}

func readWide(options Options, files []file) ([]source, error) {
	sheets := make([]*sheet, len(files))
	err := each(len(files), func(i int) (err error) {
		sheets[i], err = readSheet(files[i], options, true)
		if err != nil && i > 0 && options.Window == 0 { // Test rows can be answered without their times.
			sheets[i], err = readSheet(files[i], options, false)
		}
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case options.Time != "" && sheets[0].clock == nil:
		return nil, sheets[0].noColumn("time", options.Time)
	}
	return []source{{sheets: sheets}}, checkZones(options, sheets)
}

// readLabels sets the target and each row's value of it. Test rows may come without one.
func (s *Set) readLabels(options Options, src source) (codeReport, error) {
	if len(options.Predict) > 0 {
		for part, sheet := range src.sheets {
			s.part(part).Targets = slices.Repeat([]float32{gap}, sheet.Len())
		}
		return codeReport{}, nil
	}
	var fields []field
	for part, sheet := range src.sheets {
		f, ok := sheet.findLabel(options.Label)
		switch {
		case ok:
			fields = append(fields, f)
		case part == 0:
			return codeReport{}, sheet.noColumn("label", options.Label)
		default:
			s.Test.Targets = slices.Repeat([]float32{gap}, sheet.Len())
		}
	}
	target, report, err := readTarget(options, src.prefix+fields[0].name(), fields)
	if err != nil {
		return report, err
	}
	s.Scene.Target = target
	for part, f := range fields {
		s.part(part).Targets, err = f.cells(target.column())
		if err != nil {
			return report, err
		}
	}
	return report, nil
}

func (s *Set) part(i int) *Part { return [...]*Part{&s.Train, &s.Test}[i] }

// arrange sets the size of a validation block, and chooses test rows if the
// files named none.
func (s *Set) arrange(options Options, first *sheet) {
	s.Scene.Block = 1
	order := shuffled(first.Len())
	if first.clock != nil {
		s.Scene.Block = int64(max(2, s.Train.Len()/timeBlocks))
		s.time = fmt.Sprintf("%s; validation is on whole blocks of %d rows", first.clock, s.Scene.Block)
		order = first.clock.Order()
	}
	if s.Scene.Values > 0 {
		order = upTo(s.Train.Len())
	}
	switch {
	case s.Unsplit && len(options.Predict) > 0:
		s.whole = s.Train.Pick(order)
		s.holdOutLatest()
	case s.Unsplit:
		s.whole = s.Train.Pick(order)
		s.holdOut(testShare)
	case s.Scene.Dated && s.Scene.Values == 0 && !first.clock.Ordered():
		s.note("%s is not in time order, so validation may flatter the score: sort it by time", first.Name)
	}
	s.recordTimes()
}
