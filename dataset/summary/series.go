package summary

import (
	"cmp"
	"math"
	"slices"
)

// maxPoints caps the points that a series keeps, which is 52 s at 10 kHz. Beyond it, neighbouring
// values are averaged. They still count in full for the level, the spread and the extremes, but
// the highest pitches are lost. A higher cap would take more memory for each column.
const maxPoints = 1 << 19

// A point is a value, and where it lies in its window, from 0 to 1.
type point struct{ at, value float64 }

// Series gathers the values that one column has in one window. The zero Series is empty.
type Series struct {
	count int
	// squares is the sum of the squared distances from the mean.
	mean, squares float64
	low, high     float32
	// Each point is the mean of 2^halvings values. rest is the sum of those that do not make a point yet.
	points   []point
	halvings int
	rest     point
}

// Add takes a value, and the share of the window that had passed when it was measured.
func (s *Series) Add(at float64, value float32) {
	if s.count == 0 {
		s.low, s.high = value, value
	}
	s.count++
	s.low, s.high = min(s.low, value), max(s.high, value)
	distance := float64(value) - s.mean
	s.mean += distance / float64(s.count)
	s.squares += distance * (float64(value) - s.mean)

	s.rest = point{s.rest.at + at, s.rest.value + float64(value)}
	stride := 1 << s.halvings
	if s.count%stride != 0 {
		return
	}
	s.points = append(s.points, point{s.rest.at / float64(stride), s.rest.value / float64(stride)})
	s.rest = point{}
	if len(s.points) == maxPoints {
		s.halve()
	}
}

func (s *Series) halve() {
	for i := range len(s.points) / 2 {
		a, b := s.points[2*i], s.points[2*i+1]
		s.points[i] = point{(a.at + b.at) / 2, (a.value + b.value) / 2}
	}
	s.points = s.points[:len(s.points)/2]
	s.halvings++
}

// Len returns the number of values.
func (s *Series) Len() int { return s.count }

// Points returns the number of points that the series holds in memory.
func (s *Series) Points() int { return len(s.points) }

// Reset empties the series, and keeps its memory.
func (s *Series) Reset() { *s = Series{points: s.points[:0]} }

// SpaceEvenly takes the values to have been measured at a steady pace. It is for values that are
// known only by when they arrived, since buffers deliver them in bursts. They fill the whole window
// if they span most of it, and otherwise the sensor started or stopped within it.
func (s *Series) SpaceEvenly() {
	const mostOfWindow = 0.75
	if len(s.points) < 2 {
		return
	}
	from, to := s.points[0].at, s.points[len(s.points)-1].at
	if to-from > mostOfWindow || to <= from {
		from, to = 0, 1
	}
	spaceOut(s.points, from, to)
}

// order sorts the points by time. Points that share a time, as they do under a coarse
// clock, are spread over the stretch up to the next time.
func (s *Series) order() {
	byTime := func(a, b point) int { return cmp.Compare(a.at, b.at) }
	if !slices.IsSortedFunc(s.points, byTime) {
		slices.SortStableFunc(s.points, byTime)
	}
	tick := 1.0
	for first, end := 0, 0; first < len(s.points); first = end {
		from := s.points[first].at
		for end < len(s.points) && s.points[end].at == from {
			end++
		}
		if end < len(s.points) {
			tick = s.points[end].at - from
		}
		spaceOut(s.points[first:end], from, min(from+tick, 1))
	}
}

func spaceOut(points []point, from, to float64) {
	for i := range points {
		points[i].at = from + (to-from)*float64(i)/float64(len(points))
	}
}

func (s *Series) spread() float64 { return math.Sqrt(s.squares / float64(s.count)) }

// standard returns a value's distance from the mean in spreads, or 0 if the series is flat.
func (s *Series) standard(value, spread float64) float64 {
	if spread == 0 {
		return 0
	}
	return (value - s.mean) / spread
}
