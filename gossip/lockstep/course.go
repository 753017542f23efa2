package lockstep

import (
	"errors"
	"math/rand/v2"

	"patchwork/learner"
	"patchwork/topology"
)

// validationBatch is larger than a training batch because it saves exchanges and changes no result.
const validationBatch = 256

// Purpose is what a pass through the mesh is for.
type Purpose uint8

// An epoch is many passes of Train, some of Validate, and one of Review.
const (
	Predict  Purpose = iota // forward only, through every gossip round
	Train                   // forward, backward, and a step of the optimiser
	Validate                // forward only, adding to each node's loss
	Review                  // pool the losses, and keep the weights if they are the best yet
)

// Pass is one batch's trip through the stages.
type Pass struct {
	Purpose Purpose
	Rows    []int
	Draw    topology.Draw
}

// Course lays training out as numbered steps. A step's pass depends only on the plan and
// the labels, so a node that restarts can rejoin at any step. It is not safe for concurrent use.
type Course struct {
	plan            Plan
	fitted          []int // rows to train on
	held            []int // rows to validate on
	order           []int // fitted, as shuffled for one epoch
	epoch           int   // that epoch
	source          *rand.PCG
	rng             *rand.Rand
	train, validate int // passes in an epoch
}

// NewCourse plans training on the rows whose target is known, validating on those that are held.
func NewCourse(plan Plan, targets []float32, held []bool) (*Course, error) {
	c := &Course{plan: plan, epoch: -1, source: new(rand.PCG)}
	c.rng = rand.New(c.source)
	c.fitted, c.held = learner.Labelled(targets, held)
	if len(c.fitted) == 0 {
		return nil, errors.New("there are no labelled rows to train on: give data with labels")
	}
	c.order = make([]int, len(c.fitted))
	c.train = (len(c.fitted) + batchSize - 1) / batchSize
	c.validate = (len(c.held) + validationBatch - 1) / validationBatch
	return c, nil
}

// EpochSteps is the number of steps in one epoch.
func (c *Course) EpochSteps() int { return c.train + c.validate + 1 }

// Steps is the number of steps in all.
func (c *Course) Steps() int { return c.plan.Epochs * c.EpochSteps() }

// Pass returns a step's pass. Its rows are valid until a step of another epoch is asked for.
func (c *Course) Pass(step int) Pass {
	epoch, at := step/c.EpochSteps(), step%c.EpochSteps()
	switch {
	case at < c.train:
		c.shuffle(epoch)
		return Pass{Train, batch(c.order, at, batchSize), c.plan.Fault.Draw(int64(step), c.plan.Positions)}
	case at < c.train+c.validate:
		// Every epoch is validated under the first one's faults, so that losses compare.
		return Pass{Validate, batch(c.held, at-c.train, validationBatch), c.plan.Fault.Draw(int64(at), c.plan.Positions)}
	}
	return Pass{Purpose: Review}
}

func (c *Course) shuffle(epoch int) {
	if epoch == c.epoch {
		return
	}
	c.epoch = epoch
	c.source.Seed(c.plan.Seed, orderStream+uint64(epoch))
	for i, row := range c.fitted {
		j := c.rng.IntN(i + 1)
		c.order[i] = c.order[j]
		c.order[j] = row
	}
}

func batch(rows []int, number, size int) []int {
	return rows[number*size : min((number+1)*size, len(rows))]
}
