package lockstep

import (
	"math/rand/v2"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

// Layer is what a node computes between two exchanges. Matrices have a column for each sample.
type Layer interface {
	// Forward turns what the node heard into what it says next. heard has an entry for
	// the node and for each neighbour, in slot order. A missing neighbour's entry has nil Data,
	// and the node's own never has. The entries are the senders' own memory: they must not be
	// written, and stay valid until Backward returns. The result is the layer's buffer.
	Forward(heard []learner.Matrix) learner.Matrix
	// Backward takes the gradient of the last result, which it may overwrite. It sets the
	// gradient of its parameters, and back[k] to that of heard[k], again in its own buffers.
	Backward(dy learner.Matrix, back []learner.Matrix)
	// Parameters returns the live weights and their gradients. Both may be empty.
	Parameters() (weights, grads []float32)
}

// encoding is the first layer. It hears only the node's reading, which needs no gradient.
type encoding struct{ net *learner.Net }

func (e encoding) Forward(heard []learner.Matrix) learner.Matrix  { return e.net.Forward(heard[0]) }
func (e encoding) Backward(dy learner.Matrix, _ []learner.Matrix) { e.net.Backward(dy) }
func (e encoding) Parameters() (weights, grads []float32)         { return e.net.Weights, e.net.Grads }

// joined runs a net on the latents heard, stacked in slot order, with zeros for the missing.
type joined struct {
	net    *learner.Net
	latent int
	stack  learner.Matrix
}

func newJoined(net *learner.Net, latent int, rng *rand.Rand) *joined {
	net.Init(rng)
	return &joined{net: net, latent: latent}
}

func (j *joined) Forward(heard []learner.Matrix) learner.Matrix {
	j.stack.Resize(len(heard)*j.latent, heard[0].Cols)
	for k, latent := range heard {
		place := j.stack.Slice(k*j.latent, (k+1)*j.latent).Data
		clear(place[copy(place, latent.Data):])
	}
	return j.net.Forward(j.stack)
}

func (j *joined) Backward(dy learner.Matrix, back []learner.Matrix) {
	dx := j.net.BackwardInput(dy)
	for k := range back {
		back[k] = dx.Slice(k*j.latent, (k+1)*j.latent)
	}
}

func (j *joined) Parameters() (weights, grads []float32) { return j.net.Weights, j.net.Grads }

// pooled is dmvfl's deep layer: the mean of count perceptrons, which run as one wide one.
type pooled struct {
	Layer
	count      int
	mean, wide learner.Matrix
}

func (p *pooled) Forward(heard []learner.Matrix) learner.Matrix {
	all := p.Layer.Forward(heard)
	rows := all.Rows / p.count
	p.mean.Resize(rows, all.Cols)
	clear(p.mean.Data)
	for i := range p.count {
		kernel.Axpy(p.mean.Data, 1/float32(p.count), all.Slice(i*rows, (i+1)*rows).Data)
	}
	return p.mean
}

func (p *pooled) Backward(dy learner.Matrix, back []learner.Matrix) {
	kernel.Scale(dy.Data, 1/float32(p.count))
	p.wide.Resize(dy.Rows*p.count, dy.Cols)
	for i := range p.count {
		copy(p.wide.Data[i*len(dy.Data):], dy.Data)
	}
	p.Layer.Backward(p.wide, back)
}

// normalised turns another layer's scores into log-probabilities.
type normalised struct {
	Layer
	logs, probabilities learner.Matrix
	minus               learner.Matrix // each sample's total gradient, negated
}

func (n *normalised) Forward(heard []learner.Matrix) learner.Matrix {
	scores := n.Layer.Forward(heard)
	n.logs.Resize(scores.Rows, scores.Cols)
	learner.LogSoftmax(n.logs, scores)
	return n.logs
}

// Backward takes from each class its probability's share of the sample's total gradient.
func (n *normalised) Backward(dy learner.Matrix, back []learner.Matrix) {
	n.probabilities.Resize(dy.Rows, dy.Cols)
	kernel.Exp(n.probabilities.Data, n.logs.Data)
	n.minus.Resize(1, dy.Cols)
	clear(n.minus.Data)
	for class := range dy.Rows {
		kernel.Axpy(n.minus.Data, -1, dy.Row(class))
	}
	for class := range dy.Rows {
		kernel.MulAdd(dy.Row(class), n.probabilities.Row(class), n.minus.Data)
	}
	n.Layer.Backward(dy, back)
}

// idle stands in for the head on a vfl node that is not the server.
type idle struct{}

func (idle) Forward([]learner.Matrix) learner.Matrix   { return learner.Matrix{} }
func (idle) Backward(learner.Matrix, []learner.Matrix) {}
func (idle) Parameters() (weights, grads []float32)    { return nil, nil }
