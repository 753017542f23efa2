package average

import (
	"bytes"
	"math"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/kernel"
	"patchwork/topology"
)

const (
	// A round's deadline is deadlineRounds times what the round took here, and at
	// least minDeadline, which also covers partners that start a little later.
	deadlineRounds = 4
	minDeadline    = 5 * gossip.Second
	// estranged is the rounds apart after which two sets of weights count as
	// trained apart, and one replaces the other instead of being averaged with it.
	estranged = 3
	// absurdNorm is how many times longer or shorter than its own a partner's weight
	// vector may be before a node leaves it out. One that has trained for many more
	// rounds may have grown by absurdGrowth.
	absurdNorm, absurdGrowth = 4, 10
)

// Model is a model that trains in rounds.
type Model interface {
	// Weights returns the live weights, which averaging overwrites between rounds.
	Weights() []float32
	Train(round int)
}

// Averaging trains a pupil in numbered rounds, and after each replaces its
// weights by the weighted mean of its own and its partners'. There is no
// coordinator: on a complete graph every node computes the same mean, which is
// FedAvg, and a node left alone just carries on. Sums go in slot order, so the
// order of arrival changes no bit unless a deadline fires.
type Averaging struct {
	Mesh  *gossip.Mesh
	Inbox *Inbox
	// lineage names the starting point. Only shares of one lineage are averaged.
	Lineage  wire.Hash
	Model    Model
	Rounds   int
	Partners topology.Set
	// rows is this node's weight in the mean, and narrow sends a byte a weight.
	Rows   float64
	Narrow bool
	// slack stretches the deadline, where partners have more to do in a round. Zero means 1.
	Slack float64

	Round int
	// work is the rows of all rounds that went into the weights. Of two sets
	// trained apart, the one with more work survives.
	Work float64
	// own is this round's result, and nil until the round has been trained. told are
	// the partners that have been sent it.
	own      *share
	told     topology.Set
	Busy     bool
	deadline gossip.Ticks
	// met has, by partner, one more than the last round whose share went in here.
	met map[int]int
	// excused partners missed a deadline, and cost no other until they catch up.
	excused topology.Set
}

// Finished reports whether the last round has been trained and averaged.
func (a *Averaging) Finished() bool { return a.Round >= a.Rounds && !a.Busy }

func (a *Averaging) Advance() {
	if a.Busy || a.Round >= a.Rounds {
		return
	}
	if a.met == nil {
		a.met = map[int]int{}
	}
	if a.rejoin(); a.own != nil {
		a.tell()
		awaited := a.awaited()
		if awaited.Len() > 0 && (a.Mesh.Now() < a.deadline || a.Inbox.arriving(awaited, a.Mesh.Now())) {
			return
		}
		a.excused.Merge(awaited)
		a.mix()
	}
	if a.Round < a.Rounds {
		a.train()
	}
}

func (a *Averaging) train() {
	a.Busy = true
	began, round := a.Mesh.Now(), a.Round
	var encoded []byte
	a.Mesh.WorkLong(func() {
		a.Model.Train(round)
		encoded = encodeWeights(a.Model.Weights(), a.Narrow)
	}, func() {
		a.Busy = false
		a.offer(a.Rows, encoded)
		a.deadline = a.Mesh.Now() + max(minDeadline, gossip.Ticks(max(a.Slack, 1)*float64(deadlineRounds*(a.Mesh.Now()-began))))
	})
}

// offer makes some weights this node's share of the round.
func (a *Averaging) offer(rows float64, encoded []byte) {
	a.own = &share{Share: wire.Share{Lineage: a.Lineage, Round: a.Round, Rows: rows, Work: a.Work}, parts: slices.Collect(slices.Chunk(encoded, gossip.ChunkSize))}
	a.told = nil
	a.Inbox.keepOwn(a.own)
}

