package dataset

import (
	"fmt"
	"math"
	"regexp"
)

// nines matches what loggers write when they have no reading: -999, 9999, -999.9.
var nines = regexp.MustCompile(`^-?9{3,}(\.9+)?$`)

// missingCode finds a value of all nines that is over twice as far from zero as
// any other, and counts it.
func missingCode(cells []float32) (code string, count int) {
	var furthest, next float64
	for _, cell := range cells {
		switch v := float64(cell); {
		case v == furthest:
			count++
		case math.Abs(v) > math.Abs(furthest):
			furthest, next, count = v, furthest, 1
		case math.Abs(v) > math.Abs(next):
			next = v
		}
	}
	code = Target{}.Format(float32(furthest))
	if !nines.MatchString(code) || math.Abs(furthest) <= 2*math.Abs(next) {
		return "", 0
	}
	return code, count
}

// noteMissingCodes names the columns that seem to have a code for a gap. It leaves
// their cells alone, since only the user knows.
func (s *Set) noteMissingCodes() {
	var found []string
	look := func(name string, cells []float32) {
		if code, count := missingCode(cells); count > 0 {
			found = append(found, fmt.Sprintf("%s in %s (%d)", code, name, count))
		}
	}
	if len(s.Scene.Target.Classes) == 0 {
		look(s.Scene.Target.Name, s.Train.Targets)
	}
	for i, column := range s.Train.columns {
		look(column.Name, s.Train.cells[i])
	}
	if len(found) > 0 {
		s.note("read as numbers: %s; if they stand for no reading, empty those cells or write NA", abridge(found))
	}
}
