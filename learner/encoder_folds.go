package learner

import (
	"cmp"
	"slices"
)

// A fold mends a column whose values lie in clusters that are far apart, as they do when
// a sensor is moved or recalibrated. Scaled as a whole, each cluster would shrink to a
// point. So values above the boundary are moved down onto the cluster below it, and a new
// column of zeros and ones says which were moved.
type fold struct {
	column           int
	boundary, offset float32
}

type folds []fold

// fitFolds finds the folds that the given rows of r call for. Most readings need none.
func fitFolds(r Readings, rows []int) (fitted folds) {
	if r.IsImage() {
		return nil
	}
	sample := evenSample(rows, maxRangeRows)
	for column := range r.Width {
		var values []float32
		for _, row := range sample {
			if v := r.Values[row*r.Width+column]; finite(v) {
				values = append(values, v)
			}
		}
		slices.Sort(values)
		found := clusters(trimTails(values))
		for i, upper := range found[1:] {
			lower := found[i]
			next := fold{column, lower[len(lower)-1]/2 + upper[0]/2, upper[len(upper)/2] - lower[len(lower)/2]}
			if finite(next.offset) {
				fitted = append(fitted, next)
			}
		}
	}
	return fitted
}

// clusters cuts sorted values at each gap that is wider than all the clusters together.
// Values that do not vary within their clusters, such as zeros and ones, are left whole.
func clusters(values []float32) [][]float32 {
	gapAfter := func(i int) float64 { return float64(values[i+1]) - float64(values[i]) }
	var gaps []int
	var width float64
	for i := range len(values) - 1 {
		if gapAfter(i) > 0 {
			gaps = append(gaps, i)
			width += gapAfter(i)
		}
	}
	slices.SortFunc(gaps, func(a, b int) int { return cmp.Compare(gapAfter(b), gapAfter(a)) })
	cuts := 0
	for rank := range min(maxColumnFolds, len(gaps)-minFoldedValues) {
		width -= gapAfter(gaps[rank])
		if gapAfter(gaps[rank]) > foldGap*width {
			cuts = rank + 1
		}
	}
	var found [][]float32
	from := 0
	for _, last := range slices.Sorted(slices.Values(gaps[:cuts])) {
		found = append(found, values[from:last+1])
		from = last + 1
	}
	return append(found, values[from:])
}

// apply returns the readings with their columns folded, and a column more for each fold.
func (f folds) apply(r Readings) Readings {
	if len(f) == 0 {
		return r
	}
	folded := Readings{Width: r.Width + len(f)}
	folded.Values = make([]float32, r.Len()*folded.Width)
	for row := range r.Len() {
		from, to := r.Slice(row, row+1).Values, folded.Slice(row, row+1).Values
		copy(to, from)
		for i, fold := range f {
			switch v := from[fold.column]; {
			case !finite(v):
				to[r.Width+i] = v
			case v > fold.boundary:
				to[fold.column] -= fold.offset
				to[r.Width+i] = 1
			}
		}
	}
	return folded
}

// tensor returns the folds as a model file holds them: column, boundary and offset in turn.
func (f folds) tensor() (values []float32) {
	for _, fold := range f {
		values = append(values, float32(fold.column), fold.boundary, fold.offset)
	}
	return values
}

// readFolds undoes tensor, for readings that have the given number of columns once folded.
func readFolds(values []float32, foldedWidth int) (f folds, ok bool) {
	width := foldedWidth - len(values)/3
	for v := range slices.Chunk(values, 3) {
		if len(v) != 3 || !Finite(v) || v[0] < 0 || v[0] >= float32(width) {
			return nil, false
		}
		f = append(f, fold{int(v[0]), v[1], v[2]})
	}
	return f, true
}
