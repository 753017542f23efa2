package average

import (
	"math"

	"patchwork/learner"
	"patchwork/learner/kernel"
	"patchwork/topology"
)

// term is one node's part in a mean.
type term struct {
	*share
	weights []float32
	// coefficient is what the weights are multiplied by, before the sum is divided by the rows of all terms.
	coefficient float64
}

// mix replaces the model's weights by a weighted mean of this node's share of the round and its partners'.
func (a *Averaging) mix(partners topology.Set) {
	terms, rows := a.terms(partners)
	if rows == 0 {
		return
	}
	weigh(terms, rows, a.mesh.Self(), partners)
	weights := a.Model.Weights()
	clear(weights)
	for _, t := range terms {
		kernel.Axpy(weights, float32(t.coefficient), t.weights)
		a.mixed[t.from] = a.round + 1
	}
	kernel.Scale(weights, float32(1/rows))
	a.work += rows
}

// terms returns the usable shares of the round in slot order, and the sum of their rows.
func (a *Averaging) terms(partners topology.Set) (terms []term, rows float64) {
	for slot := range partners.Union(topology.SetOf(a.mesh.Self())).All() {
		s := a.own
		if slot != a.mesh.Self() {
			s = a.exchange.find(slot, a.Lineage, a.round)
		}
		if s == nil || s.delivery != delivered || (s != a.own && !a.inStep(s)) {
			continue
		}
		weights, credible := a.credible(s, maxNormRatio)
		if !credible {
			a.mesh.Log().Warn("left absurd weights out of the average", "slot", slot, "round", a.round)
			continue
		}
		terms = append(terms, term{share: s, weights: weights, coefficient: s.Rows})
		rows += s.Rows
	}
	return terms, rows
}

// weigh gives the terms Metropolis weights. Node i takes the fraction rows(j) / max(N(i), N(j)) of partner j's weights,
// where N is the sum of the rows that a node averages over, and makes up the rest with its own.
//
// So i and j trade equal amounts, and mixing leaves the mesh's mean, weighted by rows, where it was. A plain mean of
// each neighbourhood would drift towards the nodes that have many partners. On a complete graph all N are equal and no
// coefficient changes.
func weigh(terms []term, rows float64, self int, partners topology.Set) {
	var own *term
	present := map[int]float64{}
	for i, t := range terms {
		present[t.from] = t.Rows
		if t.from == self {
			own = &terms[i]
		}
	}
	if own == nil {
		return // A node with no weights of its own takes the plain mean of its partners'.
	}
	for i, t := range terms {
		// A partner lists the nodes that it expects. For those that are this node or its partners, the rows that
		// really came count in place of the listed ones.
		theirs := t.Rows
		for _, other := range t.Partners {
			if other.Slot == self || partners.Has(other.Slot) {
				theirs += present[other.Slot]
			} else {
				theirs += float64(other.Rows)
			}
		}
		if t.from != self && theirs > rows {
			terms[i].coefficient = t.Rows * rows / theirs
			own.coefficient += t.Rows - terms[i].coefficient
		}
	}
}

// credible returns a share's weights if they are sane and their norm is within a factor of this node's. A node whose
// own weights have blown up takes any sane ones.
func (a *Averaging) credible(s *share, factor float64) ([]float32, bool) {
	ours := a.Model.Weights()
	theirs, ok := decodeWeights(s.body, len(ours), a.Narrow)
	if !ok || s == a.own || !learner.Sane(ours) {
		return theirs, ok
	}
	theirNorm, ourNorm := norm(theirs), norm(ours)
	return theirs, theirNorm <= factor*ourNorm && ourNorm <= factor*theirNorm
}

func norm(weights []float32) float64 {
	sum := 0.0
	for _, w := range weights {
		sum += float64(w) * float64(w)
	}
	return math.Sqrt(sum)
}
