// Package timeline says when each row of a table was measured, and pairs the rows
// of two tables that were measured together.
//
// It is given times that are already parsed. It reads no file and no cell.
package timeline

import (
	"cmp"
	"math"
	"slices"
	"time"

	"patchwork/dataset/table"
)

// A Kind is what a timeline's times mean.
type Kind int

// The kinds of timeline, from the one that says least.
const (
	Counted    Kind = iota // steps or elapsed time, in the file's own unit
	TimesOfDay             // milliseconds since a midnight, with no date
	Local                  // what a clock in an unknown zone showed, as Unix milliseconds
	Zoned                  // Unix milliseconds
)

// Lengths of time, in a timeline's milliseconds.
const (
	Minute = 60_000.0
	Hour   = 60 * Minute
	Day    = 24 * Hour
)

// A Timeline is the time of each row of a table.
type Timeline struct {
	Kind Kind
	// Times has a time for each row, or NaN.
	Times []float64
	// Step is the usual time from one row to the next, or 0 if there is none.
	Step float64

	stamps  []table.Stamp
	zone    *time.Location
	written []int    // the rows in the order in which the logger wrote them
	repeats []repeat // of a Local timeline
}

// A repeat is where a local clock went back by an hour, as daylight saving ended.
type repeat struct {
	time  float64 // of the first row after the change
	place int     // of that row in written
}

// New returns the timeline of a column of stamps. Those that name no zone are in
// zone, which is nil if it is unknown.
func New(stamps []table.Stamp, zone *time.Location) *Timeline {
	l := &Timeline{Kind: Local, stamps: stamps, zone: zone, written: table.OldestFirst(stamps)}
	dated := func(s table.Stamp) bool { return !s.Time.IsZero() && math.Abs(float64(s.Time.UnixMilli())) >= 2*Day }
	switch {
	case !slices.ContainsFunc(stamps, dated):
		l.Kind, zone = TimesOfDay, nil
	case zone != nil || slices.ContainsFunc(stamps, func(s table.Stamp) bool { return s.Zoned }):
		l.Kind = Zoned
	}
	l.Times = make([]float64, len(stamps))
	for row, t := range table.Moments(stamps, cmp.Or(zone, time.UTC)) {
		l.Times[row] = float64(t.UnixMicro()) / 1000
		if t.IsZero() {
			l.Times[row] = math.NaN()
		}
	}
	l.Step = usualStep(l.Distinct())
	if l.Kind == Local {
		l.repeats = l.findRepeats()
	}
	return l
}

// Count returns the timeline of a column of steps or elapsed times.
func Count(counts []float64) *Timeline {
	l := &Timeline{Kind: Counted, Times: counts, written: make([]int, len(counts))}
	for row := range counts {
		l.written[row] = row
	}
	l.Step = usualStep(l.Distinct())
	return l
}

// Pick returns the timeline of some of the rows.
func (l *Timeline) Pick(rows []int) *Timeline {
	if l.Kind == Counted {
		return Count(pick(l.Times, rows))
	}
	return New(pick(l.stamps, rows), l.zone)
}

func pick[T any](all []T, rows []int) []T {
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = all[row]
	}
	return picked
}

// Dated reports whether the times have dates.
func (l *Timeline) Dated() bool { return l.Kind >= Local }

// NewestFirst reports whether the rows were written from the bottom up.
func (l *Timeline) NewestFirst() bool { return len(l.written) > 0 && l.written[0] > 0 }

// Distinct returns the distinct times, in order.
func (l *Timeline) Distinct() []float64 {
	times := slices.DeleteFunc(slices.Clone(l.Times), math.IsNaN)
	slices.Sort(times)
	return slices.Compact(times)
}

func usualStep(times []float64) float64 {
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

// Regular reports whether most rows come a step apart, give or take a quarter.
func (l *Timeline) Regular() bool {
	times, near := l.Distinct(), 0
	for i := 1; i < len(times); i++ {
		if math.Abs(times[i]-times[i-1]-l.Step) <= l.Step/4 {
			near++
		}
	}
	return 2*near > len(times)
}

// findRepeats finds where an otherwise ordered log goes back by an hour. A log that
// does so more than once a year, or in any other way, is merely out of order.
func (l *Timeline) findRepeats() []repeat {
	var repeats []repeat
	previous := math.Inf(-1)
	for place, row := range l.written {
		t := l.Times[row]
		if math.IsNaN(t) {
			continue
		}
		back := previous - t
		previous = t
		byAnHour := back >= 0 && back <= Hour && l.Step <= Hour && back+l.Step >= 45*Minute
		tooSoon := len(repeats) > 0 && t-repeats[len(repeats)-1].time < 300*Day
		switch {
		case byAnHour && !tooSoon:
			repeats = append(repeats, repeat{t, place})
		case byAnHour || back > 0:
			return nil
		}
	}
	return repeats
}

// unfold returns the times as a clock would have shown them that did not go back
// at the given repeats.
func (l *Timeline) unfold(repeats []repeat) []float64 {
	times := slices.Clone(l.Times)
	for _, r := range repeats {
		for _, row := range l.written[r.place:] {
			times[row] += Hour
		}
	}
	return times
}

// Elapsed returns a time for each row that never goes back for daylight saving.
func (l *Timeline) Elapsed() []float64 { return l.unfold(l.repeats) }

// Ordered reports whether the rows are in time order, oldest or newest first.
func (l *Timeline) Ordered() bool {
	return slices.IsSorted(slices.DeleteFunc(pick(l.Elapsed(), l.written), math.IsNaN))
}

// Order returns the rows sorted by time. A row with no time stays after the one
// that was written before it. Times of day with no date are not sorted.
func (l *Timeline) Order() []int {
	rows := slices.Clone(l.written)
	if l.Kind == TimesOfDay {
		return rows
	}
	times := l.Elapsed()
	for i := 1; i < len(rows); i++ {
		if math.IsNaN(times[rows[i]]) {
			times[rows[i]] = times[rows[i-1]]
		}
	}
	slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	return rows
}
