package dataset

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"patchwork/dataset/table"
)

// timeBlocks is how many blocks time-ordered rows are cut into: few enough that
// most rows of a block are far from its ends, and enough that a tenth of them
// is a fair sample.
const timeBlocks = 100

// A source is where some of a set's columns come from: one wide file, or one
// node's file of a folder. It has a sheet for each part, training first.
type source struct {
	prefix string // goes before its columns' names
	sheets []*sheet
	// rows has, for each part, the row of the sheet that each sample takes, or
	// -1 for none. It is nil where a sample is simply its row.
	rows [][]int
}

// gather reads one column for each part, as numbers or as indices into names.
func (src source) gather(name string, names []string) ([][]float32, error) {
	parts := make([][]float32, len(src.sheets))
	for part, sheet := range src.sheets {
		cells, err := sheet.read(name, names)
		if err != nil {
			return nil, err
		}
		if parts[part] = cells; src.rows != nil {
			parts[part] = make([]float32, len(src.rows[part]))
			for sample, row := range src.rows[part] {
				if parts[part][sample] = gap; row >= 0 {
					parts[part][sample] = cells[row]
				}
			}
		}
	}
	return parts, nil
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
	if err := s.readFeatures(options, sources, label); err != nil {
		return nil, err
	}
	s.noteMissingCodes()
	if err := s.arrange(sources[0].sheets[0]); err != nil {
		return nil, err
	}
	return s, nil
}

// tablesOf returns the tables among the files at root. A file that the user
// named is one whatever its extension, unless it is of an image format. In a
// folder with both tables and images, --label says that the tables are meant.
func tablesOf(root string, options Options, files []file) []file {
	if options.Label == "" && slices.ContainsFunc(files, isImage) {
		return nil
	}
	return filter(files, func(f file) bool { return isTable(f) || f.name == root && !isImage(f) })
}

// sortTables tells the files of training rows from those of test rows.
func sortTables(options Options, files []file) (train, test []file, err error) {
	train, test = filter(files, func(f file) bool { return !isTest(f) }), filter(files, isTest)
	// Among many files side by side, "test" is only a part of some node's name.
	if len(train) == 0 || len(train) > 1 && !slices.ContainsFunc(test, func(f file) bool { return strings.Contains(f.path, "/") }) {
		train, test = files, nil
	}
	if options.Test != "" {
		if test, err = list(options.Test); err != nil {
			return nil, nil, fmt.Errorf("--test: %w", err)
		}
		if test = tablesOf(options.Test, options, test); len(test) == 0 {
			return nil, nil, fmt.Errorf("%s holds no table: give --test the same kind of file as --data", options.Test)
		}
	}
	return train, test, nil
}

func readWide(options Options, files []file) ([]source, error) {
	sheets := make([]*sheet, len(files))
	err := each(len(files), func(i int) (err error) {
		if i == 0 {
			sheets[i], err = readTimed(files[i], options)
		} else { // Test rows stay as they come, so their times do not matter.
			sheets[i], err = readSheet(files[i], options)
		}
		return err
	})
	if err == nil && options.Time != "" && sheets[0].clock == nil {
		err = noColumn(sheets[0], "--time", options.Time)
	}
	return []source{{sheets: sheets}}, err
}

func noColumn(s *sheet, flag, name string) error {
	if name == "" {
		return fmt.Errorf("%s is a table: pass %s with the column to predict, one of %s", s.Name, flag, abridge(s.Header))
	}
	return fmt.Errorf("%s has no column %q: give %s one of %s (the file must start with a row of column names)", s.Name, name, flag, abridge(s.Header))
}

// findLabel finds the label's column, whether or not its name has a file in it.
func (s *sheet) findLabel(label string) (field, bool) {
	column, ok := s.Column(label)
	if !ok {
		column, ok = s.Column(ownName(label))
	}
	return field{s, column}, ok
}

// readLabels sets the target and each row's value of it, and returns the name
// of its column. Test rows may come without one.
func (s *Set) readLabels(options Options, src source) (string, error) {
	var fields []field
	for part, sheet := range src.sheets {
		if f, ok := sheet.findLabel(options.Label); ok {
			fields = append(fields, f)
		} else if part == 0 {
			return "", noColumn(sheet, "--label", options.Label)
		} else {
			s.Test.Targets = slices.Repeat([]float32{gap}, sheet.Len())
		}
	}
	var err error
	if s.Scene.Target, err = readTarget(src.prefix+fields[0].name(), options.Task, fields); err != nil {
		return "", err
	}
	for part, f := range fields {
		if s.part(part).Targets, err = f.cells(s.Scene.Target.Classes); err != nil {
			return "", err
		}
	}
	return fields[0].name(), nil
}

func (s *Set) part(i int) *Part { return [...]*Part{&s.Train, &s.Test}[i] }

// A feature is a column that may become an input.
type feature struct {
	Column
	source
	field   field
	reason  string      // why it is left out, if it is
	byParts [][]float32 // its cells otherwise
}

