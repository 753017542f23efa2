// Package clock lets nodes agree on the time although their own clocks are
// wrong, so that one sample is one moment everywhere.
//
// Each system clock votes for the time that it shows, and heartbeats carry the
// tallies. The mesh's time is, in this order: the one that a sink gave, the one
// with the most votes, or an undated count that no mesh has used before. Between
// heartbeats it runs on the monotonic clock, so a system clock that jumps only
// moves its own vote.
//
// A [Clock] is a state machine. It reads no clock and touches no file: its host
// passes in its uptime and its system time, both in milliseconds.
package clock

import (
	"cmp"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// Tolerance is how far two clocks may differ and still show the same time.
	Tolerance = wire.ClockTolerance
	// eraLength, 115 days, parts the times from which undated meshes start counting.
	eraLength int64 = 1e10
	// lastTime keeps a garbage time from overflowing.
	lastTime int64 = 1 << 61
	// listenFor is how long a node that starts waits to hear the time from others.
	listenFor = 5000
	// shortOutage is how far past its mark a lone node still believes its own clock.
	shortOutage = 60 * 60 * 1000
	// maxDrift is the most that a sink corrects unasked in the time that a sink gave.
	maxDrift = 60 * 1000
	// maxTallies caps a heartbeat's size. The tally that a node votes in comes on top.
	maxTallies = 3
	// maxSerial keeps a garbage serial from leaving a sink no higher one to give.
	maxSerial = 1 << 31
)

// Mark is what a node remembers of the time across restarts.
type Mark struct {
	// Dated is the last true time that it knew.
	Dated int64 `cbor:"1,keyasint,omitempty"`
	// Era is the highest in which it has counted undated time. The host must store
	// a new one before it uses that time.
	Era int64 `cbor:"2,keyasint,omitempty"`
}

// Config places a clock in its mesh.
type Config struct {
	Self, Slots int
	// Alone says that the node has no neighbour to ask.
	Alone bool
	// Distrust keeps the system clock from voting.
	Distrust bool
	Mark     Mark
}

// Word is what a heartbeat says of the time.
type Word struct {
	Tallies []Tally `cbor:"1,keyasint,omitempty"`
	// Given is the time by the last sink to give one, and Serial orders such gifts.
	Given  int64  `cbor:"2,keyasint,omitempty"`
	Serial uint32 `cbor:"3,keyasint,omitempty"`
	// Count is the undated time.
	Count int64 `cbor:"4,keyasint,omitempty"`
}

// Tally is a time, and the system clocks that have shown it. Both sets only grow,
// so tallies unite in any order.
type Tally struct {
	_         struct{} `cbor:",toarray"`
	Time      int64
	For, Left topology.Set
}

func (t Tally) votes() int { return t.For.Minus(t.Left).Len() }

// compare puts the tally with more votes first, or else the one that once had more.
func (t Tally) compare(other Tally) int {
	return cmp.Or(cmp.Compare(other.votes(), t.votes()), cmp.Compare(other.For.Len(), t.For.Len()))
}

// Clock is one node's view of the mesh's time. It is not safe for concurrent use.
type Clock struct {
	Config
	// known holds each time as it was at uptime zero. Its tallies go best first.
	known Word
	// system is likewise the system clock, and stale whether that was behind the
	// mark at the start and has not been set since.
	system int64
	stale  bool
	met    bool
}

// New starts a clock at uptime zero.
func New(config Config, system int64) *Clock {
	c := &Clock{Config: config, system: system, stale: system < config.Mark.Dated-Tolerance}
	c.Tick(0, system)
	return c
}

// Tick tells the clock what the system clock shows.
func (c *Clock) Tick(uptime, system int64) {
	c.stale = c.stale && near(system-uptime, c.system, Tolerance)
	c.system = system - uptime
	if wire.Dated(system) && !c.stale && !c.Distrust {
		c.vote()
	}
	if _, known := c.Now(uptime); !known && (uptime >= listenFor || c.Alone) {
		// No two nodes start the same era, so islands that never meet share no sample.
		slots := int64(c.Slots)
		c.known.Count = wire.FirstUndated + ((c.Mark.Era/slots+1)*slots+int64(c.Self))*eraLength - uptime
	}
	c.mark(uptime)
}

// vote leaves a tally only well beyond the tolerance, so that a clock at its edge
// does not lose its vote for good.
func (c *Clock) vote() {
	voted := false
	for i := range c.known.Tallies {
		switch t := &c.known.Tallies[i]; {
		case !t.For.Has(c.Self):
		case near(t.Time, c.system, 2*Tolerance):
			voted = true
		default:
			t.Left.Add(c.Self)
		}
	}
	if !voted {
		c.unite(Tally{Time: c.system, For: topology.SetOf(c.Self)})
	}
	c.rank()
}

