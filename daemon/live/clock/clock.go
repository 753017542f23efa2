// Package clock lets nodes agree on the time although their own clocks are
// wrong, so that one sample is one moment everywhere.
//
// Each credible system clock votes for the time that it shows, and heartbeats
// carry the tallies. A node prefers, in this order: a time on which a sink
// insisted, the time of a clock that NTP keeps, a time that a sink offered, and
// the time with the most votes. With none of these it counts undated time.
//
// Tallies are hearsay, which any member could forge. So once two sources have
// confirmed a node's time, hearsay moves it by about a minute at most. A larger move
// takes two first-hand sources, or a sink's signature.
//
// A [Clock] is a state machine. It reads no clock and touches no file. All times
// are in milliseconds. An offset is a time minus the uptime at which it holds, so it
// stays the same as time passes. An offset of zero means that there is none.
package clock

import (
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// maxLateness is the most by which slow links widen the tolerance. A higher value
	// allows for later heartbeats, and lets a clock that is further ahead go unnoticed.
	maxLateness = 8000
	// minListen is how long a node that starts waits for its links and their first words.
	// A longer wait delays a lone node's first answers, and a shorter one may use a wrong clock.
	minListen = 5000
	// baseLeeway is how far hearsay may move a confirmed time. It trades how far one member
	// can shift the mesh against how far apart two islands can be and still merge by themselves.
	baseLeeway = 60_000
	// The leeway grows by a millisecond in driftRatio, which is about as fast as two crystals drift apart.
	driftRatio = 10_000
	// orderLife is how long a sink's signed time is passed on. It must cross the mesh in
	// that time, and a member that holds it back can misplace it by as much.
	orderLife = 10 * 60_000
	// newsStep is the smallest step in the time that is worth a heartbeat of its own.
	newsStep = 500
	// maxSerial keeps a garbage serial from leaving a sink no higher one to give.
	maxSerial = 1 << 31
)

// Config places a clock in its mesh.
type Config struct {
	Self, Slots int
	Members     topology.Set
	// Alone says that the node has no neighbour to listen to.
	Alone bool
	// SinkOnly keeps the system clock from voting.
	SinkOnly bool
	// Authentic reports whether a sink that may set the time has signed an order.
	Authentic func(wire.Time) bool
}

// Word is what a heartbeat says of the time.
type Word struct {
	// Time is what the sender goes by. It is zero while the sender listens.
	Time    int64   `cbor:"1,keyasint,omitempty"`
	Tallies []Tally `cbor:"2,keyasint,omitempty"`
	// Votes says that the sender's own clock has a vote. Without it, no tally speaks for the sender.
	Votes bool `cbor:"3,keyasint,omitempty"`
	// Gift is set if Time comes from a sink.
	Gift Gift `cbor:"4,keyasint,omitzero"`
	// Order is the signed request by which a sink has just insisted on Time.
	Order *wire.Time `cbor:"5,keyasint,omitempty"`
}

// Gift describes a time that came from a sink.
type Gift struct {
	_ struct{} `cbor:",toarray"`
	// Serial rises with each gift. It is zero for a time that is no gift.
	Serial   uint32
	Insisted bool
}

// neighbour is what a neighbour last said of itself.
type neighbour struct {
	// offset is the time that it goes by, and vote the time that its system clock shows.
	offset, vote int64
	gift         Gift
}

// anchor is a confirmed time, from which hearsay may stray only by the leeway.
type anchor struct{ offset, uptime int64 }

// Clock is one node's view of the mesh's time. It is not safe for concurrent use.
//
// A clock starts by listening, and has no time. It then becomes dated or undated.
// An undated clock may become dated, and a dated one stays so.
type Clock struct {
	Config
	own        systemClock
	poll       poll
	neighbours map[int]neighbour
	// started is the uptime at the start, and crossing how long a message takes to cross the island.
	started, crossing int64
	listening         bool

	// offset is the time that the node goes by, and gift says whether a sink gave it.
	offset int64
	gift   Gift
	anchor anchor
	// offered is a sink's time that came while the node listened. It is used if nothing else dates the node.
	offered int64
	// order is the last that set the time, and obeyed has the times of all that did.
	order  *wire.Time
	obeyed []int64

	// dated and era are the mark's. floor is the earliest offset that agrees with the last start.
	dated, era, floor int64
	// news is whether the neighbours should hear from the node. told is the poll at the last news.
	news bool
	told poll
}

