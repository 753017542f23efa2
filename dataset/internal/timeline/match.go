package timeline

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"
)

// A search looks up one timeline's rows by the times of another's.
type search struct {
	times  []float64 // by row of the timeline that is searched
	order  []int     // its rows that have a time, in time order
	wanted []float64 // by row of the other timeline
}

// newSearch unfolds the hours that both timelines repeat, so that each pass of such
// an hour meets its own.
func newSearch(l, to *Timeline) search {
	s := search{times: l.unfold(l.sharedRepeats(to)), wanted: to.unfold(to.sharedRepeats(l))}
	s.order = slices.DeleteFunc(slices.Clone(l.written), func(row int) bool { return math.IsNaN(s.times[row]) })
	slices.SortStableFunc(s.order, func(a, b int) int { return cmp.Compare(s.times[a], s.times[b]) })
	return s
}

func (l *Timeline) sharedRepeats(other *Timeline) []repeat {
	return slices.DeleteFunc(slices.Clone(l.repeats), func(r repeat) bool { return !other.repeatsAt(r.time) })
}

func (l *Timeline) repeatsAt(t float64) bool {
	return slices.ContainsFunc(l.repeats, func(r repeat) bool { return math.Abs(r.time-t) < Hour })
}

// Nearest returns, for each row of another timeline, the row of this one that is
// nearest in time. It is -1 if none is less than reach away, or at the very same time.
func (l *Timeline) Nearest(to *Timeline, reach float64) []int {
	s := newSearch(l, to)
	rows := slices.Repeat([]int{-1}, len(s.wanted))
	for i, t := range s.wanted {
		after := sort.Search(len(s.order), func(at int) bool { return s.times[s.order[at]] >= t })
		nearest := reach
		for _, row := range s.order[max(0, after-1):min(len(s.order), after+1)] {
			if distance := math.Abs(s.times[row] - t); distance < nearest || distance == 0 {
				rows[i], nearest = row, distance
			}
		}
	}
	return rows
}

// Latest returns, for each row of another timeline, the last row of this one that is
// not after it, or -1.
func (l *Timeline) Latest(to *Timeline) []int {
	s := newSearch(l, to)
	rows := slices.Repeat([]int{-1}, len(s.wanted))
	for i, t := range s.wanted {
		after := sort.Search(len(s.order), func(at int) bool { return s.times[s.order[at]] > t })
		if after > 0 && !math.IsNaN(t) {
			rows[i] = s.order[after-1]
		}
	}
	return rows
}

// Clashes marks the rows that share their time with a row that differs from them.
// The two passes of a repeated hour are different times only if the other timeline
// repeats that hour too, since otherwise nothing says which pass is meant.
func (l *Timeline) Clashes(other *Timeline, differ func(a, b int) bool) []bool {
	s := newSearch(l, other)
	clashes := make([]bool, len(s.times))
	for first, end := 0, 0; first < len(s.order); first = end {
		for end < len(s.order) && s.times[s.order[end]] == s.times[s.order[first]] {
			end++
		}
		group := s.order[first:end]
		if slices.ContainsFunc(group[1:], func(row int) bool { return differ(group[0], row) }) {
			for _, row := range group {
				clashes[row] = true
			}
		}
	}
	return clashes
}

// ChangesAlone finds a night on which this timeline's clock went back for the end of
// daylight saving, while the other's ran on through that hour. From then on, or until
// then, the two clocks are an hour apart.
func (l *Timeline) ChangesAlone(other *Timeline) (night time.Time, found bool) {
	for _, r := range l.repeats {
		night = time.UnixMilli(int64(r.time)).UTC()
		inSeason := slices.Contains([]time.Month{time.March, time.April, time.October, time.November}, night.Month())
		changeNight := inSeason && night.Weekday() == time.Sunday && night.Hour() <= 3
		ranOn := slices.ContainsFunc(other.Times, func(t float64) bool { return t >= r.time && t < r.time+Hour })
		// A log with more than an hour between rows cannot show that it went back.
		visible := other.Step <= Hour
		if changeNight && ranOn && visible && !other.repeatsAt(r.time) {
			return night, true
		}
	}
	return time.Time{}, false
}
