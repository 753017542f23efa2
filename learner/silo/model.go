package silo

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"patchwork/learner"
	"patchwork/learner/kernel"
	"patchwork/learner/models"
	"patchwork/topology"
)

// Model is a recipe's net. It is not safe for concurrent use.
type Model struct {
	recipe Recipe
	net    *learner.Net
	inputs learner.Matrix
}

// NewModel returns a model with a copy of the given weights. With none, it draws
// them from the recipe's seed, so that all silos start alike.
func NewModel(recipe Recipe, weights []float32) (*Model, error) {
	net, err := models.New(recipe.Model, recipe.Input, recipe.Task.Outputs())
	if err != nil {
		return nil, err
	}
	if weights != nil && (len(weights) != len(net.Weights) || !learner.Sane(weights)) {
		return nil, errors.New("the weights are not those of a sound " + recipe.Model + " for this mesh")
	}
	net.Init(rand.New(rand.NewPCG(recipe.Seed, 0)))
	copy(net.Weights, weights)
	return &Model{recipe: recipe, net: net}, nil
}

// Weights returns the live weights.
func (m *Model) Weights() []float32 { return m.net.Weights }

// Predict returns the class probabilities, or the value, of each of some rows in turn.
func (m *Model) Predict(readings learner.Readings, rows []int) []float32 {
	predictions := make([]float32, 0, len(rows)*m.net.Outputs())
	for batch := range slices.Chunk(rows, batchRows) {
		m.recipe.Scaling.Load(&m.inputs, readings, batch)
		outputs := m.net.Infer(m.inputs)
		m.recipe.Task.Interpret(outputs, outputs, m.recipe.units())
		for sample := range batch {
			for output := range outputs.Rows {
				predictions = append(predictions, outputs.Row(output)[sample])
			}
		}
	}
	return predictions
}

// Examples is labelled rows: those of Readings and Targets that Rows lists.
type Examples struct {
	Readings learner.Readings
	Targets  []float32
	Rows     []int
}

// Divide separates the labelled rows into those to learn from and those held for validation.
func Divide(readings learner.Readings, targets []float32, held []bool) (training, validation Examples) {
	training = Examples{Readings: readings, Targets: targets}
	validation = training
	for row, target := range targets {
		switch {
		case math.IsNaN(float64(target)):
		case held[row]:
			validation.Rows = append(validation.Rows, row)
		default:
			training.Rows = append(training.Rows, row)
		}
	}
	return training, validation
}

// Tally scores the model on some examples.
func (m *Model) Tally(e Examples) learner.Tally {
	tally, width := learner.NewTally(m.recipe.Task), m.net.Outputs()
	predictions := m.Predict(e.Readings, e.Rows)
	for i, row := range e.Rows {
		guess, _ := m.recipe.Task.Decide(predictions[i*width:][:width])
		tally.Add(e.Targets[row], guess)
	}
	return tally
}

// Update is a silo's weights after a round, and the rows that it learned from.
type Update struct {
	Weights learner.Floats `cbor:"1,keyasint"`
	Rows    int            `cbor:"2,keyasint"`
}

// Mean returns the weights that a coalition would have come to by itself, from the
// updates of a round, by slot. Without any, they are those that it began with.
func Mean(before []float32, updates []Update, coalition topology.Set) []float32 {
	mean, rows := make([]float32, len(before)), 0
	for slot := range coalition.All() {
		kernel.Axpy(mean, float32(updates[slot].Rows), updates[slot].Weights)
		rows += updates[slot].Rows
	}
	if rows == 0 {
		return before
	}
	kernel.Scale(mean, float32(1/float64(rows)))
	return mean
}
