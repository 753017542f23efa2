package average

import (
	"maps"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// keptShares is how many rounds of one neighbour a node remembers. A partner that is in step may be one round
	// behind or ahead.
	keptShares = 3
	// keptOwnShares is how many of its own a node can offer again, since a partner may still lack the one before.
	keptOwnShares = 2
	// maxFetches is how often a node tries to fetch one share. More rides out a worse link, and lets a partner that
	// does not serve its weights cost more time.
	maxFetches = 3
)

// delivery is how far a share's weights have come. It goes from announced to pending, and then to delivered, or back
// if the fetch fails. A share is unavailable if it has no weights, if every fetch failed, or once its round is over.
type delivery uint8

const (
	announced delivery = iota
	pending
	delivered
	unavailable
)

// share is one node's weights after one round.
type share struct {
	wire.Share
	from     int
	delivery delivery
	fetches  int
	body     []byte
	// considered is whether the node has already decided if it should take these weights over.
	considered bool
	// mixed is set on this node's own shares. It has the [wire.Share.Mixed] to send to each receiver.
	mixed map[int]int
}

// Exchange holds the shares that a node has heard of and made. It lasts for the node's life, because a partner's first
// share can come before this node has started a run, and a partner may ask for the last one after it has finished.
type Exchange struct {
	mesh     *gossip.Mesh
	received map[int][]*share
	// own has this node's latest shares, oldest first.
	own []*share
	// lineage and barrier are those of the last run that was started.
	lineage wire.Hash
	barrier *run.Barrier
}

// NewExchange returns an exchange that has heard of no shares.
func NewExchange(mesh *gossip.Mesh) *Exchange {
	return &Exchange{mesh: mesh, received: map[int][]*share{}, barrier: run.NewBarrier(mesh)}
}

// Start returns the averaging of a new run. The one before must not be advanced again.
func (x *Exchange) Start(plan Plan) *Averaging {
	for slot, shares := range x.received {
		x.received[slot] = slices.DeleteFunc(shares, func(s *share) bool { return s.Lineage != plan.Lineage })
	}
	x.lineage, x.barrier, x.own = plan.Lineage, run.NewBarrier(x.mesh), nil
	return &Averaging{Plan: plan, mesh: x.mesh, exchange: x, barrier: x.barrier, mixed: map[int]int{}}
}

// Receive takes a share from a neighbour.
func (x *Exchange) Receive(from int, m *wire.Share) {
	switch m.Signal {
	case wire.Offer:
		if wellFormed(m) && x.find(from, m.Lineage, m.Round) == nil {
			s := &share{Share: *m, from: from}
			x.received[from] = keepLast(append(x.received[from], s), keptShares)
		}
	case wire.Reminder:
		x.answerReminder(from, m)
	case wire.Delayed:
		if m.Lineage == x.lineage {
			x.barrier.Extend(from)
		}
	case wire.Absent:
	}
}

func wellFormed(m *wire.Share) bool {
	plausible := func(rows float64) bool { return rows >= 0 && rows <= gossip.MaxExamples }
	return m.Round >= 0 && m.Work >= 0 && plausible(m.Rows) && len(m.Partners) <= topology.MaxNodes &&
		!slices.ContainsFunc(m.Partners, func(p wire.Partner) bool { return p.Slot < 0 || !plausible(float64(p.Rows)) })
}

// answerReminder sends the share that a partner lacks, or the latest if that one is gone. A node that has not come so
// far says that it is delayed, if it is waiting for a third node or is still fetching what it needs to start.
func (x *Exchange) answerReminder(from int, m *wire.Share) {
	var offer *share
	for _, s := range x.own {
		if s.Lineage == m.Lineage && s.Round >= m.Round && (offer == nil || offer.Round != m.Round) {
			offer = s
		}
	}
	started := m.Lineage == x.lineage
	switch {
	case offer != nil:
		x.announce(from, offer)
	case started && x.barrier.Holding(), !started && !x.mesh.CaughtUp():
		x.mesh.Send(from, &wire.Message{Share: &wire.Share{Signal: wire.Delayed, Lineage: m.Lineage, Round: m.Round}})
	}
}

// lend makes a share of this node's own, whose weights the partners can then fetch.
func (x *Exchange) lend(announcement wire.Share, body []byte, mixed map[int]int) *share {
	s := &share{Share: announcement, from: x.mesh.Self(), delivery: unavailable, mixed: maps.Clone(mixed)}
	if body != nil {
		s.Weights, s.body, s.delivery = new(x.mesh.Lend(body)), body, delivered
	}
	x.own = keepLast(append(x.own, s), keptOwnShares)
	return s
}

func (x *Exchange) announce(to int, own *share) {
	announcement := own.Share
	announcement.Mixed = own.mixed[to]
	x.mesh.Send(to, &wire.Message{Share: &announcement})
}

// fetch starts to fetch the weights of a share that has only been announced, provided that they have the right size.
func (x *Exchange) fetch(s *share, size int) {
	if s.delivery != announced {
		return
	}
	if s.Rows == 0 || s.Weights == nil || s.Weights.Size != size || s.fetches == maxFetches {
		s.delivery = unavailable
		return
	}
	s.delivery = pending
	s.fetches++
	x.mesh.Fetch(s.from, *s.Weights, func(body []byte) {
		switch {
		case s.delivery != pending:
		case body == nil:
			s.delivery = announced
		default:
			s.body, s.delivery = body, delivered
		}
	})
}

// release frees the partners' weights of a round that is over, and of those before it.
func (x *Exchange) release(round int) {
	for _, shares := range x.received {
		for _, s := range shares {
			if s.Lineage == x.lineage && s.Round <= round && s.delivery != announced {
				s.body, s.delivery = nil, unavailable
			}
		}
	}
}

// finish forgets the partners' shares of the run. This node's own stay, for partners that are a round behind.
func (x *Exchange) finish() {
	for slot, shares := range x.received {
		x.received[slot] = slices.DeleteFunc(shares, func(s *share) bool { return s.Lineage == x.lineage })
	}
}

// find returns a neighbour's share of a round, or nil.
func (x *Exchange) find(slot int, lineage wire.Hash, round int) *share {
	for _, s := range x.received[slot] {
		if s.Lineage == lineage && s.Round == round {
			return s
		}
	}
	return nil
}

// latest returns a neighbour's share of the highest round, or nil.
func (x *Exchange) latest(slot int, lineage wire.Hash) *share {
	var latest *share
	for _, s := range x.received[slot] {
		if s.Lineage == lineage && (latest == nil || s.Round > latest.Round) {
			latest = s
		}
	}
	return latest
}

// LastOffered returns the weights that this node last offered, and its weight in that mean. The weights are nil if the
// node has trained no round yet. size and narrow are those of the plan's model.
func (x *Exchange) LastOffered(size int, narrow bool) (weights []float32, rows float64) {
	for _, s := range slices.Backward(x.own) {
		if s.body != nil {
			weights, _ = decodeWeights(s.body, size, narrow) // Weights that have diverged are returned as they are.
			return weights, s.Rows
		}
	}
	return nil, 0
}

func keepLast(shares []*share, count int) []*share {
	return slices.Delete(shares, 0, max(0, len(shares)-count))
}
