package run

import (
	"patchwork/gossip"
	"patchwork/topology"
)

const (
	// reminders is how often a neighbour is asked again before it is excused. Each one more survives another lost
	// message, and makes a neighbour that has hung cost one more timeout.
	reminders = 3
	// jitter is added to every allowance, for jobs and ticks that run late on a busy host. A larger one delays the
	// repair of a lost message.
	jitter = gossip.Second
)

// Barrier is where a node waits for one message from each of some neighbours before it takes its next step.
//
// A dead neighbour is not waited for. A live one has an allowance, which the caller derives from the work that the
// message takes. After that it is reminded once in each of its link's timeouts, and in the end it is excused. Every
// sign of progress starts its time afresh, so a slow link costs time but never a partner. An excused neighbour costs no
// more waiting until it is readmitted.
type Barrier struct {
	mesh      *gossip.Mesh
	allowance gossip.Ticks
	waits     map[int]wait
	excused   topology.Set
	// heldUntil is a little after the last time that the barrier held the node.
	heldUntil gossip.Ticks
}

// wait is the state of one neighbour whose message is missing.
type wait struct {
	// since is when the allowance ends, or when the last reminder was sent.
	since    gossip.Ticks
	reminded int
}

// NewBarrier returns a barrier that has excused nobody.
func NewBarrier(mesh *gossip.Mesh) *Barrier { return &Barrier{mesh: mesh, waits: map[int]wait{}} }

// Begin starts the wait for the next step's messages. Those who were excused stay so.
func (b *Barrier) Begin(allowance gossip.Ticks) {
	b.allowance = allowance + jitter
	clear(b.waits)
}

// Extend notes that a neighbour is making progress, and starts its time afresh.
func (b *Barrier) Extend(slot int) { delete(b.waits, slot) }

// Excuse stops the waiting for some neighbours.
func (b *Barrier) Excuse(slots topology.Set) { b.excused.Merge(slots) }

// Readmit has the barrier wait for a neighbour again.
func (b *Barrier) Readmit(slot int) { b.excused.Remove(slot) }

// Holds reports whether the node must go on waiting for any of the missing neighbours. It calls remind for each one
// that is due a reminder. The caller must call it at every tick of the wait.
func (b *Barrier) Holds(missing topology.Set, remind func(slot int)) bool {
	holds := false
	for slot := range missing.All() {
		if b.mesh.Live(slot) && !b.excused.Has(slot) && b.waitFor(slot, remind) {
			holds = true
		}
	}
	if holds {
		b.heldUntil = b.mesh.Now() + jitter
	}
	return holds
}

// waitFor reports whether a neighbour still has time, and excuses it if not.
func (b *Barrier) waitFor(slot int, remind func(slot int)) bool {
	now := b.mesh.Now()
	w, found := b.waits[slot]
	switch {
	case !found:
		b.waits[slot] = wait{since: now + b.allowance}
	case now < w.since+b.mesh.Timeout(slot):
	case w.reminded < reminders:
		b.waits[slot] = wait{since: now, reminded: w.reminded + 1}
		remind(slot)
	default:
		b.excused.Add(slot)
		return false
	}
	b.mesh.Expect(slot)
	return true
}

// Holding reports whether the barrier has just held the node. A node that is reminded of a message it has not made
// yet then replies that it is delayed, which counts as progress. Such replies cannot hold a mesh for ever: each node
// in a chain of them is at an earlier step than the one before, so the last one has a deadline.
func (b *Barrier) Holding() bool { return b.mesh.Now() < b.heldUntil }
