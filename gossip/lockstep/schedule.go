package lockstep

import (
	"errors"
	"math/rand/v2"

	"patchwork/learner"
	"patchwork/topology"
)

// purpose is what a pass through the mesh is for. An epoch is many training passes, some validating passes and one
// pooling pass.
type purpose uint8

const (
	predicting purpose = iota // forward only, through every round of gossip
	training                  // forward, backward, and a step of the optimiser
	validating                // forward only, adding to each node's loss
	pooling                   // the nodes share their losses, and keep their weights if the mean is the best yet
)

// pass is one batch's trip through the stages, under one draw of faults.
type pass struct {
	purpose purpose
	rows    []int
	draw    topology.Draw
}

// schedule lays a run out as numbered steps. A step's pass depends only on the plan and the labels, so nodes need not
// agree on it, and a node that restarts can rejoin at any step. It is not safe for concurrent use.
type schedule struct {
	plan Plan
	// fitted are the rows to train on, and held the rows to validate on.
	fitted, held []int
	// train and validate are the numbers of such passes in an epoch.
	train, validate int

	// order is fitted as it is shuffled for epoch.
	order  []int
	epoch  int
	source *rand.PCG
	rng    *rand.Rand
}

// newSchedule plans a run on the rows whose target is known. It validates on those that are held.
func newSchedule(plan Plan, targets []float32, held []bool) (*schedule, error) {
	s := &schedule{plan: plan, epoch: -1, source: new(rand.PCG)}
	s.rng = rand.New(s.source)
	s.fitted, s.held = learner.Labelled(targets, held)
	if len(s.fitted) == 0 {
		return nil, errors.New("there are no labelled rows to train on: give data with labels")
	}
	s.order = make([]int, len(s.fitted))
	s.train = (len(s.fitted) + batchSize - 1) / batchSize
	s.validate = (len(s.held) + validationBatch - 1) / validationBatch
	return s, nil
}

// perEpoch returns the number of steps in one epoch.
func (s *schedule) perEpoch() int { return s.train + s.validate + 1 }

// total returns the number of steps in the run.
func (s *schedule) total() int { return s.plan.Epochs * s.perEpoch() }

// pass returns a step's pass. Its rows are valid until a step of another epoch is asked for.
func (s *schedule) pass(step int) pass {
	epoch, at := step/s.perEpoch(), step%s.perEpoch()
	switch {
	case at < s.train:
		s.shuffle(epoch)
		return pass{training, batch(s.order, at, batchSize), s.plan.Fault.Draw(int64(step), s.plan.Positions)}
	case at < s.train+s.validate:
		// Every epoch is validated under the same faults, so that their losses can be compared.
		draw := s.plan.Fault.Draw(int64(at), s.plan.Positions)
		return pass{validating, batch(s.held, at-s.train, validationBatch), draw}
	}
	return pass{purpose: pooling}
}

func (s *schedule) shuffle(epoch int) {
	if epoch == s.epoch {
		return
	}
	s.epoch = epoch
	s.source.Seed(s.plan.Seed, orderStream+uint64(epoch))
	for i, row := range s.fitted {
		j := s.rng.IntN(i + 1)
		s.order[i] = s.order[j]
		s.order[j] = row
	}
}

func batch(rows []int, number, size int) []int {
	return rows[number*size : min((number+1)*size, len(rows))]
}
