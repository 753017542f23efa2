// Package silo is the arithmetic of a mesh split by rows, in which each node is
// a silo: it holds whole readings, of samples that no other node has. A
// [Trainer] does one silo's share of a round, a [Profile] lets the others
// rehearse its classes, and a [Model] answers and is scored.
//
// Averaging is gossip's work. The package opens no socket or file, reads no
// clock and draws no global randomness.
package silo

import (
	"cmp"
	"math"

	"patchwork/learner"
	"patchwork/learner/models"
)

// The aggregations.
const (
	// FedAvg is the published recipe: 30 rounds of five local epochs.
	FedAvg = "fedavg"
	// Often is FedAvg with a round every few steps, and a higher learning rate.
	Often = "often"
	// Rehearse is Often with made-up rows for the classes that a silo is short of.
	Rehearse = "rehearse"
)

// Stages is how many equal parts a run has. Under FedAvg each is one round.
const Stages = 30

const (
	// batchRows and FedAvg's figures are those of the published recipe, so that results compare.
	batchRows    = 128
	fedAvgEpochs = 5 * Stages
	fedAvgRate   = 1e-4

	// oftenSteps trades traffic against how far silos drift apart within a round.
	oftenSteps = 6
	// More rounds learn more, and each one costs a copy of the weights on every link.
	oftenRounds = 10 * Stages
	// Frequent averaging keeps the silos close, so they can bear a higher rate than FedAvg's.
	oftenRate = 4e-3
	// The rate climbs over the first warmUp of a run and falls over its last
	// coolDown, which settles the weights and brings far silos to agree.
	warmUp, coolDown = 0.01, 0.3
)

// Recipe is all that the silos of a mesh have in common.
type Recipe struct {
	Task    learner.Task
	Model   string
	Input   models.Input
	Scaling learner.Scaling
	// A numeric target is learned in units of Spread about Mean.
	Mean, Spread float32

	Aggregate string
	// Rows is the mean number of rows that a silo learns from.
	Rows int
	// Epochs counts the passes over them in a whole run, Effort multiplies that,
	// and Rate is Adam's. Zero means the aggregation's default.
	Epochs       int
	Effort, Rate float64
	Seed         uint64
}

// Rounds returns how often the silos average in a run. It is a multiple of Stages.
func (r Recipe) Rounds() int {
	if r.Aggregate == FedAvg {
		return Stages
	}
	rounds := r.epochs() * float64(r.Rows) / (oftenSteps * batchRows)
	if r.Epochs == 0 {
		rounds = min(rounds, oftenRounds*cmp.Or(r.Effort, 1))
	}
	return Stages * int(min(max(math.Round(rounds/Stages), 1), 1<<20))
}

// Steps returns the steps that a silo of so many rows takes in a round.
func (r Recipe) Steps(rows int) int {
	if r.Aggregate != FedAvg {
		return oftenSteps
	}
	batches := (rows + batchRows - 1) / batchRows
	return int(min(math.Ceil(r.epochs()/Stages*float64(batches)), math.MaxInt32))
}

func (r Recipe) units() learner.Units { return learner.Units{Mean: r.Mean, Spread: r.Spread} }

func (r Recipe) epochs() float64 {
	return float64(cmp.Or(r.Epochs, fedAvgEpochs)) * cmp.Or(r.Effort, 1)
}

// rate returns the learning rate once a share of the run is done.
func (r Recipe) rate(done float64) float32 {
	if r.Aggregate == FedAvg {
		return float32(cmp.Or(r.Rate, fedAvgRate))
	}
	return float32(cmp.Or(r.Rate, oftenRate) * min(done/warmUp, 1, (1-done)/coolDown))
}
