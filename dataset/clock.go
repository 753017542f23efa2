package dataset

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"patchwork/dataset/internal/timeline"
	"patchwork/dataset/table"
)

// A clock is the columns of a sheet that tell the time, and the time of each row.
type clock struct {
	*timeline.Timeline
	name string // of its columns, for messages
	// columns are those that are no reading. A plain hour beside a date is not among
	// them, since a model can learn from the hour of the day.
	columns []int
}

func (c *clock) String() string {
	times := c.Distinct()
	if !c.Dated() || len(times) == 0 {
		return c.name
	}
	format := func(millis float64) string { return time.UnixMilli(int64(millis)).UTC().Format(time.DateTime) }
	text := fmt.Sprintf("%s, from %s to %s", c.name, format(times[0]), format(times[len(times)-1]))
	if c.Kind == timeline.Zoned {
		text += " UTC"
	}
	return text
}

// These match the [table.Key] of a column's name.
var (
	// clockName is for the time of the row.
	clockName = regexp.MustCompile(`^[#_]?(date|time|date[_/]?time|time_?stamp|ts|epoch|unix_?time|time_?step` +
		`|time_(idx|index)|yyyymmdd|last_(changed|updated))` +
		`([_,]*(local|s|ms|us|ns|(utc|gmt)[_+:\d]*|\(.*\)|\[.*\]))?$`)
	// stampName is for the time of something.
	stampName = regexp.MustCompile(`(^|_)(date|datetime|timestamp)($|_)|_at$`)
	// timeName is for a number that may be the time of day.
	timeName = regexp.MustCompile(`(^|[^a-z])(time|hour|hr|hh|hhmm|hhmmss|hrmn)($|[^a-z])`)
	// These three are for the parts of a time of day.
	hourName   = regexp.MustCompile(`^(hour|hr|hh)$`)
	minuteName = regexp.MustCompile(`^(minute|min|mm|mn)$`)
	secondName = regexp.MustCompile(`^(second|sec|ss)$`)
)

// readClock finds the columns that tell the time, and reads them. It returns nil if
// there are none. In a sheet of several series, the times need not be in order.
func (s *sheet) readClock(options Options, severalSeries bool) (*clock, error) {
	free := filter(s.fieldsBut(options.Ignore), func(f field) bool { return !isLabel(f.name(), options.Label) })
	var fields []field
	for _, name := range splitNames(s.Header, options.Time) {
		column, ok := s.Column(name)
		if !ok {
			return nil, nil
		}
		fields = append(fields, field{s, column})
	}
	if fields == nil {
		fields = findClock(free, severalSeries)
	}
	if fields == nil {
		return nil, nil
	}
	first := fields[0]
	stamps, rest, err := readDate(fields)
	switch {
	case err != nil && len(fields) == 1 && first.mostly(table.IsNumber):
		counts, err := s.Numbers(first.column)
		return &clock{timeline.Count(counts), first.name(), []int{first.column}}, err
	case err != nil && len(fields) == 1 && !first.holdsTimes():
		return nil, fmt.Errorf("%w; if it is not the time of the row, pass `ignore %q`", err, first.name())
	case err != nil:
		return nil, err
	}
	bookkeeping := fields
	if len(rest) == 0 && atMidnight(stamps) {
		rest = findTimeOfDay(filter(free, func(f field) bool { return !slices.Contains(fields, f) }), stamps)
		besideDate := len(fields) == 1 && len(rest) > 0 && rest[0].mostly(isHour)
		fields = slices.Concat(fields, rest)
		if !besideDate {
			bookkeeping = fields
		}
	}
	if err := addTimeOfDay(stamps, rest); err != nil {
		return nil, err
	}
	c := &clock{name: listNames(fields)}
	var named *time.Location
	for _, f := range fields {
		named = cmp.Or(named, s.Zone(f.column))
	}
	for _, f := range bookkeeping {
		c.columns = append(c.columns, f.column)
	}
	c.Timeline = timeline.New(stamps, options.zoneOf(s.stem, named))
	return c, nil
}