// New starts a clock on a machine that left the given mark when it last ran.
func New(config Config, mark Mark, machine Machine) *Clock {
	c := &Clock{
		Config: config, own: systemClock{Machine: machine, doubted: mark.doubts(machine)},
		neighbours: map[int]neighbour{}, started: machine.Uptime, listening: true,
		dated: mark.Dated, era: mark.Era, floor: mark.earliest(machine) - machine.Uptime,
	}
	c.Tick(machine, 0)
	return c
}

// Tick tells the clock what the machine's clocks show, and how long a message takes
// to cross the island. Every other method acts at the moment of the last Tick.
func (c *Clock) Tick(machine Machine, crossing int64) {
	c.own.update(machine)
	c.crossing = crossing
	if c.Alone || machine.Uptime-c.started >= minListen+crossing {
		c.listening = false
	}
	c.decide()
}

// Now returns the mesh's time, or zero while the node listens for it.
func (c *Clock) Now() int64 {
	if c.offset == 0 {
		return 0
	}
	return c.offset + c.own.Uptime
}

// Credible reports whether the system clock is set, and nothing speaks against it.
func (c *Clock) Credible() bool { return wire.Dated(c.own.System) && !c.own.doubted && !c.SinkOnly }

// Mark returns what the next start should know.
func (c *Clock) Mark() Mark {
	m := c.own.Machine
	return Mark{Dated: c.dated, Era: c.era, Boot: m.Boot, Uptime: m.Uptime, System: m.System, Doubted: c.own.doubted}
}

// News reports whether the word has changed since the last call, by more than the passing of time.
func (c *Clock) News() bool {
	news := c.news || !slices.EqualFunc(c.told, c.poll, Tally.sameVoters)
	if news {
		c.news, c.told = false, c.poll.shifted(0)
	}
	return news
}

// Dissenters returns the neighbours that go by another date, too far off to be joined on their word.
func (c *Clock) Dissenters() (slots topology.Set) {
	for slot, nb := range c.neighbours {
		if c.isDated(c.offset) && c.isDated(nb.offset) && !near(nb.offset, c.offset, baseLeeway) {
			slots.Add(slot)
		}
	}
	return slots
}

// Say returns the word for a heartbeat.
func (c *Clock) Say() Word {
	word := Word{Time: c.Now(), Tallies: c.poll.shifted(c.own.Uptime), Votes: c.Credible(), Gift: c.gift}
	if c.order != nil && near(word.Time, c.order.UnixMS, orderLife) {
		word.Order = c.order
	}
	return word
}

// Hear takes in a neighbour's word, and passes over any part that is garbage.
func (c *Clock) Hear(from int, word Word) {
	// The uptime is rounded up, or two nodes would push each other ahead by a millisecond a heartbeat.
	uptime := c.own.Uptime + 1
	var nb neighbour
	for _, t := range word.Tallies[:min(len(word.Tallies), maxTallies+1)] {
		if !wire.Dated(t.Time) {
			continue
		}
		t = t.among(c.Members)
		t.Time -= uptime
		c.poll = append(c.poll, t)
		if word.Votes && t.voters().Has(from) {
			nb.vote = t.Time
		}
	}
	switch {
	case wire.Dated(word.Time):
		nb.offset = word.Time - uptime
		if word.Gift.Serial > 0 && word.Gift.Serial < maxSerial {
			nb.gift, nb.vote = word.Gift, 0 // The neighbour has given up its own clock for the sink's.
		}
	case wire.Undated(word.Time) && wire.Era(word.Time) < maxEra:
		nb.offset = word.Time - uptime
	}
	c.neighbours[from] = nb
	if word.Order != nil && nb.gift.Insisted && c.obeys(*word.Order, word.Time) {
		c.order, c.obeyed = word.Order, append(c.obeyed, word.Order.UnixMS)
		c.accept(nb.offset, Gift{Serial: max(nb.gift.Serial, c.gift.Serial+1), Insisted: true})
	}
	c.decide()
}

