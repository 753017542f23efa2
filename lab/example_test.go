package lab_test

import (
	"context"
	"fmt"
	"log"

	"patchwork/dataset/sample"
	"patchwork/gossip/lockstep"
	"patchwork/lab"
	"patchwork/learner"
	"patchwork/learner/kernel"
	"patchwork/manifest"
	"patchwork/topology"
)

// trusting is a gossip rule that learns: each node finds out how far to trust each
// neighbour. It normalises where the paper's geometric mean does.
type trusting struct{ lockstep.Averaging }

func (trusting) Mix(circle int) lockstep.Layer {
	return &weighted{
		trust: make([]float32, circle), grads: make([]float32, circle), shares: make([]float32, circle),
		back: make([]learner.Matrix, circle),
	}
}

// weighted is a mean whose shares are the softmax of trust, over the nodes that were heard.
type weighted struct {
	trust, grads, shares []float32
	heard, back          []learner.Matrix
	mean                 learner.Matrix
}

func (w *weighted) Parameters() (weights, grads []float32) { return w.trust, w.grads }

func (w *weighted) Forward(heard []learner.Matrix) learner.Matrix {
	w.heard = heard
	kernel.Exp(w.shares, w.trust)
	for k, scores := range heard {
		if scores.Data == nil {
			w.shares[k] = 0
		}
	}
	kernel.Scale(w.shares, 1/kernel.Sum(w.shares))
	w.mean.Resize(heard[0].Rows, heard[0].Cols)
	clear(w.mean.Data)
	for k, scores := range heard {
		if scores.Data != nil {
			kernel.Axpy(w.mean.Data, w.shares[k], scores.Data)
		}
	}
	return w.mean
}

func (w *weighted) Backward(dy learner.Matrix, back []learner.Matrix) {
	clear(w.grads)
	for k, scores := range w.heard {
		if scores.Data != nil {
			w.grads[k] = w.shares[k] * (kernel.Dot(dy.Data, scores.Data) - kernel.Dot(dy.Data, w.mean.Data))
			w.back[k].Set(dy)
			kernel.Scale(w.back[k].Data, w.shares[k])
			back[k] = w.back[k]
		}
	}
}

// The paper averages with fixed weights, and suggests that gossip could be learned.
// This trains such a rule through the mesh and scores it beside the paper's.
func Example_learnableGossip() {
	ctx, set := context.Background(), sample.Load()
	for _, rule := range []lockstep.Rule{lockstep.GeometricMean, trusting{lockstep.GeometricMean}} {
		setup := lab.Setup{Method: manifest.Method{Name: "mvfl", Gossip: 2}, Topology: "grid", Epochs: 3, Seed: 1, Rule: rule}
		model, err := lab.Train(ctx, set, setup, nil)
		if err != nil {
			log.Fatal(err)
		}
		score, err := model.Score(ctx, lab.Trial{Fault: topology.Fault{Kind: "link", Rate: .1}, Draws: 500})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%T: %v parameters on the largest node, accuracy about %.1f\n", rule, score[lab.Parameters], score[lab.Avg])
	}
	// Output:
	// lockstep.Averaging: 2862 parameters on the largest node, accuracy about 0.8
	// lab_test.trusting: 2872 parameters on the largest node, accuracy about 0.8
}
