// Package average trains one model on several nodes, which average their weights with their neighbours' after each
// round. There is no coordinator. On a complete graph every node computes the same mean, which is FedAvg, and a node
// that is left alone carries on by itself.
//
// It knows nothing of the model but its weights, and leaves it to the method to choose the partners and to publish the
// result. It opens no socket or file, reads no clock and uses no randomness.
package average

import (
	"cmp"

	"patchwork/gossip"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// allowedRounds is how many times this node's own training time a partner may take over a round. More keeps a
	// slower device in the mean, and lets one that has hung hold the others up for longer.
	allowedRounds = 4
	// maxRoundsApart is how many rounds two partners may go without mixing and still be averaged. After that, one set
	// of weights replaces the other. More loses less work to a short outage, and risks a mean that is worse than both.
	maxRoundsApart = 2
	// A partner's weights are left out of the mean if their norm differs from this node's by more than maxNormRatio.
	// Weights that have trained for many more rounds may differ by maxNormGrowth. Tighter limits stop more garbage,
	// and risk refusing sound weights early in a run, when they grow fastest.
	maxNormRatio  = 4
	maxNormGrowth = 10
)

// Model is a model that trains in rounds.
type Model interface {
	// Weights returns the live weights, which averaging overwrites between rounds.
	Weights() []float32
	// Train takes one round's steps. It runs in a long job.
	Train(round int)
}

// Plan describes one node's part in a run. Partners, PartnerRows and Slack may be changed while it goes on.
type Plan struct {
	// Lineage names the weights and inputs that the run starts from. Partners must share it, Rounds and Narrow.
	Lineage wire.Hash
	Model   Model
	Rounds  int
	// Partners are the neighbours to average with. The choice must be mutual.
	Partners topology.Set
	// Rows is this node's weight in the mean, and at least 1. PartnerRows has the partners' weights by slot. A partner
	// that it leaves out is expected to weigh the same as this node.
	Rows        float64
	PartnerRows map[int]int
	// Narrow sends one byte for each weight, and not four.
	Narrow bool
	// Slack is how many times as much work as this node a partner may have in a round, and stretches the wait for
	// it. Less than 1 counts as 1.
	Slack float64
}

// state is where an [Averaging] stands within a round. Its transitions are:
//
//	ready      -> training    a long job takes the model
//	training   -> collecting  the job is done, and the partners are told of this node's share
//	collecting -> ready       each partner's share is here, or the partner is dead or excused; the shares are mixed
//	collecting -> finished    the same, in the last round
//
// A node falls out of step with a partner by restarting, or by being cut off or excused. Then the weights with more
// work behind them win. The node with less work takes over the other's weights and round:
//
//	ready, collecting -> joining     the partner's weights are being fetched
//	joining           -> collecting  they have replaced this node's, which ends that round with a share of no weight
//
// If the fetch fails or the weights are absurd, the node goes back to the state that it was in.
type state uint8

const (
	ready state = iota
	training
	collecting
	joining
	finished
)

// Averaging is one node's progress through a [Plan]. Sums go in slot order, so the order in which shares arrive changes
// no bit of the result unless a partner is excused.
type Averaging struct {
	Plan
	mesh     *gossip.Mesh
	exchange *Exchange
	barrier  *run.Barrier

	state state
	round int
	// work sums the rows of all rounds that went into the weights.
	work float64
	// own is this node's share of the round, and nil until the round has been trained. told has the live partners that
	// have been sent it. One that dies and returns is sent it again.
	own  *share
	told topology.Set
	// leader is the share that the node is taking over while it is joining.
	leader *share
	// mixed has, for each partner, one more than the last round in which its weights were taken in.
	mixed map[int]int
}

// Round returns the number of rounds that are over.
func (a *Averaging) Round() int { return a.round }

// Work returns the sum of the rows of all rounds that went into the weights.
func (a *Averaging) Work() float64 { return a.work }

// Busy reports whether a job has the model, so that the caller must not touch it.
func (a *Averaging) Busy() bool { return a.state == training }

// Finished reports whether the last round has been trained and averaged.
func (a *Averaging) Finished() bool { return a.state == finished }

// Advance makes every transition that the events since its last call allow. It must be called at every tick.
func (a *Averaging) Advance() {
	if a.state == ready || a.state == collecting {
		a.findLeader()
	}
	if a.state == joining {
		a.join()
	}
	if a.state == collecting {
		a.collect()
	}
	if a.state == ready {
		a.train()
	}
}

// partners returns those of the plan's partners that the manifest in force allows.
func (a *Averaging) partners() topology.Set {
	return a.Partners.Intersect(a.mesh.Members()).Intersect(topology.SetOf(a.mesh.Neighbours()...))
}

