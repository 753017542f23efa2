// Package window turns what a sensor sends, whenever it likes, into one reading
// for each time window. It reads no clock: times are the mesh's, in milliseconds.
//
// A window is passed on as soon as every column has a value. A latent that has been
// sent is final, so waiting could only delay the answer. Later values in that window
// count only as the last ones seen, which a hold carries into the windows after it.
package window

import (
	"maps"
	"math"
	"slices"

	"patchwork/internal/readings"
)

const (
	// linger is how long a window that is already over waits for its other columns. A longer
	// wait suits a sensor that sends its history column by column, and delays the answer.
	linger = 200
	// maxOpen caps the windows that wait for columns, and maxPassed those that are
	// remembered as passed on.
	maxOpen   = 1024
	maxPassed = 4096
)

// Sample is a window's reading, under the time at which the window starts.
type Sample struct {
	Start   int64
	Reading readings.Readings
}

// Windows gathers one node's readings. It is not safe for concurrent use.
type Windows struct {
	// Length is the length of a window. Hold is how long a value stands in for later
	// ones that do not come.
	Length, Hold int64

	open   map[int64]partial
	passed map[int64]bool
	// order has the keys of passed, oldest first.
	order []int64
	// last has the latest value of each column, and seen the time of each.
	last readings.Readings
	seen []int64
	// current is the window that was running at the last call to Close.
	current int64
}

// partial is a window that lacks some columns, and the time until which it waits for them.
type partial struct {
	reading readings.Readings
	due     int64
}

// Start returns the start of the window that a time is in.
func (w *Windows) Start(time int64) int64 { return time - time%w.Length }

// Closed reports whether a window had ended at the last call to Close, with
// nothing left to pass on.
func (w *Windows) Closed(start int64) bool {
	_, open := w.open[start]
	return start < w.current && !open
}

// Idle reports whether Close will have nothing to pass on until a reading comes.
func (w *Windows) Idle() bool {
	return len(w.open) == 0 && !w.held(w.current) && !w.held(w.current+w.Length)
}

// Add takes a reading that was made at the given time, in which columns may be
// missing. It returns the window if that is now whole. It does not change the reading.
func (w *Windows) Add(now, time int64, reading readings.Readings) []Sample {
	if w.open == nil {
		w.open, w.passed = map[int64]partial{}, map[int64]bool{}
	}
	w.remember(time, reading)
	start := w.Start(time)
	if w.passed[start] {
		return nil
	}
	reading.Values = slices.Clone(reading.Values)
	if earlier, found := w.open[start]; found {
		fill(reading, earlier.reading, func(int) bool { return true })
	}
	w.open[start] = partial{reading: reading, due: max(start+w.Length, now+linger)}
	if slices.ContainsFunc(reading.Values, missing) && len(w.open) <= maxOpen {
		return nil
	}
	return []Sample{w.pass(start)}
}

// Close returns the windows that have ended unfinished, oldest first. The window that ran at
// the last call is among them if it had no reading and a held value stands for it.
func (w *Windows) Close(now int64) []Sample {
	ended := w.current
	w.current = w.Start(now)
	if _, open := w.open[ended]; ended != w.current && !open && !w.passed[ended] && w.held(ended) {
		blank := w.last
		blank.Values = slices.Repeat([]float32{float32(math.NaN())}, len(blank.Values))
		w.open[ended] = partial{reading: blank, due: now}
	}
	return w.passDue(now)
}

// Flush returns every window that still waits for columns, oldest first.
func (w *Windows) Flush() []Sample { return w.passDue(math.MaxInt64) }

// Jump is for when the time is changed by a step. It returns the windows that were
// waiting, under the old time, and carries the held values over to the new one.
func (w *Windows) Jump(step int64) []Sample {
	waiting := w.Flush()
	for column, seen := range w.seen {
		if seen != 0 {
			w.seen[column] += step
		}
	}
	w.current = w.Start(w.current + step)
	return waiting
}

func (w *Windows) passDue(now int64) []Sample {
	var due []Sample
	for _, start := range slices.Sorted(maps.Keys(w.open)) {
		if w.open[start].due <= now {
			due = append(due, w.pass(start))
		}
	}
	return due
}

func (w *Windows) pass(start int64) Sample {
	reading := w.open[start].reading
	fill(reading, w.last, func(column int) bool { return w.holds(w.seen[column], start) })
	delete(w.open, start)
	w.passed[start] = true
	w.order = append(w.order, start)
	if len(w.order) > maxPassed {
		delete(w.passed, w.order[0])
		w.order = w.order[1:]
	}
	return Sample{Start: start, Reading: reading}
}

// held reports whether the last value of any column stands for a window.
func (w *Windows) held(start int64) bool {
	return slices.ContainsFunc(w.seen, func(seen int64) bool { return w.holds(seen, start) })
}

// holds reports whether a value seen at some time stands for a later window.
func (w *Windows) holds(seen, start int64) bool { return seen < start && start-seen <= w.Hold }

// remember keeps each column's newest value. A picture counts as a single column.
func (w *Windows) remember(time int64, reading readings.Readings) {
	if w.seen == nil {
		w.last, w.seen = reading.Pick([]int{0}), make([]int64, max(1, len(reading.Values)))
	}
	if reading.IsImage() && time >= w.seen[0] {
		w.last, w.seen[0] = reading, time
	}
	for column, value := range reading.Values {
		if !missing(value) && time >= w.seen[column] {
			w.last.Values[column], w.seen[column] = value, time
		}
	}
}

// fill gives dst's missing columns the values in src, where allowed.
func fill(dst, src readings.Readings, allowed func(column int) bool) {
	for column, value := range dst.Values {
		if missing(value) && allowed(column) {
			dst.Values[column] = src.Values[column]
		}
	}
}

func missing(value float32) bool { return math.IsNaN(float64(value)) }