// tell sends the share to each partner once, and again to one that has been away.
func (a *Averaging) tell() {
	live := a.Partners.Intersect(a.Mesh.Links())
	for partner := range live.Minus(a.told).All() {
		a.own.send(a.Mesh, partner, a.met[partner])
	}
	a.told = live
}

// awaited returns the partners whose share of this round is worth waiting for.
func (a *Averaging) awaited() topology.Set {
	var awaited topology.Set
	for partner := range a.Partners.All() {
		latest := a.Inbox.latest(partner, a.Lineage)
		if latest != nil && latest.Rows > 0 && a.inStep(partner, latest) {
			a.excused.Remove(partner)
		}
		// A partner that took in this round's share has sent its own, even if its next came first.
		overtaken := latest != nil && latest.Met == a.Round+1 && a.Inbox.round(partner, a.Lineage, a.Round) == nil
		if a.Mesh.Live(partner) && !a.excused.Has(partner) &&
			(latest == nil || latest.Round < a.Round || overtaken || a.Inbox.partial(partner, a.Lineage, a.Round)) {
			awaited.Add(partner)
		}
	}
	return awaited
}

// inStep reports whether a partner's weights and this node's have a recent past in common.
func (a *Averaging) inStep(partner int, s *share) bool {
	if a.own != nil && a.own.Rows == 0 && s.Round == a.Round && s.Work == a.Work {
		return true // It comes from the same mean as the share that this node is following.
	}
	return s.Round >= a.Round-1 && s.Round <= a.Round+1 && s.Round-max(a.met[partner], s.Met) < estranged
}

// rejoin takes over the weights and the round of a partner that went on without
// this node and has more to show for it. It ends that round like any other, with
// a share of no weight, so that it comes to the partners' mean and they need not wait.
func (a *Averaging) rejoin() {
	for partner := range a.Partners.All() {
		s := a.Inbox.latest(partner, a.Lineage)
		if s == nil || s.judged || s.Rows == 0 || s.Round >= a.Rounds || a.inStep(partner, s) {
			continue
		}
		s.judged = true
		if s.Work < a.Work || s.Work == a.Work && partner > a.Mesh.Self() {
			continue
		}
		if weights, ok := a.credible(s, absurdGrowth); ok {
			copy(a.Model.Weights(), weights)
			a.Round, a.Work, a.deadline = s.Round, s.Work, a.Mesh.Now()+minDeadline
			clear(a.met)
			a.offer(0, []byte{0})
		}
	}
}

// mix ends the round.
func (a *Averaging) mix() {
	weights := a.Model.Weights()
	sum, rows := make([]float32, len(weights)), 0.0
	for slot := range a.Partners.Union(topology.SetOf(a.Mesh.Self())).All() {
		s := a.own
		if slot != a.Mesh.Self() {
			if s = a.Inbox.round(slot, a.Lineage, a.Round); s == nil || !a.inStep(slot, s) {
				continue
			}
		}
		if s.Rows == 0 {
			continue
		}
		theirs, ok := a.credible(s, absurdNorm)
		if !ok {
			a.Mesh.Log().Warn("left absurd weights out of the average", "slot", slot, "round", a.Round)
			continue
		}
		kernel.Axpy(sum, float32(s.Rows), theirs)
		rows += s.Rows
		a.met[slot] = a.Round + 1
	}
	if rows > 0 {
		kernel.Scale(sum, float32(1/rows))
		copy(weights, sum)
	}
	a.Round, a.Work, a.own = a.Round+1, a.Work+rows, nil
}

// credible returns a share's weights, if they are sane and their length is within
// a factor of this node's. A node whose own have blown up takes any sane ones.
func (a *Averaging) credible(s *share, factor float64) ([]float32, bool) {
	ours := a.Model.Weights()
	theirs, ok := decodeWeights(bytes.Join(s.parts, nil), len(ours), a.Narrow)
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

// Resend has this round's share sent again to a partner that may have lost it.
func (a *Averaging) Resend(partner int) { a.told.Remove(partner) }
