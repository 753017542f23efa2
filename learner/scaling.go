package learner

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"patchwork/learner/kernel"
)

const (
	// tailShare is how much of each end of a column is pulled in before it is
	// measured, so that a few sentinels such as -9999 do not flatten the rest.
	tailShare = 0.005
	// clipDeviations bounds a scaled value, and so what one wild reading can do.
	clipDeviations = 8
)

// Scaling turns readings into a net's inputs. Pixels become Width rows in 0..1.
// Columns become Width standardised rows and then Width flags: a value that is
// missing or infinite stands at its column's mean, with a flag of 1.
type Scaling struct {
	Width        int
	Mean, Spread Floats // of each column; empty for pixels
}

// FitScaling measures the given rows of r, which should be training rows only.
func FitScaling(r Readings, rows []int) Scaling {
	s := Scaling{Width: r.Width}
	if r.IsImage() {
		return s
	}
	s.Mean, s.Spread = make(Floats, r.Width), make(Floats, r.Width)
	column := make([]float64, 0, len(rows))
	for i := range r.Width {
		column = column[:0]
		for _, row := range rows {
			if v := r.Values[row*r.Width+i]; finite(v) {
				column = append(column, float64(v))
			}
		}
		s.Mean[i], s.Spread[i] = measureColumn(column)
	}
	return s
}

// measureColumn returns a robust mean and a positive spread. It clobbers column.
func measureColumn(column []float64) (mean, spread float32) {
	if len(column) == 0 {
		return 0, 1
	}
	slices.Sort(column)
	body := trimTails(column)
	low, high := body[0], body[len(body)-1]
	if low < high { // Otherwise the tails are all there is, as with a rare category.
		for i, v := range column {
			column[i] = min(max(v, low), high)
		}
	}
	m, deviation := stat.PopMeanStdDev(column, nil)
	if column[0] == column[len(column)-1] || float32(deviation) == 0 {
		return float32(m), 1
	}
	return float32(m), float32(deviation)
}

// trimTails returns sorted values without the tailShare at each end.
func trimTails[T float32 | float64](sorted []T) []T {
	tail := int(tailShare * float64(len(sorted)))
	return sorted[tail : len(sorted)-tail]
}

// Inputs returns the number of rows that Load makes.
func (s Scaling) Inputs() int { return s.Width + len(s.Mean) }

// Fits reports whether the scaling was measured on readings like r.
func (s Scaling) Fits(r Readings) bool {
	return r.Width == s.Width && (r.Len() == 0 || r.IsImage() == (len(s.Mean) == 0))
}

// Load resizes dst and fills it with a column for each of the given rows of r.
func (s Scaling) Load(dst *Matrix, r Readings, rows []int) {
	dst.Resize(s.Inputs(), len(rows))
	if len(s.Mean) == 0 {
		kernel.GatherPixels(dst.Data, r.Pixels, s.Width, rows)
		return
	}
	clear(dst.Slice(s.Width, dst.Rows).Data)
	for i, mean := range s.Mean {
		values, flags, spread := dst.Row(i), dst.Row(s.Width+i), s.Spread[i]
		for j, row := range rows {
			v := r.Values[row*s.Width+i]
			z := (v - mean) / spread
			switch {
			case z*z <= clipDeviations*clipDeviations:
				values[j] = z
			case finite(v):
				values[j] = min(max(z, -clipDeviations), clipDeviations)
			default:
				values[j], flags[j] = 0, 1
			}
		}
	}
}

// Finite reports whether no value in any of the lists is NaN or infinite.
func Finite(lists ...[]float32) bool {
	return !slices.ContainsFunc(slices.Concat(lists...), func(v float32) bool { return !finite(v) })
}

func finite(x float32) bool { return -math.MaxFloat32 <= x && x <= math.MaxFloat32 }
