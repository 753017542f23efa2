package input

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"patchwork/daemon/live/input/message"
	"patchwork/gossip/wire"
	"patchwork/manifest"
)

func TestCodesAreGapsAndMeasurementsGetThrough(t *testing.T) {
	for name, c := range map[string]struct{ sent, gaps string }{
		"a glitch":              {"23 -127 23", "-127"},
		"a probe that is off":   {"23 -127 -127 -127 -127 -127", "-127 -127 -127 -127 -127"},
		"two codes":             {"-127 85 -127 85 -127 85", "-127 85 -127 85 -127 85"},
		"a heat wave":           {"24 31 38 45 47", ""},
		"a frost":               {"18 -5 -15", ""},
		"a fire":                {"24 50 59 66 80 100 100 130", ""},
		"a sudden shift":        {"23 1021 1020 1022 1021 1021", "1021 1020"},
		"a code within a shift": {"1021 1020 1022 -127 1022", "1021 1020 -127"},
	} {
		rows, _ := temperatures(18, 24)()
		temp := newColumns(hall, rows)[0]
		var gaps []string
		for _, text := range strings.Fields(c.sent) {
			value, code, _ := temp.read(message.Cell{Text: text}, true)
			if isGap(value) && code == wire.WarnOutOfRange {
				gaps = append(gaps, text)
			}
		}
		if got := strings.Join(gaps, " "); got != c.gaps {
			t.Errorf("%s: the gaps are %q, want %q", name, got, c.gaps)
		}
	}
}

func TestACodeIsFarFromANarrowRangeOfLargeValuesButZeroIsNot(t *testing.T) {
	pressure := rangeOf([]float32{990, 1030})
	for value, far := range map[float32]bool{-127: true, -1: true, 0: false, 940: false, 65535: true} {
		if pressure.isFar(value) != far {
			t.Errorf("whether %v is far from %v should be %t", value, pressure, far)
		}
	}
}

func TestACodeIsFarFromAWideRangeButAFrostIsNot(t *testing.T) {
	year := rangeOf([]float32{-30, 45})
	if !year.isFar(-127) || !year.isFar(99.9) || year.isFar(-70) {
		t.Errorf("-127 and 99.9 should be far from %v, and -70 not", year)
	}
}

func TestAnUncheckedColumnTakesAnyValue(t *testing.T) {
	r := newRig(t, Config{Input: manifest.Input{Unchecked: []string{"temp"}}, View: hall, Training: temperatures(1, 2)})
	r.send("temp=500")
	r.expect("[500 NaN NaN]")
}

func TestCodesThatWereRecordedDoNotWidenTheRange(t *testing.T) {
	room := slices.Repeat([]float32{18, 19, 21, 22, 24}, 10)
	run := func(value float32, length int) []float32 { return slices.Repeat([]float32{value}, length) }
	for want, values := range map[string][]float32{
		"18 to 24":   slices.Concat(room, run(-127, 20), room, run(85, 1), room, run(85, 2)),
		"18 to 1000": slices.Concat(room, run(1000, 10)),
		"20 to 300":  slices.Repeat([]float32{20, 300}, 10),
		"20 to 25":   slices.Concat(run(20, 10), run(-127, 1), run(25, 10)),
		"-1 to 1":    slices.Concat(run(-1, 10), run(1, 10)),
		"0 to 12":    slices.Concat(run(0, 50), run(12, 1)),
	} {
		rows, _ := temperatures(values...)()
		if got := recordedRanges(hall, rows)[0].String(); got != want {
			t.Errorf("the range is %s, want %s", got, want)
		}
	}
}

func TestAMeshWithNoDataChecksValuesOnceItIsTrainedAndAfterARestart(t *testing.T) {
	config := Config{View: hall, StateDir: t.TempDir(), Recorded: temperatures(18, 20, -127, 24, 22)}
	r := newRig(t, config)
	r.send("temp=-127")
	r.expect("[-127 NaN NaN]")
	r.Trained(wire.Hash{1})
	r.learning.Wait()
	r.send("temp=-127")
	r.expect("far outside")
	r.stop()

	config.Recorded = temperatures(18, 24, 1020, 1021, 1022)
	r = newRig(t, config)
	r.send("temp=-127\ntemp=1020")
	r.expect("far outside the 18 to 24", "far outside")
	r.Trained(wire.Hash{2})
	r.learning.Wait()
	r.send("temp=1020")
	r.expect("[1020 NaN NaN]")
	if warnings := fmt.Sprint(r.health().Warnings); strings.Contains(warnings, "far outside") {
		t.Errorf("training on the new conditions left the warnings %s", warnings)
	}
}
