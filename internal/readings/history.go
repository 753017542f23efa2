package readings

import (
	"math"
	"math/bits"
	"slices"
)

// NoTime stands for a time that is not known.
const NoTime = math.MinInt64

// singleSpans is how many of the latest windows are each a span. More would show the
// past more exactly, and each adds as many values to a row as it has columns.
const singleSpans = 8

// Spans returns the number of spans in a row's past. The latest windows are a span each. After those the
// spans double in length, because the further back a window is, the less its exact place matters: 9 to
// 16 windows back, 17 to 32 and so on. A span that reaches across a gap is missing.
func (r Readings) Spans() int {
	if r.Lookback <= singleSpans || r.EachWindow {
		return r.Lookback
	}
	return singleSpans + bits.Len(uint(r.Lookback-1)/singleSpans)
}

// reach returns how many windows back the first so many spans go.
func (r Readings) reach(spans int) int {
	if spans <= singleSpans || r.EachWindow {
		return spans
	}
	return min(singleSpans<<(spans-singleSpans), r.Lookback)
}

// Consecutive reports whether one time is a window after another, give or take half of one.
func Consecutive(earlier, later, window int64) bool {
	return windowsApart(earlier, later, window) == 1
}

// windowsApart returns how many windows one time is after another, to the nearest, or 0 if that is unknown.
func windowsApart(earlier, later, window int64) int64 {
	if earlier == NoTime || later == NoTime || window <= 0 {
		return 0
	}
	return (later - earlier + window/2) / window
}

// WithPast returns some rows of readings that have no past yet, each with the past that the
// rows before it give. times has the time of each of r's rows, in the unit of window.
//
// Training, replay and live input all get their history here, so they cannot come to differ.
func (r Readings) WithPast(lookback int, times []int64, window int64, rows []int) Readings {
	picked := r.Pick(rows).Reshape(r.Details, lookback)
	for i, row := range rows {
		if picked.Spans() == 0 || r.Absent(row) {
			continue
		}
		if r.EachWindow {
			r.copyEarlier(picked.Slice(i, i+1), times, window, row)
			continue
		}
		oldest := row
		for oldest > max(0, row-lookback) && r.follows(oldest, times, window) {
			oldest--
		}
		for span := 0; span < picked.Spans() && row-picked.reach(span+1) >= oldest; span++ {
			r.average(picked.Past(i, span), row-picked.reach(span+1), row-picked.reach(span))
		}
	}
	return picked
}

// copyEarlier gives one reading each earlier window of a row as a span.
func (r Readings) copyEarlier(dst Readings, times []int64, window int64, row int) {
	for back := int64(0); row > 0; row-- {
		apart := windowsApart(times[row-1], times[row], window)
		back += apart
		if apart < 1 || back > int64(dst.Lookback) {
			return
		}
		copy(dst.Past(0, int(back-1)), r.Present(row-1))
	}
}

// follows reports whether the row before a row has a reading of the window just before.
func (r Readings) follows(row int, times []int64, window int64) bool {
	return Consecutive(times[row-1], times[row], window) && !r.Absent(row-1)
}

// average sets each value of dst to the mean of those in its place in the rows from one up to another.
func (r Readings) average(dst []float32, from, to int) {
	for i := range dst {
		var sum, count float64
		for row := from; row < to; row++ {
			if v := r.Values[row*r.Width+i]; !isMissing(v) {
				sum += float64(v)
				count++
			}
		}
		dst[i] = float32(sum / count)
	}
}

// Isolate returns readings in which no row's past reaches a held row, unless the row is held
// itself. So nothing that is kept for validation is trained on. The rows must be in order of time.
func (r Readings) Isolate(held []bool) Readings {
	if r.Spans() == 0 {
		return r
	}
	r.Values = slices.Clone(r.Values)
	lastHeld := -1
	for row, isHeld := range held {
		if isHeld {
			lastHeld = row
		}
		if isHeld || lastHeld < 0 {
			continue
		}
		for span := r.Spans() - 1; span >= 0 && r.reach(span+1) >= row-lastHeld; span-- {
			past := r.Past(row, span)
			for i := range past {
				past[i] = missing
			}
		}
	}
	return r
}
