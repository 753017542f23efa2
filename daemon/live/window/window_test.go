package window

import (
	"fmt"
	"math"
	"testing"

	"patchwork/internal/readings"
)

var none = float32(math.NaN())

func columns(values ...float32) readings.Readings {
	return readings.Readings{Width: len(values), Values: values}
}

func expect(t *testing.T, samples []Sample, want string) {
	t.Helper()
	got := ""
	for _, s := range samples {
		got += fmt.Sprintf("%d %v %d", s.Start, s.Reading.Values, s.Reading.Pixels)
	}
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAWindowGoesOnceAndAsSoonAsItIsWhole(t *testing.T) {
	w := Windows{Length: 1000}
	expect(t, w.Add(5100, 5100, columns(1, none)), "")
	expect(t, w.Add(5200, 5200, columns(2, none)), "")
	expect(t, w.Add(5300, 5300, columns(none, 3)), "5000 [2 3] []")
	expect(t, w.Add(5400, 5400, columns(4, 4)), "")
	expect(t, w.Close(5500), "")
	expect(t, w.Close(6000), "")
	expect(t, w.Close(7000), "")
}

func TestAnUnfinishedWindowGoesAtItsEndAndMixesWithNoOther(t *testing.T) {
	w := Windows{Length: 1000}
	w.Add(5100, 5100, columns(1, none))
	expect(t, w.Close(5999), "")
	if w.Closed(5000) {
		t.Error("closed too soon")
	}
	expect(t, w.Add(6000, 6000, columns(none, 2)), "")
	expect(t, w.Close(6000), "5000 [1 NaN] []")
	if !w.Closed(5000) {
		t.Error("still open")
	}
	expect(t, w.Close(7000), "6000 [NaN 2] []")
}

func TestALateWindowWaitsBrieflyForItsOtherColumns(t *testing.T) {
	w := Windows{Length: 1000}
	w.Add(9000, 2500, columns(1, none))
	expect(t, w.Close(9100), "")
	expect(t, w.Add(9150, 2600, columns(none, 2)), "2000 [1 2] []")
}

func TestAHoldCarriesValuesForwardAndRunsOut(t *testing.T) {
	w := Windows{Length: 1000, Hold: 2000}
	w.Close(5000)
	expect(t, w.Add(5500, 5500, columns(1, 2)), "5000 [1 2] []")
	expect(t, w.Close(6000), "")
	w.Add(6500, 6500, columns(3, none))
	expect(t, w.Close(7000), "6000 [3 2] []")
	expect(t, w.Close(8000), "7000 [3 2] []")
	expect(t, w.Close(9000), "8000 [3 NaN] []")
	expect(t, w.Close(10_000), "")

	camera := Windows{Length: 1000, Hold: 1000}
	expect(t, camera.Add(5500, 5500, readings.Readings{Width: 1, Pixels: []uint8{9}}), "5000 [] [9]")
	camera.Close(6000)
	expect(t, camera.Close(7000), "6000 [] [9]")
	expect(t, camera.Close(8000), "")
}

func TestABacklogDoesNotReplaceAHeldValue(t *testing.T) {
	w := Windows{Length: 1000, Hold: 600_000}
	const now = 1_000_000
	w.Add(now, now, readings.Readings{Width: 1, Values: []float32{1}})
	w.Add(now, now-300_000, readings.Readings{Width: 1, Values: []float32{2}})
	w.Close(now + 1000)
	if held := w.Close(now + 2000); len(held) != 1 || held[0].Reading.Values[0] != 1 {
		t.Errorf("got %+v, want the newer value, 1", held)
	}
}

func TestAHeldValueOutlastsAStepInTheTime(t *testing.T) {
	for _, step := range []int64{1_000_000, -1_000_000} {
		const before = 5_000_000
		w := Windows{Length: 1000, Hold: 2000}
		w.Close(before)
		w.Add(before+500, before+500, columns(1, none))
		expect(t, w.Jump(step), "5000000 [1 NaN] []")
		after := before + step
		w.Close(after + 1000)
		w.Add(after+1500, after+1500, columns(none, 2))
		expect(t, w.Close(after+2000), fmt.Sprint(after+1000, " [1 2] []"))
	}
}

func TestWindowsAreNotIdleWhileAValueIsHeld(t *testing.T) {
	w := Windows{Length: 1000, Hold: 1000}
	w.Close(5000)
	w.Add(5500, 5500, columns(1))
	for _, now := range []int64{5600, 6000, 7000} {
		w.Close(now)
		if w.Idle() != (now == 7000) {
			t.Errorf("at %d, Idle is %v", now, w.Idle())
		}
	}
}
