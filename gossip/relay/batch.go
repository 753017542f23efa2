package relay

import (
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// These waits are in steps of the batch's spread (see [gossip.Spread.QuietSteps]).
const (
	// answerSteps is how long an incomplete batch waits before it is answered. By then the repairs have been made.
	answerSteps = 4
	// playerSteps is how long a replayed span waits for a player that is alive and yet sends nothing. That is five
	// seconds on a small wired mesh. A shorter wait would end replays that a busy node is still playing.
	playerSteps = 50
)

// batch is a span whose parcels are still in motion.
type batch struct {
	*gossip.Spread
	span wire.Span
	// routes are those of the last advance, and rerouted is whether they have changed since the batch opened.
	routes   *gossip.Routes
	rerouted bool
	// players is nil unless the span is replayed.
	players topology.Set
	fault   *topology.Fault
	// age is the ticks since the batch opened.
	age int

	// stored names the model of the answers in the store, if there are any.
	stored wire.Hash
	// unanswered is whether the batch has changed since the head last ran on it. If overdue is set too, no more
	// parcels are expected, and the head runs at once.
	unanswered, overdue bool
	// jobs counts the jobs at work on the batch.
	jobs int
	// touched is whether the batch is on the server's list for the next advance.
	touched bool
	// punctuality is that of this node's own reading.
	punctuality punctuality
}

// punctuality says whether a node's reading for a live sample came while the bundles were still waiting.
type punctuality int

const (
	unjudged punctuality = iota // The batch is no live sample, or it was reopened.
	missed
	punctual
)

// complete reports whether the batch has a parcel from every node that can send one.
func (b *batch) complete() bool {
	if b.players == nil {
		return b.Have().Covers(b.routes.Island)
	}
	return b.Have().Covers(b.routes.Island.Intersect(b.players))
}

// waiting reports whether the batch lacks parcels that ought to come.
func (b *batch) waiting() bool { return b.fault == nil && !b.complete() }

// answerable reports whether the head should run now. It does not run for each parcel, but once the batch is complete
// or has gone quiet. A parcel that comes after that revises the answer.
func (b *batch) answerable() bool {
	quiet := !b.Bundling() && b.QuietSteps() >= answerSteps
	return b.unanswered && b.jobs == 0 && (b.overdue || quiet || b.complete())
}

// settled reports whether the batch's answers are stored, and as good as they will get.
func (b *batch) settled() bool {
	switch {
	case b.jobs > 0 || b.unanswered:
		return false
	case b.complete():
		return true
	case b.players != nil && b.fault == nil:
		return b.QuietSteps() >= playerSteps
	}
	return b.Idle()
}

// renew makes room for a parcel that the head reads, if the batch has one from the same node that the head does not.
// The samples are then being played again after training, so the batch also waits afresh for the other nodes.
func (b *batch) renew(model *Model, parcel wire.Parcel) {
	if model != nil && b.Have().Has(parcel.Slot) && model.Reads(parcel) && !model.Reads(b.Parcel(parcel.Slot)) {
		b.Forget(func(old wire.Parcel) bool { return !model.Reads(old) })
	}
}
