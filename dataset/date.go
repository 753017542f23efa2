package dataset

import (
	"math"
	"regexp"
	"slices"
	"time"

	"patchwork/dataset/table"
)

// These match the [table.Key] of a column that holds one part of a date.
var (
	yearName      = regexp.MustCompile(`^#?(yy|yyyy|yr|year)$`)
	monthName     = regexp.MustCompile(`^(mm|mo|mon|month)$`)
	dayName       = regexp.MustCompile(`^(dd|dy|da|day)$`)
	dayOfYearName = regexp.MustCompile(`^(doy|jday|day_?of_?year|julian(_?day)?)$`)
)

// findDateParts returns the columns of a date that is written in parts: the year, and then
// the month and day, or the day of the year. The rows must be in the order of those dates,
// or they are not a log.
func findDateParts(free []field) []field {
	for _, names := range [][]*regexp.Regexp{{yearName, monthName, dayName}, {yearName, dayOfYearName}} {
		var parts []field
		for _, name := range names {
			if i := slices.IndexFunc(free, func(f field) bool { return name.MatchString(f.key()) }); i >= 0 {
				parts = append(parts, free[i])
			}
		}
		if len(parts) < len(names) {
			continue
		}
		dates, rest, err := readDate(parts)
		if err == nil && len(rest) == 0 && nearlySorted(dates) {
			return parts
		}
	}
	return nil
}

// readDate reads the date that the first of some columns hold, and returns the rest of
// the columns. The date is in one column, or in parts as [findDateParts] gives them.
func readDate(fields []field) (dates []table.Stamp, rest []field, err error) {
	first := fields[0]
	isYear := func(cell string) bool { return len(cell) <= 4 && table.IsNumber(cell) }
	if len(fields) == 1 || !first.mostly(isYear) {
		dates, err = first.Stamps(first.column)
		return dates, fields[1:], err
	}
	count := 3
	if len(fields) == 2 || dayOfYearName.MatchString(fields[1].key()) {
		count = 2
	}
	parts := make([][]float64, count)
	for i, f := range fields[:count] {
		parts[i], err = f.Numbers(f.column)
		if err != nil {
			return nil, nil, err
		}
	}
	dates = make([]table.Stamp, first.Len())
	for row := range dates {
		year, month, day := parts[0][row], 1.0, parts[count-1][row]
		if count == 3 {
			month = parts[1][row]
		}
		if math.IsNaN(year + month + day) {
			continue
		}
		date := time.Date(fullYear(int(year)), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
		if date.Year() != fullYear(int(year)) || (count == 3 && date.Day() != int(day)) {
			return nil, nil, first.Errorf(row, "columns %s to %s do not make a date: "+
				"correct the row, or give `time` the year, month and day in that order",
				first.name(), fields[count-1].name())
		}
		dates[row].Time = date
	}
	return dates, fields[count:], nil
}

// fullYear completes a year of two digits, as package time does.
func fullYear(year int) int {
	switch {
	case year < 69:
		return 2000 + year
	case year < 100:
		return 1900 + year
	}
	return year
}
