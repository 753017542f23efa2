// Package lockstep is the baseline methods, in which all nodes train and answer together, one step at a time: vfl, mvfl
// and dmvfl from "Fault-Tolerant Vertical Federated Learning on Dynamic Networks" (Ganguli et al.), and mags from its
// follow-up.
//
// A part is one node's share of the model, and a node's circle is the node and its neighbours. A pass takes one batch
// through the mesh in stages. In each stage a part reads what its circle offered in the stage before, computes, and
// makes offers of its own. A [Model] hands the offers over within one process, and a [Method] sends them between nodes
// as frames. The rows of a batch and the links that fail during it follow from the seed and the step's number.
//
// The package opens no socket or file, reads no clock and uses no global randomness.
package lockstep

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"patchwork/learner"
	"patchwork/topology"
)

// The methods.
const (
	VFL   = "vfl"   // every node encodes; one, drawn from the seed, runs the head
	MVFL  = "mvfl"  // every node runs a head of its own
	DMVFL = "dmvfl" // mvfl with its hidden layer spread over further exchanges
	MAGS  = "mags"  // mvfl that gossips only at inference, and is meant to be trained with links dropped
)

// The recipe. The first four values are the paper's, and are kept so that the baselines' results compare with it.
const (
	// HeldOneIn says that one training row in so many is kept for validation.
	HeldOneIn     = 5
	defaultEpochs = 100
	batchSize     = 64
	learningRate  = 1e-3

	// validationBatch changes no result. A larger one saves exchanges, and makes larger frames.
	validationBatch = 256
	// maxEpochs keeps the count of steps within 32 bits on the largest data.
	maxEpochs = 5000
)

// The random streams that a plan's seed is split into.
const (
	serverStream = iota << 32
	weightStream
	orderStream
)

// Plan is what all nodes of a mesh agree on. Its settings must suit the method, as manifest.Method.Resolve ensures.
// Where Epochs, Latent or Hidden is zero, the paper's value is used.
type Plan struct {
	Method    string
	Task      learner.Task
	Graph     topology.Graph
	Positions []topology.Point
	Seed      uint64
	Epochs    int
	Effort    float64        // multiplies Epochs; 0 means 1
	Latent    int            // floats that an encoder puts out
	Hidden    int            // if set, the nets take the shape of relay's, with a head this wide
	Depth     int            // dmvfl's extra exchanges
	Gossip    int            // rounds of gossip after the heads
	Rule      Rule           // nil means the geometric mean
	Fault     topology.Fault // injected during training
}

// resolve fills in the paper's sizes and recipe. All unexported functions take a resolved plan.
func (p Plan) resolve() (Plan, error) {
	nodes := len(p.Graph)
	epochs := math.Ceil(float64(cmp.Or(p.Epochs, defaultEpochs)) * cmp.Or(p.Effort, 1))
	if p.Effort < 0 || !(epochs >= 1 && epochs <= maxEpochs) {
		return p, fmt.Errorf("`epochs` and `effort` come to %v epochs: ask for 1 to %d", epochs, maxEpochs)
	}
	p.Epochs, p.Effort = int(epochs), 0
	p.Latent = cmp.Or(p.Latent, min(max(64/nodes, 2), 16)) // 16, 4 and 2 at the paper's 4, 16 and 49 nodes
	if p.Rule == nil {
		p.Rule = GeometricMean
	}
	p.Fault.Seed = p.Seed
	return p, p.Fault.Validate(nodes)
}

// exchanges returns how many times the nodes talk on the way from reading to prediction.
func (p Plan) exchanges() int { return 1 + p.Depth + p.Gossip }

// depth returns the number of layers that a pass goes through. Under mags, only predictions go through gossip.
func (p Plan) depth(purpose purpose) int {
	if p.Method == MAGS && purpose != predicting {
		return 1 + p.exchanges() - p.Gossip
	}
	return 1 + p.exchanges()
}

// stages returns the number of stages in a pass, which is the same on every node.
func (p Plan) stages(purpose purpose) int {
	switch purpose {
	case training:
		return 2*p.depth(purpose) - 1 // The last layer goes forward and back in one stage.
	case pooling:
		return len(p.Graph) // Dead nodes may leave a path that is as long as the mesh is large.
	default:
		return p.depth(purpose)
	}
}

// predicts reports whether a node runs a head. Under vfl only the server does.
func (p Plan) predicts(slot int) bool {
	return p.Method != VFL || slot == p.random(serverStream).IntN(len(p.Graph))
}

func (p Plan) random(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(p.Seed, stream)) }

// circle returns the slots of a node and its neighbours, in ascending order.
func (p Plan) circle(slot int) []int {
	return slices.Sorted(slices.Values(append(slices.Clone(p.Graph[slot]), slot)))
}

// layers builds a node's chain: the encoder, any deep layers, the head, then the gossip rounds.
// The paper gives every head an input for every node. Those of nodes that are not neighbours
// are always zero, so they are left out, which lets large sparse meshes fit in memory.
func (p Plan) layers(slot, inputs int) []Layer {
	nodes, circle := len(p.Graph), len(p.Graph[slot])+1
	rng := p.random(weightStream + uint64(slot))
	heard, outputs := circle*p.Latent, p.Task.Outputs()

	// The paper's widths at its three sizes: 64, 16 and 4 in the encoder; 64, 64 and 98 in the head.
	encoder := max(64>>max(bits.Len(uint(nodes-1))-2, 0), 2*p.Latent)
	head := []int{heard, min(max(nodes*p.Latent, 64), 128), outputs}
	if p.Hidden > 0 {
		encoder, head = 64, []int{heard, p.Hidden, max(p.Hidden/2, 1), outputs}
	}

	first := learner.NewNet(inputs, learner.Dense(encoder), learner.ReLU(), learner.Dense(p.Latent), learner.ReLU())
	first.Init(rng)
	chain := []Layer{encoding{first}}
	for range p.Depth {
		count := max(nodes/p.Depth, 1)
		net := learner.NewNet(heard, learner.Dense(count*p.Latent), learner.ReLU())
		chain = append(chain, &pooled{Layer: newJoined(net, p.Latent, rng), count: count})
		head = []int{heard, outputs}
	}
	if !p.predicts(slot) {
		return append(chain, idle{})
	}
	for round := range p.Gossip + 1 {
		var layer Layer
		if round == 0 {
			layer = newJoined(learner.MLP(head...), p.Latent, rng)
		} else {
			layer = p.Rule.Mix(circle)
		}
		// A head that is trained without gossip needs log-probabilities whatever the rule.
		alone := round == 0 && (p.Gossip == 0 || p.Method == MAGS)
		if !p.Task.Numeric() && (alone || p.Rule.Normalises(round, p.Gossip)) {
			layer = &normalised{Layer: layer}
		}
		chain = append(chain, layer)
	}
	return chain
}
