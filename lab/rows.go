package lab

import (
	"context"

	"patchwork/gossip/rows"
	"patchwork/learner/silo"
	"patchwork/topology"
)

// rowsScorer has each node's answers for its own test rows.
type rowsScorer struct {
	*Model
	weights int
	// owners and verdicts go by test row.
	owners   []int
	verdicts []verdict
}

func trainRows(ctx context.Context, m *Model, method rows.Method, t training) (scorer, error) {
	method.Recipe.Epochs, method.Recipe.Effort = t.setup.Epochs, t.setup.Effort
	var weights []float32
	err := Federation{Layout: m.layout, Rows: method}.Train(ctx, func(stage Stage) error {
		weights = stage.After
		t.progress(float64(stage.Number+1) / silo.Stages)
		return nil
	})
	if err != nil {
		return nil, err
	}
	model, err := silo.NewModel(method.Recipe, weights)
	if err != nil {
		return nil, err
	}

	count, width := len(m.truths), m.task.Outputs()
	s := rowsScorer{Model: m, weights: len(weights), owners: make([]int, count), verdicts: make([]verdict, count)}
	for slot, own := range m.layout.Dealt.Silos {
		predictions := model.Predict(m.test[slot], own.Test)
		for i, row := range own.Test {
			s.owners[row], s.verdicts[row] = slot, m.verdict(predictions[i*width:][:width])
		}
	}
	return s, nil
}

func (s rowsScorer) parameters(int) int { return s.weights }

// rowsAtOnce is lockstep's number, so that the same rows share a draw of faults under both.
func (s rowsScorer) rowsAtOnce() int { return lockstepRows }

// worker needs no messages: a row is answered if the sink hears the node that holds it.
func (s rowsScorer) worker() func([]batch, *ledger) {
	return func(batches []batch, l *ledger) {
		for _, b := range batches {
			l.spend(len(b.rows), cost{})
			for _, row := range b.rows {
				var heard []verdict
				if b.draw.Link(0, s.owners[row], topology.Sink) {
					heard = s.verdicts[row : row+1]
				}
				l.enter(s.truths[row], heard, s.verdicts[row])
			}
		}
	}
}
