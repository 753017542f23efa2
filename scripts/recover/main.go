// Command recover measures how much of a node's readings can be worked out from its
// latents and its encoder, which every member and sink can get.
//
// It fits each node's encoder as a mesh would, encodes other readings with it, and trains
// a net to undo that. It then runs the net on the latents of the node's training readings,
// and prints the share of their variance that comes back. A better net may recover more.
//
//	go run ./scripts/recover -data rooms.csv -label People
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"patchwork/dataset"
	"patchwork/learner"
)

// The net that inverts an encoder, and its training. A larger net or more steps
// would take longer, and might recover more.
const (
	inverseWidth = 128
	inverseSteps = 2000
	inverseBatch = 128
	inverseRate  = 0.01
	// madeUpRows is how many readings are drawn at random for somebody who has none.
	madeUpRows = 20_000
)

func main() {
	var options dataset.Options
	flag.StringVar(&options.Path, "data", "", "the images or the table")
	flag.StringVar(&options.Label, "label", "", "the column to predict")
	nodes := flag.Int("nodes", 0, "the number of nodes (default: as for init)")
	flag.Parse()
	set, err := dataset.Load(options)
	if err != nil {
		log.Fatal(err)
	}
	_, views, err := set.Split(*nodes)
	if err != nil {
		log.Fatal(err)
	}
	recipe := learner.Recipe{Task: set.Scene.Target.Task(), Nodes: len(views), Seed: 1}
	recipe.Latent = learner.DefaultLatent(len(views))
	for _, without := range [][]string{nil, {"rebuild"}} {
		recipe.Without = without
		var similar, random learner.Tally
		for slot, view := range views {
			secret := set.Train.Readings(view)
			encoder := learner.FitEncoder(recipe, slot, secret, set.Train.Targets, nil)
			rng := rand.New(rand.NewPCG(1, uint64(slot)))
			addUp(&similar, invert(encoder, set.Test.Readings(view), secret, rng))
			addUp(&random, invert(encoder, madeUp(secret, rng), secret, rng))
		}
		fmt.Printf("without %-9v variance recovered: %.2f with similar readings, %.2f with the encoder alone\n",
			without, similar.R2(), max(random.R2(), 0))
	}
}

// addUp adds each feature's variation about its own mean, and its errors, to a total.
func addUp(total *learner.Tally, features []learner.Tally) {
	for _, feature := range features {
		if feature.Variation > 0 {
			total.Variation += feature.Variation
			total.SquaredErrors += feature.SquaredErrors
		}
	}
}

// madeUp draws readings from what an encoder's file gives away: each column's mean and
// spread, or the size of a patch.
func madeUp(like learner.Readings, rng *rand.Rand) learner.Readings {
	scaling := learner.FitScaling(like, upTo(like.Len()))
	r := learner.Readings{Width: like.Width, Shape: like.Shape}
	for range madeUpRows {
		darkness := 8 * rng.Float64()
		for i := range like.Width {
			if like.IsImage() {
				r.Pixels = append(r.Pixels, uint8(255*math.Pow(rng.Float64(), darkness)))
			} else {
				r.Values = append(r.Values, scaling.Mean[i]+scaling.Spread[i]*float32(rng.NormFloat64()))
			}
		}
	}
	return r
}

// invert learns from the known readings to undo the encoder, and scores each feature of
// the secret readings. Columns are scored in standard units, so that they count equally.
func invert(encoder learner.Encoder, known, secret learner.Readings, rng *rand.Rand) []learner.Tally {
	scaling := learner.FitScaling(secret, upTo(secret.Len()))
	latents := encoder.Encode(known)
	width := len(latents) / known.Len()
	net := learner.MLP(width, inverseWidth, inverseWidth, known.Width)
	net.Init(rng)
	adam := learner.NewAdamW(len(net.Weights), 0)
	var wanted learner.Matrix
	rows := make([]int, inverseBatch)
	for step := range inverseSteps {
		for i := range rows {
			rows[i] = rng.IntN(known.Len())
		}
		scaling.Load(&wanted, known, rows)
		y := net.Forward(inputs(latents, width, rows))
		learner.SquaredError(y, y, wanted.Slice(0, known.Width))
		net.Backward(y)
		adam.Step(net.Weights, net.Grads, inverseRate*(1-float32(step)/inverseSteps))
	}

	rows = upTo(secret.Len())
	scaling.Load(&wanted, secret, rows)
	recovered := net.Infer(inputs(encoder.Encode(secret), width, rows))
	tallies := make([]learner.Tally, secret.Width)
	for feature := range tallies {
		for i, truth := range wanted.Row(feature) {
			tallies[feature].Add(truth, recovered.Row(feature)[i])
		}
	}
	return tallies
}

// inputs returns the latents of some rows as a net's input.
func inputs(latents []byte, width int, rows []int) (x learner.Matrix) {
	x.Resize(width, len(rows))
	for feature := range width {
		for i, row := range rows {
			x.Row(feature)[i] = float32(int8(latents[row*width+feature])) / 64
		}
	}
	return x
}

func upTo(n int) []int {
	rows := make([]int, n)
	for row := range rows {
		rows[row] = row
	}
	return rows
}