func (a *Averaging) train() {
	if a.round >= a.Rounds {
		a.state = finished
		a.exchange.finish()
		return
	}
	a.state = training
	began, round := a.mesh.Now(), a.round
	var body []byte
	a.mesh.WorkLong(func() {
		a.Model.Train(round)
		body = encodeWeights(a.Model.Weights(), a.Narrow)
	}, func() {
		took := float64(a.mesh.Now() - began)
		a.offer(a.Rows, body, gossip.Ticks(allowedRounds*max(a.Slack, 1)*took))
	})
}

// offer makes some weights this node's share of the round, and starts the wait for the partners' shares.
func (a *Averaging) offer(rows float64, body []byte, allowance gossip.Ticks) {
	announcement := wire.Share{Lineage: a.Lineage, Round: a.round, Rows: rows, Work: a.work}
	for slot := range a.partners().Intersect(a.mesh.Links()).All() {
		partner := wire.Partner{Slot: slot, Rows: cmp.Or(a.PartnerRows[slot], int(a.Rows))}
		announcement.Partners = append(announcement.Partners, partner)
	}
	a.state, a.own, a.told = collecting, a.exchange.lend(announcement, body, a.mixed), nil
	a.barrier.Begin(allowance)
}

// collect ends the round, unless a partner's share is still worth waiting for.
func (a *Averaging) collect() {
	partners := a.partners()
	live := partners.Intersect(a.mesh.Links())
	for slot := range live.Minus(a.told).All() {
		a.exchange.announce(slot, a.own)
	}
	a.told = live

	var missing topology.Set
	for slot := range live.All() {
		if a.awaits(slot) {
			missing.Add(slot)
		}
	}
	if a.barrier.Holds(missing, a.remind) {
		return
	}
	a.mix(partners)
	a.exchange.release(a.round)
	a.state, a.own = ready, nil
	a.round++
}

// awaits reports whether a partner's share of this round is missing and may still come. It starts the fetch of a share
// that has been announced.
func (a *Averaging) awaits(slot int) bool {
	latest := a.exchange.latest(slot, a.Lineage)
	if latest != nil && latest.Rows > 0 && a.inStep(latest) {
		a.barrier.Readmit(slot)
	}
	if s := a.exchange.find(slot, a.Lineage, a.round); s != nil {
		return a.inStep(s) && a.fetching(s)
	}
	// A partner that has taken in this node's share of the round has offered its own, even if its next one came first.
	return latest == nil || latest.Round < a.round || latest.Mixed == a.round+1
}

// fetching starts to fetch a share's weights if need be, and reports whether they are still on their way. That counts
// as progress, because the mesh gives up a fetch that makes none.
func (a *Averaging) fetching(s *share) bool {
	a.exchange.fetch(s, encodedSize(len(a.Model.Weights()), a.Narrow))
	if s.delivery == delivered || s.delivery == unavailable {
		return false
	}
	a.barrier.Extend(s.from)
	return true
}

func (a *Averaging) remind(slot int) {
	a.mesh.Send(slot, &wire.Message{Share: &wire.Share{Signal: wire.Reminder, Lineage: a.Lineage, Round: a.round}})
}

// inStep reports whether a partner's weights and this node's have a recent past in common.
func (a *Averaging) inStep(s *share) bool {
	justJoined := a.own != nil && a.own.Rows == 0
	if justJoined && s.Round == a.round && s.Work == a.work {
		return true // It comes from the same mean as the share that this node took over.
	}
	sinceMixed := s.Round - max(a.mixed[s.from], s.Mixed)
	return s.Round >= a.round-1 && s.Round <= a.round+1 && sinceMixed <= maxRoundsApart
}

// findLeader starts to join a partner that is out of step with this node and has more work behind its weights. Among
// equals the lower slot leads. Each share is considered once.
func (a *Averaging) findLeader() {
	for slot := range a.partners().All() {
		s := a.exchange.latest(slot, a.Lineage)
		if s == nil || s.considered || s.Rows == 0 || s.Round >= a.Rounds || a.inStep(s) {
			continue
		}
		s.considered = true
		if s.Work > a.work || (s.Work == a.work && slot < a.mesh.Self()) {
			a.state, a.leader = joining, s
			a.barrier.Readmit(slot)
			return
		}
	}
}

// join takes over the leader's weights and round once the weights are here. The node then ends that round like any
// other, so that it comes to the same mean as its partners.
func (a *Averaging) join() {
	leader := a.leader
	if a.fetching(leader) && a.barrier.Holds(topology.SetOf(leader.from), a.remind) {
		return
	}
	a.leader = nil
	weights, credible := a.credible(leader, maxNormGrowth)
	switch {
	case credible:
		copy(a.Model.Weights(), weights)
		a.round, a.work = leader.Round, leader.Work
		clear(a.mixed)
		a.offer(0, nil, 0)
	case a.own != nil:
		a.state = collecting
	default:
		a.state = ready
	}
}
