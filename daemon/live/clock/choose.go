package clock

import (
	"cmp"
	"slices"

	"patchwork/gossip/wire"
)

// grade says how good the origin of a time is.
type grade int

const (
	oneVote  grade = iota // one system clock shows it
	votes                 // several system clocks show it
	offered               // a sink gave it to a node that had no date
	synced                // a clock that NTP keeps shows it
	insisted              // a sink overruled the mesh with it
)

// candidate is a time that the node could go by.
type candidate struct {
	offset int64
	grade  grade
	gift   Gift
}

// candidates returns the dated times that the node has heard of, best first.
func (c *Clock) candidates() []candidate {
	var all []candidate
	addGift := func(offset int64, gift Gift) {
		switch {
		case gift.Insisted:
			all = append(all, candidate{offset, insisted, gift})
		case gift.Serial > 0:
			all = append(all, candidate{offset, offered, gift})
		}
	}
	addGift(c.offset, c.gift)
	for _, nb := range c.neighbours {
		addGift(nb.offset, nb.gift)
	}
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.gift.Serial, a.gift.Serial), cmp.Compare(b.offset, a.offset))
	})
	for _, t := range c.poll {
		all = append(all, candidate{offset: t.Time, grade: t.grade()})
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(b.grade, a.grade) })
	return all
}

// choose returns the best time to which no single member could have led the node.
// If there is none, a node whose time was never confirmed settles for hearsay.
func (c *Clock) choose() (best candidate, found bool) {
	all := c.candidates()
	for _, t := range all {
		if c.withinLeeway(t.offset) || c.corroborated(t.offset) {
			return t, true
		}
	}
	if len(all) == 0 || c.confirmed() {
		return candidate{}, false
	}
	best = all[0]
	switch {
	case c.listening && (c.Credible() || best.grade == oneVote):
		return best, false // A second source may yet be heard.
	case best.gift.Serial == 0 && c.poll.tied():
		return best, false
	case best.grade == oneVote && c.unproven():
		return best, false
	}
	return best, best.offset >= c.floor || best.grade == insisted || c.ownClockShows(best.offset)
}

// unproven reports whether nothing speaks for the system clock: it has no battery, the node has
// never known the date, and no neighbour has had the chance to contradict it. Such a clock
// often shows the day on which its card was written.
func (c *Clock) unproven() bool {
	return !c.own.Battery && c.dated == 0 && len(c.neighbours) == 0 && !c.Alone
}

// follow goes by a chosen time.
func (c *Clock) follow(t candidate) {
	switch {
	case !c.withinLeeway(t.offset) && c.corroborated(t.offset):
		c.anchor = anchor{t.offset, c.own.Uptime}
	case c.confirmed() && c.ownClockShows(t.offset):
		c.anchor = anchor{c.own.offset(), c.own.Uptime}
	}
	// A word only ever arrives late, so a time that is slightly behind is the same time.
	if t.offset < c.offset && near(t.offset, c.offset, wire.ClockTolerance) {
		t.offset = c.offset
	}
	c.move(t.offset, t.gift)
}

func (c *Clock) confirmed() bool { return c.anchor.offset != 0 }

func (c *Clock) leeway() int64 { return baseLeeway + (c.own.Uptime-c.anchor.uptime)/driftRatio }

func (c *Clock) withinLeeway(offset int64) bool {
	return c.confirmed() && near(offset, c.anchor.offset, c.leeway())
}

func (c *Clock) ownClockShows(offset int64) bool {
	return c.Credible() && near(offset, c.own.offset(), c.tolerance())
}

// corroborated reports whether two first-hand sources show a time. Each neighbour is
// one source and the system clock is another. A system clock that NTP keeps is enough alone.
func (c *Clock) corroborated(offset int64) bool {
	sources := 0
	for slot, nb := range c.neighbours {
		shows := near(offset, nb.offset, c.tolerance()) || near(offset, nb.vote, c.tolerance())
		if shows && c.Members.Has(slot) {
			sources++
		}
	}
	if c.ownClockShows(offset) {
		return sources > 0 || c.own.Synced
	}
	// A liar can lead an honest neighbour to the edge of its leeway. If the two of them could
	// then move this node's anchor, the liar could walk the mesh away a leeway at a time.
	nearby := c.confirmed() && near(offset, c.anchor.offset, 3*c.leeway())
	return sources > 1 && !nearby
}
