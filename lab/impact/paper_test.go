package impact

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"patchwork/dataset"
	"patchwork/lab"
	"patchwork/learner/silo"
	"patchwork/manifest"
	"patchwork/topology"
)

// The paper's four findings, on a table small enough to test on.

// clouds has six overlapping classes. With task "value" the label is their number.
func clouds(t *testing.T, task string) *dataset.Set {
	t.Helper()
	rng, text := rand.New(rand.NewPCG(1, 1)), []byte("a,b,c,d,e,f,kind\n")
	for row := range 2400 {
		for column := range 6 {
			v := rng.NormFloat64()
			if column == row%6 {
				v += 3
			}
			text = fmt.Appendf(text, "%.3f,", v)
		}
		text = fmt.Appendf(text, "%d\n", row%6)
	}
	path := filepath.Join(t.TempDir(), "clouds.csv")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := dataset.Load(dataset.Options{Path: path, Label: "kind", Task: task})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func study(t *testing.T, task, skew string, options Options) *Study {
	t.Helper()
	options.Quick, options.Method.Skew = true, skew
	s, err := Run(context.Background(), clouds(t, task), options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

var manual struct {
	sync.Once
	*Study
}

// under returns a result of the study in which each node alone holds one class.
func under(t *testing.T, aggregate string, timing Timing) Result {
	t.Helper()
	manual.Do(func() { manual.Study = study(t, "classes", "manual", Options{Only: []string{ByTiming}}) })
	results := manual.Results()
	wanted := func(r Result) bool { return r.Aggregate == aggregate && r.Timing == timing }
	return results[slices.IndexFunc(results, wanted)]
}

func TestRQ1AScoreWithoutTheMissingNodeFlatters(t *testing.T) {
	if r := under(t, silo.FedAvg, Start); r.Present.Mean < r.All.Mean+0.05 {
		t.Errorf("%.3f without it, and %.3f with", r.Present.Mean, r.All.Mean)
	}
}

func TestRQ2AFailureLowersTheQualityAndWithAUniqueClassItsTimingHardlyMatters(t *testing.T) {
	whole, failed := under(t, silo.FedAvg, Baseline).All.Mean, under(t, silo.FedAvg, Start).All.Mean
	if failed > whole-0.02 {
		t.Errorf("%.3f with the failure, and %.3f without", failed, whole)
	}
	curve := func(timing Timing) []float64 {
		return manual.outcomes[manual.seeds(silo.FedAvg, 4, timing, 0)[0]].Missing
	}
	baseline, start, back := curve(Baseline), curve(Start), curve(StartEnd)
	if !slices.Equal(baseline[:2], start[:2]) || !slices.Equal(start[:28], back[:28]) || baseline[2] == start[2] {
		t.Errorf("the runs do not part when the node leaves and returns:\n%.3f\n%.3f\n%.3f", baseline, start, back)
	}
	for _, timing := range []Timing{Middle, End, StartEnd} {
		if got := under(t, silo.FedAvg, timing).All.Mean; math.Abs(got-failed) > 0.03 {
			t.Errorf("%s gives %.3f, and start %.3f", timing, got, failed)
		}
	}
}

func TestRQ3TheMissingNodeLosesMost(t *testing.T) {
	baseline, start := under(t, silo.FedAvg, Baseline), under(t, silo.FedAvg, Start)
	if own, all := baseline.Missing.Mean-start.Missing.Mean, baseline.All.Mean-start.All.Mean; own <= max(all, 0) {
		t.Errorf("it loses %.3f on its own rows, and the mesh %.3f", own, all)
	}
}

func TestRQ4ShapleyValuesSingleOutANodeWhoseDataDiffers(t *testing.T) {
	settings := Settings{
		Method: manifest.Method{Split: "rows", Aggregate: silo.FedAvg},
		Nodes:  4, Epochs: 30, Rate: quickRate, Seed: 1, Timing: Baseline, Values: true,
	}
	set := clouds(t, "classes")
	layout, err := settings.lay(set)
	if err != nil {
		t.Fatal(err)
	}
	// Node 2's labels are all one class out.
	dealt := layout.Dealt
	for i, row := range dealt.Silos[2].Train {
		if !dealt.Held[2][i] {
			dealt.Set.Train.Targets[row] = float32((int(dealt.Set.Train.Targets[row]) + 1) % 6)
		}
	}
	outcome, err := settings.measure(t.Context(), layout, func(float64) {})
	if err != nil {
		t.Fatal(err)
	}
	for round, values := range outcome.Values[:phase] {
		if slices.Min(values) != values[2] {
			t.Errorf("round %d has the values %.3f", round+1, values)
		}
	}
}

func TestRehearsalLosesLess(t *testing.T) {
	got, plain := under(t, silo.Rehearse, Start), under(t, silo.FedAvg, Start)
	if got.All.Mean < max(0.85, plain.All.Mean+0.1) || got.Missing.Mean < plain.Missing.Mean {
		t.Errorf("rehearsal has %+v, and FedAvg %+v", got, plain)
	}
}

func TestRehearsalDoesNotLoseWithoutSkew(t *testing.T) {
	for _, task := range []string{"classes", "value"} {
		set, scores := clouds(t, task), map[string]float64{}
		for _, aggregate := range []string{silo.FedAvg, silo.Rehearse} {
			setup := lab.Setup{Method: manifest.Method{Split: "rows", Aggregate: aggregate}, Epochs: 30, Seed: 1}
			trials := []lab.Trial{{}, {Fault: topology.Fault{Kind: "device", Rate: 0.5}}}
			results, err := lab.Run(t.Context(), set, setup, 1, trials, nil)
			if err != nil {
				t.Fatal(err)
			}
			scores[aggregate] = results[0].Stats[lab.Sink].Mean
			if results[1].Stats[lab.Sink].Mean > 0.7*scores[aggregate] {
				t.Errorf("%s: the rows of dead nodes were answered", aggregate)
			}
		}
		if scores[silo.Rehearse] < max(0.7, scores[silo.FedAvg]) {
			t.Errorf("%s: got %v", task, scores)
		}
	}
}

func TestAStudyWritesItsReportsAndResumes(t *testing.T) {
	var progress bytes.Buffer
	options := Options{
		Out: t.TempDir(), Nodes: 2, Participants: []int{2, 3}, Rows: 200,
		Aggregates: []string{silo.FedAvg}, Progress: &progress,
	}
	first := study(t, "value", "base", options)
	for _, name := range []string{"evaluation.png", "timing.md", "participants.csv", "shapley.png", "rounds.csv"} {
		if _, err := os.Stat(filepath.Join(options.Out, name)); err != nil {
			t.Error(err)
		}
	}
	progress.Reset()
	again := study(t, "value", "base", options)
	if !reflect.DeepEqual(again.outcomes, first.outcomes) || strings.Contains(progress.String(), "[1/") {
		t.Errorf("the second time it said %q", progress.String())
	}
}
