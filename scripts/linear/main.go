// Command linear is the plain baseline for tables: least squares on all columns
// in one place, with lab run's own split. A column whose node is down stands at
// its training mean, as a missing value does.
//
//	go run ./scripts/linear -data rooms.csv -label People
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"patchwork/dataset"
	"patchwork/learner"
)

// draws is how many times the test rows are scored, each with faults of its own.
const draws = 20

func main() {
	var options dataset.Options
	flag.StringVar(&options.Path, "data", "", "the table, or a folder of them")
	flag.StringVar(&options.Test, "test", "", "the test rows, if they are kept apart")
	flag.StringVar(&options.Label, "label", "", "the column to predict")
	flag.Func("ignore", "a column or glob to leave out", func(glob string) error {
		options.Ignore = append(options.Ignore, glob)
		return nil
	})
	flag.Parse()
	set, err := dataset.Load(options)
	if err != nil {
		log.Fatal(err)
	}
	_, views, err := set.Split(0)
	if err != nil {
		log.Fatal(err)
	}
	labelled, _ := learner.Labelled(set.Train.Targets, nil)
	set.Train = set.Train.Pick(labelled)
	task := set.Scene.Target.Task()
	train, _ := features(set, set.Train, views)
	test, owners := features(set, set.Test, views)
	weights := fit(train, set.Train.Targets, task)

	rng := rand.New(rand.NewPCG(1, 1))
	for _, rate := range []float64{0, .3, .5} {
		tally := learner.NewTally(task)
		for range draws {
			for row, truth := range set.Test.Targets {
				up := drawUp(rng, len(views), rate)
				outputs := slices.Clone(weights.RawRowView(len(owners)))
				for feature, owner := range owners {
					if up[owner] {
						floats.AddScaled(outputs, test.At(row, feature), weights.RawRowView(feature))
					}
				}
				if !task.Numeric() {
					outputs[0] = float64(floats.MaxIdx(outputs))
				}
				tally.Add(truth, float32(outputs[0]))
			}
		}
		fmt.Printf("%2.0f%% down: %.3f\n", 100*rate, tally.Score())
	}
}

// drawUp returns which nodes are up. It draws again if none is, since there would be no answer to score.
func drawUp(rng *rand.Rand, nodes int, rate float64) []bool {
	up := make([]bool, nodes)
	for !slices.Contains(up, true) {
		for node := range up {
			up[node] = rng.Float64() >= rate
		}
	}
	return up
}

// features returns standardised rows whose last feature is a constant, and the node that owns each other feature.
func features(set *dataset.Set, part dataset.Part, views []dataset.View) (x *mat.Dense, owners []int) {
	var columns []float64
	for node, view := range views {
		scaling := learner.FitScaling(set.Train.Readings(view), upTo(set.Train.Len()))
		var scaled learner.Matrix
		scaling.Load(&scaled, part.Readings(view), upTo(part.Len()))
		for _, value := range scaled.Slice(0, scaling.Width).Data {
			columns = append(columns, float64(value))
		}
		owners = append(owners, slices.Repeat([]int{node}, scaling.Width)...)
	}
	columns = append(columns, slices.Repeat([]float64{1}, part.Len())...)
	return mat.DenseCopyOf(mat.NewDense(len(owners)+1, part.Len(), columns).T()), owners
}

// fit regresses on the value, or on an indicator of each class, with a slight ridge.
func fit(x *mat.Dense, targets []float32, task learner.Task) *mat.Dense {
	y := mat.NewDense(len(targets), task.Outputs(), nil)
	for row, target := range targets {
		if !task.Numeric() {
			y.Set(row, int(target), 1)
		} else {
			y.Set(row, 0, float64(target))
		}
	}
	var gram, moments, weights mat.Dense
	gram.Mul(x.T(), x)
	moments.Mul(x.T(), y)
	for i := range gram.RawMatrix().Rows {
		gram.Set(i, i, gram.At(i, i)+1)
	}
	if err := weights.Solve(&gram, &moments); err != nil {
		log.Fatal(err)
	}
	return &weights
}

func upTo(n int) []int {
	rows := make([]int, n)
	for row := range rows {
		rows[row] = row
	}
	return rows
}