// obeys reports whether a signed order, passed on by a neighbour, moves the node to
// that neighbour's time. An old order that is replayed could only set the time back,
// so a move back must also start from the time that the sink meant to correct.
func (c *Clock) obeys(order wire.Time, to int64) bool {
	fresh := order.Insist && near(to, order.UnixMS, orderLife) && !slices.Contains(c.obeyed, order.UnixMS)
	meant := to > c.Now() || near(c.Now(), order.Was, orderLife)
	return fresh && meant && !c.withinLeeway(to-c.own.Uptime) && c.Authentic(order)
}

// Give takes the time from a visiting sink. A sink's clock may be wrong too. So unless
// the sink insists, its time only dates a node that has no date, or corrects the drift
// since an earlier sink.
func (c *Clock) Give(order wire.Time) {
	offset := order.UnixMS - c.own.Uptime
	agrees := near(offset, c.offset, c.tolerance())
	next := Gift{Serial: c.gift.Serial + 1, Insisted: order.Insist || c.gift.Insisted}
	switch {
	case !wire.Dated(order.UnixMS):
	case order.Insist:
		c.order, c.obeyed = &order, append(c.obeyed, order.UnixMS)
		if !agrees || !c.gift.Insisted {
			c.accept(offset, next)
		}
	case !c.isDated(c.offset):
		if offset >= c.floor {
			c.offered = offset
		}
	case c.gift.Serial > 0 && !agrees && c.withinLeeway(offset):
		c.accept(offset, next)
	}
	c.decide()
}

// accept goes by a time that a sink stands behind.
func (c *Clock) accept(offset int64, gift Gift) {
	c.anchor = anchor{offset, c.own.Uptime}
	c.move(offset, gift)
}

func (c *Clock) move(offset int64, gift Gift) {
	c.news = c.news || gift != c.gift || !near(offset, c.offset, newsStep)
	c.offset, c.gift = offset, gift
}

// decide brings the poll, the time and the mark up to date.
func (c *Clock) decide() {
	c.poll.unite(c.tolerance())
	if c.Credible() {
		c.poll.vote(c.Self, c.own.offset(), c.own.Synced, c.tolerance())
	}
	c.poll.rank(c.Self)

	switch best, found := c.choose(); {
	case found:
		c.follow(best)
	case c.isDated(c.offset):
	case c.offered != 0 && (c.offset != 0 || !c.listening || c.SinkOnly):
		c.accept(c.offered, Gift{Serial: 1})
	case !c.listening || !c.Credible():
		c.count()
	}

	switch now := c.Now(); {
	case wire.Dated(now):
		c.dated = now
		c.own.doubted = c.own.doubted && !near(now, c.own.System, wire.ClockTolerance)
	case wire.Undated(now):
		c.era = max(c.era, wire.Era(now))
	}
}

// count goes by the latest undated time that the node has heard of. If listening has
// brought none, it starts an era.
func (c *Clock) count() {
	latest := c.offset
	for _, nb := range c.neighbours {
		if !c.isDated(nb.offset) {
			latest = max(latest, nb.offset)
		}
	}
	if latest == 0 && !c.listening {
		latest = firstCount(c.era, c.Self, c.Slots) - c.own.Uptime
	}
	c.move(latest, Gift{})
}

// tolerance is how far two times may differ and count as one, given that words arrive late.
func (c *Clock) tolerance() int64 { return wire.ClockTolerance + min(c.crossing, maxLateness) }

func (c *Clock) isDated(offset int64) bool { return offset != 0 && wire.Dated(offset+c.own.Uptime) }

func near(a, b, within int64) bool { return max(a-b, b-a) <= within }
