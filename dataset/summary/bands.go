package summary

import (
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
)

const (
	// Each band's centre is 19% above the last, and at least one cycle a window. Neighbouring bands
	// overlap, so a much smaller shift of pitch still moves power from one to the other. Narrower
	// bands would need more labelled windows to learn from.
	bandsPerOctave = 4
	// With fewer than minBandPoints points, a column has no pitch to speak of.
	minBandPoints = 4
	// The grid has at least oversampling cells for each point. A finer one would place uneven
	// points more exactly, and take longer.
	oversampling = 4
	// A band with less than silentShare of a column's power counts as silent. It bounds the logarithm.
	silentShare = 1e-5
)

// centres has each band's pitch, in cycles a window.
var centres = func() []float64 {
	centres := []float64{1}
	for last := 1.0; last <= maxPoints; {
		last = max(last+1, last*math.Exp2(1.0/bandsPerOctave))
		centres = append(centres, last)
	}
	return centres
}()

// bandCount returns the number of bands that so many points can show. The last is the first that reaches half of them.
func bandCount(points int) int {
	if points < minBandPoints {
		return 0
	}
	last, _ := slices.BinarySearch(centres, float64(points/2))
	return last + 1
}

// bands returns the logarithm of each band's share of a series' power.
func (z *Summariser) bands(s *Series) []float64 {
	power := make([]float64, bandCount(len(s.points)))
	if len(power) == 0 {
		return nil
	}
	spectrum := z.transform(s)
	total, upper := math.SmallestNonzeroFloat64, 1
	for cycles := 1; cycles <= len(s.points)/2; cycles++ {
		if float64(cycles) > centres[upper] {
			upper++
		}
		c := spectrum[cycles]
		p := real(c)*real(c) + imag(c)*imag(c)
		nearness := (float64(cycles) - centres[upper-1]) / (centres[upper] - centres[upper-1])
		power[upper-1] += (1 - nearness) * p
		power[upper] += nearness * p
		total += p
	}
	for band, p := range power {
		power[band] = math.Log(p/total + silentShare)
	}
	return power
}

// transform returns the spectrum of a series under a Hann taper, by cycles a window. Each point is
// shared between the two nearest cells of a fine grid, so that the points need not be evenly spaced.
func (z *Summariser) transform(s *Series) []complex128 {
	size := 1 << bits.Len(uint(oversampling*len(s.points)-1))
	z.grid = slices.Grow(z.grid[:0], size)[:size]
	clear(z.grid)
	for _, p := range s.points {
		taper := math.Sin(math.Pi * p.at)
		value := (p.value - s.mean) * taper * taper
		cell, beyond := math.Modf(p.at * float64(size))
		z.grid[int(cell)%size] += (1 - beyond) * value
		z.grid[(int(cell)+1)%size] += beyond * value
	}
	if z.transforms == nil {
		z.transforms = map[int]*fourier.FFT{}
	}
	if z.transforms[size] == nil {
		z.transforms[size] = fourier.NewFFT(size)
	}
	z.spectrum = slices.Grow(z.spectrum[:0], size/2+1)[:size/2+1]
	return z.transforms[size].Coefficients(z.spectrum, z.grid)
}
