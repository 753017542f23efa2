package table

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Small devices and Windows have no database of zones.
)

var (
	offsetText = regexp.MustCompile(`^(?:Z|UTC|GMT)?(?: ?([-+])(\d\d?)(?::?([0-5]\d))?)?$`)
	// zoneInText matches UTC with or without an offset, an offset alone, or a zone's name.
	zoneInText = regexp.MustCompile(`(?i:(?:^|[^a-z])((?:utc|gmt)(?: ?[-+]\d\d?(?::?\d\d)?)?)(?:$|[^a-z\d]))` +
		`|[ (\[]([-+]\d\d:\d\d)|\b((?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/[\w/-]+)`)
	aboutZone = regexp.MustCompile(`(?i)time[ _]?zone`)
)

// parseOffset reads UTC, +01:00 or GMT-5 as the time that a zone is ahead of UTC.
func parseOffset(text string) (east time.Duration, ok bool) {
	const mostHours = 14
	match := offsetText.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	hours, _ := strconv.Atoi(match[2]) // A part that is left out is 0.
	minutes, _ := strconv.Atoi(match[3])
	east = time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
	if match[1] == "-" {
		east = -east
	}
	return east, hours <= mostHours
}

// Zone finds a time zone by its name, such as Europe/Berlin, or by its offset
// from UTC, such as +08:00. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	if east, ok := parseOffset(strings.ToUpper(name)); ok {
		return time.FixedZone(name, int(east.Seconds())), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // Local would differ from one machine to the next.
		return nil, fmt.Errorf("%q is not a time zone: write it as in Europe/Berlin, UTC or +08:00", name)
	}
	return zone, nil
}

// Zone returns the zone that the file gives for a column's times, or nil. It may do so
// in the column's name, as "Time, GMT-05:00" and "time_utc" do, in the units under that,
// or in a title that has the words "time zone".
func (t *Table) Zone(column int) *time.Location {
	texts := []string{t.Header[column]}
	for _, row := range t.units {
		if column < len(row.cells) {
			texts = append(texts, row.cells[column])
		}
	}
	for _, row := range t.titles {
		if line := strings.Join(row.cells, " "); aboutZone.MatchString(line) {
			texts = append(texts, line[aboutZone.FindStringIndex(line)[1]:])
		}
	}
	for _, text := range texts {
		if match := zoneInText.FindStringSubmatch(typography.Replace(text)); match != nil {
			zone, _ := Zone(strings.Join(match[1:], "")) // One that does not exist gives nil.
			return zone
		}
	}
	return nil
}

// In returns the moment of a stamp whose clock, unless it is zoned, is in zone.
// The hour that is repeated when daylight saving ends gives two moments, and In
// takes the one that is nearer to near.
func (s Stamp) In(zone *time.Location, near time.Time) time.Time {
	first, last := s.moments(zone)
	if last.Sub(near).Abs() < first.Sub(near).Abs() {
		return last
	}
	return first
}

// moments returns the first and the last moment at which zone's clocks showed the
// stamp. They differ only in a repeated hour.
func (s Stamp) moments(zone *time.Location) (first, last time.Time) {
	if s.Zoned || s.Time.IsZero() {
		return s.Time, s.Time
	}
	offset := func(t time.Time) time.Duration {
		_, east := t.In(zone).Zone()
		return time.Duration(east) * time.Second
	}
	before, after := offset(s.Time.Add(-24*time.Hour)), offset(s.Time.Add(24*time.Hour))
	first, last = s.Time.Add(-before), s.Time.Add(-after)
	switch {
	case offset(last) != after:
		return first, first
	case offset(first) != before:
		return last, last
	}
	return first, last
}

// Moments returns the moments of a log's stamps, as [Stamp.In] does. The order of
// the rows, oldest or newest first, tells the two passes of a repeated hour apart.
func Moments(stamps []Stamp, zone *time.Location) []time.Time {
	times := make([]time.Time, len(stamps))
	var previous time.Time
	var step time.Duration // from the row before the previous one
	for _, row := range OldestFirst(stamps) {
		first, last := stamps[row].moments(zone)
		if first.IsZero() {
			continue
		}
		// An hourly log does not step back. It shows the same time twice.
		twice := first.Equal(previous) && step >= last.Sub(first)
		wentBack := first.Before(previous) && !last.Before(previous)
		times[row] = first
		if twice || wentBack {
			times[row] = last
		}
		previous, step = times[row], times[row].Sub(previous)
	}
	return times
}

// OldestFirst returns a log's rows in the order in which they were written: from
// the top, or from the bottom if most rows are older than the one above them.
func OldestFirst(stamps []Stamp) []int {
	trend := 0
	for row := 1; row < len(stamps); row++ {
		trend += stamps[row].Time.Compare(stamps[row-1].Time)
	}
	rows := make([]int, len(stamps))
	for i := range rows {
		rows[i] = i
		if trend < 0 {
			rows[i] = len(rows) - 1 - i
		}
	}
	return rows
}
