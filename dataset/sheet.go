package dataset

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"patchwork/dataset/table"
)

// A sheet is one table, and when each of its rows was measured.
type sheet struct {
	*table.Table
	stem  string    // the file's name without its extensions
	clock []int     // the columns that tell the time
	times []float64 // by row: Unix milliseconds or a count of steps; nil with no clock
	dated bool      // times are Unix milliseconds
}

func isTable(f file) bool {
	return slices.Contains([]string{".csv", ".tsv", ".tab", ".data", ".test"}, f.ext())
}

func (f file) stem() string {
	name := path.Base(f.path)
	return name[:max(1, min(len(name), len(f.base())-len(f.ext())))]
}

func readSheet(f file, options Options) (*sheet, error) {
	stream, err := f.open()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	defer func() { _ = stream.Close() }()
	t, err := table.Parse(f.name, stream, options.Label, ownName(options.Label))
	if err != nil {
		return nil, err
	}
	if t.Len() == 0 {
		return nil, fmt.Errorf("%s has no rows below its header: add the data, or export it again", t.Name)
	}
	return &sheet{Table: t, stem: f.stem()}, nil
}

// readTimed reads a table and its clock. A table in a folder need not have the
// column that --time names; the caller decides what to make of that.
func readTimed(f file, options Options) (*sheet, error) {
	s, err := readSheet(f, options)
	if err != nil {
		return nil, err
	}
	s.findClock(options)
	return s, s.readClock()
}

// ownName drops the file from a name such as station03:power.
func ownName(name string) string {
	if _, own, ok := strings.Cut(name, ":"); ok {
		return own
	}
	return name
}

var (
	// clockName matches the names of columns that are the time of the row.
	clockName = regexp.MustCompile(`^(date|time|date_?time|time_?stamp|ts|epoch|unix_?time|time_?step|time_(idx|index))(_?(utc|local|s|ms|us|ns|\(.*\)|\[.*\]))?$`)
	// stampName matches the names of columns that are the time of something.
	stampName = regexp.MustCompile(`(^|_)(date|datetime|timestamp)($|_)|_at$`)
)

// findClock takes the columns that --time names. Otherwise it takes those that
// are named as a clock is, and failing that a column of times that is in order.
func (s *sheet) findClock(options Options) {
	if options.Time != "" {
		for name := range strings.SplitSeq(options.Time, ",") {
			column, ok := s.Column(name)
			if !ok {
				s.clock = nil
				return
			}
			s.clock = append(s.clock, column)
		}
	}
	var free []int
	for column, name := range s.Header {
		if table.Key(name) != table.Key(ownName(options.Label)) && !matchesAny(options.Ignore, name) {
			free = append(free, column)
		}
	}
	// Of several, a date beats a time of day or a counter.
	named := slices.DeleteFunc(slices.Clone(free), func(c int) bool { return !clockName.MatchString(table.Key(s.Header[c])) })
	if s.clock == nil {
		switch i := slices.IndexFunc(named, func(c int) bool { return s.holdsTimes(c) && !s.holdsTimesOfDay(c) }); {
		case i >= 0:
			s.clock = []int{named[i]}
		case len(named) > 0:
			s.clock = named[:1]
		default:
			if i := slices.IndexFunc(free, s.runsInOrder); i >= 0 {
				s.clock = []int{free[i]}
			}
		}
	}
	// A date with no time of day in it takes that from a column beside it.
	if len(s.clock) == 1 && s.holdsDates(s.clock[0]) {
		if i := slices.IndexFunc(named, s.holdsTimesOfDay); i >= 0 {
			s.clock = append(s.clock, named[i])
		}
	}
}

// mostly reports whether a test holds for most of a column's cells, going by
// some spread over the file. Missing cells do not count.
func (s *sheet) mostly(column int, test func(cell string) bool) bool {
	const sample = 50
	votes, asked := 0, 0
	for row := 0; row < s.Len(); row++ {
		if cell := s.Cell(row, column); !table.Missing(cell) {
			if asked++; test(cell) {
				votes++
			}
			row += s.Len() / sample
		}
	}
	return 2*votes > asked
}

