//go:build unix

package e2e

import (
	"slices"
	"strings"
	"testing"

	"patchwork/dataset/sample"
	"patchwork/lab"
	"patchwork/learner/silo"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink/report"
)

func TestSilosTrainAnswerAndOwnUpToWhoIsMissing(t *testing.T) {
	m := newMesh(t, "--split", "rows", "--nodes", "3", "--skew", "manual").start()
	refuse(t, "not trained", "sink", "eval", m.dir)
	m.train("--epochs", "3")
	answers := m.play(0, sample.Load().Test.Len())
	expect(t, answers, 1, 0.85)
	sameAsInTheLab(t, answers)

	eval := func(flags ...string) report.Eval {
		return jsonLines[report.Eval](t, run(t, append([]string{"sink", "eval", m.dir, "--json"}, flags...)...))[0]
	}
	whole := eval("--shapley")
	if whole.Coverage != 1 || *whole.Score.Low != whole.Score.High || whole.Score.Value < 0.85 ||
		len(whole.Shapley) != 3 {
		t.Errorf("with everyone there, eval gave %+v", whole)
	}

	m.kill(0)
	part := eval()
	if len(part.Missing) != 1 || part.Missing[0].Name != "n00" || part.Rows+int(part.Missing[0].Rows) != whole.Rows ||
		!slices.Equal(part.Unseen, []string{"0"}) {
		t.Errorf("without the only holder of class 0, eval gave %+v", part)
	}
	if score := whole.Score.Value; score < *part.Score.Low || score > part.Score.High {
		t.Errorf("the whole mesh's %.3f is outside %.3f to %.3f", score, *part.Score.Low, part.Score.High)
	}
	text := run(t, "sink", "eval", m.dir)
	if !strings.Contains(text, "Missing: n00") || !strings.Contains(text, "On the whole mesh") {
		t.Errorf("eval printed %q", text)
	}
}

func sameAsInTheLab(t *testing.T, answers []report.Answer) {
	t.Helper()
	set := sample.Load()
	layout, err := kit.Plan{Nodes: 3, Method: manifest.Method{Split: "rows", Skew: "manual"}, Seed: 1}.Lay(set)
	if err != nil {
		t.Fatal(err)
	}
	federation := lab.Federation{Layout: layout, Rows: layout.Dealt.Protocol(layout.Method, 1)}
	federation.Rows.Recipe.Epochs = 3
	var weights []float32
	err = federation.Train(t.Context(), func(stage lab.Stage) error { weights = stage.After; return nil })
	if err != nil {
		t.Fatal(err)
	}
	model, err := silo.NewModel(federation.Rows.Recipe, weights)
	if err != nil {
		t.Fatal(err)
	}
	readings := set.Test.Readings(set.Whole())
	for row, answer := range answers {
		prediction := model.Predict(readings, []int{row})
		if want := set.Scene.Target.Classes[slices.Index(prediction, slices.Max(prediction))]; *answer.Label != want {
			t.Fatalf("the daemons call row %d %s, and the lab %s", row, *answer.Label, want)
		}
	}
}
