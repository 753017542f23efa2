package gossip

import (
	"cmp"
	"math"
	"slices"
	"time"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// A link's timeout is baseTimeout, plus timeoutRoundTrips round trips, plus the time that it takes to send queueBytes.
// Larger values give a lossy or crowded radio longer to get a reply through, and make the mesh wait longer for the
// dead.
const (
	baseTimeout       = Second
	timeoutRoundTrips = 5
	queueBytes        = 10_000
	maxTimeout        = 60 * Second
	// maxProbes is how many probes in a row may go unanswered. With the timeout before the first, a death on a wired
	// link is noticed in four seconds.
	maxProbes = 3
	// timedProbes is how many round trips a new link times. The least of them shows the delay of a tunnel or a proxy,
	// which the transport cannot see. One alone may have met a busy process.
	timedProbes = 3
)

// liveness is what a node believes about a neighbour. Silence means nothing until somebody waits:
//
//	any state  --a byte arrives-->                  alive
//	alive      --somebody waits for it-->           awaited
//	awaited    --silent for a timeout-->            probed
//	probed     --maxProbes go unanswered-->         down
//	any state  --the connection closes-->           down
type liveness int

const (
	down liveness = iota
	alive
	awaited
	probed
)

// link is the state of the connection to one neighbour.
type link struct {
	slot  int
	state liveness
	// heard is when a byte last arrived.
	heard Ticks
	// probedAt is when the last probe left, and probes counts those that have left since a byte arrived.
	probedAt Ticks
	probes   int
	// unanswered counts the probes whose reply has not come. A reply can be timed only if that is one.
	unanswered int

	// measured comes from the host. quickest is the least of the round trips that have been timed here.
	measured wire.Link
	quickest Ticks
	timed    int

	// sent and received are the last sequence numbers in each direction. received is zero on a new connection.
	sent, received uint8

	sync   syncState
	window window
}

func (l *link) live() bool { return l.state != down }

// reset forgets the connection. What has been measured of the path still holds.
func (l *link) reset() {
	*l = link{slot: l.slot, measured: l.measured, sent: l.sent}
}

// hear notes a sign of life.
func (l *link) hear(now Ticks) {
	l.state, l.heard, l.probes = alive, now, 0
}

// expect notes that somebody waits for the neighbour.
func (l *link) expect() {
	if l.state == alive {
		l.state = awaited
	}
}

// overdue reports whether an awaited neighbour has let a whole timeout pass since it was last heard or probed.
func (l *link) overdue(now Ticks) bool {
	switch l.state {
	case awaited:
		return now-l.heard >= l.timeout()
	case probed:
		return now-l.probedAt >= l.timeout()
	}
	return false
}

// noteProbe notes that a probe is leaving.
func (l *link) noteProbe(now Ticks) {
	l.state, l.probedAt = probed, now
	l.probes++
	l.unanswered++
}

// noteReply times the reply to a probe.
func (l *link) noteReply(now Ticks) {
	if l.unanswered == 1 {
		// A reply that comes at once may still fall in the next tick.
		took := max(0, now-l.probedAt-1)
		if l.timed == 0 || took < l.quickest {
			l.quickest = took
		}
		l.timed++
	}
	l.unanswered = max(0, l.unanswered-1)
}

// timeout returns how long a message and its reply may take.
func (l *link) timeout() Ticks {
	path := timeoutRoundTrips*l.measured.RoundTrip + airtime(queueBytes, l.measured.Rate)
	return min(baseTimeout+max(ticksIn(path), 2*l.quickest), maxTimeout)
}

// minRoundTrip returns the round trip of a small message on an empty path.
func (l *link) minRoundTrip() time.Duration {
	return max(l.measured.MinRoundTrip, l.quickest.Duration())
}

func (l *link) nextSequence() uint8 {
	l.sent = after(l.sent)
	return l.sent
}

// inSequence notes a message's number, and reports whether it follows the last one with none missing between them.
func (l *link) inSequence(sequence uint8) bool {
	previous := l.received
	l.received = sequence
	return previous == 0 || sequence == after(previous)
}

// after returns the next sequence number. They run from 1 to 255.
func after(sequence uint8) uint8 { return sequence%math.MaxUint8 + 1 }

// links has a link for each of a node's neighbours, by ascending slot.
type links []*link

// rewired returns links for the given neighbours, among them those of ls that are still wanted.
func (ls links) rewired(neighbours []int) links {
	next := make(links, len(neighbours))
	for i, slot := range neighbours {
		next[i] = cmp.Or(ls.to(slot), &link{slot: slot})
	}
	return next
}

// to returns the link to a slot, or nil if that is no neighbour.
func (ls links) to(slot int) *link {
	i, found := slices.BinarySearchFunc(ls, slot, func(l *link, slot int) int { return cmp.Compare(l.slot, slot) })
	if !found {
		return nil
	}
	return ls[i]
}

// live returns the neighbours that count as alive.
func (ls links) live() topology.Set {
	var slots topology.Set
	for _, l := range ls {
		if l.live() {
			slots.Add(l.slot)
		}
	}
	return slots
}

// worst returns the lowest rate and the longest one-way delay of the live links. The rate is zero if none is slow.
func (ls links) worst() (rate int, delay time.Duration) {
	for _, l := range ls {
		if l.live() {
			rate = slower(rate, l.measured.Rate)
			delay = max(delay, l.minRoundTrip()/2)
		}
	}
	return rate, delay
}

// FastRate is the bytes a second, about 8 Mbit/s, from which a link limits nothing that a mesh does.
const FastRate = 1 << 20

// slower returns the lower of two rates. Zero stands for any rate that is unknown, or at least [FastRate].
func slower(known, other int) int {
	if other <= 0 || other >= FastRate || (known > 0 && known < other) {
		return known
	}
	return other
}
