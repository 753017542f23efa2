package impact

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/internal/sinktest"
	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/topology"
)

func near(t *testing.T, what string, got, want, within float64) {
	t.Helper()
	t.Logf("%s: %.4f, against %.4f", what, got, want)
	if !(math.Abs(got-want) <= within) {
		t.Errorf("%s is %.4f, want %.4f ± %g", what, got, want, within)
	}
}

// In the chain a-b-c-d-e, b is all but blind but joins a to the rest, and e sees best.
func TestPredictedGainsMatchMeasuredOnes(t *testing.T) {
	const rows, batch = 30_000, 10_000
	set := sinktest.TableOf(t, rows, []string{"w", "x", "y", "z"}, sinktest.Sensors(1.5, 30, 1.5, 0.7, 0.3))
	chain := [][2]string{{"a", "b"}, {"b", "c"}, {"c", "d"}, {"d", "e"}}
	mesh := sinktest.New(t, set, kit.Plan{Edges: chain}).Start().Train()
	mesh.Stop(1, 4)
	s, survivors := mesh.Sink(), topology.SetOf(0, 2, 3)
	var survey sink.Survey
	sinktest.Await(t, "the survivors miss the dead", func() bool {
		survey = s.Survey(t.Context(), mesh.Manifest.Members())
		return survey.Alive().Equal(survivors)
	})
	study, err := Fetch(t.Context(), s, survey)
	sinktest.Must(t, err)
	r, err := study.Report(t.Context(), survey)
	sinktest.Must(t, err)

	var held int
	for _, isHeld := range kit.Held(mesh.Manifest.Method, set.Scene, set.Train.Targets) {
		if isHeld {
			held++
		}
	}
	nodes, sum := map[string]Node{}, 0.0
	for _, node := range r.Nodes {
		nodes[node.Name], sum = node, sum+node.Shapley
	}
	b, e := nodes["b"], nodes["e"]
	if r.Rows != held || r.Nodes[0].Name != "e" || r.Nodes[1].Name != "b" || b.Joins != 2 || e.Joins != 1 ||
		!slices.Equal(b.Restores, []string{"a", "c"}) || e.Shapley <= nodes["d"].Shapley ||
		!(nodes["d"].Shapley > nodes["c"].Shapley && nodes["c"].Shapley > b.Shapley) {
		t.Errorf("from %d of %d held rows:\n%+v", r.Rows, held, r.Nodes)
	}
	near(t, "the sum of the Shapley values", sum, r.Whole-r.Blind, 1e-9)

	// Each measurement plays test rows of its own, since latents once given stay.
	played := 0
	measure := func() (fused, own float64) {
		mesh.Replay(played, batch)
		sinktest.Collect(t, s)
		for _, sample := range sinktest.Held(t, s)[played:] {
			truth := set.Test.Targets[sample.Sample-rows]
			if sample.Fused.Guess == truth {
				fused += 1.0 / batch
			}
			for _, answer := range sample.Own {
				if survivors.Has(answer.Slot) && answer.Guess == truth {
					own += 1.0 / batch / 3
				}
			}
		}
		played += batch
		return fused, own
	}
	const noise = 0.03 // about three standard errors, from 3,000 validation rows and 10,000 test rows
	fused, own := measure()
	near(t, "the sink's accuracy", r.Fused, fused, noise)
	near(t, "the width of its range, from independent rows", r.FusedRange.High-r.FusedRange.Low, 0.05, 0.01)
	near(t, "a survivor's accuracy", r.Own, own, noise)
	for slot, node := range map[int]Node{1: b, 4: e} {
		mesh.Start(slot)
		fusedAfter, ownAfter := measure()
		near(t, node.Name+"'s gain at the sink", node.Gain, fusedAfter-fused, noise)
		near(t, node.Name+"'s gain at a survivor", node.OwnGain, ownAfter-own, noise)
		mesh.Stop(slot)
	}
	if b.OwnGain < b.Gain+noise {
		t.Errorf("b's links count for nothing: %+v", b.Repair)
	}
}

// numericStudy's target is slot 0's latent, and slot 1 has only noise.
func numericStudy() (*relay.Model, *wire.Holdout) {
	rng, latents, targets := rand.New(rand.NewPCG(1, 1)), learner.NewLatents(1000, 2, 1), make([]float32, 1000)
	for row := range targets {
		value := rng.IntN(200) - 100
		latents.Put(row, 0, []byte{byte(value)})
		latents.Put(row, 1, []byte{byte(rng.IntN(200) - 100)})
		targets[row] = float32(500 + value)
	}
	recipe := learner.Recipe{Nodes: 2, Latent: 1, Hidden: 16, Effort: 0.3}
	trainer := learner.NewHeadTrainer(recipe, latents, targets, make([]bool, 1000), nil, 0, 1)
	for round := range trainer.Rounds() {
		trainer.Train(round)
	}
	model := &relay.Model{Header: relay.Header{Encoders: []wire.EncoderID{1, 1}}, Head: trainer.Head()}
	return model, &wire.Holdout{Latents: latents.Data, Targets: targets}
}

func TestANumericTargetIsScoredByR2(t *testing.T) {
	model, holdout := numericStudy()
	study, err := newStudy(model, holdout)
	sinktest.Must(t, err)
	values, err := study.shapley(t.Context(), topology.Full(3)) // slot 2 joined after the training
	sinktest.Must(t, err)
	near(t, "a blind guess", study.score(nil), 0, 1e-6)
	near(t, "the node that knows", values[0], 1, 0.05)
	near(t, "the node that does not", values[1], 0, 0.05)
	near(t, "the newcomer", values[2], 0, 0)

	for _, bad := range []wire.Holdout{
		{},
		{Latents: []byte{1}, Targets: []float32{1}},
		{Latents: []byte{1, 1}, Targets: []float32{float32(math.Inf(1))}},
	} {
		if _, err := newStudy(model, &bad); err == nil {
			t.Errorf("%+v was taken", bad)
		}
	}
}

func TestReachStopsAtTheDeadAndAtTheHopLimit(t *testing.T) {
	chain := topology.Graph{{1}, {0, 2}, {1, 3}, {2, 4}, {3}}
	if got := reach(chain, topology.SetOf(0, 1, 2, 4), 0, 0); !got.Equal(topology.Full(3)) {
		t.Errorf("with no limit: %v", got)
	}
	if got := reach(chain, topology.Full(5), 2, 1); !got.Equal(topology.SetOf(1, 2, 3)) {
		t.Errorf("with one hop: %v", got)
	}
}

func TestOtherMeshesAreToldWhereToLook(t *testing.T) {
	for words, method := range map[string]manifest.Method{
		"lab run":   {Name: "mvfl", Split: "features"},
		"sink eval": {Name: "relay", Split: "rows"},
	} {
		if err := Supported(&manifest.Manifest{Method: method}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%v: %v", method, err)
		}
	}
}
