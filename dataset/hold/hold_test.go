package hold

import (
	"slices"
	"testing"

	"patchwork/internal/readings"
)

func TestSilenceIsReadByHowAColumnReports(t *testing.T) {
	const window = 1_000_000
	measures := func(i int) float32 { return 20 + float32(i) }
	toggles := func(i int) float32 { return float32(i % 2) }
	falls := func(i int) float32 { return float32(2 - i) }
	for name, c := range map[string]struct {
		windows    []int64
		value      func(i int) float32
		rest, want int64
	}{
		"a value in each window":           {[]int64{1, 2, 3}, measures, UnknownRest, 0},
		"the same, after an outage":        {[]int64{1, 2, 3, 4, 5, 6, 900, 901}, measures, UnknownRest, 0},
		"a switch on a timer":              {[]int64{1, 2, 3}, func(int) float32 { return 0 }, 100 * window, 0},
		"a light that rests only at night": {[]int64{1, 2, 3, 4, 5, 6, 7, 8, 9}, measures, 100 * window, 0},
		"one value of a restless column":   {[]int64{1}, measures, 0, 0},
		"a last value of 0":                {[]int64{1, 2, 3}, falls, UnknownRest, 0},
		"a slow sensor":                    {[]int64{10, 20, 30, 40}, measures, 0, 30 * window},
		"a door's first report":            {[]int64{1}, toggles, 100 * window, 400 * window},
		"a door that flaps":                {[]int64{1, 2, 3, 4, 5, 6, 7, 8, 9}, toggles, 100 * window, 400 * window},
		"a door that has rested longer":    {[]int64{1, 301}, toggles, 100 * window, 900 * window},
		"a door with no training rows":     {[]int64{1}, toggles, UnknownRest, 24 * hour},
	} {
		var column Column
		for i, number := range c.windows {
			column.Report(number*window, c.value(i), i > 0 && c.value(i) == c.value(i-1), window)
		}
		if got := column.Limit(window, c.rest); got != c.want {
			t.Errorf("%s: stands for %d windows, want %d", name, got/window, c.want/window)
		}
	}
}

func TestRests(t *testing.T) {
	rows := readings.Readings{Width: 2, Values: []float32{1, 0, 2, 0, 3, 0, 3, 0, 4, 1, 5, 1}}
	if got := Rests(rows, 10); !slices.Equal(got, []int64{0, 40}) {
		t.Errorf("got %v", got)
	}
}