func isHour(cell string) bool { return len(cell) <= 2 }

// listNames lists the names of some fields, as in "year, month and day".
func listNames(fields []field) string {
	var names []string
	for _, f := range fields {
		names = append(names, f.name())
	}
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// findClock picks the column that tells the time best, or the columns of a date in parts.
func findClock(free []field, severalSeries bool) []field {
	named := filter(free, func(f field) bool { return clockName.MatchString(f.key()) })
	dates := filter(named, func(f field) bool { return f.holdsTimes() && !f.holdsTimesOfDay() })
	if i := slices.IndexFunc(dates, field.holdsFullTimes); i >= 0 {
		return dates[i : i+1]
	}
	if len(dates) > 0 {
		return dates[:1]
	}
	if i := slices.IndexFunc(free, func(f field) bool { return f.isLogOfDates(severalSeries) }); i >= 0 {
		// A counter that is named as a clock still comes first, but a time of day needs this date.
		if len(named) == 0 || named[0].holdsClocks() {
			return free[i : i+1]
		}
	}
	if parts := findDateParts(free); parts != nil {
		return parts
	}
	if len(named) > 0 {
		return named[:1]
	}
	if i := slices.IndexFunc(free, func(f field) bool { return f.holdsTimesOfDay() && f.runsInOrder() }); i >= 0 {
		return free[i : i+1]
	}
	return nil
}

// tellsTime reports whether the field is the time of its row, or of something else.
func (f field) tellsTime() bool {
	inClock := f.clock != nil && slices.Contains(f.clock.columns, f.column)
	return inClock || clockName.MatchString(f.key()) || f.holdsTimes()
}

// holdsTimes takes numbers for times only if the column's name suggests it.
func (f field) holdsTimes() bool {
	if !clockName.MatchString(f.key()) && !stampName.MatchString(f.key()) {
		return f.mostly(table.IsTime)
	}
	return f.mostly(func(cell string) bool {
		_, err := table.Time(cell)
		return err == nil || table.IsTime(cell)
	})
}

// holdsTimesOfDay reports whether the cells are times of day with no date, such as 14:30.
func (f field) holdsTimesOfDay() bool {
	return f.mostly(func(cell string) bool {
		t, err := table.Time(cell)
		return err == nil && math.Abs(float64(t.UnixMilli())) < 2*timeline.Day
	})
}

// holdsFullTimes reports whether a column of dates has times of day in it too.
func (f field) holdsFullTimes() bool {
	stamps, err := f.Stamps(f.column)
	return err == nil && !atMidnight(stamps)
}

// holdsClocks reports whether the cells could be the time of day that goes with a date.
// Numbers could only if the column's name suggests it.
func (f field) holdsClocks() bool {
	if f.mostly(table.IsNumber) && !timeName.MatchString(f.key()) {
		return false
	}
	stamps, err := f.Clocks(f.column)
	return err == nil && slices.ContainsFunc(stamps, func(s table.Stamp) bool { return !s.Time.IsZero() })
}

// isLogOfDates tells a log's timestamps from, say, dates of birth.
func (f field) isLogOfDates(severalSeries bool) bool {
	isUnixTime := func(cell string) bool {
		const digits = 10
		if len(cell) < digits {
			return false
		}
		t, err := table.Time(cell)
		return err == nil && t.Year() > 2000
	}
	return (f.holdsTimes() || f.mostly(isUnixTime)) && !f.holdsTimesOfDay() && (severalSeries || f.runsInOrder())
}

func (f field) runsInOrder() bool {
	stamps, err := f.Stamps(f.column)
	if err != nil {
		// A first column of dates is surely the clock, and reading it will report the fault.
		return f.column == 0 && f.holdsTimes()
	}
	return nearlySorted(stamps)
}

// nearlySorted reports whether times are in order, oldest or newest first. It forgives
// one step in a hundred, since clocks are set back.
func nearlySorted(stamps []table.Stamp) bool {
	stamps = slices.DeleteFunc(slices.Clone(stamps), func(s table.Stamp) bool { return s.Time.IsZero() })
	steps := map[int]int{}
	for i := 1; i < len(stamps); i++ {
		steps[stamps[i].Time.Compare(stamps[i-1].Time)]++
	}
	return min(steps[-1], steps[+1]) <= max(1, len(stamps)/100)
}

func atMidnight(stamps []table.Stamp) bool {
	hasClock := func(s table.Stamp) bool { return !s.Time.Truncate(24 * time.Hour).Equal(s.Time) }
	return !slices.ContainsFunc(stamps, hasClock)
}

// findTimeOfDay picks the columns that give the time of day of some dates. That is one
// that is named as a clock or an hour, or else one that runs in order within the days.
// Columns of minutes and seconds may follow one of hours.
func findTimeOfDay(free []field, dates []table.Stamp) []field {
	i := slices.IndexFunc(free, func(f field) bool {
		return (clockName.MatchString(f.key()) || hourName.MatchString(f.key())) && f.holdsClocks()
	})
	if i < 0 {
		i = slices.IndexFunc(free, func(f field) bool { return f.holdsClocks() && f.runsWithinDays(dates) })
	}
	if i < 0 {
		return nil
	}
	end := i + 1
	for _, name := range []*regexp.Regexp{minuteName, secondName} {
		if end < len(free) && name.MatchString(free[end].key()) && free[i].mostly(isHour) {
			end++
		}
	}
	return free[i:end]
}

// runsWithinDays tells the time of a log's rows from, say, a duration: from one row to
// the next of the same date, it nearly always moves the same way.
func (f field) runsWithinDays(dates []table.Stamp) bool {
	clocks, _ := f.Clocks(f.column) // holdsClocks has read them.
	steps := map[int]int{}
	for row := 1; row < len(dates); row++ {
		if dates[row].Time.Equal(dates[row-1].Time) {
			steps[clocks[row].Time.Compare(clocks[row-1].Time)]++
		}
	}
	return max(steps[-1], steps[+1]) > 10*min(steps[-1], steps[+1])
}

// addTimeOfDay adds to dates a column of times of day, and then one each of minutes and
// seconds. A row that lacks one of them has no time.
func addTimeOfDay(dates []table.Stamp, fields []field) error {
	units := []time.Duration{time.Minute, time.Second}
	if len(fields) > 1+len(units) {
		return fmt.Errorf("%s: column %s is no part of a time: "+
			"give `time` a date, an hour, a minute and a second at most",
			fields[0].Name, fields[len(fields)-1].name())
	}
	for i, f := range fields {
		var since []table.Stamp
		var err error
		if i == 0 {
			since, err = f.Clocks(f.column)
		} else {
			since, err = f.durations(units[i-1])
		}
		if err != nil {
			return err
		}
		for row, date := range dates {
			dates[row] = table.Stamp{}
			if !date.Time.IsZero() && !since[row].Time.IsZero() {
				dates[row].Time = date.Time.Add(since[row].Time.Sub(time.Unix(0, 0)))
				dates[row].Zoned = date.Zoned || since[row].Zoned
			}
		}
	}
	return nil
}

// durations reads a column of minutes or seconds as times on 1970-01-01.
func (f field) durations(unit time.Duration) ([]table.Stamp, error) {
	counts, err := f.Numbers(f.column)
	stamps := make([]table.Stamp, len(counts))
	for row, count := range counts {
		if count < 0 || count > 60 {
			return nil, f.Errorf(row, "%.40q in column %s is not from 0 to 60: "+
				"correct it, or name the clock with `time`",
				f.cell(row), f.name())
		}
		if !math.IsNaN(count) {
			stamps[row].Time = time.Unix(0, 0).Add(time.Duration(count * float64(unit)))
		}
	}
	return stamps, err
}
