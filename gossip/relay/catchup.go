package relay

import (
	"maps"
	"math"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// pullParts is how many parts a stretch that differs is cut into. More would take fewer round trips to find a
	// difference, and more bytes in each.
	pullParts = 8
	// maxLacked caps the records in one reply, and maxScanned the holdings that one reply looks at.
	maxLacked  = 256
	maxScanned = 4 * wire.MaxHoldings
	// A pull is sent pullTries times, each time after pullTimeouts timeouts, before its neighbour is left alone.
	pullTimeouts = 3
	pullTries    = 3
	// A live neighbour that has left a pull unanswered is asked again after restAfterSilence. A shorter rest would
	// catch up sooner after its card has stalled, and cost more if the card never recovers.
	restAfterSilence = 300 * gossip.Second
	// After restartPulls pulls, a session whose neighbour has gained parcels starts again from the newest span.
	restartPulls = 32
	// maxServedPulls caps the neighbours' pulls that wait for the disk.
	maxServedPulls = 64
)

// catchUp completes this node's store from its neighbours' stores, at a cost that follows what differs.
//
// A pull lists this node's newest holdings in a range of samples, and gives a digest of the older ones. The reply has
// the parcels that the listed holdings lack. If the digests differ, it also cuts the older range into parts, and the
// node goes on with those of the parts that differ from its own, newest first.
//
// A node has one pull out at a time, and stores the reply before it sends the next. So no parcel comes twice.
type catchUp struct {
	mesh *gossip.Mesh
	// hops is [Method.Hops]. Under a limit, neighbours are meant to differ, so a node pulls only when a link comes up.
	hops int
	// merge adds pulled parcels to their batch, and returns it if any of them was new.
	merge func(wire.Lacked) *batch

	// sessions has the neighbours that may hold parcels which this node lacks.
	sessions map[int]*session
	// current is the session whose turn it is, or nil. last is the neighbour that had the turn before.
	current *session
	last    int
	lastID  uint32

	// routes are those last seen. When they change, this node pulls again at settleAt, once they have spread.
	routes   *gossip.Routes
	settleAt gossip.Ticks
	// stale are the neighbours that are to be told, at notifyAt, to pull from this node.
	stale    topology.Set
	notifyAt gossip.Ticks
	// unanswering are the neighbours that this node pulls from again at retryAt.
	unanswering topology.Set
	retryAt     gossip.Ticks
	serving     int
}

// session is the catching up from one neighbour. In its turn it passes through these stages:
//
//	listing   A job reads this node's holdings.
//	asking    The pull is on its way, or the reply.
//	storing   The pulled parcels are being answered and stored.
type session struct {
	from  int
	stage sessionStage
	// ranges are still to be compared, the newest last. One with a digest is skipped if this node has the same.
	ranges []wire.Stretch
	// again is whether the neighbour has gained parcels since the session began.
	again bool
	pulls int

	pull    *wire.Pull
	askedAt gossip.Ticks
	tries   int
	storing []*batch
}

type sessionStage int

const (
	listing sessionStage = iota
	asking
	storing
)

var everything = wire.Stretch{To: math.MaxInt64}

func (c *catchUp) resting() bool {
	return len(c.sessions) == 0 && c.settleAt == 0 && c.stale.Len() == 0
}

// pullFrom has the node compare its whole store with a neighbour's.
func (c *catchUp) pullFrom(slot int) {
	if s := c.sessions[slot]; s != nil {
		s.again = s.again || s.pulls > 0
		return
	}
	c.sessions[slot] = &session{from: slot, ranges: []wire.Stretch{everything}}
}

// notify tells some neighbours, soon, to pull from this node.
func (c *catchUp) notify(slots topology.Set) {
	if c.hops == 0 {
		c.stale.Merge(slots.Intersect(c.mesh.Links()))
	}
}

func (c *catchUp) receive(from int, m *wire.Message) {
	if m.Synced || m.Stale {
		c.pullFrom(from)
	}
	if m.Pull != nil {
		c.serve(from, m.Pull)
	}
	s := c.current
	if m.Pulled != nil && s != nil && s.from == from && s.stage == asking && m.Pulled.ID == s.pull.ID {
		c.take(s, m.Pulled)
	}
}

