// Package summary turns all the values that a node sensed in one window into one reading.
// Files and live inputs both come here, so a model meets live what it was trained on.
//
// A reading starts with each column's mean. If a column has several values, details follow:
// the measures of each column, the correlation of each pair of nearby columns, and each column's
// power in bands of pitch. Pitch is counted in cycles a window, so a detail means the same at any
// rate, whether or not the values are evenly spaced. Slower sensors simply have fewer bands.
//
// Stored readings and encoders depend on this layout. The package reads no clock and no file.
package summary

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"

	"patchwork/internal/readings"
)

// The measures of a column. Each comes for all the columns before the next one does.
const (
	logSpread = iota // It is first, since a reading's past keeps it.
	spread
	least
	greatest
	lowerQuartile
	upperQuartile
	skew
	peakedness
	trend
	measures
)

const (
	// A column is correlated with the pairedColumns columns before it. That covers a motion sensor's
	// nine axes. With all pairs, a wide node's work would grow as the square of its columns.
	pairedColumns = 8
	// A spread under flatShare of the level, plus flatSpread, is rounding. It bounds the logarithm.
	flatShare, flatSpread = 1e-5, 1e-9
)

// Details returns the number of details in a reading of so many columns, the fastest of which has so many values.
func Details(columns, values int) int {
	if values < 2 {
		return 0
	}
	return (measures + pairedColumns + bandCount(min(values, maxPoints))) * columns
}

// Summariser makes readings, and keeps its buffers between them. It is not safe for concurrent use.
type Summariser struct {
	sorted, grid []float64
	spectrum     []complex128
	transforms   map[int]*fourier.FFT
}

// Summarise returns the reading of a window that has a series for each column. Whatever
// a column has too few values for is missing.
func (z *Summariser) Summarise(columns []Series) readings.Readings {
	count, most := len(columns), 0
	for i := range columns {
		most = max(most, columns[i].Points())
	}
	r := readings.Readings{Columns: count, Details: Details(count, most)}
	r.Width = count + r.Details
	r.Values = slices.Repeat([]float32{float32(math.NaN())}, r.Width)
	details := r.Values[count:]
	for i := range columns {
		s := &columns[i]
		if s.count > 0 {
			r.Values[i] = float32(s.mean)
		}
		if s.count < 2 {
			continue
		}
		s.order()
		for measure, value := range z.measure(s) {
			details[measure*count+i] = float32(value)
		}
		for back := range min(i, pairedColumns) {
			if other := &columns[i-1-back]; other.count >= 2 {
				details[(measures+back)*count+i] = float32(correlate(s, other))
			}
		}
		for band, power := range z.bands(s) {
			details[(measures+pairedColumns+band)*count+i] = float32(power)
		}
	}
	return r
}

func (z *Summariser) measure(s *Series) [measures]float64 {
	var cubes, fourths, slope float64
	deviation, count := s.spread(), float64(len(s.points))
	middle := (s.points[0].at + s.points[len(s.points)-1].at) / 2
	z.sorted = z.sorted[:0]
	for _, p := range s.points {
		v := s.standard(p.value, deviation)
		cubes += v * v * v
		fourths += v * v * v * v
		slope += (p.value - s.mean) * (p.at - middle)
		z.sorted = append(z.sorted, p.value)
	}
	slices.Sort(z.sorted)
	quarter := len(z.sorted) / 4
	return [measures]float64{
		logSpread:     math.Log(deviation + flatShare*math.Abs(s.mean) + flatSpread),
		spread:        deviation,
		least:         float64(s.low),
		greatest:      float64(s.high),
		lowerQuartile: z.sorted[quarter],
		upperQuartile: z.sorted[len(z.sorted)-1-quarter],
		skew:          cubes / count,
		peakedness:    math.Log1p(fourths / count),
		trend:         slope / count,
	}
}

// correlate pairs each point of the slower series with the nearest in time of the faster one.
func correlate(slow, fast *Series) float64 {
	if len(slow.points) > len(fast.points) {
		slow, fast = fast, slow
	}
	var sum float64
	slowSpread, fastSpread, others := slow.spread(), fast.spread(), fast.points
	for _, p := range slow.points {
		for len(others) > 1 && others[1].at-p.at < p.at-others[0].at {
			others = others[1:]
		}
		sum += slow.standard(p.value, slowSpread) * fast.standard(others[0].value, fastSpread)
	}
	return min(max(sum/float64(len(slow.points)), -1), 1)
}

// Extremes returns plain readings that range as far as the values behind r did.
func Extremes(r readings.Readings) readings.Readings {
	extremes := r.Levels()
	if r.Details == 0 {
		return extremes
	}
	for _, measure := range []int{least, greatest} {
		for row := range r.Len() {
			extremes.Values = append(extremes.Values, r.Present(row)[(1+measure)*r.Columns:][:r.Columns]...)
		}
	}
	return extremes
}
