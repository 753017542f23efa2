package e2e

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"patchwork/sink/report"
)

// swell is what a station reads in a window: a rise and fall that all share, and a little noise.
func swell(station, window int) float64 {
	noise := rand.New(rand.NewPCG(uint64(window), uint64(station))).NormFloat64()
	return 20 + float64(station) + 4*math.Sin(float64(window)/7) + 2*math.Sin(float64(window)/61) + 0.2*noise
}

// swellTable writes a row a minute for four stations. From the row lieFrom on, the last one reads too high.
func swellTable(t *testing.T, rows, lieFrom int) string {
	text := []byte("time,a_level,a_door,b_level,c_level,d_level\n")
	for row := range rows {
		lie := 0.0
		if row >= lieFrom {
			lie = 9
		}
		text = fmt.Appendf(text, "%s,%.2f,%s,%.2f,%.2f,%.2f\n",
			time.Date(2024, 5, 1, 0, row, 0, 0, time.UTC).Format(time.DateTime),
			swell(0, row), []string{"open", "shut"}[row/9%2], swell(1, row), swell(2, row), swell(3, row)+lie)
	}
	path := filepath.Join(t.TempDir(), "swell.csv")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestATableWithNoLabelsGivesForecastsStandInsAndASecondOpinion(t *testing.T) {
	m := newMesh(t, "--data", swellTable(t, 1000, 900), "--predict", "*_level", "--horizon", "5m",
		"--topology", "complete")
	m.start().train("--effort", "1").kill(1)
	run(t, "sink", "replay", m.dir)
	for _, flags := range [][]string{nil, {"--per-node"}} {
		rows, misses, inside := m.collect(flags...), map[float64]float64{}, 0
		if len(rows) != 200*4*2 {
			t.Fatalf("collect %v: got %d rows, want one for each sample, column and horizon", flags, len(rows))
		}
		for _, row := range rows {
			station, window := int(row.Column[0]-'a'), int(row.Sample)
			truth := float32(swell(station, window+int(*row.Ahead)/60))
			if station == 1 {
				misses[*row.Ahead] += math.Abs(float64(*row.Value-truth)) / 200
				if *row.Low <= truth && truth <= *row.High {
					inside++
				}
			}
			settled := window < 900 || window > 930
			if lies := station == 3 && window >= 900 && *row.Ahead == 0; settled && row.Suspect != lies {
				t.Fatalf("collect %v: %s is suspect at sample %d: %t", flags, row.Column, window, row.Suspect)
			}
		}
		if misses[0] > 0.6 || misses[300] > 1 || inside < 280 {
			t.Errorf("collect %v: the dead station's errors are %v, and %d of 400 truths inside", flags, misses, inside)
		}
	}
	await(t, "status names the liar", func() bool {
		stdout, _, _ := try("sink", "status", m.dir, "--json")
		return strings.Contains(stdout, "suspect: d_level")
	})
}

func TestALiveMeshWithNoLabelsNeedsNoVisit(t *testing.T) {
	m := newMesh(t, "--node=a=level", "--node=b=level", "--node=c=level", "--predict", "level", "--input", "stdin",
		"--topology", "complete")
	feeds := make([]io.Writer, 3)
	for slot := range feeds {
		cmd := exec.Command(filepath.Join(bin, "patchworkd"), m.folder().KitDir(slot))
		var err error
		feeds[slot], err = cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		m.daemons[slot] = cmd
	}
	m.start().dated()
	first := int(time.Now().Unix()) - 300
	send := func(from, to int, slots ...int) {
		for window := from; window < to; window++ {
			for _, slot := range slots {
				_, _ = fmt.Fprintf(feeds[slot], "%d,%.2f\n", first+window, swell(slot, window))
			}
		}
	}
	send(0, 260, 0, 1, 2)
	await(t, "the mesh has trained itself", func() bool {
		return m.count(func(node report.Node) bool { return node.Trained }) == 3
	})
	m.kill(2)
	send(260, 280, 0, 1)
	var standIns []report.Answer
	await(t, "the living stand in for the dead", func() bool {
		standIns = slices.DeleteFunc(m.collect(), func(row report.Answer) bool {
			early := row.Sample < int64(first+260)*1000
			return early || row.Column != "c:level" || *row.Ahead != 0 || len(row.Heard) < 2
		})
		return len(standIns) >= 15
	})
	for _, row := range standIns[:15] {
		if truth := swell(2, int(row.Sample/1000)-first); math.Abs(float64(*row.Value)-truth) > 1.5 {
			t.Errorf("at %s the stand-in is %g, and the truth %.2f", row.Time, *row.Value, truth)
		}
	}
}

func TestPredictRefusesWhatItCannotDo(t *testing.T) {
	table, dir := swellTable(t, 300, 300), filepath.Join(t.TempDir(), "mesh")
	for words, flags := range map[string][]string{
		"takes the place of a label":    {"--predict", "*", "--label", "a_level"},
		"only numbers can be predicted": {"--predict", "a_door"},
		"a multiple of 1m0s":            {"--predict", "*", "--horizon", "90s"},
		"name the columns with":         {"--label", "a_level", "--horizon", "1m"},
		"only relay":                    {"--predict", "*", "--split", "rows"},
		"windows like those":            {"--predict", "*", "--input", "stdin", "--window", "1s"},
	} {
		refuse(t, words, append([]string{"init", dir, "--data", table}, flags...)...)
	}
}

func TestTheLabScoresForecastsAndLabelledValuesHaveIntervals(t *testing.T) {
	table := swellTable(t, 1500, 1500)
	results := jsonLines[map[string]any](t,
		run(t, "lab", "run", "--data", table, "--predict", "*", "--fault", "device", "--rates", "0.3", "--json"))
	if r := results[0]; r["mae@0"].(float64) > 0.5 || r["inside@60"].(float64) < 0.8 || r["sink"].(float64) < 0.9 {
		t.Errorf("got %v", r)
	}

	relay := newMesh(t, "--data", table, "--label", "d_level", "--topology", "complete").start().train("--effort", "1")
	relay.kill(1)
	expectIntervals(t, relay)
	silos := newMesh(t, "--data", table, "--label", "d_level", "--split", "rows", "--nodes", "2")
	expectIntervals(t, silos.start().train())
}

func expectIntervals(t *testing.T, m *mesh) {
	t.Helper()
	rows, inside := m.play(0, 300), 0
	truths, err := m.folder().Truth()
	if err != nil {
		t.Fatal(err)
	}
	for i, row := range rows {
		if *row.Low <= truths[i] && truths[i] <= *row.High {
			inside++
		}
	}
	if inside < 240 || inside > 297 {
		t.Errorf("%d of 300 labels are inside their 90%% intervals", inside)
	}
}