const dayMillis = 24 * 60 * 60 * 1000

// holdsTimes takes numbers for times only if the column's name suggests it.
func (s *sheet) holdsTimes(column int) bool {
	key := table.Key(s.Header[column])
	if clockName.MatchString(key) || stampName.MatchString(key) {
		return s.mostly(column, func(cell string) bool { _, err := table.Time(cell); return err == nil || table.IsTime(cell) })
	}
	return s.mostly(column, table.IsTime)
}

func (s *sheet) holdsTimesOfDay(column int) bool {
	return s.mostly(column, func(cell string) bool {
		t, err := table.Time(cell)
		return err == nil && t.UnixMilli() >= 0 && t.UnixMilli() < dayMillis
	})
}

func (s *sheet) holdsDates(column int) bool {
	return s.holdsTimes(column) && !s.mostly(column, func(cell string) bool {
		t, err := table.Time(cell)
		return strings.Contains(cell, ":") && (err != nil || t.UnixMilli()%dayMillis != 0)
	})
}

// runsInOrder tells a log's timestamps from, say, dates of birth.
func (s *sheet) runsInOrder(column int) bool {
	unix := func(cell string) bool {
		if len(cell) < 10 {
			return false
		}
		t, err := table.Time(cell)
		return err == nil && t.Year() > 2000
	}
	if !s.holdsTimes(column) && !s.mostly(column, unix) {
		return false
	}
	times, err := s.millis(column)
	if err != nil {
		// A first column of dates is surely the clock, and readClock will complain.
		return column == 0 && s.holdsTimes(column)
	}
	return monotonic(slices.DeleteFunc(times, math.IsNaN))
}

// monotonic reports whether values are sorted, up or down.
func monotonic[T cmp.Ordered](values []T) bool {
	return slices.IsSorted(values) || slices.IsSortedFunc(values, func(a, b T) int { return cmp.Compare(b, a) })
}

func (s *sheet) millis(column int) ([]float64, error) {
	times, err := s.Times(column, time.UTC)
	millis := make([]float64, len(times))
	for row, t := range times {
		if millis[row] = float64(t.UnixMilli()); t.IsZero() {
			millis[row] = math.NaN()
		}
	}
	return millis, err
}

// readClock adds up the clock's columns. A row with no time has NaN.
func (s *sheet) readClock() error {
	for _, column := range s.clock {
		times, err := s.millis(column)
		s.dated = err == nil && (len(s.clock) > 1 || !s.holdsTimesOfDay(column))
		if err != nil && s.mostly(column, table.IsNumber) {
			times, err = s.Numbers(column)
		}
		switch {
		case err != nil && !s.holdsTimes(column):
			return fmt.Errorf("%w; if it is not the time of the row, pass --ignore %q", err, s.Header[column])
		case err != nil:
			return err
		case s.times == nil:
			s.times = times
		default:
			for row := range times {
				s.times[row] += times[row]
			}
		}
	}
	return nil
}

// inTimeOrder returns the rows sorted by time. A row with no time stays after
// the one above it, and times of day with no date keep the file's order.
func (s *sheet) inTimeOrder() []int {
	rows := upTo(s.Len())
	if s.times == nil || !s.dated && s.holdsTimesOfDay(s.clock[0]) {
		return rows
	}
	times := slices.Clone(s.times)
	for row := 1; row < len(times); row++ {
		if math.IsNaN(times[row]) {
			times[row] = times[row-1]
		}
	}
	slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	return rows
}

// knownTimes returns the distinct times, in order.
func (s *sheet) knownTimes() []float64 {
	times := slices.DeleteFunc(slices.Clone(s.times), math.IsNaN)
	slices.Sort(times)
	return slices.Compact(times)
}

// step returns the usual time from one row to the next, or 0 if there is none.
func (s *sheet) step() float64 {
	times := s.knownTimes()
	if len(times) < 2 {
		return 0
	}
	steps := make([]float64, len(times)-1)
	for i := range steps {
		steps[i] = times[i+1] - times[i]
	}
	slices.Sort(steps)
	return steps[(len(steps)-1)/2]
}
