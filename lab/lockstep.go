package lab

import (
	"context"

	"patchwork/gossip/lockstep"
	"patchwork/learner"
	"patchwork/topology"
)

// lockstepMesh is one of the paper's methods, on the fast path.
type lockstepMesh struct {
	*Model
	plan lockstep.Plan
	mesh *lockstep.Mesh
}

func trainLockstep(ctx context.Context, m *Model, plan lockstep.Plan, setup Setup, data []examples, progress func(float64)) (method, error) {
	plan.Graph, plan.Positions, plan.Epochs, plan.Effort = m.layout.Graph, m.layout.Positions, setup.Epochs, setup.Effort
	if setup.Rule != nil {
		plan.Rule = setup.Rule
	}
	plan, err := plan.Settle()
	if err != nil {
		return nil, err
	}
	var readings []learner.Readings
	for _, node := range data {
		readings = append(readings, node.readings)
	}
	mesh, err := lockstep.TrainMesh(ctx, plan, readings, data[0].targets, data[0].held, func(epochs int) {
		progress(float64(epochs) / float64(plan.Epochs))
	})
	return lockstepMesh{m, plan, mesh}, err
}

func (l lockstepMesh) parameters(slot int) int { return l.mesh.Part(slot).Parameters() }

func (l lockstepMesh) examiner() func([]question, *sheet) {
	mesh := l.mesh.Clone()
	var nodes [][]verdict // by row of the question
	var answers learner.Matrix
	return func(questions []question, s *sheet) {
		for _, q := range questions {
			mesh.Predict(l.test, q.rows, q.draw)
			messages, floats := mesh.Sent()
			s.spend(len(q.rows), messages, 4*floats, l.plan.Exchanges())

			for len(nodes) < len(q.rows) {
				nodes = append(nodes, nil)
			}
			var heard topology.Set
			for slot := range l.test {
				if q.draw.Link(l.plan.Exchanges(), slot, topology.Sink) {
					heard.Add(slot)
					answers.Transpose(mesh.Part(slot).Answer())
					for i := range answers.Rows {
						nodes[i] = append(nodes[i], l.verdict(answers.Row(i)))
					}
				}
			}
			answers.Transpose(mesh.Fuse(heard))
			for i, row := range q.rows {
				var fused verdict
				if answers.Rows > 0 {
					fused = l.verdict(answers.Row(i))
				}
				s.enter(l.truths[row], nodes[i], fused)
				nodes[i] = nodes[i][:0]
			}
		}
	}
}
