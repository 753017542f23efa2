package window

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"patchwork/internal/readings"
)

var none = float32(math.NaN())

// send gives the windows a reading that bears a time, at the given moment of the mesh's.
func send(w *Windows, now, time int64, values ...float32) []Sample {
	return w.Add(now, Moment{Micros: time * micros, Stamped: true}, columns(values...))
}

func columns(values ...float32) readings.Readings {
	return readings.Readings{Width: len(values), Values: values}
}

// sense gives the windows a reading as it is made, after a tick.
func sense(w *Windows, time int64, values ...float32) []Sample {
	return append(w.Close(time), send(w, time, time, values...)...)
}

// seconds returns windows of a second, for columns that rested so many seconds in training.
func seconds(rests ...int64) *Windows {
	for i := range rests {
		rests[i] *= 1e6
	}
	return &Windows{Settings: Settings{Length: 1000, Rests: rests}}
}

// idle lets the seconds from one time to another tick by.
func idle(w *Windows, from, to int64) (samples []Sample) {
	for now := from; now <= to; now += 1000 {
		samples = append(samples, w.Close(now)...)
	}
	return samples
}

func expect(t *testing.T, samples []Sample, want string) {
	t.Helper()
	var got []string
	for _, s := range samples {
		got = append(got, fmt.Sprint(s.Start, " ", s.Reading.Levels().Values))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryValueInAWindowCounts(t *testing.T) {
	w := seconds(0)
	expect(t, slices.Concat(sense(w, 5100, 0), sense(w, 5400, 90), sense(w, 5700, 90)), "5000 [60]")
	expect(t, slices.Concat(sense(w, 6050, 0), sense(w, 6100, 30), sense(w, 6600, 0)), "")
	expect(t, w.Close(7000+linger), "6000 [10]")
}

func TestOneValueAWindowGoesAtOnce(t *testing.T) {
	w := &Windows{Settings: Settings{Length: 60_000}}
	expect(t, sense(w, 60_000, 5), "")
	expect(t, w.Close(60_000+firstWait), "60000 [5]")
	expect(t, sense(w, 120_010, 6), "120000 [6]")
	expect(t, sense(w, 180_000, 7), "180000 [7]")

	// A surprise is counted, and the next window waits for more.
	expect(t, sense(w, 190_000, 8), "")
	expect(t, sense(w, 240_000, 2), "")
	expect(t, sense(w, 295_000, 4), "240000 [3]")
	if w.Late != 1 {
		t.Errorf("%d readings were counted as late", w.Late)
	}
}

func TestATableOfWaveformsTellsTheFirstWindowToWait(t *testing.T) {
	w := &Windows{Settings: Settings{Length: 60_000, Values: 2}}
	expect(t, slices.Concat(sense(w, 60_000, 1), sense(w, 90_000, 3)), "60000 [2]")
}

func TestEachColumnHasItsOwnRate(t *testing.T) {
	w := seconds(0, 0)
	var samples []Sample
	for time := int64(5000); time < 7000; time += 10 {
		samples = append(samples, sense(w, time, float32(time%20), none)...)
		if time%1000 == 500 {
			samples = append(samples, sense(w, time, none, float32(time))...)
		}
	}
	expect(t, samples, "5000 [5 5500], 6000 [5 6500]")
}

func TestAWindowWaitsForTheNextBatch(t *testing.T) {
	w := seconds(0)
	var samples []Sample
	for now := int64(5500); now <= 7500; now += 100 {
		samples = append(samples, w.Close(now)...)
		for time := now - 1000; time < now && now%1000 == 500; time += 100 {
			samples = append(samples, send(w, now, time, float32(time%1000))...)
		}
	}
	expect(t, samples, "4000 [700], 5000 [450], 6000 [450]")
}

func TestAnUnfinishedWindowGoesAtItsEndAndMixesWithNoOther(t *testing.T) {
	w := seconds(0, 0)
	sense(w, 5100, 1, none)
	expect(t, w.Close(5999), "")
	if w.Closed(5000) {
		t.Error("closed too soon")
	}
	expect(t, send(w, 6000, 6000, none, 2), "")
	expect(t, w.Close(6000), "5000 [1 NaN]")
	if !w.Closed(5000) {
		t.Error("still open")
	}
	expect(t, w.Close(7000), "6000 [NaN 2]")
}

func TestALateWindowWaitsBrieflyForItsOtherColumns(t *testing.T) {
	w := seconds(0, 0)
	send(w, 9000, 2500, 1, none)
	expect(t, w.Close(9100), "")
	send(w, 9150, 2600, none, 2)
	expect(t, w.Close(9150+linger), "2000 [1 2]")
}

func TestADoorStandsAndADeadThermometerDoesNot(t *testing.T) {
	w := seconds()
	sense(w, 5200, none, 1)
	for time := int64(5500); time < 9000; time += 1000 {
		sense(w, time, float32(time), none)
	}
	samples := idle(w, 9000, 11_000)
	expect(t, samples, "8000 [8500 1], 9000 [NaN 1], 10000 [NaN 1]")
	if !samples[0].Held {
		t.Error("the held value is not marked")
	}

	restarted := seconds()
	restarted.Restore(20_000, 2, w.Reports())
	expect(t, idle(restarted, 20_000, 21_000), "20000 [NaN 1]")
}

func TestAValueStandsInTheHistoryThatASensorSends(t *testing.T) {
	w := seconds(10)
	send(w, 900_000, 5000, 1)
	expect(t, send(w, 900_000, 8000, 0), "5000 [1], 6000 [1], 7000 [1], 8000 [0]")
}

func TestAHoldCarriesValuesForwardAndRunsOut(t *testing.T) {
	w := seconds(0, 0)
	w.Hold = 2000
	sense(w, 5500, 1, 2)
	expect(t, sense(w, 6500, 3, none), "5000 [1 2]")
	expect(t, idle(w, 7000, 10_000), "6000 [3 2], 7000 [3 2], 8000 [3 NaN]")
	if !w.Idle() {
		t.Error("the windows are not idle")
	}
}

func TestAPictureGoesAtOnceAndStandsOnlyUnderAHold(t *testing.T) {
	for hold, want := range map[int64]int{0: 1, 1000: 2} {
		w := &Windows{Settings: Settings{Length: 1000, Hold: hold}}
		samples := w.Add(5500, Moment{Micros: 5500 * micros}, readings.Readings{Width: 1, Pixels: []uint8{9}})
		samples = append(samples, idle(w, 6000, 9000)...)
		if len(samples) != want || samples[want-1].Reading.Pixels[0] != 9 {
			t.Errorf("a hold of %d gave %v", hold, samples)
		}
	}
}

func TestABacklogDoesNotReplaceAHeldValue(t *testing.T) {
	w := seconds(0)
	w.Hold = 600_000
	const now = 1_000_000
	sense(w, now, 1)
	send(w, now, now-300_000, 2)
	w.Close(now + 1000)
	expect(t, w.Close(now+2000), "1001000 [1]")
}

func TestAHeldValueOutlastsAStepInTheTime(t *testing.T) {
	for _, step := range []int64{1_000_000, -1_000_000} {
		const before = 5_000_000
		w := seconds(0, 0)
		w.Hold = 2000
		sense(w, before+500, 1, none)
		expect(t, w.Jump(step), "5000000 [1 NaN]")
		after := before + step
		sense(w, after+1500, none, 2)
		expect(t, w.Close(after+2000), fmt.Sprint(after+1000, " [1 2]"))
	}
}

func TestThePastEndsAtAGap(t *testing.T) {
	past := Past{Lookback: 4, Length: 1000}
	var last readings.Readings
	for _, second := range []int64{1, 2, 4, 5, 6, 7} {
		last = past.Extend(Sample{Start: second * 1000, Reading: columns(float32(second))})
	}
	if got := fmt.Sprint(last.Values); got != "[7 6 5 4 NaN]" {
		t.Errorf("got %s", got)
	}
	past.EachWindow = true
	last = past.Extend(Sample{Start: 6000, Reading: columns(6)})
	if got := fmt.Sprint(last.Values); got != "[6 5 4 NaN 2]" {
		t.Errorf("window by window, got %s", got)
	}
}