func (c *catchUp) tick() {
	now := c.mesh.Now()
	c.followRoutes()
	if c.stale.Len() > 0 && now >= c.notifyAt {
		for slot := range c.stale.Intersect(c.mesh.Links()).All() {
			c.mesh.Send(slot, &wire.Message{Stale: true})
			c.mesh.Expect(slot)
		}
		c.stale, c.notifyAt = nil, now+gossip.Second+c.mesh.Crossing()
	}
	if now >= c.retryAt {
		for slot := range c.unanswering.All() {
			c.pullFrom(slot)
		}
		c.unanswering = nil
	}
	s := c.current
	if s == nil || s.stage != asking {
		return
	}
	c.mesh.Expect(s.from)
	overdue := now-s.askedAt >= pullTimeouts*c.mesh.Timeout(s.from)
	switch {
	case !c.mesh.Live(s.from) || (overdue && s.tries == pullTries):
		delete(c.sessions, s.from)
		c.unanswering.Add(s.from)
		c.current, c.retryAt = nil, now+restAfterSilence
	case overdue:
		c.ask(s)
	}
}

// followRoutes pulls along the spanning tree after the island has changed. While nodes disagreed about the tree,
// bundles may have passed this one by.
func (c *catchUp) followRoutes() {
	now := c.mesh.Now()
	if routes := c.mesh.Routes(); routes != c.routes && c.hops == 0 {
		c.routes = routes
		c.settleAt = now + gossip.Second + 4*c.mesh.Hop(0)
	}
	if c.settleAt != 0 && now >= c.settleAt {
		c.settleAt = 0
		for slot := range c.routes.Tree().Neighbours.All() {
			c.pullFrom(slot)
		}
	}
}

// advance gives the next neighbour its turn. Items come first, so that pulled latents find the head that reads them.
func (c *catchUp) advance() {
	if s := c.current; s != nil {
		// A batch that is still in motion may wait long for its answer, and must not hold the session up.
		unstored := func(b *batch) bool { return b.overdue && (b.unanswered || b.jobs > 0) }
		if s.stage != storing || slices.ContainsFunc(s.storing, unstored) {
			return
		}
		c.current, s.storing = nil, nil
	}
	if len(c.sessions) == 0 || !c.mesh.CaughtUp() {
		return
	}
	for slot, s := range c.sessions {
		if s.again && (len(s.ranges) == 0 || s.pulls >= restartPulls) {
			*s = session{from: slot, ranges: []wire.Stretch{everything}}
		}
		if len(s.ranges) == 0 || !c.mesh.Live(slot) {
			delete(c.sessions, slot)
		}
	}
	if slots := slices.Sorted(maps.Keys(c.sessions)); len(slots) > 0 {
		next, _ := slices.BinarySearch(slots, c.last+1)
		c.last = slots[next%len(slots)]
		c.current = c.sessions[c.last]
		c.list(c.current)
	}
}

// list prepares the pull for the newest of a session's ranges that differs, and sends it.
func (c *catchUp) list(s *session) {
	store, ranges := c.mesh.Store(), s.ranges
	var pull *wire.Pull
	s.stage = listing
	c.mesh.WorkOnDisk(func() {
		for pull == nil && len(ranges) > 0 {
			pull = describe(store, ranges[len(ranges)-1])
			ranges = ranges[:len(ranges)-1]
		}
	}, func() {
		s.ranges, s.stage = ranges, storing
		if pull != nil {
			c.lastID++
			pull.ID, pull.Bytes = c.lastID, c.mesh.Room(s.from)
			s.pull, s.tries = pull, 0
			s.pulls++
			c.ask(s)
		}
	})
}

// describe returns the pull for a range, or nil if the store has all of the range that it has room for.
func describe(store gossip.Store, r wire.Stretch) *wire.Pull {
	from := max(r.From, store.Floor())
	if from >= r.To || (r.Digest != 0 && store.Summarise(r.From, r.To).Digest == r.Digest) {
		return nil
	}
	pull := &wire.Pull{Older: wire.Stretch{From: from, To: from}, To: r.To}
	holdings := store.Holdings(from, r.To, wire.MaxHoldings)
	if len(holdings) == wire.MaxHoldings {
		// Other spans may start at the same sample as the oldest one, so that sample belongs to the older range.
		pull.Older.To = holdings[len(holdings)-1].Span.First + 1
		pull.Older.Digest = store.Summarise(from, pull.Older.To).Digest
	}
	pull.Held = wire.PackHoldings(holdings)
	return pull
}

