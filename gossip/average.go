package gossip

import (
	"math"
	"slices"

	"patchwork/learner"
	"patchwork/learner/kernel"
	"patchwork/topology"
)

const (
	// A round's deadline is deadlineRounds times what the round took here, and at
	// least minDeadline, which also covers partners that start a little later.
	deadlineRounds = 4
	minDeadline    = 5 * second
	// estranged is the rounds apart after which two sets of weights count as
	// trained apart, and one replaces the other instead of being averaged with it.
	estranged = 3
	// absurdNorm is how many times longer than its own a partner's weight vector
	// may be before a node leaves it out.
	absurdNorm = 4
)

// pupil is a model that trains in rounds.
type pupil interface {
	// Weights returns the live weights, which averaging overwrites between rounds.
	Weights() []float32
	Train(round int)
}

// averaging trains a pupil in numbered rounds, and after each replaces its
// weights by the weighted mean of its own and its partners'. There is no
// coordinator: on a complete graph every node computes the same mean, which is
// FedAvg, and a node left alone just carries on. Sums go in slot order, so the
// order of arrival changes no bit unless a deadline fires.
type averaging struct {
	n     *Node
	inbox *shares
	// lineage names the starting point. Only shares of one lineage are averaged.
	lineage  Hash
	pupil    pupil
	rounds   int
	partners topology.Set
	// rows is this node's weight in the mean, and half sends 16-bit floats.
	rows float64
	half bool

	round int
	// work is the rows of all rounds that went into the weights. Of two sets
	// trained apart, the one with more work survives.
	work float64
	// own is this round's result, and nil until the round has been trained.
	own      *share
	busy     bool
	deadline ticks
	// met has, by partner, one more than the last round whose share went in here.
	met map[int]int
	// excused partners missed a deadline, and cost no other until they catch up.
	excused topology.Set
}

// finished reports whether the last round has been trained and averaged.
func (a *averaging) finished() bool { return a.round >= a.rounds && !a.busy }

func (a *averaging) advance() {
	if a.busy || a.round >= a.rounds {
		return
	}
	if a.met == nil {
		a.met = map[int]int{}
	}
	if !a.rejoin() && a.own != nil {
		if a.awaited().Len() > 0 && a.n.now < a.deadline {
			return
		}
		a.excused.Merge(a.awaited())
		a.mix()
	}
	if a.round < a.rounds {
		a.train()
	}
}

func (a *averaging) train() {
	a.busy = true
	began, round := a.n.now, a.round
	var encoded []byte
	a.n.workLong(func() {
		a.pupil.Train(round)
		encoded = encodeWeights(a.pupil.Weights(), a.half)
	}, func() {
		a.busy = false
		a.own = &share{Share: Share{Lineage: a.lineage, Round: round, Rows: a.rows, Work: a.work}, parts: slices.Collect(slices.Chunk(encoded, ChunkSize))}
		a.deadline = a.n.now + max(minDeadline, deadlineRounds*(a.n.now-began))
		for partner := range a.partners.All() {
			if a.n.live(partner) {
				a.own.send(a.n, partner, a.met[partner])
			}
		}
	})
}

// awaited returns the partners whose share of this round is worth waiting for.
func (a *averaging) awaited() topology.Set {
	var awaited topology.Set
	for partner := range a.partners.All() {
		latest := a.inbox.latest(partner, a.lineage)
		if latest != nil && latest.Round >= a.round-1 && a.inStep(partner, latest) {
			a.excused.Remove(partner)
		}
		if a.n.live(partner) && !a.excused.Has(partner) && (latest == nil || latest.Round < a.round || a.inbox.partial(partner, a.lineage, a.round)) {
			awaited.Add(partner)
		}
	}
	return awaited
}

// inStep reports whether a partner's weights and this node's have a recent past in common.
func (a *averaging) inStep(partner int, s *share) bool {
	return s.Round >= a.round-1 && s.Round <= a.round+1 && s.Round-max(a.met[partner], s.Met) < estranged
}

// rejoin takes over the weights and the round of a partner that went on without
// this node and has more to show for it.
func (a *averaging) rejoin() bool {
	for partner := range a.partners.All() {
		s := a.inbox.latest(partner, a.lineage)
		if s == nil || s.judged || s.Round >= a.rounds || a.inStep(partner, s) {
			continue
		}
		s.judged = true
		if s.Work < a.work || s.Work == a.work && partner > a.n.Self {
			continue
		}
		if weights, ok := s.decode(len(a.pupil.Weights()), a.half); ok {
			copy(a.pupil.Weights(), weights)
			a.round, a.work, a.own = s.Round+1, s.Work+s.Rows, nil
			clear(a.met)
			a.met[partner] = a.round
			return true
		}
	}
	return false
}

// mix ends the round.
func (a *averaging) mix() {
	weights := a.pupil.Weights()
	limit := absurdNorm * norm(weights)
	sum, rows := make([]float32, len(weights)), 0.0
	for slot := range a.partners.Union(topology.SetOf(a.n.Self)).All() {
		s := a.own
		if slot != a.n.Self {
			if s = a.inbox.round(slot, a.lineage, a.round); s == nil || !a.inStep(slot, s) {
				continue
			}
		}
		theirs, ok := s.decode(len(weights), a.half)
		if !ok || norm(theirs) > limit {
			a.n.Log.Warn("left absurd weights out of the average", "slot", slot, "round", a.round)
			continue
		}
		kernel.Axpy(sum, float32(s.Rows), theirs)
		rows += s.Rows
		a.met[slot] = a.round + 1
	}
	if rows > 0 {
		kernel.Scale(sum, float32(1/rows))
		copy(weights, sum)
	}
	a.round, a.work, a.own = a.round+1, a.work+rows, nil
}

func norm(weights []float32) float64 {
	sum := 0.0
	for _, w := range weights {
		sum += float64(w) * float64(w)
	}
	return math.Sqrt(sum)
}

func encodeWeights(weights []float32, half bool) []byte {
	if half {
		return learner.Halve(nil, weights)
	}
	encoded, _ := learner.Floats(weights).MarshalBinary() // cannot fail
	return encoded
}
