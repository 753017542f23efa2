package table

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Stamp is a time as a cell spells it.
type Stamp struct {
	// Time is the moment if the stamp is zoned. Otherwise it is what the local
	// clock showed, labelled as UTC. It is zero for a cell with no value.
	Time time.Time
	// Zoned says that the cell gave its offset from UTC, or was Unix time.
	Zoned bool
}

// A DateOrder says how to read a date such as 01/02/2024.
type DateOrder string

// These are the orders of a date whose year comes last.
const (
	DayFirst   DateOrder = "day-first"
	MonthFirst DateOrder = "month-first"
)

// ErrDateOrder ends the error for a date that could be in either [DateOrder].
var ErrDateOrder = errors.New("write dates year first, as in 2024-01-31")

var (
	// The name of a column may give the order, as "Date (MM/DD/YYYY)" does.
	dayFirstName   = regexp.MustCompile(`(?i)dd[-/.]mm[-/.]yy`)
	monthFirstName = regexp.MustCompile(`(?i)mm[-/.]dd[-/.]yy`)
	// clockAtEnd matches a time of day and its zone at the end of a cell. The time
	// may have dots for colons only after a date, since 10.03.04 alone is a date.
	clockAtEnd = regexp.MustCompile(`(?:(?:^|[T _,]+)(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?)` +
		`|[T _]+(\d{1,2}\.\d\d(?:\.\d\d)?))` +
		`( ?[AP]M)? ?(Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?)?( UTC)?$`)
	dottedDate = regexp.MustCompile(`^\d{1,2}\.\d{1,2}\.`)
	endOfDay   = regexp.MustCompile(`^24:00(:00([.,]0+)?)?$`)

	// Whole stamps are what loggers, file names, date(1), web servers and cameras write.
	zonedStamps = []string{
		time.RFC3339, "20060102T150405Z0700", "Mon Jan _2 15:04:05 UTC 2006", "02/Jan/2006:15:04:05 -0700",
	}
	localStamps = []string{
		time.DateTime, "20060102150405", "200601021504", "20060102T150405", "20060102_150405",
		"2006-01-02_15-04-05", time.ANSIC, "2006:01:02 15:04:05",
	}
	// Dates are matched once their parts are joined by hyphens.
	plainDates = []string{
		"2006-1-2", "20060102", "2-Jan-2006", "2-January-2006", "Jan-2-2006", "January-2-2006", "2-Jan-06",
		"Mon-2-Jan-2006",
	}
	dayFirstDates   = []string{"2-1-2006", "2-1-06"}
	monthFirstDates = []string{"1-2-2006", "1-2-06"}
	clocks          = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
)

// A moment is a cell's time if the day comes first, and if the month does. Each
// is zero where the cell cannot be read that way.
type moment struct {
	dayFirst, monthFirst time.Time
	zoned                bool
}

func (m moment) valid() bool { return !m.dayFirst.IsZero() || !m.monthFirst.IsZero() }

func (m moment) ambiguous() bool {
	return !m.dayFirst.IsZero() && !m.monthFirst.IsZero() && !m.dayFirst.Equal(m.monthFirst)
}

func (m moment) ambiguity(cell string) error {
	const layout = "2 January"
	return fmt.Errorf("%q could be %s or %s: %w",
		cell, m.dayFirst.Format(layout), m.monthFirst.Format(layout), ErrDateOrder)
}

func (m moment) stamp(dayFirst bool) Stamp {
	if dayFirst {
		return Stamp{m.dayFirst, m.zoned}
	}
	return Stamp{m.monthFirst, m.zoned}
}

// spelledTime reads a date, a time of day or both.
func spelledTime(cell string) moment {
	if t, ok := parseAny(cell, localStamps); ok {
		return moment{t, t, false}
	}
	if t, ok := parseAny(cell, zonedStamps); ok {
		return moment{t.UTC(), t.UTC(), true}
	}
	date, clock, ok := cutClock(strings.ToUpper(typography.Replace(cell)))
	if !ok {
		return moment{}
	}
	dotted := dottedDate.MatchString(date)
	parts := strings.FieldsFunc(date, func(r rune) bool { return strings.ContainsRune("-/., ", r) })
	on := func(layouts []string) time.Time {
		day, ok := parseAny(strings.Join(parts, "-"), layouts)
		if !ok {
			return time.Time{}
		}
		return day.Add(clock.Time.Sub(time.Unix(0, 0)))
	}
	if t := on(plainDates); !t.IsZero() {
		return moment{t, t, clock.Zoned}
	}
	if dotted { // Nobody writes the month first with dots.
		return moment{dayFirst: on(dayFirstDates), zoned: clock.Zoned}
	}
	return moment{on(dayFirstDates), on(monthFirstDates), clock.Zoned}
}

