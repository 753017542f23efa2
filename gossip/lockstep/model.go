package lockstep

import (
	"context"
	"runtime"
	"slices"

	"patchwork/learner"
	"patchwork/topology"
)

// Model is the parts of all nodes in one process, which is how the lab runs these methods. Each part reads its
// neighbours' offers in place. A part's arithmetic does not depend on who runs it or when, so the result is the same,
// bit for bit, on any number of cores and by messages.
type Model struct {
	plan  Plan
	parts []*part
	// places[i][k] is node i's place in the circle of the kth node of its own circle.
	places [][]int
	// inboxes goes by slot, and then by place.
	inboxes [][][]float32
}

func newModel(plan Plan, parts []*part) *Model {
	m := &Model{plan: plan, parts: parts}
	for slot, p := range parts {
		places := make([]int, len(p.circle))
		for k, other := range p.circle {
			places[k] = slices.Index(parts[other].circle, slot)
		}
		m.places = append(m.places, places)
		m.inboxes = append(m.inboxes, make([][]float32, len(places)))
	}
	return m
}

func untrainedModel(steps *schedule, readings []learner.Readings, targets []float32) *Model {
	parts := make([]*part, len(readings))
	for slot := range parts {
		parts[slot] = untrainedPart(steps, slot, readings[slot], targets)
	}
	return newModel(steps.plan, parts)
}

// TrainModel trains all nodes on all cores, and keeps the epoch with the lowest validation loss. The readings go by
// slot. After each epoch it calls progress, unless that is nil, with the share of the epochs that is over.
func TrainModel(
	ctx context.Context, plan Plan, readings []learner.Readings, targets []float32, held []bool, progress func(float64),
) (*Model, error) {
	plan, err := plan.resolve()
	if err != nil {
		return nil, err
	}
	steps, err := newSchedule(plan, targets, held)
	if err != nil {
		return nil, err
	}
	m := untrainedModel(steps, readings, targets)
	for epoch := range plan.Epochs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		m.train(steps, epoch, readings, targets)
		if progress != nil {
			progress(float64(epoch+1) / float64(plan.Epochs))
		}
	}
	for _, p := range m.parts {
		p.finish()
	}
	return m, nil
}

// train runs one epoch. Each worker's portion is a range of slots.
func (m *Model) train(steps *schedule, epoch int, readings []learner.Readings, targets []float32) {
	type task struct {
		pass  *pass
		stage int
	}
	var tasks []task
	for step := range steps.perEpoch() {
		next := steps.pass(epoch*steps.perEpoch() + step)
		for stage := range m.plan.stages(next.purpose) {
			tasks = append(tasks, task{&next, stage})
		}
	}
	nodes := len(m.parts)
	workers := min(runtime.GOMAXPROCS(0), nodes)
	runStages(len(tasks), workers, func(i, portion int) {
		for slot := portion * nodes / workers; slot < (portion+1)*nodes/workers; slot++ {
			m.runStage(tasks[i].pass, tasks[i].stage, slot, readings[slot], targets)
		}
	})
}

// runStage takes one node through one stage of a pass. Its neighbours must have finished the stage before.
func (m *Model) runStage(pass *pass, stage, slot int, readings learner.Readings, targets []float32) {
	p, inbox := m.parts[slot], m.inboxes[slot]
	if stage == 0 {
		p.begin(*pass, readings, targets)
	} else {
		for k, other := range p.circle {
			inbox[k] = m.parts[other].offered(stage - 1)[m.places[slot][k]]
		}
	}
	p.run(stage, inbox)
}

// runPass takes all nodes through a pass, on the calling goroutine.
func (m *Model) runPass(pass pass, readings []learner.Readings, targets []float32) {
	for stage := range m.plan.stages(pass.purpose) {
		for slot := range m.parts {
			m.runStage(&pass, stage, slot, readings[slot], targets)
		}
	}
}

// Predict passes some rows through the mesh under one draw of faults, on the calling goroutine. [Model.Answer] then
// has the results. To use more cores, give each a [Model.Clone].
func (m *Model) Predict(readings []learner.Readings, rows []int, draw topology.Draw) {
	m.runPass(pass{predicting, rows, draw}, readings, nil)
}

// Answer returns a node's answers in the last prediction, with a column for each row that was asked for. They are
// class probabilities, or values in the user's units. The result has no Data if the node was down or runs no head.
func (m *Model) Answer(slot int) learner.Matrix { return m.parts[slot].answer() }

// Exchanges returns how many times the nodes talk on the way from reading to prediction.
func (m *Model) Exchanges() int { return m.plan.exchanges() }

// Sent counts the offers that nodes made to their neighbours in the last prediction, whether or not they arrived, and
// the floats in them.
func (m *Model) Sent() (messages, floats int) {
	for _, p := range m.parts {
		for stage := range m.plan.exchanges() {
			for k, offer := range p.offered(stage) {
				if offer != nil && k != p.self {
					messages++
					floats += len(offer)
				}
			}
		}
	}
	return messages, floats
}

// Parameters returns the number of weights that a node trains.
func (m *Model) Parameters(slot int) int { return m.parts[slot].parameters() }

// Clone returns a model with the same weights and its own buffers.
func (m *Model) Clone() *Model {
	parts := make([]*part, len(m.parts))
	for slot, p := range m.parts {
		parts[slot] = p.clone()
	}
	return newModel(m.plan, parts)
}
