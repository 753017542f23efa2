package learner

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
)

// history is one column of noise, in order of time, with every fifth block of rows held.
type history struct {
	readings Readings
	targets  []float32
	held     []bool
}

func newHistory(details, lookback int, label func(r Readings, row int) bool) history {
	const rows = 1500
	rng := rand.New(rand.NewPCG(1, 2))
	r := Readings{Width: 1 + details, Columns: 1, Details: details}
	s := history{targets: make([]float32, rows), held: make([]bool, rows)}
	times, all := make([]int64, rows), make([]int, rows)
	for row := range rows {
		for range r.Width {
			r.Values = append(r.Values, float32(rng.NormFloat64()))
		}
		times[row], all[row], s.held[row] = int64(row), row, row/50%5 == 0
		if row > 4 && label(r, row) {
			s.targets[row] = 1
		}
	}
	s.readings = r.WithPast(lookback, times, 1, all).Isolate(s.held)
	return s
}

func (s history) fit(t *testing.T, fixed bool) *netEncoder {
	t.Helper()
	recipe := Recipe{Task: Task{Classes: 2}, Nodes: 4, Latent: 8, FixedLookback: fixed}
	fitted := FitEncoder(recipe, 0, s.readings, s.targets, s.held)
	stored, err := UnmarshalEncoder(fitted.Marshal())
	if err != nil || !stored.Fits(s.readings) || !bytes.Equal(stored.Encode(s.readings), fitted.Encode(s.readings)) {
		t.Fatalf("the encoder's file does not give its latents: %v", err)
	}
	return stored.(*netEncoder)
}

func TestAnEncoderTakesOnlyThePastThatHelps(t *testing.T) {
	for back, want := range map[int]int{0: 0, 1: recentSpans, 3: 10} {
		s := newHistory(0, 32, func(r Readings, row int) bool { return r.Values[row-back] > 0 })
		if got := s.fit(t, false).lens.spans; got != want {
			t.Errorf("for a label from %d windows back, it took %d spans, want %d", back, got, want)
		}
		if got := s.fit(t, true).lens.spans; got != 10 {
			t.Errorf("it took %d spans of a fixed lookback", got)
		}
	}
}

func TestADiscriminantFindsTheDetailsThatMatter(t *testing.T) {
	s := newHistory(60, 0, func(r Readings, row int) bool { return r.Present(row)[20] > r.Present(row)[41] })
	e := s.fit(t, false)
	latents, agreeing := e.Encode(s.readings), 0.0
	for row, target := range s.targets {
		if (int8(latents[8*row]) > 0) == (target == 1) {
			agreeing += 1 / float64(len(s.targets))
		}
	}
	if math.Abs(agreeing-0.5) < 0.4 {
		t.Errorf("the first byte agrees with %.2f of the labels", agreeing)
	}
	if slow := s.readings.Levels(); !e.Fits(slow) || len(e.Encode(slow)) != len(latents) {
		t.Error("it cannot read a window that has a single value")
	}
}

func TestAnEncoderOfLevelsReadsAWholeWindowByItsLevel(t *testing.T) {
	s := newHistory(12, 4, func(r Readings, row int) bool { return r.Present(row)[0] > 0 })
	whole := s.readings
	s.readings = whole.Levels()
	if e := s.fit(t, false); !e.Fits(whole) || !bytes.Equal(e.Encode(whole), e.Encode(s.readings)) {
		t.Error("details and a past change its latents")
	}
}

func TestAHeldValueIsNotStuck(t *testing.T) {
	watch, same := Watch{habits: habits{steady: 1}}, Readings{Width: 1, Values: []float32{1}}
	for range 2 * stuckFactor {
		watch.Excuse()
		if watch.Check(same)[0] != Healthy {
			t.Fatal("held copies count as repeats")
		}
	}
}
