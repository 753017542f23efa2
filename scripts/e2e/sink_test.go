//go:build unix

package e2e

import (
	"strings"
	"testing"

	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/sink/report"
)

// newSquare returns a mesh of the nodes a and b over c and d, in which a and d are not neighbours.
func newSquare(t *testing.T, plan kit.Plan) *sinktest.Mesh {
	return sinktest.New(t, sinktest.TableOf(t, 600, []string{"no", "yes"}, sinktest.Sensors(1, 1, 1, 1)), plan)
}

func TestTrainNamesEachModelOfNodesThatAreCutOff(t *testing.T) {
	mesh := newSquare(t, kit.Plan{}).Start(0, 3)
	text := run(t, "train", mesh.Dir, "--effort", "0.2")
	for _, words := range []string{"made 2 different models", "held by a, and learned from a.", "held by d,", "b c"} {
		if !strings.Contains(text, words) {
			t.Errorf("train does not say %q:\n%s", words, text)
		}
	}
	type model struct{ Holders []string }
	outcome := jsonLines[struct {
		model
		OtherModels []model `json:"other_models"`
	}](t, run(t, "train", mesh.Dir, "--effort", "0.2", "--json"))[0]
	if len(outcome.Holders) != 1 || len(outcome.OtherModels) != 1 {
		t.Errorf("the outcome is %+v", outcome)
	}
}

func TestCommandsThatReachNobodyPrintWhatIsHeldAndFail(t *testing.T) {
	mesh := newSquare(t, kit.Plan{})
	mesh.Stock(0, 7, 1, 1, 1)
	mesh.Start(0)
	held := run(t, "sink", "collect", mesh.Dir)
	mesh.Stop(0)
	stdout, stderr, err := try("sink", "collect", mesh.Dir)
	if err == nil || stdout != held || !strings.Contains(stderr, "collected before") {
		t.Errorf("collect ended with %v and %q, and printed:\n%s", err, stderr, stdout)
	}
	refuse(t, "no node answers", "sink", "query", mesh.Dir, "7")
	refuse(t, "no node answers", "sink", "query", mesh.Dir, "8")
}

func TestStatusShowsEachLink(t *testing.T) {
	mesh := newSquare(t, kit.Plan{}).Start(0, 1)
	var links []report.Link
	await(t, "the link between a and b is measured", func() bool {
		links = jsonLines[report.Link](t, run(t, "sink", "status", mesh.Dir, "--links", "--json"))
		return len(links) == 4 && links[2].RateKbit > 0 && links[2].RoundTripMS > 0
	})
	if links[0].Neighbour != "c" || links[0].State != "down" || links[2].State != "up" {
		t.Errorf("the links are %+v", links)
	}
	if text := run(t, "sink", "status", mesh.Dir); strings.Count(text, "bit/s") == 0 {
		t.Errorf("the table has no rates:\n%s", text)
	}
}

// Under vfl only the server answers. The other nodes store records with no answers in them.
func TestCollectDrainsNodesThatGiveNoAnswers(t *testing.T) {
	mesh := newGauges(t, 4, 50, "--method", "vfl").start().train("--epochs", "1")
	run(t, "sink", "replay", mesh.dir)
	stdout, stderr, err := try("sink", "collect", mesh.dir, "--per-node", "--format", "jsonl")
	if err != nil || strings.Count(stdout, "\n") != 50 || strings.Count(stderr, "\n") != 1 {
		t.Errorf("collect ended with %v and %q, and printed %d rows", err, stderr, strings.Count(stdout, "\n"))
	}
}
