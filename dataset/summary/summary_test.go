package summary

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// tone returns so many values of a sine about the level 3, at the times that place gives.
func tone(cycles float64, count int, place func(i int) float64) Series {
	var s Series
	for i := range count {
		at := place(i)
		s.Add(at, float32(3+math.Sin(2*math.Pi*cycles*at)))
	}
	return s
}

func evenly(count int) func(int) float64 {
	return func(i int) float64 { return float64(i) / float64(count) }
}

// pitch estimates a lone column's pitch from its loudest band and the two beside it.
func pitch(s Series) float64 {
	bands := new(Summariser).Summarise([]Series{s}).Values[1+measures+pairedColumns:]
	loudest := slices.Index(bands, slices.Max(bands))
	var sum, total float64
	for band := loudest - 1; band <= loudest+1; band++ {
		power := math.Exp(float64(bands[band]))
		sum, total = sum+power*centres[band], total+power
	}
	return sum / total
}

func TestAPitchReadsTheSameAtAnyRateAndSpacing(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, cycles := range []float64{20, 21, 23, 37} {
		var coarse, bursts Series
		for i, p := range tone(cycles, 1000, evenly(1000)).points {
			coarse.Add(float64(i/100)/10, float32(p.value))
			bursts.Add(0.05+float64(i/100)/10, float32(p.value))
		}
		bursts.SpaceEvenly()
		for name, s := range map[string]Series{
			"100 values":     tone(cycles, 100, evenly(100)),
			"10,000 values":  tone(cycles, 10_000, evenly(10_000)),
			"random times":   tone(cycles, 1000, func(int) float64 { return rng.Float64() }),
			"a coarse clock": coarse,
			"bursts":         bursts,
		} {
			if got := pitch(s); math.Abs(got-cycles) > 0.02*cycles {
				t.Errorf("%s: %v cycles read as %.2f", name, cycles, got)
			}
		}
	}
}

func TestAVeryLongSeriesStaysBoundedAndLosesNoValue(t *testing.T) {
	const count = maxPoints + 1000
	s := tone(50, count, evenly(count))
	s.Add(0.9999999, 100)
	r := new(Summariser).Summarise([]Series{s})
	extremes := Extremes(r).Values
	if s.Points() > maxPoints || math.Abs(float64(r.Values[0])-3) > 1e-3 || slices.Max(extremes) != 100 {
		t.Errorf("%d points, with the level and extremes %v", s.Points(), extremes)
	}
}

func TestColumnsOfDifferentRates(t *testing.T) {
	var single Series
	single.Add(0.5, 7)
	r := new(Summariser).Summarise([]Series{tone(2, 400, evenly(400)), tone(2, 40, evenly(40)), single, {}})
	block := func(number int) []float32 { return r.Values[4*number:][:4] }
	levels, spreads, withTheLast := block(0), block(1+spread), block(1+measures)
	switch {
	case r.Details != Details(4, 400) || levels[2] != 7 || !math.IsNaN(float64(levels[3])):
		t.Errorf("%d details, with the levels %v", r.Details, levels)
	case math.Abs(float64(spreads[1])-math.Sqrt(0.5)) > 1e-4 || !math.IsNaN(float64(spreads[2])):
		t.Errorf("the spreads are %v", spreads)
	case withTheLast[1] < 0.999:
		t.Errorf("the correlations are %v", withTheLast)
	}
}

func TestSingleValuesAreTheirOwnReading(t *testing.T) {
	series := make([]Series, 2)
	series[0].Add(0, 0.1)
	series[1].Add(0.9, -5)
	if r := new(Summariser).Summarise(series); !slices.Equal(r.Values, []float32{0.1, -5}) {
		t.Errorf("got %v", r.Values)
	}
}
