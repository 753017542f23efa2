package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	clockAtEnd = regexp.MustCompile(`(?:^|[T _,]+)(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?) ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?(?: UTC)?$`)
	dottedDate = regexp.MustCompile(`^\d{1,2}\.\d{1,2}\.`)

	// stamps are what loggers, file names, date(1), web servers and cameras write,
	// and that cannot be cut into a date and a time of day as the rest can.
	stamps = []string{
		time.DateTime, time.RFC3339, "20060102150405", "200601021504", "20060102T150405Z0700", "20060102T150405", "20060102_150405",
		"2006-01-02_15-04-05", time.ANSIC, "Mon Jan _2 15:04:05 UTC 2006", "02/Jan/2006:15:04:05 -0700", "2006:01:02 15:04:05",
	}
	// Dates are matched once their parts are joined by hyphens.
	plainDates = []string{"2006-1-2", "20060102", "2-Jan-2006", "2-January-2006", "Jan-2-2006", "January-2-2006", "2-Jan-06", "Mon-2-Jan-2006"}
	dayFirst   = []string{"2-1-2006", "2-1-06"}
	monthFirst = []string{"1-2-2006", "1-2-06"}
	clocks     = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	zones      = []string{"Z07:00", "Z0700", "Z07"}
)

// A moment is a cell's time if the day comes first, and if the month does. It
// is zero where the cell cannot be read that way.
type moment struct{ dayFirst, monthFirst time.Time }

func (m moment) valid() bool { return !m.dayFirst.IsZero() || !m.monthFirst.IsZero() }

func (m moment) ambiguous() bool {
	return !m.dayFirst.IsZero() && !m.monthFirst.IsZero() && !m.dayFirst.Equal(m.monthFirst)
}

func (m moment) ambiguity(cell string) error {
	const layout = "2 January"
	return fmt.Errorf("%q could be %s or %s: write dates year first, as in 2024-01-31", cell, m.dayFirst.Format(layout), m.monthFirst.Format(layout))
}

func readTime(cell string) moment {
	if t, ok := parseAny(cell, stamps); ok {
		return moment{t.UTC(), t.UTC()}
	}
	date, clock, ok := cutClock(strings.ToUpper(typography.Replace(cell)))
	if !ok {
		return moment{}
	}
	dotted := dottedDate.MatchString(date)
	date = strings.Join(strings.FieldsFunc(date, func(r rune) bool { return strings.ContainsRune("-/., ", r) }), "-")
	on := func(layouts []string) time.Time {
		if day, ok := parseAny(date, layouts); ok {
			return day.Add(clock)
		}
		return time.Time{}
	}
	if t := on(plainDates); !t.IsZero() {
		return moment{t, t}
	}
	if dotted { // Nobody writes the month first with dots.
		return moment{dayFirst: on(dayFirst)}
	}
	return moment{on(dayFirst), on(monthFirst)}
}

// cutClock splits a cell into its date and the time since that date's midnight
// in UTC. A cell with no date is on the first day of 1970.
func cutClock(cell string) (date string, clock time.Duration, ok bool) {
	match := clockAtEnd.FindStringSubmatch(cell)
	if match == nil {
		return cell, 0, true
	}
	t, ok := parseAny(strings.ReplaceAll(match[1], " ", ""), clocks)
	clock = t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC))
	if zone := match[2]; strings.ContainsAny(zone, "+-") {
		t, known := parseAny(zone, zones)
		_, east := t.Zone()
		clock, ok = clock-time.Duration(east)*time.Second, ok && known
	}
	if date = strings.TrimSuffix(cell, match[0]); date == "" {
		date = "1970-01-01"
	}
	return date, clock, ok
}

func parseAny(text string, layouts []string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// countedTime reads a number as a spreadsheet's count of days, or as Unix time
// in seconds or a finer unit. Their plausible ranges do not overlap.
func countedTime(v float64) moment {
	const unixDay = 25569 // a spreadsheet's number for 1970-01-01
	var t time.Time
	if v >= 30_000 && v < 60_000 {
		t = time.Unix(int64(math.Round((v-unixDay)*24*60*60)), 0).UTC()
	}
	for perSecond := 1.0; perSecond <= 1e9; perSecond *= 1000 {
		if seconds := v / perSecond; seconds >= 1e8 && seconds < 1e10 {
			t = time.UnixMilli(int64(math.Round(v * (1000 / perSecond)))).UTC()
		}
	}
	return moment{t, t}
}

func readTimeOrCount(cell string) moment {
	m := readTime(cell)
	if !m.valid() {
		if v, err := Number(cell); err == nil {
			return countedTime(v)
		}
	}
	return m
}

// IsTime reports whether a cell spells out a date, a time of day or both. A
// bare number does not, though [Time] may be able to read it.
func IsTime(cell string) bool { return !IsNumber(cell) && readTime(cell).valid() }

// Time parses a lone cell: a date with an optional time of day, Unix time, or a
// spreadsheet's day number. With no zone it is in UTC, whatever the machine's.
func Time(cell string) (time.Time, error) {
	cell = strings.TrimSpace(cell)
	switch m := readTimeOrCount(cell); {
	case !m.valid():
		return time.Time{}, fmt.Errorf("%.40q is not a time: write it as in 2024-01-31 14:30:00", cell)
	case m.ambiguous():
		return time.Time{}, m.ambiguity(cell)
	case m.dayFirst.IsZero():
		return m.monthFirst, nil
	default:
		return m.dayFirst, nil
	}
}

// Times parses a column as [Time] does, except that one cell such as
// 31/01/2024 settles the order of day and month for all. Missing cells are the
// zero time. A time of day alone is on 1970-01-01, so that it adds to a date.
func (t *Table) Times(column int) ([]time.Time, error) {
	moments := make([]moment, t.Len())
	day, month := true, true // Which orders fit every cell so far.
	for row := range moments {
		cell := t.Cell(row, column)
		if Missing(cell) {
			continue
		}
		m := readTimeOrCount(cell)
		if day, month = day && !m.dayFirst.IsZero(), month && !m.monthFirst.IsZero(); !day && !month {
			return nil, t.Errorf(row, "%.40q in column %s is not a time, or not in the order of those above it: write it as in 2024-01-31 14:30:00", cell, t.Header[column])
		}
		moments[row] = m
	}
	if row := slices.IndexFunc(moments, moment.ambiguous); day && month && row >= 0 {
		return nil, t.Errorf(row, "in column %s, %w", t.Header[column], moments[row].ambiguity(t.Cell(row, column)))
	}
	times := make([]time.Time, len(moments))
	for row, m := range moments {
		if times[row] = m.monthFirst; day {
			times[row] = m.dayFirst
		}
	}
	return times, nil
}
