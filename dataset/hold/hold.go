// Package hold decides for how long a column's last value stands for the windows after it.
//
// Silence means two things. A sensor that reports in every window has died, and its value must
// not stand. A sensor that is slower than the window, or that reports only changes, is saying that
// its value still holds. The package tells the two apart by how each column has reported so far.
// Files and live inputs both use it. It reads no clock, and its times are in microseconds.
package hold

import (
	"math"
	"math/bits"
	"slices"

	"patchwork/internal/readings"
)

const (
	// A column is judged by its last remembered reports. More would be steadier, and
	// slower to follow a sensor that has been set up differently.
	remembered = 16
	// A column that rests in training needs provingReports reports in successive windows to count as
	// reporting in each, and a switch must repeat itself. A column that never rests needs slowReports late
	// ones to count as slow. With fewer, a spell of changes would pass for a timer, and an outage for slowness.
	provingReports, slowReports = 8, 3
	// A value stands for silenceFactor times the column's usual silence, or restFactor times its longest
	// rest. Higher factors keep a quiet sensor heard for longer, and a dead one too.
	silenceFactor, restFactor = 3, 4
	// With no training rows, a switch is taken to rest for switchRest, and any other column for otherRest windows.
	switchRest = 6 * hour
	otherRest  = 15
	// No value stands for longer than longest.
	longest = 7 * 24 * hour
	hour    = int64(3600e6)
)

// UnknownRest is the rest of a column that has no training rows.
const UnknownRest = -1

// Column is what is known of one column's reports. The zero Column has had none.
type Column struct {
	Known bool `cbor:"1,keyasint,omitempty"`
	// Value is the newest value, and Seen its time.
	Value float32 `cbor:"2,keyasint,omitempty"`
	Seen  int64   `cbor:"3,keyasint,omitempty"`
	// Silences has the time before the first report in each of the last windows that had one.
	Silences []int64 `cbor:"4,keyasint,omitempty"`
	// Repeats has a bit for each of those reports, which is set if it brought no news.
	Repeats uint16 `cbor:"5,keyasint,omitempty"`
	// Measures says that some value was neither 0 nor 1, so the column is no switch.
	Measures bool `cbor:"6,keyasint,omitempty"`
}

// Report takes a value, unless the column has a newer one. A repeat is a report in which nothing changed,
// in this column or in any other that came with it. A column that gives the same value in successive
// windows repeats itself whatever the others do.
func (c *Column) Report(time int64, value float32, repeat bool, window int64) {
	if c.Known && time < c.Seen {
		return
	}
	if c.Known && time/window != c.Seen/window {
		c.Silences = append(c.Silences[max(0, len(c.Silences)-remembered+1):], time-c.Seen)
		c.Repeats <<= 1
		if repeat || (value == c.Value && successive(time-c.Seen, window)) {
			c.Repeats++
		}
	}
	c.Known, c.Value, c.Seen = true, value, time
	c.Measures = c.Measures || (value != 0 && value != 1)
}

// Limit returns for how long after it was seen the value stands. rest is as [Rests] gives it, or [UnknownRest].
func (c *Column) Limit(window, rest int64) int64 {
	if rest == UnknownRest && !c.Measures {
		rest = switchRest
	}
	var usual, worst int64
	reports, repeats := len(c.Silences), bits.OnesCount16(c.Repeats)
	if reports > 0 {
		var buffer [remembered]int64
		sorted := append(buffer[:0], c.Silences...)
		slices.Sort(sorted)
		usual, worst = sorted[reports*3/4], sorted[reports-1]
	}
	onTimer := repeats > 0 && 4*repeats >= reports
	eachWindow := reports > 0 && successive(usual, window)
	switch {
	case eachWindow && (onTimer || rest <= 0 || (reports >= provingReports && c.Measures)):
		return 0
	case (onTimer || rest == 0) && reports < slowReports:
		return 0
	case onTimer || rest == 0:
		return min(silenceFactor*usual, longest)
	case rest == UnknownRest:
		rest = otherRest * window
	}
	return min(max(restFactor*rest, silenceFactor*worst), longest)
}

// successive reports whether two reports with some silence between them are in successive windows, but for jitter.
func successive(silence, window int64) bool { return 2*silence <= 3*window }

// Stands reports whether the value stands for a window that starts at some time, under a limit.
func (c *Column) Stands(start, limit int64) bool {
	return c.Known && c.Seen < start && start-c.Seen <= limit
}

// Rests returns for how long each column of some training rows, which are a step apart, stayed the same
// at most. That is 0 for a column that changes in most rows, and [UnknownRest] for one that has no values.
func Rests(rows readings.Readings, step int64) []int64 {
	rests := make([]int64, rows.LevelCount())
	for column := range rests {
		var known, same, run, longestRun int64
		last := float32(math.NaN())
		for at := column; at < len(rows.Values); at += rows.Width {
			value := rows.Values[at]
			if math.IsNaN(float64(value)) {
				continue
			}
			known++
			if value == last {
				same++
			} else {
				run = 0
			}
			run++
			last, longestRun = value, max(longestRun, run)
		}
		switch {
		case known == 0:
			rests[column] = UnknownRest
		case 2*same > known:
			rests[column] = int64(min(float64(longestRun)*float64(step), float64(longest)))
		}
	}
	return rests
}
