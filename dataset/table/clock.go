package table

import (
	"math"
	"regexp"
	"strings"
	"time"
)

// pointClock matches 18.30, which may be hours and minutes or a decimal number of hours.
var pointClock = regexp.MustCompile(`^\d\d?[.,][0-5]\d$`)

// Clocks parses a column as times of day, which it puts on 1970-01-01. It takes 18:30,
// 6:30 PM, 18.30.00 and 24:00, and numbers: 1830, 183000, 18.30, hours, and a
// spreadsheet's fractions of a day. A missing cell gives the zero stamp.
func (t *Table) Clocks(column int) ([]Stamp, error) {
	stamps := make([]Stamp, t.Len())
	fromNumber, numbers := t.clockNumbers(column)
	for row := range stamps {
		cell := t.Cell(row, column)
		if Missing(cell) {
			continue
		}
		var ok bool
		if numbers != nil {
			var since time.Duration
			since, ok = fromNumber(numbers[row])
			stamps[row].Time = time.Unix(0, 0).UTC().Add(since)
		} else {
			var date string
			date, stamps[row], ok = cutClock("1 " + strings.ToUpper(typography.Replace(cell)))
			ok = ok && date == "1"
		}
		if !ok {
			return nil, t.badCell(row, column, "is not a time of day: write it as in 14:30:00")
		}
	}
	return stamps, nil
}

// clockNumbers returns a column's numbers, and how they tell the time since midnight.
// The numbers are nil if the column holds text.
func (t *Table) clockNumbers(column int) (func(float64) (time.Duration, bool), []float64) {
	numbers, err := t.Numbers(column)
	if err != nil {
		return nil, nil
	}
	largest, whole, pointed, quarters := 0.0, true, true, true
	for row, v := range numbers {
		if !math.IsNaN(v) {
			largest = max(largest, v)
			whole = whole && v == math.Trunc(v)
			quarters = quarters && 4*v == math.Trunc(4*v)
			pointed = pointed && pointClock.MatchString(t.Cell(row, column))
		}
	}
	switch {
	case pointed && !quarters:
		return func(v float64) (time.Duration, bool) { return digitClock(math.Round(v*100) * 100) }, numbers
	case !whole && largest <= 1:
		return func(v float64) (time.Duration, bool) { return hourClock(24 * v) }, numbers
	case !whole || largest <= 24:
		return hourClock, numbers
	case largest <= 2400:
		return func(v float64) (time.Duration, bool) { return digitClock(v * 100) }, numbers
	}
	return digitClock, numbers
}

func hourClock(hours float64) (time.Duration, bool) {
	return time.Duration(math.Round(hours*3600)) * time.Second, hours >= 0 && hours <= 24
}

// digitClock reads a number whose digits are HHMMSS.
func digitClock(v float64) (time.Duration, bool) {
	n := time.Duration(v)
	hours, minutes, seconds := n/10000, n/100%100, n%100
	valid := v >= 0 && v <= 240000 && minutes < 60 && seconds < 60
	return hours*time.Hour + minutes*time.Minute + seconds*time.Second, valid
}