func (c *catchUp) ask(s *session) {
	s.stage, s.askedAt = asking, c.mesh.Now()
	s.tries++
	c.mesh.Send(s.from, &wire.Message{Pull: s.pull})
}

// take merges a reply, and notes the ranges that it leaves. Each is narrower than the pull's, or the reply brought
// something new, so a session always ends.
func (c *catchUp) take(s *session, reply *wire.Pulled) {
	s.stage = storing
	for _, lacked := range reply.Records[:min(len(reply.Records), maxLacked)] {
		if b := c.merge(lacked); b != nil {
			s.storing = append(s.storing, b)
		}
	}
	older := s.pull.Older
	for _, part := range reply.Parts[:min(len(reply.Parts), pullParts)] {
		if part.From >= older.From && part.To <= older.To && part.To < s.pull.To {
			s.ranges = append(s.ranges, part)
			older.From = max(part.From, part.To)
		}
	}
	gained := len(s.storing) > 0
	rest := wire.Stretch{From: older.To, To: min(reply.Rest, s.pull.To)}
	if rest.To == s.pull.To && !gained {
		rest.To--
	}
	if rest.From < rest.To {
		s.ranges = append(s.ranges, rest)
	}
	if gained {
		c.notify(c.mesh.Routes().Tree().Neighbours.Minus(topology.SetOf(s.from)))
	}
}

// serve answers a neighbour's pull.
func (c *catchUp) serve(from int, pull *wire.Pull) {
	if c.serving >= maxServedPulls || pull.Older.From < 0 || pull.Older.To < pull.Older.From {
		return
	}
	store, hops, reply := c.mesh.Store(), c.hops, &wire.Pulled{ID: pull.ID}
	c.serving++
	c.mesh.WorkOnDisk(func() {
		reply.Records, reply.Rest = lackedBy(pull, store, hops)
		reply.Parts = differingParts(store, pull.Older)
	}, func() {
		c.serving--
		c.mesh.Send(from, &wire.Message{Pulled: reply})
	})
}

// lackedBy returns the parcels that a pull's listed holdings lack, as far as they fit, and [wire.Pulled.Rest].
func lackedBy(pull *wire.Pull, store gossip.Store, hopLimit int) (records []wire.Lacked, rest int64) {
	// overhead is about what a parcel costs besides its latents.
	const overhead = 12
	theirs, room := pull.Held.Unpack(), min(pull.Bytes, gossip.MaxChunk)
	holdings := store.Holdings(pull.Older.To, pull.To, maxScanned)
	for _, holding := range holdings {
		missing := holding.Have.Minus(theirs[holding.Span])
		if missing.Len() == 0 {
			continue
		}
		record, _ := store.Record(holding.Span)
		lacked := wire.Lacked{Span: holding.Span}
		for _, parcel := range record.Parcels {
			if room > 0 && missing.Has(parcel.Slot) && (hopLimit == 0 || parcel.Hops < hopLimit) {
				parcel.Hops++
				lacked.Parcels = append(lacked.Parcels, parcel)
				room -= overhead + len(parcel.Data)
			}
		}
		if len(lacked.Parcels) > 0 {
			records = append(records, lacked)
		}
		if room <= 0 || len(records) == maxLacked {
			return records, holding.Span.First + 1
		}
	}
	if len(holdings) == maxScanned {
		rest = holdings[maxScanned-1].Span.First + 1
	}
	return records, rest
}

// differingParts cuts what the store has of a stretch into parts, oldest first, unless its digest is the same.
func differingParts(store gossip.Store, theirs wire.Stretch) (parts []wire.Stretch) {
	ours := store.Summarise(theirs.From, theirs.To)
	if ours.Digest == theirs.Digest {
		return nil
	}
	width := (ours.To - ours.From + pullParts - 1) / pullParts
	for from := ours.From; from < ours.To; from += width {
		if part := store.Summarise(from, min(from+width, ours.To)); part.To > 0 {
			parts = append(parts, part)
		}
	}
	return parts
}
