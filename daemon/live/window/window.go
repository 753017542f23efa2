// Package window turns what a sensor sends, whenever it likes, into one reading for each
// time window. It reads no clock: times are the mesh's, in milliseconds unless they say otherwise.
//
// A latent that has been sent is final, so a window is passed on only when no more values are
// expected for it. Each column's pace says when that is. So a sensor that sends one value a window
// is passed on at once, and a faster one with its last value. A value that still comes is counted
// as late. Package summary makes the reading, and package hold says which earlier values stand
// for a column that has none.
package window

import (
	"maps"
	"math"
	"slices"

	"patchwork/dataset/hold"
	"patchwork/dataset/summary"
	"patchwork/internal/readings"
	"patchwork/topology"
)

const (
	// linger is how long a window that is already over waits for more values. A longer
	// wait suits a sensor that sends its history column by column, and delays the answer.
	linger = 200
	// firstWait is how long a column's very first value waits for a second, which would show that
	// the sensor is fast. A longer wait would catch a slower one, and delay the first answer.
	firstWait = 1000
	// maxBatchWait caps the wait for the rest of a window from a sensor that sends its values in batches.
	maxBatchWait = 10_000
	// Values that bear no time, and arrive less than burstInterval apart, are taken to be evenly
	// spaced. Their arrival then says more of the buffers on their way than of the sensor.
	burstInterval = 50
	// maxOpen caps the windows that wait for values, maxPoints the values in them, and
	// maxPassed the windows that are remembered as passed on.
	maxOpen   = 1024
	maxPoints = 1 << 22
	maxPassed = 4096
	micros    = 1000 // in a millisecond
)

// Sample is a window's reading, under the time at which the window starts.
type Sample struct {
	Start   int64
	Reading readings.Readings
	// Held says that some column had no value of its own, and an earlier one stands for it.
	Held bool
	// Values is how many values the fastest column had.
	Values int
}

// Moment is when a reading was made.
type Moment struct {
	// Micros is the time in microseconds. Stamped says that the reading bore it, and did not merely arrive then.
	Micros  int64
	Stamped bool
}

// Settings say how a node's readings are cut into windows.
type Settings struct {
	// Length is the length of a window. Hold, unless it is zero, is how long any value stands for later windows.
	Length, Hold int64
	// Values is how many values a window had in training, or zero. Rests is as [hold.Rests] gives it, or nil.
	Values int
	Rests  []int64
	// Removed are the columns that are no longer read, for which no window waits.
	Removed topology.Set
}

// Windows gathers one node's readings. It is not safe for concurrent use.
type Windows struct {
	Settings
	// Patient has every window wait until its end, since nobody waits for its answer.
	Patient bool
	// Late counts the readings that came after their window had been passed on.
	Late int64

	open   map[int64]*partial
	passed map[int64]bool
	// order has the keys of passed, oldest first.
	order []int64
	// points counts the values that are kept for the open windows.
	points int
	// columns has one entry for a picture, the last of which is frame.
	columns []column
	frame   readings.Readings
	// current is the window that was running at the last call to Close.
	current int64
	// lag is how long after their times the values of the last window to be passed on arrived, at most.
	lag        int64
	summariser summary.Summariser
}

type column struct {
	reports hold.Column
	pace    pace
}

// partial is a window that waits for values.
type partial struct {
	series []summary.Series
	// carried has, by column, a value that stood for this window before a newer one came, or NaN.
	carried []float32
	// whole is the window's reading if that came ready-made.
	whole   readings.Readings
	stamped bool
	// due is when the window stops waiting, and lag how long after their times its values arrived, at most.
	due, lag int64
}

// Start returns the start of the window that a time is in.
func (w *Windows) Start(time int64) int64 { return time - time%w.Length }

// Closed reports whether a window had ended at the last call to Close, with
// nothing left to pass on.
func (w *Windows) Closed(start int64) bool { return start < w.current && w.open[start] == nil }

// Idle reports whether Close will have nothing to pass on until a reading comes.
func (w *Windows) Idle() bool {
	return len(w.open) == 0 && !w.held(w.current) && !w.held(w.current+w.Length)
}

// Add takes a reading, in which columns may be missing, and returns the windows that are now whole,
// oldest first. A reading that has details is a whole window's, and overrules any values in that window.
func (w *Windows) Add(now int64, at Moment, reading readings.Readings) (whole []Sample) {
	start := w.Start(at.Micros / micros)
	if reading.IsImage() {
		return w.addFrame(start, at, reading)
	}
	levels := reading.Values[:reading.LevelCount()]
	w.prepare(len(levels))
	touched := w.observe(now, at, levels, reading.Details > 0)
	if w.passed[start] {
		w.Late++
	} else {
		w.gather(now, at, reading)
		touched = append(touched, start)
	}
	for _, start := range touched {
		if p := w.open[start]; p != nil && !w.Patient && w.isWhole(start, p) {
			whole = append(whole, w.pass(start))
		}
	}
	for len(w.open) > maxOpen || w.points > maxPoints {
		whole = append(whole, w.pass(slices.Min(slices.Collect(maps.Keys(w.open)))))
	}
	return whole
}

// addFrame passes on a window's first picture at once, since pictures cannot be averaged.
func (w *Windows) addFrame(start int64, at Moment, frame readings.Readings) []Sample {
	w.prepare(1)
	if c := &w.columns[0].reports; at.Micros >= c.Seen {
		w.frame, c.Known, c.Seen = frame, true, at.Micros
	}
	if w.passed[start] {
		w.Late++
		return nil
	}
	w.markPassed(start)
	return []Sample{{Start: start, Reading: frame}}
}

