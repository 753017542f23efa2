package gossip

import (
	"bytes"
	"math"
	"slices"

	"patchwork/gossip/wire"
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
	// absurdNorm is how many times longer or shorter than its own a partner's weight
	// vector may be before a node leaves it out. One that has trained for many more
	// rounds may have grown by absurdGrowth.
	absurdNorm, absurdGrowth = 4, 10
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
	lineage  wire.Hash
	pupil    pupil
	rounds   int
	partners topology.Set
	// rows is this node's weight in the mean, and narrow sends a byte a weight.
	rows   float64
	narrow bool
	// slack stretches the deadline, where partners have more to do in a round. Zero means 1.
	slack float64

	round int
	// work is the rows of all rounds that went into the weights. Of two sets
	// trained apart, the one with more work survives.
	work float64
	// own is this round's result, and nil until the round has been trained. told are
	// the partners that have been sent it.
	own      *share
	told     topology.Set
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
	if a.rejoin(); a.own != nil {
		a.tell()
		awaited := a.awaited()
		if awaited.Len() > 0 && (a.n.now < a.deadline || a.inbox.arriving(awaited, a.n.now)) {
			return
		}
		a.excused.Merge(awaited)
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
		encoded = encodeWeights(a.pupil.Weights(), a.narrow)
	}, func() {
		a.busy = false
		a.offer(a.rows, encoded)
		a.deadline = a.n.now + max(minDeadline, ticks(max(a.slack, 1)*float64(deadlineRounds*(a.n.now-began))))
	})
}

// offer makes some weights this node's share of the round.
func (a *averaging) offer(rows float64, encoded []byte) {
	a.own = &share{Share: wire.Share{Lineage: a.lineage, Round: a.round, Rows: rows, Work: a.work}, parts: slices.Collect(slices.Chunk(encoded, ChunkSize))}
	a.told = nil
	a.inbox.keepOwn(a.own)
}

// tell sends the share to each partner once, and again to one that has been away.
func (a *averaging) tell() {
	live := a.partners.Intersect(a.n.links())
	for partner := range live.Minus(a.told).All() {
		a.own.send(a.n, partner, a.met[partner])
	}
	a.told = live
}

// awaited returns the partners whose share of this round is worth waiting for.
func (a *averaging) awaited() topology.Set {
	var awaited topology.Set
	for partner := range a.partners.All() {
		latest := a.inbox.latest(partner, a.lineage)
		if latest != nil && latest.Rows > 0 && a.inStep(partner, latest) {
			a.excused.Remove(partner)
		}
		// A partner that took in this round's share has sent its own, even if its next came first.
		overtaken := latest != nil && latest.Met == a.round+1 && a.inbox.round(partner, a.lineage, a.round) == nil
		if a.n.live(partner) && !a.excused.Has(partner) &&
			(latest == nil || latest.Round < a.round || overtaken || a.inbox.partial(partner, a.lineage, a.round)) {
			awaited.Add(partner)
		}
	}
	return awaited
}

// inStep reports whether a partner's weights and this node's have a recent past in common.
func (a *averaging) inStep(partner int, s *share) bool {
	if a.own != nil && a.own.Rows == 0 && s.Round == a.round && s.Work == a.work {
		return true // It comes from the same mean as the share that this node is following.
	}
	return s.Round >= a.round-1 && s.Round <= a.round+1 && s.Round-max(a.met[partner], s.Met) < estranged
}

// rejoin takes over the weights and the round of a partner that went on without
// this node and has more to show for it. It ends that round like any other, with
// a share of no weight, so that it comes to the partners' mean and they need not wait.
func (a *averaging) rejoin() {
	for partner := range a.partners.All() {
		s := a.inbox.latest(partner, a.lineage)
		if s == nil || s.judged || s.Rows == 0 || s.Round >= a.rounds || a.inStep(partner, s) {
			continue
		}
		s.judged = true
		if s.Work < a.work || s.Work == a.work && partner > a.n.Self {
			continue
		}
		if weights, ok := a.credible(s, absurdGrowth); ok {
			copy(a.pupil.Weights(), weights)
			a.round, a.work, a.deadline = s.Round, s.Work, a.n.now+minDeadline
			clear(a.met)
			a.offer(0, []byte{0})
		}
	}
}

// mix ends the round.
func (a *averaging) mix() {
	weights := a.pupil.Weights()
	sum, rows := make([]float32, len(weights)), 0.0
	for slot := range a.partners.Union(topology.SetOf(a.n.Self)).All() {
		s := a.own
		if slot != a.n.Self {
			if s = a.inbox.round(slot, a.lineage, a.round); s == nil || !a.inStep(slot, s) {
				continue
			}
		}
		if s.Rows == 0 {
			continue
		}
		theirs, ok := a.credible(s, absurdNorm)
		if !ok {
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

// credible returns a share's weights, if they are sane and their length is within
// a factor of this node's. A node whose own have blown up takes any sane ones.
func (a *averaging) credible(s *share, factor float64) ([]float32, bool) {
	ours := a.pupil.Weights()
	theirs, ok := decodeWeights(bytes.Join(s.parts, nil), len(ours), a.narrow)
	if !ok || s == a.own || !learner.Sane(ours) {
		return theirs, ok
	}
	length, own := norm(theirs), norm(ours)
	return theirs, length <= factor*own && own <= factor*length
}

func norm(weights []float32) float64 {
	sum := 0.0
	for _, w := range weights {
		sum += float64(w) * float64(w)
	}
	return math.Sqrt(sum)
}
