package table

import (
	"fmt"
	"math"
	"testing"
)

func FuzzTheScanAgreesWithTheMarks(f *testing.F) {
	for _, cell := range []string{
		"", "-", ".", "-0", "5.", ",5", "1.234", "-12,345", "0.123", "1234.567",
		".123", "0.1", "999999999999999", "1.2.3",
	} {
		f.Add(cell)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		slowly := func(m mark) float64 {
			if v, ok := m.parse(cell); ok {
				return v
			}
			return math.NaN()
		}
		got, ok := scanNumber(cell)
		if want := (numeral{slowly(point), slowly(comma)}); ok && fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%q is %v, want %v", cell, got, want)
		}
	})
}
