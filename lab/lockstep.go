package lab

import (
	"context"

	"patchwork/gossip/lockstep"
	"patchwork/learner"
	"patchwork/topology"
)

// lockstepRows is how many rows a lockstep model answers in about the time of one, since they fill a SIMD register.
const lockstepRows = 16

// lockstepScorer is one of the baselines, with the parts of all nodes in one model.
type lockstepScorer struct {
	*Model
	parts *lockstep.Model
}

func trainLockstep(ctx context.Context, m *Model, plan lockstep.Plan, t training) (scorer, error) {
	plan.Graph, plan.Positions = m.layout.Graph, m.layout.Positions
	plan.Epochs, plan.Effort = t.setup.Epochs, t.setup.Effort
	if t.setup.Rule != nil {
		plan.Rule = t.setup.Rule
	}
	var readings []learner.Readings
	for _, node := range t.data {
		readings = append(readings, node.readings)
	}
	parts, err := lockstep.TrainModel(ctx, plan, readings, t.data[0].targets, t.data[0].held, t.progress)
	return lockstepScorer{m, parts}, err
}

func (s lockstepScorer) parameters(slot int) int { return s.parts.Parameters(slot) }

func (s lockstepScorer) rowsAtOnce() int { return lockstepRows }

// worker fuses the answers of the nodes that the sink hears, as a real sink does.
func (s lockstepScorer) worker() func([]batch, *ledger) {
	parts := s.parts.Clone()
	answers := make([]learner.Matrix, len(s.test)) // by slot, with a row for each sample
	var heard []int
	var predictions [][]float32
	var nodes []verdict
	return func(batches []batch, l *ledger) {
		for _, b := range batches {
			parts.Predict(s.test, b.rows, b.draw)
			messages, floats := parts.Sent()
			l.spend(len(b.rows), cost{messages: messages, bytes: 4 * floats, rounds: parts.Exchanges()})

			heard = heard[:0]
			for slot := range answers {
				if !b.draw.Link(parts.Exchanges(), slot, topology.Sink) {
					continue
				}
				if answer := parts.Answer(slot); answer.Data != nil {
					answers[slot].Transpose(answer)
					heard = append(heard, slot)
				}
			}
			for i, row := range b.rows {
				predictions, nodes = predictions[:0], nodes[:0]
				for _, slot := range heard {
					predictions = append(predictions, answers[slot].Row(i))
					nodes = append(nodes, s.verdict(answers[slot].Row(i)))
				}
				l.enter(s.truths[row], nodes, s.verdict(s.task.Fuse(predictions)))
			}
		}
	}
}
