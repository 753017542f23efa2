package learner

import (
	"math"
	"slices"
	"testing"
)

func series(rows int, value func(row int) float32) Readings {
	r := Readings{Width: 1}
	for row := range rows {
		r.Values = append(r.Values, value(row))
	}
	return r
}

func steadily(value float32) func(int) float32 { return func(int) float32 { return value } }

func watchOver(training Readings) *Watch { return &Watch{habits: learnHabits(training)} }

// thermometer holds each value for three rows.
func thermometer(row int) float32 { return 20 + float32(row/3%7) }

func TestStuckAfterTenTimesTheLongestSteadyRun(t *testing.T) {
	w := watchOver(series(6000, thermometer))
	for _, step := range []struct {
		rows  int
		value float32
		want  Verdict
	}{{29, 21, Healthy}, {5, unknown, Healthy}, {2, 21, Stuck}, {29, 22, Healthy}} {
		got := w.Check(series(step.rows, steadily(step.value)))
		if !slices.Equal(got, slices.Repeat([]Verdict{step.want}, step.rows)) {
			t.Errorf("%d readings of %v are %v, want %v", step.rows, step.value, got, step.want)
		}
	}
}

func TestFrozenCameraIsStuck(t *testing.T) {
	frames := Readings{Width: 2, Shape: Shape{Height: 1, Width: 2, Channels: 1}}
	for row := range 1000 {
		frames.Pixels = append(frames.Pixels, 7, byte(row))
	}
	if got := watchOver(frames).Check(frames.Pick(make([]int, 10))); slices.Index(got, Stuck) != 9 {
		t.Errorf("ten equal frames are %v", got)
	}
}

func TestOnlyWildValuesAreOutOfRange(t *testing.T) {
	w := watchOver(series(6000, thermometer))
	for value, want := range map[float32]Verdict{
		-30: Healthy, 90: Healthy, -999: OutOfRange, 9999: OutOfRange, float32(math.Inf(1)): OutOfRange,
	} {
		if got := w.Check(series(1, steadily(value)))[0]; got != want {
			t.Errorf("%v is %v, want %v", value, got, want)
		}
	}
}

func TestHealthySensorsRaiseNoAlarm(t *testing.T) {
	for name, c := range map[string]struct{ training, live Readings }{
		"constant in training, and still": {series(500, steadily(0)), series(9000, steadily(0))},
		"constant in training, then moving": {series(500, steadily(0)),
			series(100, func(row int) float32 { return 1e4 * float32(row) })},
		"no training": {series(0, nil), series(100, steadily(5))},
		"a short training set": {series(5, func(row int) float32 { return float32(row) }),
			series(100, steadily(900))},
		"motion by day, quiet all night": {series(600, func(row int) float32 { return float32(row % 90 / 80) }),
			series(2000, steadily(0))},
	} {
		for row, verdict := range watchOver(c.training).Check(c.live) {
			if verdict != Healthy {
				t.Errorf("%s: row %d is %v", name, row, verdict)
				break
			}
		}
	}
}
