package learner

import (
	"math"
	"slices"
)

// objective is the loss that relay's encoders and heads train on. A numeric value is
// learned in standard units, and classes are learned with more weight on the rare ones.
type objective struct {
	task  Task
	units Units
	// rarity has each class's weight. Its mean over the training rows is 1.
	rarity []float32
	// shares has each class's share of the weight of all training rows.
	shares []float64
	// wanted and weights are buffers for one batch.
	wanted, weights []float32
}

// newObjective returns the objective for training on the given rows, which must be labelled.
func newObjective(task Task, targets []float32, rows []int) *objective {
	o := &objective{task: task, units: task.FitUnits(targets, rows), rarity: slices.Repeat([]float32{1}, task.Classes)}
	if task.Numeric() || len(rows) == 0 {
		return o
	}
	counts := task.count(targets, rows)
	var total float64
	for _, count := range counts {
		total += math.Pow(count, 1-rarityPower)
	}
	for class, count := range counts {
		o.rarity[class] = float32(math.Pow(max(count, 1), -rarityPower) * float64(len(rows)) / total)
		o.shares = append(o.shares, math.Pow(count, 1-rarityPower)/total)
	}
	return o
}

// loss returns the mean loss of outputs, which has a column for each of rows, and
// replaces the outputs with its gradient. A row with no target has no gradient.
func (o *objective) loss(outputs Matrix, targets []float32, rows []int) float32 {
	o.wanted, o.weights = o.wanted[:0], o.weights[:0]
	for _, row := range rows {
		target, weight := targets[row], float32(0)
		switch {
		case o.task.Numeric():
		case isNaN(target):
			target = 0 // The row still counts in the mean, with no weight.
		default:
			weight = o.rarity[int(target)]
		}
		o.wanted, o.weights = append(o.wanted, target), append(o.weights, weight)
	}
	return o.task.Loss(outputs, o.wanted, o.weights, o.units)
}

// constantLoss returns the loss on some rows of the best output that ignores the readings.
func (o *objective) constantLoss(targets []float32, rows []int) float32 {
	var constant Matrix
	constant.Zero(o.task.Outputs(), len(rows))
	for class, share := range o.shares {
		for i := range rows {
			constant.Row(class)[i] = float32(math.Log(max(share, minProbability)))
		}
	}
	return o.loss(constant, targets, rows)
}
