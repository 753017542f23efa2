package dataset

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"time"
)

// The reasons to take a column for a record of which row this is, not a reading.
const (
	isTime    = "time"
	isID      = "an id"
	isCounter = "a row number or id"
	isOneWay  = "goes one way, as a clock or a counter does"
)

// numbered lists the words after which "no" means a number. After "sensor" it may mean nitric oxide.
const numbered = `record|customer|client|patient|employee|account|order|invoice|ticket|case`

var (
	// idName matches Id, row_number, sensor_id, userID, S.No, and what R and pandas
	// call an index. It spares heat_index, humid and NO, the gas.
	idName = regexp.MustCompile(`(?i)^(id|idx|index|level_0|row|row[ _.]?(id|no|num|number|names?)` +
		`|no\.|(?-i:No)|nr\.?|#|uuid|guid|\.\.\.1|unnamed: 0(\.\d+)?)$` +
		`|^(s|sl|sr|serial|seq|sequence|line|` + numbered + `)[ _.-]*(no|nr|num|number|#)\.?$` +
		`|^(device|node|sensor|station|user|sample|session|msg|message|` + numbered + `)id$` +
		`|[ _.-](id|uuid)$|^id[ _.-]|(?-i:[a-z]I[Dd]$)`)
	// elapsedName matches the key of a column that is a clock if it rises, and otherwise a duration.
	elapsedName = regexp.MustCompile(`(^|_)(uptime|elapsed|millis|micros|ticks?` +
		`|seconds|secs?|minutes|hours|days?|steps?)($|[_(\[])`)
	// timeLike matches text with a time of day or a month in it, in any spelling.
	timeLike = regexp.MustCompile(`(^|[^\d:])\d\d?:[0-5]\d($|[^\d:]|:[0-5]\d($|[^:]))` +
		`|^(19|20)\d\d[-/](0[1-9]|1[0-2]|W\d\d)($|\D)`)
)

// bookkeeping returns the reason why a field only tells its rows apart, if it
// does. A model would learn from it when things happened, and not why.
func (f field) bookkeeping(numeric bool) string {
	switch {
	case f.tellsTime():
		return isTime
	case idName.MatchString(f.name()):
		return isID
	case !numeric && f.mostly(timeLike.MatchString):
		return isTime
	case !numeric:
		return ""
	}
	values, _ := f.Numbers(f.column) // a bad cell is reported when the column is read
	if f.clock != nil && values != nil && f.clock.NewestFirst() {
		slices.Reverse(values)
	}
	values = slices.DeleteFunc(values, math.IsNaN)
	const enough = 20 // values, for a pattern to be no accident
	switch {
	case len(values) < enough:
		return ""
	case areTimes(values):
		return isTime
	case numberRows(values):
		return isCounter
	case goOneWay(values, elapsedName.MatchString(f.key())):
		return isOneWay
	}
	return ""
}

func all(values []float64, test func(float64) bool) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !test(v) })
}

func isWhole(v float64) bool { return v == math.Trunc(v) }

// areTimes recognises, in any order, Unix times of these decades in one unit,
// and dates written as 20240131.
func areTimes(values []float64) bool {
	const from, to = 1.26e9, 2.2e9 // 2010 and 2040
	for unit := 1.0; unit <= 1e9; unit *= 1000 {
		if all(values, func(v float64) bool { return v >= from*unit && v < to*unit }) {
			return true
		}
	}
	return all(values, func(v float64) bool {
		if !isWhole(v) || v < 1900e4 || v > 2100e4 {
			return false
		}
		year, month, day := int(v)/10000, time.Month(int(v)/100%100), int(v)%100
		date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		return date.Month() == month && date.Day() == day
	})
}

// numberRows recognises whole numbers that hardly repeat and are in order, or
// leave few numbers out, or are all as long as a serial number.
func numberRows(values []float64) bool {
	if !all(values, isWhole) {
		return false
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(values)))
	least, most := sorted[0], sorted[len(sorted)-1]
	dense, long := most-least < 2*float64(len(values)), least >= 1e9 && most < 10*least
	return 100*len(sorted) >= 99*len(values) && (dense || long || monotonic(values))
}

// goOneWay recognises what rises, or falls, from most rows to the next, but for
// a rare restart. A file may be sorted by a real reading, so one that changes
// less often counts only if it is named as a clock.
func goOneWay(values []float64, named bool) bool {
	rises, falls := 0, 0
	for i, v := range values[1:] {
		if v > values[i] {
			rises++
		} else if v < values[i] {
			falls++
		}
	}
	const oneIn = 100
	changes := rises + falls
	if named {
		return changes > 1 && oneIn*falls <= changes
	}
	return changes >= oneIn && 2*changes >= len(values) && oneIn*min(rises, falls) <= changes
}

// monotonic reports whether values are sorted, up or down.
func monotonic(values []float64) bool {
	return slices.IsSorted(values) || slices.IsSortedFunc(values, func(a, b float64) int { return cmp.Compare(b, a) })
}
