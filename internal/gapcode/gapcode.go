// Package gapcode finds the numbers that a logger writes when it has no reading,
// such as -200 and 999.9, among the values of one column.
//
// It only judges numbers. It reads no file, and knows no column's name.
package gapcode

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
)

// These settings trade codes that are missed against true readings that are lost.
// A value's distance is that to the nearest of the other values, and their span is
// from the lowest of them to the highest.
const (
	// far is the distance, in spans, beyond which any value that repeats is a code.
	far = 3
	// farForMarkers is the same for a value that is written as codes are.
	farForMarkers = 2
	// cliff is the distance, in steps between the nearest other values, beyond which a
	// marker is a code even though it is within farForMarkers. Real values thin out
	// towards their extremes, so a real extreme is only a few steps away.
	cliff = 25
	// fewestRepeats is how often a value that is no marker must occur. Fewer would take spikes.
	fewestRepeats = 3
	// fewestOthers is how many other values make a column a measurement. With fewer,
	// its values may be the states of a machine.
	fewestOthers = 5
	// mostPerEnd is how many codes each end of a column may have.
	mostPerEnd = 2
	// nearest is the number of values over which the step is measured.
	nearest = 10
)

// A Value is one that a column holds, and how often.
type Value struct {
	Number float64
	Count  int
}

// String spells the number as briefly as a model's precision allows.
func (v Value) String() string {
	if math.Abs(v.Number) >= 1e15 {
		return strconv.FormatFloat(v.Number, 'g', -1, 32)
	}
	return strconv.FormatFloat(v.Number, 'f', -1, 32)
}

// Extremes keeps the lowest and the highest values of a column, in constant memory.
type Extremes struct {
	values []Value // distinct and ascending; the middle ones are dropped
}

// Add counts one value. NaN is passed over.
func (e *Extremes) Add(number float64) {
	const half = mostPerEnd + nearest
	full := len(e.values) == 2*half
	if math.IsNaN(number) || (full && number > e.values[half-1].Number && number < e.values[half].Number) {
		return
	}
	at, found := slices.BinarySearchFunc(e.values, number, func(v Value, n float64) int {
		return cmp.Compare(v.Number, n)
	})
	if !found {
		e.values = slices.Insert(e.values, at, Value{Number: number})
	}
	e.values[at].Count++
	if len(e.values) > 2*half {
		e.values = slices.Delete(e.values, half, half+1)
	}
}

// Codes returns the values that stand for a gap. It also returns the doubtful ones,
// which lie apart from the rest but may be true: a zero, or a sensor's full scale.
func (e *Extremes) Codes() (codes, doubtful []Value) {
	// One code widens the span that another is judged by. So the largest set of
	// extremes is tried first, each against the values that remain.
	for taken := 2 * mostPerEnd; taken > 0 && codes == nil; taken-- {
		for low := max(0, taken-mostPerEnd); low <= min(taken, mostPerEnd) && taken < len(e.values); low++ {
			end := len(e.values) - (taken - low)
			outer, others := slices.Concat(e.values[:low], e.values[end:]), e.values[low:end]
			if !slices.ContainsFunc(outer, func(v Value) bool { return judge(v, others) != code }) {
				codes = outer
				break
			}
		}
	}
	rest := slices.DeleteFunc(slices.Clone(e.values), func(v Value) bool { return slices.Contains(codes, v) })
	last := len(rest) - 1
	if last > 0 && judge(rest[0], rest[1:]) == doubt {
		doubtful = append(doubtful, rest[0])
	}
	if last > 0 && judge(rest[last], rest[:last]) == doubt {
		doubtful = append(doubtful, rest[last])
	}
	return codes, doubtful
}

type verdict int

const (
	reading verdict = iota
	doubt
	code
)

var nines = regexp.MustCompile(`^-?9+\.?9+$`)

// IsMarker reports whether a value is written as codes are: all nines, or a whole
// number well below zero. A positive one must be above the others, since 999 is also
// a low air pressure.
func (v Value) IsMarker(above bool) bool {
	if v.Number <= -99 && v.Number == math.Trunc(v.Number) {
		return !above
	}
	return nines.MatchString(v.String()) && above == (v.Number > 0) && (v.Number < 0 || v.Number >= 99)
}

// judge decides what a value is that lies beyond all the others, which ascend.
func judge(v Value, others []Value) verdict {
	low, high := others[0].Number, others[len(others)-1].Number
	span, above := high-low, v.Number > high
	distance, near := low-v.Number, others[:min(nearest, len(others))]
	if above {
		distance, near = v.Number-high, others[max(0, len(others)-nearest):]
	}
	varied := len(others) >= fewestOthers
	if !v.IsMarker(above) {
		switch {
		case v.Count < fewestRepeats || !varied || distance <= far*span:
			return reading
		case (!above && v.Number >= 0) || (above && isFullScale(v.Number, low, high)):
			return doubt
		}
		return code
	}
	step := (near[len(near)-1].Number - near[0].Number) / float64(max(1, len(near)-1))
	repeats := v.Count > 1
	// Among few values, or alone, only a marker that no real state would use is a code.
	blatant := v.Number < 0 || v.Number >= 999
	switch {
	case distance > farForMarkers*span && ((varied && repeats) || (blatant && distance > far*span)):
		return code
	case varied && repeats && distance > span/2 && distance > cliff*step:
		return code
	case varied && repeats && v.Number <= -99 && low >= 0:
		return code // The quantity is never negative otherwise.
	case distance > span && (varied || (repeats && distance > far*span)):
		return doubt
	}
	return reading
}

// isFullScale reports whether top is where a sensor that also read from low to high
// might saturate. That is a round number, or the top of a converter that
// is seen to use at least half of its bits.
func isFullScale(top, low, high float64) bool {
	if top <= 0 || top > 1<<24 || top != math.Trunc(top) {
		return false
	}
	n := uint32(top)
	binary := n&(n+1) == 0 || n&(n-1) == 0
	return n%10 == 0 || (binary && low >= 0 && high*high >= top)
}
