//go:build unix

package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"patchwork/sink/report"
)

// bearing returns the lines of a second at 100 Hz, each of which is a time and so many noisy values of a hum.
func bearing(rng *rand.Rand, second int64, worn bool, columns int, suffix string) string {
	pitch := map[bool]float64{false: 30, true: 33}[worn]
	var lines strings.Builder
	for i := range 100 {
		fmt.Fprintf(&lines, "%d.%02d", second, i)
		for range columns {
			fmt.Fprintf(&lines, ",%.2f", math.Sin(2*math.Pi*pitch*float64(i)/100)+rng.NormFloat64()/2)
		}
		lines.WriteString(suffix + "\n")
	}
	return lines.String()
}

func TestAShiftOfPitchIsLearnedFromAFileAndHeardLive(t *testing.T) {
	t.Parallel()
	rng, states := rand.New(rand.NewPCG(1, 2)), map[bool]string{false: "sound", true: "worn"}
	text := "time,a_shake,b_shake,state\n"
	for second := range int64(300) {
		worn := rng.IntN(2) == 0
		text += bearing(rng, 1_700_000_000+second, worn, 2, ","+states[worn])
	}
	address := freeAddress(t)
	m := newMesh(t, "--data", textFile(t, text), "--label", "state", "--input", "a=http://"+address).start().dated()
	m.train("--effort", "1")
	now := time.Now().Unix() - 60
	for i, worn := range []bool{false, true, true, false} {
		second := now + int64(i)
		post(t, address, second, bearing(rng, second, worn, 1, ""))
		if got := *m.answerAt(second, 1).Label; got != states[worn] {
			t.Errorf("window %d is %s, want %s", i, got, states[worn])
		}
	}
}

func TestATrendIsAnsweredAlikeInReplayAndLive(t *testing.T) {
	t.Parallel()
	const step, trainRows, testRows = 30, 1000, 12
	rng, parts := rand.New(rand.NewPCG(1, 2)), map[bool]string{}
	first, levels := int64(1_700_000_010), []float64{0}
	for row := range int64(trainRows + testRows) {
		change := []float64{-1, 1}[rng.IntN(2)]
		levels = append(levels, levels[row]+change)
		at := first + step*(row+10*(row/trainRows))
		trend := map[float64]string{-1: "down", 1: "up"}[change]
		parts[row < trainRows] += fmt.Sprintf("%d,%.1f,%s\n", at, levels[row+1], trend)
	}
	address, header := freeAddress(t), "time,level,trend\n"
	m := newMesh(t, "--data", textFile(t, header+parts[true]), "--test", textFile(t, header+parts[false]),
		"--label", "trend", "--node", "tank=level", "--input", "http://"+address).start().dated().train("--effort", "1")

	// The second replay starts in the middle, and the daemon restarts in the middle of the live readings.
	replayed := append(m.play(0, 5), m.play(5, testRows-5)...)
	start := time.Now().Unix()/step*step - step*(testRows+1)
	for i, want := range replayed {
		if i == 7 {
			m.signal(0, syscall.SIGTERM)
			_ = m.daemons[0].Wait()
			m.kill(0)
			m.start().dated()
		}
		level, second := levels[trainRows+i+1], start+step*int64(i)
		post(t, address, second, fmt.Sprint(level))
		expectSameAnswer(t, m.answerAt(second, 1), want)
		when := time.Unix(first+step*int64(trainRows+10+i), 0).UTC().Format("2006-01-02T15:04:05.000Z")
		if rose := level > levels[trainRows+i]; want.Time != when || (i > 0 && rose != (*want.Label == "up")) {
			t.Errorf("row %d, at %s, is answered %s at %s", i, when, *want.Label, want.Time)
		}
	}
}

func expectSameAnswer(t *testing.T, got, want report.Answer) {
	t.Helper()
	if *got.Label != *want.Label || math.Abs(float64(*got.Confidence-*want.Confidence)) > 1e-4 {
		t.Errorf("live gave %s at %v, replay %s at %v", *got.Label, *got.Confidence, *want.Label, *want.Confidence)
	}
}