// cutClock splits a cell into its date and its time of day, which it puts on the
// first day of 1970. A cell with no date is on that day too.
func cutClock(cell string) (date string, clock Stamp, ok bool) {
	clock.Time = time.Unix(0, 0).UTC()
	match := clockAtEnd.FindStringSubmatch(cell)
	if match == nil {
		return cell, clock, true
	}
	text := match[1] + strings.ReplaceAll(match[2], ".", ":") + strings.TrimSpace(match[3])
	if endOfDay.MatchString(text) {
		text, clock.Time = "00:00", clock.Time.AddDate(0, 0, 1)
	}
	t, ok := parseAny(text, clocks)
	clock.Time = clock.Time.Add(t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)))
	if zone := match[4]; zone != "" {
		east, known := parseOffset(zone)
		clock = Stamp{clock.Time.Add(-east), true}
		ok = ok && known
	}
	date = strings.TrimSuffix(cell, match[0])
	if date == "" {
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
	if v >= 30_000 && v < 60_000 {
		t := time.Unix(int64(math.Round((v-unixDay)*24*60*60)), 0).UTC()
		return moment{t, t, false}
	}
	for perSecond := 1.0; perSecond <= 1e9; perSecond *= 1000 {
		if seconds := v / perSecond; seconds >= 1e8 && seconds < 1e10 {
			t := time.UnixMicro(int64(math.Round(v * (1e6 / perSecond)))).UTC()
			return moment{t, t, true}
		}
	}
	return moment{}
}

func readMoment(cell string) moment {
	m := spelledTime(cell)
	if m.valid() {
		return m
	}
	v, err := Number(cell)
	if err != nil {
		return moment{}
	}
	return countedTime(v)
}

// IsTime reports whether a cell spells out a date, a time of day or both. A
// bare number does not, though [ParseStamp] may be able to read it.
func IsTime(cell string) bool { return !IsNumber(cell) && spelledTime(cell).valid() }

// ParseStamp parses a lone cell: a date with an optional time of day, Unix time,
// or a spreadsheet's day number. A time of day alone is on 1970-01-01.
func ParseStamp(cell string) (Stamp, error) {
	cell = strings.TrimSpace(cell)
	m := readMoment(cell)
	switch {
	case !m.valid():
		return Stamp{}, fmt.Errorf("%.40q is not a time: write it as in 2024-01-31 14:30:00", cell)
	case m.ambiguous():
		return Stamp{}, m.ambiguity(cell)
	}
	return m.stamp(!m.dayFirst.IsZero()), nil
}

// Time is [ParseStamp] for a cell that is in UTC unless it names a zone.
func Time(cell string) (time.Time, error) {
	stamp, err := ParseStamp(cell)
	return stamp.Time, err
}

// Stamps parses a column as [ParseStamp] does, except that one cell such as
// 31/01/2024 settles the order of day and month for all.
func (t *Table) Stamps(column int) ([]Stamp, error) {
	moments := make([]moment, t.Len())
	dayFirst, monthFirst := true, true // which orders fit every cell so far
	for row := range moments {
		cell := t.Cell(row, column)
		if Missing(cell) {
			continue
		}
		moments[row] = readMoment(cell)
		dayFirst = dayFirst && !moments[row].dayFirst.IsZero()
		monthFirst = monthFirst && !moments[row].monthFirst.IsZero()
		if !dayFirst && !monthFirst {
			return nil, t.badCell(row, column,
				"is not a time, or not in the order of those above it: write it as in 2024-01-31 14:30:00")
		}
	}
	name, doubtful := t.Header[column], slices.IndexFunc(moments, moment.ambiguous)
	switch {
	case !dayFirst || !monthFirst || doubtful < 0 || dayFirstName.MatchString(name):
	case monthFirstName.MatchString(name) || t.hints.Dates == MonthFirst:
		dayFirst = false
	case t.hints.Dates != DayFirst:
		return nil, t.Errorf(doubtful, "in column %s, %w", name, moments[doubtful].ambiguity(t.Cell(doubtful, column)))
	}
	stamps := make([]Stamp, len(moments))
	for row, m := range moments {
		stamps[row] = m.stamp(dayFirst)
	}
	return stamps, nil
}

// Times returns the moments of a column's [Table.Stamps]. A stamp with no zone
// is in the one that [Table.Zone] gives, or else in zone.
func (t *Table) Times(column int, zone *time.Location) ([]time.Time, error) {
	stamps, err := t.Stamps(column)
	return Moments(stamps, cmp.Or(t.Zone(column), zone)), err
}
