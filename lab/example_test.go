package lab_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"patchwork/dataset/sample"
	"patchwork/gossip/lockstep"
	"patchwork/lab"
	"patchwork/learner"
	"patchwork/learner/kernel"
	"patchwork/manifest"
	"patchwork/topology"
)

// gain makes trust move faster than the nets' weights, with which it shares a learning rate.
const gain = 20

// trusting is a gossip rule that learns how far each node should trust each of its neighbours. It normalises where the
// paper's geometric mean does.
type trusting struct {
	lockstep.Averaging
	// layers collects the layers that the rule makes, so that the example can look at what they have learned.
	layers chan *weighted
}

func (t trusting) Mix(circle int) lockstep.Layer {
	layer := &weighted{
		trust:  make([]float32, circle),
		grads:  make([]float32, circle),
		shares: make([]float32, circle),
		back:   make([]learner.Matrix, circle),
	}
	select {
	case t.layers <- layer:
	default: // The layers that are trained come first, in slot order. The rest are copies for scoring.
	}
	return layer
}

// weighted is a mean whose shares are the softmax of gain times trust, over the nodes that were heard.
type weighted struct {
	trust, grads, shares []float32
	heard, back          []learner.Matrix
	mean                 learner.Matrix
}

func (w *weighted) Parameters() (weights, grads []float32) { return w.trust, w.grads }

func (w *weighted) Forward(heard []learner.Matrix) learner.Matrix {
	w.heard = heard
	copy(w.shares, w.trust)
	kernel.Scale(w.shares, gain)
	kernel.Exp(w.shares, w.shares)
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
			w.grads[k] = gain * w.shares[k] * (kernel.Dot(dy.Data, scores.Data) - kernel.Dot(dy.Data, w.mean.Data))
			w.back[k].Set(dy)
			kernel.Scale(w.back[k].Data, w.shares[k])
			back[k] = w.back[k]
		}
	}
}

// The paper averages with fixed weights, and suggests that gossip could be learned. This trains such a rule on a 4x4
// grid of patches of handwritten digits. The borders of the images are mostly blank, so a node on the border should
// learn to trust the neighbour that lies towards the centre.
func Example_learnableGossip() {
	ctx, set := context.Background(), sample.Load()
	accuracy := func(rule lockstep.Rule) float64 {
		setup := lab.Setup{Method: manifest.Method{Name: "mvfl", Gossip: 1}, Epochs: 3, Seed: 1, Rule: rule}
		model, err := lab.Train(ctx, set, setup, nil)
		if err != nil {
			log.Fatal(err)
		}
		score, err := model.Score(ctx, lab.Trial{})
		if err != nil {
			log.Fatal(err)
		}
		return score[lab.Avg]
	}
	const nodes = 16
	learned := trusting{lockstep.GeometricMean, make(chan *weighted, nodes)}
	fmt.Println("the learned rule scores higher:", accuracy(learned) > accuracy(lockstep.GeometricMean))

	graph, _, err := topology.Build("grid", nodes, 1)
	if err != nil {
		log.Fatal(err)
	}
	borders := map[int]string{1: "top", 4: "left", 7: "right", 14: "bottom"}
	for node := range nodes {
		layer := <-learned.layers
		circle := slices.Sorted(slices.Values(append(graph[node], node)))
		if favourite := slices.Index(layer.trust, slices.Max(layer.trust)); borders[node] != "" {
			fmt.Printf("node %d, at the %s, trusts node %d most\n", node, borders[node], circle[favourite])
		}
	}
	// Output:
	// the learned rule scores higher: true
	// node 1, at the top, trusts node 5 most
	// node 4, at the left, trusts node 5 most
	// node 7, at the right, trusts node 6 most
	// node 14, at the bottom, trusts node 10 most
}