func (w *Windows) prepare(columns int) {
	if w.open == nil {
		w.open, w.passed = map[int64]*partial{}, map[int64]bool{}
	}
	for len(w.columns) < columns {
		var c column
		if w.Values > 1 {
			c.pace.expect(w.Length * micros / int64(w.Values))
		}
		w.columns = append(w.columns, c)
		for _, p := range w.open {
			p.series, p.carried = append(p.series, summary.Series{}), append(p.carried, float32(math.NaN()))
		}
	}
}

// observe tells each column of its value. It returns the earlier windows that this may have finished, oldest first.
func (w *Windows) observe(now int64, at Moment, values []float32, readyMade bool) (touched []int64) {
	repeat := true
	for i, value := range values {
		repeat = repeat && (missing(value) || value == w.columns[i].reports.Value)
	}
	start := w.Start(at.Micros / micros)
	for i, value := range values {
		c := &w.columns[i]
		if missing(value) {
			continue
		}
		if last := w.Start(c.pace.at / micros); c.pace.started && last < start {
			touched = append(touched, last)
			touched = append(touched, w.carry(now, i, last, start)...)
		}
		c.reports.Report(at.Micros, value, repeat, w.Length*micros)
		if !readyMade {
			c.pace.observe(at.Micros, w.Length*micros)
		}
	}
	slices.Sort(touched)
	return slices.Compact(touched)
}

// gather puts a reading in its window, and sets how long that waits for more.
func (w *Windows) gather(now int64, at Moment, reading readings.Readings) {
	start := w.Start(at.Micros / micros)
	p, end := w.partial(start), start+w.Length
	p.stamped, p.lag = p.stamped || at.Stamped, max(p.lag, now-at.Micros/micros)
	p.due = max(end, now+linger)
	if reading.Details > 0 {
		p.whole = reading
		return
	}
	share := float64(at.Micros-start*micros) / float64(w.Length*micros)
	onlyFirsts := true
	for i, value := range reading.Values {
		if !missing(value) {
			w.points -= p.series[i].Points()
			p.series[i].Add(share, value)
			w.points += p.series[i].Points()
		}
		pace := &w.columns[i].pace
		if at.Stamped && pace.fast(w.Length*micros) && !missing(value) {
			p.due = max(p.due, min(end+max(p.lag, w.lag)+linger, max(end, now)+maxBatchWait))
		}
		onlyFirsts = onlyFirsts && p.series[i].Len() > 0 && (!pace.known() || w.finished(i, start))
	}
	if onlyFirsts && !w.Patient {
		p.due = min(p.due, now+firstWait)
	}
}

func (w *Windows) partial(start int64) *partial {
	if w.open[start] == nil {
		count := len(w.columns)
		w.open[start] = &partial{
			series: make([]summary.Series, count), carried: slices.Repeat([]float32{float32(math.NaN())}, count),
		}
	}
	return w.open[start]
}

// finished reports whether no more of a column's values are expected for a window.
func (w *Windows) finished(column int, start int64) bool {
	return w.columns[column].pace.finished((start+w.Length)*micros, w.Length*micros)
}

// isWhole reports whether each column has a value for a window, and will get no more.
func (w *Windows) isWhole(start int64, p *partial) bool {
	for i := range p.series {
		awaited := (p.series[i].Len() == 0 && missing(p.carried[i])) || !w.finished(i, start)
		if awaited && !w.Removed.Has(i) {
			return p.whole.Width > 0
		}
	}
	return true
}

// Close returns the windows that have waited long enough, oldest first. The window that ran at
// the last call is among them if it had no reading and a held value stands for it.
func (w *Windows) Close(now int64) []Sample {
	ended := w.current
	w.current = w.Start(now)
	if ended != w.current && w.open[ended] == nil && !w.passed[ended] && w.held(ended) {
		w.partial(ended).due = now
	}
	return w.passDue(now)
}

// Flush returns every window that still waits, oldest first.
func (w *Windows) Flush() []Sample { return w.passDue(math.MaxInt64) }

// Jump is for when the time is changed by a step. It returns the windows that were
// waiting, under the old time, and carries the held values over to the new one.
func (w *Windows) Jump(step int64) []Sample {
	waiting := w.Flush()
	for i := range w.columns {
		w.columns[i].reports.Seen += step * micros
		w.columns[i].pace.at += step * micros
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
	p := w.open[start]
	delete(w.open, start)
	w.markPassed(start)
	w.lag = p.lag
	for i := range p.series {
		w.points -= p.series[i].Points()
	}
	switch {
	case w.frame.Width > 0:
		return Sample{Start: start, Reading: w.frame, Held: true}
	case p.whole.Width > 0:
		return Sample{Start: start, Reading: p.whole}
	}
	sample := Sample{Start: start}
	for i := range p.series {
		s, value := &p.series[i], p.carried[i]
		if missing(value) && w.holds(i, start) {
			value = w.columns[i].reports.Value
		}
		sample.Values = max(sample.Values, s.Len())
		switch {
		case s.Len() == 0 && !missing(value):
			s.Add(0, value)
			sample.Held = true
		case !p.stamped && int64(s.Len())*burstInterval > w.Length:
			s.SpaceEvenly()
		}
	}
	sample.Reading = w.summariser.Summarise(p.series)
	return sample
}

func (w *Windows) markPassed(start int64) {
	w.passed[start] = true
	w.order = append(w.order, start)
	if len(w.order) > maxPassed {
		delete(w.passed, w.order[0])
		w.order = w.order[1:]
	}
}

func missing(value float32) bool { return math.IsNaN(float64(value)) }
