package learner

import (
	"math/rand/v2"
	"slices"
)

// Net is a chain of layers with all their weights in one flat slice, so that
// optimising, averaging and storing a model need not know its shape. It takes
// any batch size, and is not safe for concurrent use.
type Net struct {
	Weights         []float32
	Grads           []float32 // nil until the first backward pass
	inputs, outputs int
	chain           Layer
}

// NewNet returns a net whose weights are all zero; see Init.
func NewNet(inputs int, layers ...Layer) *Net { return netOver(nil, inputs, layers) }

// netOver returns a net that uses weights where they lie, or new ones if that is nil.
func netOver(weights []float32, inputs int, layers []Layer) *Net {
	chain := Chain(layers...)
	outputs, size := chain.Plan(inputs)
	if weights == nil {
		weights = make([]float32, size)
	} else if len(weights) != size {
		panic("learner: the weights do not fit the net")
	}
	return &Net{Weights: weights, inputs: inputs, outputs: outputs, chain: chain}
}

// MLP returns dense layers with ReLU between them. The first width is the input's.
func MLP(widths ...int) *Net { return SharedMLP(nil, widths...) }

// SharedMLP is MLP on weights that it does not copy. Infer only reads them, so
// any number of nets may infer from one slice at once.
func SharedMLP(weights []float32, widths ...int) *Net {
	return netOver(weights, widths[0], denseLayers(widths[1:]))
}

// denseLayers returns dense layers of the given widths, with ReLU between them.
func denseLayers(widths []int) (layers []Layer) {
	for i, width := range widths {
		if i > 0 {
			layers = append(layers, ReLU())
		}
		layers = append(layers, Dense(width))
	}
	return layers
}

// Inputs returns the number of rows that the net takes.
func (n *Net) Inputs() int { return n.inputs }

// Outputs returns the number of rows that the net gives.
func (n *Net) Outputs() int { return n.outputs }

// Init draws the weights as PyTorch does by default.
func (n *Net) Init(rng *rand.Rand) { n.chain.Init(n.Weights, rng) }

// Forward is a training pass. The result is the net's own buffer, good until
// the next pass. Leave x as it is until Backward has run.
func (n *Net) Forward(x Matrix) Matrix { return n.chain.Forward(n.Weights, x, true) }

// Infer is Forward without batch statistics. Backward may not follow it.
func (n *Net) Infer(x Matrix) Matrix { return n.chain.Forward(n.Weights, x, false) }

// Backward overwrites Grads, given the gradient of Forward's result, which it
// may clobber. dy may be that result itself unless the last layer ends in an activation.
func (n *Net) Backward(dy Matrix) { n.backward(dy, false) }

// BackwardInput is Backward that also returns the gradient of Forward's input.
func (n *Net) BackwardInput(dy Matrix) Matrix { return n.backward(dy, true) }

func (n *Net) backward(dy Matrix, input bool) Matrix {
	if n.Grads == nil {
		n.Grads = make([]float32, len(n.Weights))
	}
	return n.chain.Backward(n.Weights, n.Grads, dy, input)
}

// Chain is one layer that applies several in turn.
func Chain(layers ...Layer) Layer { return &chain{layers: layers} }

type chain struct {
	layers []Layer
	bounds []int // layer i owns weights[bounds[i]:bounds[i+1]]
}

func (c *chain) Plan(rows int) (int, int) {
	c.bounds = make([]int, len(c.layers)+1)
	for i, layer := range c.layers {
		var size int
		rows, size = layer.Plan(rows)
		c.bounds[i+1] = c.bounds[i] + size
	}
	return rows, c.bounds[len(c.layers)]
}

func (c *chain) share(weights []float32, i int) []float32 {
	return weights[c.bounds[i]:c.bounds[i+1]]
}

func (c *chain) Init(weights []float32, rng *rand.Rand) {
	for i, layer := range c.layers {
		layer.Init(c.share(weights, i), rng)
	}
}

func (c *chain) Forward(weights []float32, x Matrix, training bool) Matrix {
	for i, layer := range c.layers {
		x = layer.Forward(c.share(weights, i), x, training)
	}
	return x
}

func (c *chain) Backward(weights, grads []float32, dy Matrix, input bool) Matrix {
	for i, layer := range slices.Backward(c.layers) {
		wanted := input || c.bounds[i] > 0 // by the caller, or by an earlier layer's weights
		dy = layer.Backward(c.share(weights, i), c.share(grads, i), dy, wanted)
		if !wanted {
			break
		}
	}
	return dy
}
