package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"patchwork/dataset/table"
)

// A sheet is one table, with a column for each quantity, and when each of its rows
// was measured.
type sheet struct {
	*table.Table
	stem  string // the file's name without its extensions
	clock *clock // nil if nothing tells the time
	// label is the label's column in a sheet that was made wide, and otherwise 0.
	label int
}

// tablesOf returns the tables among the files at root. A file that the user named is
// one whatever its extension, unless it is of an image format. In a folder with both
// tables and images, a label says that the tables are meant.
func tablesOf(root string, options Options, files []file) []file {
	if options.Label == "" && len(options.Predict) == 0 && slices.ContainsFunc(files, isImage) {
		return nil
	}
	isPlain := func(f file) bool {
		return slices.Contains([]string{".csv", ".tsv", ".tab", ".data", ".test"}, f.ext())
	}
	exported := map[string]bool{}
	for _, f := range filter(files, isPlain) {
		exported[path.Join(path.Dir(f.path), f.stem())] = true
	}
	return filter(files, func(f file) bool {
		switch {
		case isPlain(f) || (f.name == root && !isImage(f)):
			return true
		case exported[path.Join(path.Dir(f.path), f.stem())]: // It is the same table in another format.
			return false
		case slices.Contains([]string{".dat", ".txt", ".log"}, f.ext()):
			return holdsFigures(f)
		}
		return f.ext() == ".xlsx"
	})
}

// startsWithFigure matches a line that starts with a time or a number, or has one as its second cell.
var startsWithFigure = regexp.MustCompile(`^(\s*"?[-+]?\d|[^\s,;]*[,;\t]"?\d)`)

// holdsFigures tells a logger's file from prose, such as a README: most of its lines start
// with a figure. A file that cannot be read counts, so that the fault is reported.
func holdsFigures(f file) bool {
	text, err := f.read()
	lines, figures := 0, 0
	for line := range bytes.Lines(text) {
		lines++
		if startsWithFigure.Match(line) {
			figures++
		}
	}
	return err != nil || 2*figures > lines
}

func (f file) stem() string {
	name := path.Base(f.path)
	return name[:max(1, min(len(name), len(f.base())-len(f.ext())))]
}

// readSheet reads a table. It also reads its clock if timed is set, or if the table
// has a row for each reading and must be made wide. A table need not have the columns
// that [Options.Time] names: the caller decides what to make of that.
func readSheet(f file, options Options, timed bool) (*sheet, error) {
	stream, err := f.open()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	defer func() { _ = stream.Close() }()
	t, err := table.Parse(f.name, stream, options.hints())
	if err != nil {
		return nil, err
	}
	if t.Len() == 0 {
		return nil, fmt.Errorf("%s has no rows below its header: add the data, or export it again", t.Name)
	}
	s := &sheet{Table: t, stem: f.stem()}
	long, isLong := s.findLongForm(options)
	if timed || isLong {
		s.clock, err = s.readClock(options, isLong)
	}
	if err != nil || !isLong || s.clock == nil {
		return s, err
	}
	return long.widen(options)
}

// withOption adds to an error of package table the option that would settle it.
func withOption(err error) error {
	switch {
	case errors.Is(err, table.ErrWord):
		return fmt.Errorf("%w; if the word stands for no reading, pass it as `missing WORD`", err)
	case errors.Is(err, table.ErrDateOrder):
		return fmt.Errorf("%w, or pass `dates %s` or `dates %s`", err, table.DayFirst, table.MonthFirst)
	case errors.Is(err, table.ErrDecimalMark):
		return fmt.Errorf("%w, or pass `decimal %s` or `decimal %s`", err, table.DecimalPoint, table.DecimalComma)
	case errors.Is(err, table.ErrSheets):
		return fmt.Errorf("%w, or name it with `sheet`", err)
	}
	return err
}

// ownName drops the file from a name such as station03:power.
func ownName(name string) string {
	if _, own, ok := strings.Cut(name, ":"); ok {
		return own
	}
	return name
}

// findLabel finds the label's column, whether or not its name has a file in it.
func (s *sheet) findLabel(label string) (field, bool) {
	if s.label > 0 {
		return field{s, s.label}, true
	}
	column, ok := s.Column(label)
	if !ok {
		column, ok = s.Column(ownName(label))
	}
	return field{s, column}, ok
}

// fieldsNamed returns a column's field in each sheet that has it, and an error if one lacks it.
func fieldsNamed(sheets []*sheet, name string) (fields []field, err error) {
	for _, s := range sheets {
		if column, ok := s.Column(name); ok {
			fields = append(fields, field{s, column})
		} else if err == nil {
			err = fmt.Errorf("%s has no column %s, as the other files do: add it, or pass `ignore %q`",
				s.Name, quote(name), name)
		}
	}
	return fields, err
}

// fields returns all of the sheet's columns.
func (s *sheet) fields() []field {
	fields := make([]field, len(s.Header))
	for column := range fields {
		fields[column] = field{s, column}
	}
	return fields
}

// fieldsBut returns the columns that fit none of some lists of names and globs.
func (s *sheet) fieldsBut(lists []string) []field {
	patterns := splitNames(s.Header, lists...)
	return filter(s.fields(), func(f field) bool { return !matchesAny(patterns, f.name()) })
}

// isLabel reports whether a column has the label's name, with or without its file.
func isLabel(name, label string) bool {
	return table.Key(name) == table.Key(label) || table.Key(name) == table.Key(ownName(label))
}

func (s *sheet) noColumn(option, name string) error {
	var names []string
	for _, f := range s.fields() {
		if option == "time" || !f.tellsTime() {
			names = append(names, f.name())
		}
	}
	choices := abridge(names)
	if name == "" {
		return fmt.Errorf("%s is a table: pass `%s` with the column to predict, one of %s; "+
			"with no labels, pass `predict '*'`", s.Name, option, choices)
	}
	return fmt.Errorf("%s has no column %q: give `%s` one of %s (the file must start with a row of column names)",
		s.Name, name, option, choices)
}
