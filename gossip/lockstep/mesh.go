package lockstep

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"patchwork/learner"
	"patchwork/topology"
)

// Mesh is the fast path: every node's Part in one process, each reading its neighbours'
// offers where they lie. A node's arithmetic does not depend on who runs it or when,
// so the result is the same to the bit for any number of cores, and the same as by messages.
type Mesh struct {
	plan    Plan
	parts   []*Part
	places  [][]int       // places[i][k] is node i's place in the circle of the kth node of its own
	inboxes [][][]float32 // by slot
	scores  []learner.Matrix
	fusion  mean
}

func newMesh(plan Plan, parts []*Part) *Mesh {
	m := &Mesh{plan: plan, parts: parts}
	for slot, part := range parts {
		places := make([]int, len(part.circle))
		for k, other := range part.circle {
			places[k] = slices.Index(parts[other].circle, slot)
		}
		m.places = append(m.places, places)
		m.inboxes = append(m.inboxes, make([][]float32, len(places)))
	}
	return m
}

func untrainedMesh(course *Course, readings []learner.Readings, targets []float32) *Mesh {
	parts := make([]*Part, len(readings))
	for slot := range parts {
		parts[slot] = NewPart(course, slot, readings[slot], targets)
	}
	return newMesh(course.plan, parts)
}

// TrainMesh trains all nodes, on all cores, and keeps the epoch with the lowest validation loss.
// readings go by slot. After each epoch it calls progress, if not nil, with the number done.
func TrainMesh(ctx context.Context, plan Plan, readings []learner.Readings, targets []float32, held []bool,
	progress func(epochs int)) (*Mesh, error) {
	course, err := NewCourse(plan, targets, held)
	if err != nil {
		return nil, err
	}
	m := untrainedMesh(course, readings, targets)
	for epoch := range plan.Epochs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		m.train(course, epoch, readings, targets)
		if progress != nil {
			progress(epoch + 1)
		}
	}
	for _, part := range m.parts {
		part.Finish()
	}
	return m, nil
}

// train runs one epoch. Each worker keeps to the same nodes, so their weights stay in its cache.
func (m *Mesh) train(course *Course, epoch int, readings []learner.Readings, targets []float32) {
	course.shuffle(epoch) // from here on the workers only read the course
	workers := min(runtime.GOMAXPROCS(0), len(m.parts))
	meet := newBarrier(workers)
	var group sync.WaitGroup
	for worker := range workers {
		from, to := worker*len(m.parts)/workers, (worker+1)*len(m.parts)/workers
		group.Go(func() {
			for step := range course.EpochSteps() {
				m.run(course.Pass(epoch*course.EpochSteps()+step), from, to, readings, targets, meet)
			}
		})
	}
	group.Wait()
}

// run takes the nodes from..to through a pass, in step with whoever else meets at the barrier.
func (m *Mesh) run(pass Pass, from, to int, readings []learner.Readings, targets []float32, meet *barrier) {
	stages := 0
	for slot := from; slot < to; slot++ {
		stages = m.parts[slot].Begin(pass, readings[slot], targets)
	}
	for stage := range stages {
		for slot := from; slot < to; slot++ {
			part, inbox := m.parts[slot], m.inboxes[slot]
			if stage > 0 {
				for k, other := range part.circle {
					inbox[k] = m.parts[other].Offers(stage - 1)[m.places[slot][k]]
				}
			}
			part.Run(stage, inbox)
		}
		meet.wait()
	}
}

// Predict passes some rows through the mesh under one draw of faults, on the calling
// goroutine. Each Part then holds its Answer. To use more cores, give each a Clone.
func (m *Mesh) Predict(readings []learner.Readings, rows []int, draw topology.Draw) {
	m.run(Pass{Predict, rows, draw}, 0, len(m.parts), readings, nil, solo)
}

// Fuse returns the last prediction as a sink has it that hears the given nodes: the geometric mean of
// their probabilities, or the mean of their values. It has no Data if none of them answered.
// The result is valid until the next Answer.
func (m *Mesh) Fuse(heard topology.Set) learner.Matrix {
	m.scores = m.scores[:0]
	for slot := range heard.All() {
		if scores := m.parts[slot].scores(); scores.Data != nil {
			m.scores = append(m.scores, scores)
		}
	}
	if len(m.scores) == 0 {
		return learner.Matrix{}
	}
	return m.parts[0].interpret(m.fusion.Forward(m.scores))
}

// Sent counts the offers that nodes made to their neighbours in the last
// prediction, whether or not they arrived, and the floats in them.
func (m *Mesh) Sent() (messages, floats int) {
	for _, part := range m.parts {
		for stage := range m.plan.Exchanges() {
			for k, offer := range part.Offers(stage) {
				if offer != nil && k != part.self {
					messages++
					floats += len(offer)
				}
			}
		}
	}
	return messages, floats
}

// Part returns a node's part.
func (m *Mesh) Part(slot int) *Part { return m.parts[slot] }

// Clone returns a mesh with the same weights and its own buffers.
func (m *Mesh) Clone() *Mesh {
	parts := make([]*Part, len(m.parts))
	for slot, part := range m.parts {
		parts[slot] = part.Clone()
	}
	return newMesh(m.plan, parts)
}
