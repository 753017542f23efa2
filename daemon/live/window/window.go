// Package window turns what a sensor sends, whenever it likes, into one reading
// for each time window. It reads no clock: times are the mesh's, in milliseconds.
//
// A window is passed on the moment that every column has a value, because a
// latent once sent is final and waiting could only delay the answer. Later values
// in that window count only as the last ones seen, which a hold carries forward.
package window

import (
	"maps"
	"math"
	"slices"

	"patchwork/learner"
)

const (
	// linger is how long a window that is already over waits for its other columns.
	linger = 200
	// maxOpen caps the windows that wait for columns, and maxPassed those that are
	// remembered as passed on.
	maxOpen   = 1024
	maxPassed = 4096
)

// Sample is a window's reading, under the time at which the window starts.
type Sample struct {
	Start   int64
	Reading learner.Readings
}

// Windows gathers one node's readings. It is not safe for concurrent use.
type Windows struct {
	// Length is a window's. Hold is how long a value stands in for later ones that
	// do not come.
	Length, Hold int64

	open   map[int64]*partial
	passed map[int64]bool
	// order has the keys of passed, oldest first.
	order []int64
	// last has the latest value of each column, and seen the time of each.
	last learner.Readings
	seen []int64
	// current is the window that was running at the last call to Close.
	current int64
}

type partial struct {
	reading learner.Readings
	due     int64
}

// Start returns the start of the window that a time is in.
func (w *Windows) Start(time int64) int64 { return time - time%w.Length }

// Closed reports whether a window had ended at the last call to Close, with
// nothing left to pass on.
func (w *Windows) Closed(start int64) bool { return start < w.current && w.open[start] == nil }

// Idle reports whether Close will have nothing to pass on until a reading comes.
func (w *Windows) Idle(now int64) bool {
	return len(w.open) == 0 && !slices.ContainsFunc(w.seen, func(seen int64) bool { return w.holds(seen, min(w.current, now)) })
}

// Add takes a reading that was made at the given time, in which columns may be
// missing. It returns the window if that is now whole.
func (w *Windows) Add(now, time int64, reading learner.Readings) []Sample {
	if w.open == nil {
		w.open, w.passed = map[int64]*partial{}, map[int64]bool{}
	}
	w.remember(now, time, reading)
	start := w.Start(time)
	if w.passed[start] {
		return nil
	}
	if earlier := w.open[start]; earlier != nil {
		fill(reading, earlier.reading, func(int) bool { return true })
	}
	w.open[start] = &partial{reading: reading, due: max(start+w.Length, now+linger)}
	if slices.ContainsFunc(reading.Values, missing) && len(w.open) <= maxOpen {
		return nil
	}
	return []Sample{w.pass(start)}
}

// Close returns the windows that have ended unfinished, oldest first.
func (w *Windows) Close(now int64) []Sample {
	if ended := w.current; ended != w.Start(now) {
		w.current = w.Start(now)
		if !w.passed[ended] && w.open[ended] == nil && slices.ContainsFunc(w.seen, func(seen int64) bool { return w.holds(seen, ended) }) {
			held := w.last
			held.Values = slices.Repeat([]float32{float32(math.NaN())}, len(held.Values))
			w.open[ended] = &partial{reading: held, due: now}
		}
	}
	var closed []Sample
	for _, start := range slices.Sorted(maps.Keys(w.open)) {
		// A window far ahead is from before the mesh's time was set back.
		if due := w.open[start].due; due <= now || due > now+maxOpen*w.Length {
			closed = append(closed, w.pass(start))
		}
	}
	return closed
}

func (w *Windows) pass(start int64) Sample {
	reading := w.open[start].reading
	fill(reading, w.last, func(column int) bool { return w.holds(w.seen[column], start) })
	delete(w.open, start)
	w.passed[start], w.order = true, append(w.order, start)
	if len(w.order) > maxPassed {
		delete(w.passed, w.order[0])
		w.order = w.order[1:]
	}
	return Sample{Start: start, Reading: reading}
}

// holds reports whether a value seen at some time stands for a later window.
func (w *Windows) holds(seen, start int64) bool { return seen < start && start-seen <= w.Hold }

// remember keeps each column's newest value, and treats a picture as a single
// column. A value from the future is from before the time was set back.
func (w *Windows) remember(now, time int64, reading learner.Readings) {
	newer := func(column int) bool { return time >= w.seen[column] || w.seen[column] > now+w.Length+linger }
	if len(reading.Pixels) > 0 && w.seen != nil && !newer(0) {
		return
	}
	if w.seen == nil || len(reading.Pixels) > 0 {
		w.last, w.seen = reading.Pick([]int{0}), make([]int64, max(1, len(reading.Values)))
	}
	for column := range w.seen {
		if len(reading.Pixels) > 0 {
			w.seen[column] = time
		} else if value := reading.Values[column]; !missing(value) && newer(column) {
			w.last.Values[column], w.seen[column] = value, time
		}
	}
}

// fill gives dst's missing columns the values in src, where allowed.
func fill(dst, src learner.Readings, allowed func(column int) bool) {
	for column, value := range dst.Values {
		if missing(value) && allowed(column) {
			dst.Values[column] = src.Values[column]
		}
	}
}

func missing(value float32) bool { return math.IsNaN(float64(value)) }
