package learner

import (
	"slices"

	"patchwork/learner/kernel"
)

// ramps presents each numeric column as several inputs, each of which climbs over
// one stretch of the column's range and is level elsewhere. A threshold, such as
// a lamp being on, is then one weight, where a net would have to learn a bend.
//
// It holds each column's range in standard units, low then high. A column with
// at most two values needs no ramps, and has an empty range.
type ramps []float32

func fitRamps(s Scaling, r Readings, rows []int) ramps {
	if r.IsImage() || len(rows) < minRampRows {
		return nil
	}
	sample := evenSample(rows, maxRangeRows)
	fitted, columns := make(ramps, 2*s.Width), make([][]float32, s.Width)
	var x Matrix
	for batch := range slices.Chunk(sample, inferenceBatch) {
		s.Load(&x, r, batch)
		for column := range columns {
			for i, missing := range x.Row(s.Width + column) {
				if missing == 0 {
					columns[column] = append(columns[column], x.Row(column)[i])
				}
			}
		}
	}
	for column, values := range columns {
		slices.Sort(values)
		if distinct := slices.Compact(trimTails(values)); len(distinct) > 2 {
			fitted[2*column], fitted[2*column+1] = distinct[0], distinct[len(distinct)-1]
		}
	}
	return fitted
}

// inputs returns the number of rows that extend adds.
func (r ramps) inputs() (count int) {
	for ends := range slices.Chunk(r, 2) {
		if ends[0] < ends[1] {
			count += rampsPerColumn
		}
	}
	return count
}

// extend appends the ramps' rows to x, which a Scaling has loaded. A missing value's are zero.
func (r ramps) extend(x *Matrix) {
	width, next := len(r)/2, x.Rows
	x.Rows += r.inputs()
	x.Data = slices.Grow(x.Data[:next*x.Cols], (x.Rows-next)*x.Cols)[:x.Rows*x.Cols]
	for column := range width {
		low, high := r[2*column], r[2*column+1]
		if low >= high {
			continue
		}
		slope, missing := rampsPerColumn/(high-low), x.Row(width+column)
		for ramp := range rampsPerColumn {
			row := x.Row(next)
			next++
			kernel.Affine(row, x.Row(column), slope, -low*slope-float32(ramp))
			for i, climbed := range row {
				row[i] = (2*min(max(climbed, 0), 1) - 1) * (1 - missing[i])
			}
		}
		kernel.Scale(x.Row(column), besideRamps)
	}
}
