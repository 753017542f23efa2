package learner

import (
	"math/rand/v2"

	"patchwork/learner/kernel"
)

// inputStatistics describes an encoder's inputs, all taken together.
type inputStatistics struct {
	mean, variance float32
	// persistence is 0 if a reading says nothing of the next, and 1 if it says all.
	// It is measured for columns only.
	persistence float32
}

// survey estimates the statistics of the inputs that e makes of the given rows.
func survey(e *netEncoder, readings Readings, rows []int, rng *rand.Rand) (s inputStatistics) {
	if len(rows) == 0 {
		return s
	}
	these, next := make([]int, surveyRows), make([]int, surveyRows)
	for i := range these {
		at := rng.IntN(len(rows))
		these[i], next[i] = rows[at], rows[(at+1)%len(rows)]
	}
	var change Matrix
	change.Set(e.load(readings, next))
	x := e.load(readings, these)
	kernel.Sub(change.Data, change.Data, x.Data)
	for i := range x.Rows {
		row := x.Row(i)
		sum := kernel.Sum(row)
		s.mean, s.variance = s.mean+sum, s.variance+kernel.Dot(row, row)-sum*sum/surveyRows
	}
	size := float32(len(x.Data))
	s.mean, s.variance = s.mean/size, max(s.variance/size, minVariance)
	if !readings.IsImage() {
		correlation := max(0, 1-kernel.Dot(change.Data, change.Data)/size/(2*s.variance))
		s.persistence = correlation * correlation
	}
	return s
}
