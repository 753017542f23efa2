package lockstep

import (
	"patchwork/learner"
	"patchwork/learner/kernel"
)

// Rule says how nodes gossip about their heads' scores. Weights in the layers that
// it makes are trained, checkpointed and saved with the rest of a node's model.
type Rule interface {
	// Mix makes one round's layer. circle is the number of nodes that the layer hears, its own included.
	Mix(circle int) Layer
	// Normalises reports whether class scores become log-probabilities after the given
	// round, where round 0 is the head. The last round's scores go to the loss as they are.
	Normalises(round, rounds int) bool
}

// Averaging is one of the paper's four rules. All take the plain mean of the
// scores heard; they differ in where they normalise.
type Averaging string

// The rules of the paper's appendix D.1.
const (
	Logit         Averaging = "logit" // after the last round only
	GeometricMean Averaging = "gm"    // after the head and after every round
	Unnormalised  Averaging = "ugm"   // after the head only
	Renormalised  Averaging = "ugmn"  // after the head and after the last round
)

// Mix implements Rule.
func (Averaging) Mix(int) Layer { return new(mean) }

// Normalises implements Rule.
func (a Averaging) Normalises(round, rounds int) bool {
	switch round {
	case 0:
		return a != Logit
	case rounds:
		return a != Unnormalised
	}
	return a == GeometricMean
}

// mean averages over the nodes that were heard, not over all that might have been.
type mean struct {
	share     float32
	out, back learner.Matrix
}

func (m *mean) Forward(heard []learner.Matrix) learner.Matrix {
	m.out.Resize(heard[0].Rows, heard[0].Cols)
	clear(m.out.Data)
	count := 0
	for _, scores := range heard {
		if scores.Data != nil {
			kernel.Add(m.out.Data, scores.Data)
			count++
		}
	}
	m.share = 1 / float32(count)
	kernel.Scale(m.out.Data, m.share)
	return m.out
}

func (m *mean) Backward(dy learner.Matrix, back []learner.Matrix) {
	m.back.Resize(dy.Rows, dy.Cols)
	kernel.Affine(m.back.Data, dy.Data, m.share, 0)
	for k := range back {
		back[k] = m.back
	}
}

func (*mean) Parameters() (weights, grads []float32) { return nil, nil }
