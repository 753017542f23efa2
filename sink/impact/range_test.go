package impact

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/sink/eval"
	"patchwork/topology"
)

// episodicTable is a room that is mostly empty. Its rows come in episodes, in each of which every sensor has an
// offset of its own, as real ones do from day to day.
func episodicTable(t *testing.T, seed uint64) *dataset.Set {
	dir, rng, second := t.TempDir(), rand.New(rand.NewPCG(seed, 1)), 1_700_000_000
	options := dataset.Options{Label: "state"}
	options.Path, options.Test = filepath.Join(dir, "train.csv"), filepath.Join(dir, "test.csv")
	for _, path := range []string{options.Path, options.Test} {
		text := []byte("time,a_x,b_x,c_x,state\n")
		for episode := range 32 {
			class, rows := 0, 150
			if episode%2 == 1 {
				class, rows = 1+episode/2%2, 40
			}
			offsets := [3]float64{0.2 * rng.NormFloat64(), 0.5 * rng.NormFloat64(), 0.5 * rng.NormFloat64()}
			for range rows + rng.IntN(20) {
				second += 30
				text = fmt.Append(text, second)
				for _, offset := range offsets {
					text = fmt.Appendf(text, ",%.3f", float64(class)+offset+0.05*rng.NormFloat64())
				}
				text = fmt.Appendf(text, ",%s\n", []string{"empty", "one", "many"}[class])
			}
		}
		sinktest.Must(t, os.WriteFile(path, text, 0o600))
	}
	set, err := dataset.Load(options)
	sinktest.Must(t, err)
	return set
}

func TestTheMeasuredScoreLiesInTheRangeWhenRowsComeInEpisodes(t *testing.T) {
	for seed := range uint64(3) {
		set := episodicTable(t, seed)
		mesh := sinktest.New(t, set, kit.Plan{}).Start().Train()
		s := sinktest.Open(t, mesh.Dir)
		survey := s.Survey(t.Context(), mesh.Manifest.Members())
		study, err := Fetch(t.Context(), s, survey)
		sinktest.Must(t, err)

		// The best sensor first sticks, and then its node dies.
		survey.Reports[0].Health.Warnings = []wire.Warning{{Code: wire.WarnStuck}}
		r, err := study.Report(t.Context(), survey)
		sinktest.Must(t, err)
		first := r.Nodes[0]
		if first.Name != "a" || first.Sensor != wire.WarnStuck || r.Fused != study.score(topology.SetOf(1, 2)) {
			t.Fatalf("a stuck sensor counts as sound: %+v", r)
		}
		mesh.Stop(0)
		mesh.Replay(0, set.Test.Len())
		sinktest.Collect(t, s)
		field, err := eval.ScoreField(s, nil)
		sinktest.Must(t, err)
		mesh.Stop(1, 2)

		t.Logf("%s\nMeasured: %.3f and %.3f", r, field.Tally.Accuracy(), field.Tally.Skill().Score)
		within := func(score float64, r Range) bool { return r.Low <= score && score <= r.High }
		if !within(field.Tally.Accuracy(), r.FusedRange) || !within(field.Tally.Skill().Score, *r.BalancedRange) {
			t.Error("a measured score is outside its range")
		}
		if len(r.Unscored) > 0 || r.Episodes > r.Rows/20 || field.Tally.Count() != set.Test.Len() {
			t.Errorf("%d episodes leave %q unscored, and %d answers count", r.Episodes, r.Unscored, field.Tally.Count())
		}
	}
}