// readFeatures reads every column that is fit to learn from.
func (s *Set) readFeatures(options Options, sources []source, label string) error {
	var features []feature
	var names []string
	for _, src := range sources {
		for _, sheet := range src.sheets {
			s.notes = append(s.notes, sheet.Notes...)
		}
		for column, name := range src.sheets[0].Header {
			features = append(features, feature{Column: Column{Name: src.prefix + name}, source: src, field: field{src.sheets[0], column}})
			names = append(names, src.prefix+name)
		}
	}
	owners, err := parseOwners(options.Nodes, names)
	if err != nil {
		return err
	}
	if err := checkIgnored(options.Ignore, names); err != nil {
		return err
	}
	if cells := int64(len(features)) * int64(s.Train.Len()+s.Test.Len()); 4*cells > MaxBytes {
		return tooLarge(options.Path)
	}

	err = each(len(features), func(i int) error {
		f := &features[i]
		owner, insist := owners.of(f.Name)
		switch {
		case f.Name == s.Scene.Target.Name:
			f.reason = "the label"
		case matchesAny(options.Ignore, f.Name):
			f.reason = "--ignore"
		case table.Key(f.field.name()) == table.Key(label) && !insist:
			f.reason = "named as the label is"
		default:
			return f.read(insist, len(owners) == 0 || owner >= 0)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.adopt(features, owners)
}

func (f *feature) read(insist, wanted bool) error {
	column, reason, err := f.field.judge(insist)
	if reason == "" && !wanted {
		reason = "in no --node"
	}
	if f.Categories, f.reason = column.Categories, reason; err != nil || reason != "" {
		return err
	}
	f.byParts, err = f.gather(f.field.name(), f.Categories)
	return err
}

// adopt makes the features the set's columns, and settles who owns them.
func (s *Set) adopt(features []feature, owners owners) error {
	var reasons []string
	ignored, width := map[string][]string{}, 0
	for _, f := range features {
		if f.reason == "" {
			for part, cells := range f.byParts {
				s.part(part).cells = append(s.part(part).cells, cells)
			}
			s.Train.columns = append(s.Train.columns, f.Column)
			width += f.width()
		} else if f.Name != s.Scene.Target.Name {
			if ignored[f.reason] == nil {
				reasons = append(reasons, f.reason)
			}
			ignored[f.reason] = append(ignored[f.reason], f.Name)
		}
	}
	s.Test.columns = s.Train.columns
	if clocks := slices.Concat(ignored[isTime], ignored[isOneWay]); len(clocks) > 0 && features[0].field.clock == nil {
		s.note("the rows are taken to be in no order of time: if they are a log, pass --time, as in --time %q", clocks[0])
	}
	for _, reason := range reasons {
		s.ignored = append(s.ignored, fmt.Sprintf("%s (%s)", abridge(ignored[reason]), reason))
	}
	switch {
	case width == 0:
		return fmt.Errorf("no column is left to learn from, after leaving out %s: add columns of readings, or name one in --node", strings.Join(append(s.ignored, "the label"), "; "))
	case 4*int64(width)*int64(s.Train.Len()+s.Test.Len()) > MaxBytes:
		return tooLarge("the table, with an input for each category,")
	case len(owners) > 0:
		return s.groupByOwner(owners)
	case features[0].prefix != "":
		s.groups = groupByPrefix(s.Train.columns, ":")
		slices.SortFunc(s.groups, func(a, b group) int { return strings.Compare(a.name, b.name) })
	}
	return nil
}

// arrange sets the size of a validation block, and chooses test rows if the
// files named none.
func (s *Set) arrange(first *sheet) error {
	const fewestKnown = 10
	if known := s.Train.Len() - unknown(s.Train.Targets); known < fewestKnown {
		return fmt.Errorf("%s has %d rows with a label, and learning needs at least %d: add more", first.Name, known, fewestKnown)
	}
	s.Scene.Block = 1
	if first.clock != nil {
		s.Scene.Block = int64(max(2, s.Train.Len()/timeBlocks))
		s.time = first.describeClock() + fmt.Sprintf("; validation is on whole blocks of %d rows", s.Scene.Block)
	}
	if !s.Unsplit {
		if first.dated && !monotonic(slices.DeleteFunc(slices.Clone(first.times), math.IsNaN)) {
			s.note("%s is not in time order, so validation may flatter the score: sort it by time", first.Name)
		}
		return nil
	}
	order := first.inTimeOrder()
	if first.clock == nil {
		order = shuffled(len(order))
	}
	s.whole = s.Train.Pick(order)
	s.holdOut(testShare)
	return nil
}

func (s *sheet) describeClock() string {
	var names []string
	for _, column := range s.clock {
		names = append(names, s.Header[column])
	}
	text := strings.Join(names, " and ")
	if times := s.knownTimes(); s.dated && len(times) > 0 {
		format := func(millis float64) string { return time.UnixMilli(int64(millis)).UTC().Format(time.DateTime) }
		text += fmt.Sprintf(", from %s to %s", format(times[0]), format(times[len(times)-1]))
	}
	return text
}

func unknown(cells []float32) int {
	count := 0
	for _, cell := range cells {
		if isGap(cell) {
			count++
		}
	}
	return count
}
