package lab

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"patchwork/daemon"
	"patchwork/learner"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/topology"
)

// Four daemons on libp2p over loopback must give every sample the very answer that the lab does.
func TestDaemonsAnswerAsTheLabDoes(t *testing.T) {
	for _, setup := range []Setup{relaySetup, vfl, mvfl.gossiping(2), dmvfl, mags} {
		t.Run(setup.Name(), func(t *testing.T) {
			setup.Nodes, setup.Epochs, setup.Seed = 4, 2, 3
			set := fewDigits()
			want := labVerdicts(train(t, set, setup))

			plan := kit.Plan{Nodes: setup.Nodes, Method: setup.Method, Seed: setup.Seed}
			folder, err := kit.Init(filepath.Join(t.TempDir(), "mesh"), set, plan)
			check(t, err)
			ctx, stop := context.WithCancel(t.Context())
			daemons, ctx := errgroup.WithContext(ctx)
			defer func() { stop(); check(t, daemons.Wait()) }()
			for slot := range setup.Nodes {
				daemons.Go(func() error { return daemon.Run(ctx, folder.KitDir(slot), slog.New(slog.DiscardHandler)) })
			}
			visitor, err := sink.OpenAsOperator(folder)
			check(t, err)
			defer func() { check(t, visitor.Close()) }()
			all := topology.Full(setup.Nodes)
			check(t, visitor.AwaitLinked(ctx, all))
			_, err = visitor.Train(ctx, setup.order(), func(sink.Stage) {})
			check(t, err)
			_, err = visitor.Replay(ctx, sink.Replay{}, func(int, int) {})
			check(t, err)
			_, err = visitor.Collect(ctx, visitor.Survey(ctx, all), nil)
			check(t, err)

			answers, wanted := 0, 0
			for sample, err := range visitor.Collection.Samples(collection.Query{Own: true}) {
				check(t, err)
				for _, own := range sample.Own {
					answers++
					row := int(sample.Sample) - set.Train.Len()
					if got, want := (verdict{own.Guess, own.Confidence}), want[own.Slot][row]; got != want {
						t.Fatalf("node %d answers row %d with %v, and in the lab with %v", own.Slot, row, got, want)
					}
				}
			}
			for _, verdicts := range want {
				wanted += len(verdicts)
			}
			if answers != wanted {
				t.Errorf("the daemons gave %d answers and the lab %d", answers, wanted)
			}
		})
	}
}

// labVerdicts returns each node's answers to all the test rows, with nothing failing.
func labVerdicts(m *Model) [][]verdict {
	verdicts := make([][]verdict, len(m.test))
	for slot := range verdicts {
		var answers learner.Matrix
		switch s := m.scorer.(type) {
		case lockstepScorer:
			s.parts.Predict(m.test, m.rows, topology.Draw{})
			answers.Transpose(s.parts.Answer(slot))
		case relayScorer:
			w := relayWorker{relayScorer: s, field: newField(m.layout.Graph, 0)}
			w.field.spread(s.slice(m.rows), topology.Draw{}, true)
			w.enqueue(batch{rows: m.rows})
			start := w.waiting[0].nodes[slot]
			outputs := w.answer(w.queue[start : start+len(m.rows)]).Outputs
			answers = learner.Matrix{Rows: len(m.rows), Cols: m.task.Classes, Data: outputs}
		}
		for row := range answers.Rows {
			verdicts[slot] = append(verdicts[slot], m.verdict(answers.Row(row)))
		}
	}
	return verdicts
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