// unite keeps the later of two times that agree, since a message only ever
// arrives late. The mesh so follows its fastest clock, and never steps back.
func (c *Clock) unite(heard Tally) {
	c.known.Tallies = slices.DeleteFunc(c.known.Tallies, func(t Tally) bool {
		same := near(t.Time, heard.Time, Tolerance)
		if same {
			heard = Tally{Time: max(t.Time, heard.Time), For: t.For.Union(heard.For), Left: t.Left.Union(heard.Left)}
		}
		return same
	})
	c.known.Tallies = append(c.known.Tallies, heard)
}

// rank also drops a tally whose voters are all in a later one: it is that one,
// from a heartbeat that was held up.
func (c *Clock) rank() {
	all := c.known.Tallies
	if len(all) < 2 {
		return
	}
	slices.SortFunc(all, func(a, b Tally) int { return cmp.Or(a.compare(b), cmp.Compare(b.Time, a.Time)) })
	c.known.Tallies = nil
	for _, t := range all {
		echo := slices.ContainsFunc(c.known.Tallies, func(better Tally) bool {
			return better.Time > t.Time && better.For.Minus(better.Left).Covers(t.For)
		})
		if !echo && (len(c.known.Tallies) < maxTallies || near(t.Time, c.system, Tolerance)) {
			c.known.Tallies = append(c.known.Tallies, t)
		}
	}
}

// Say returns the word for a heartbeat.
func (c *Clock) Say(uptime int64) Word {
	word := Word{Serial: c.known.Serial}
	for _, t := range c.known.Tallies {
		word.Tallies = append(word.Tallies, Tally{Time: t.Time + uptime, For: t.For.Clone(), Left: t.Left.Clone()})
	}
	if word.Serial > 0 {
		word.Given = c.known.Given + uptime
	}
	if now, _ := c.Now(uptime); wire.Undated(now) {
		word.Count = now
	}
	return word
}

// Hear takes in a neighbour's word, and passes over any part that is garbage.
func (c *Clock) Hear(uptime int64, word Word) {
	c.met = true
	uptime++ // rounded up, or two nodes would push each other ahead by a millisecond a beat
	for _, t := range word.Tallies[:min(len(word.Tallies), maxTallies+1)] {
		if everyone := topology.Full(c.Slots); wire.Dated(t.Time) {
			c.unite(Tally{Time: t.Time - uptime, For: t.For.Intersect(everyone), Left: t.Left.Intersect(everyone)})
		}
	}
	c.rank()
	if word.Serial > 0 && word.Serial < maxSerial && wire.Dated(word.Given) && cmp.Or(cmp.Compare(word.Serial, c.known.Serial), cmp.Compare(word.Given-uptime, c.known.Given)) > 0 {
		c.known.Given, c.known.Serial = word.Given-uptime, word.Serial
	}
	if wire.Undated(word.Count) && word.Count < lastTime {
		c.known.Count = max(c.known.Count, word.Count-uptime)
	}
	c.mark(uptime)
}

// Give takes a sink's time, and reports whether it did. A sink's clock may be
// wrong as well, so unless it insists, it only dates a mesh that is undated, to no
// earlier than the mark, or mends the drift since the last sink.
func (c *Clock) Give(uptime, time int64, insist bool) bool {
	now, _ := c.Now(uptime)
	dates := !wire.Dated(now) && time >= c.Mark.Dated-Tolerance
	mends := c.known.Serial > 0 && near(now, time, maxDrift)
	if !wire.Dated(time) || !insist && !dates && !mends {
		return false
	}
	c.known.Given = time - uptime
	c.known.Serial++
	c.mark(uptime)
	return true
}

// Now returns the mesh's time, unless the node is still listening for it.
func (c *Clock) Now(uptime int64) (now int64, known bool) {
	switch {
	case c.known.Serial > 0:
		return c.known.Given + uptime, true
	case c.elected(uptime):
		return c.known.Tallies[0].Time + uptime, true
	case c.known.Count > 0:
		return c.known.Count + uptime, true
	}
	return 0, false
}

// elected reports whether the best tally is to be believed. Two clocks that
// contradict each other date nothing, and nor does one that nobody could contradict,
// unless it carries on from the mark.
func (c *Clock) elected(uptime int64) bool {
	all := c.known.Tallies
	switch {
	case len(all) == 0:
		return false
	case all[0].For.Len() > 1 || c.Alone:
		return true
	case len(all) > 1 && all[0].compare(all[1]) == 0:
		return false
	}
	return uptime >= listenFor && (c.met || near(all[0].Time+uptime, c.Mark.Dated, shortOutage))
}

// Offset returns how far the system clock is ahead of the mesh's time, or zero
// while that is not dated.
func (c *Clock) Offset(uptime int64) int64 {
	if now, _ := c.Now(uptime); wire.Dated(now) {
		return c.system + uptime - now
	}
	return 0
}

func (c *Clock) mark(uptime int64) {
	switch now, _ := c.Now(uptime); {
	case wire.Dated(now):
		c.Mark.Dated = now
	case wire.Undated(now):
		c.Mark.Era = max(c.Mark.Era, (now-wire.FirstUndated)/eraLength)
	}
}

func near(a, b, within int64) bool { return a-b <= within && b-a <= within }
