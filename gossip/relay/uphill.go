package relay

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// FullCopies is the largest mesh in which every node keeps every table. The
// copies grow as the square of the mesh, so in a larger one a table goes only to
// its owner's neighbours, who keep it against the owner's death, and from there
// uphill to the crew.
const FullCopies = 32

// reofferEvery spaces the repeats of table offers while a run is due, since the
// digests of heartbeats cannot notice that one was lost.
const reofferEvery = 5 * gossip.Second

// crew returns the nodes that would train the next head. It changes with each
// order, so that the work drains no battery in particular.
func (r *relay) crew() []int {
	return pickCrew(r.n.Graph(), r.n.Positions(), r.n.Able(), r.n.Order().Run, r.Trainers)
}

// slope remembers what the way uphill was last derived from.
type slope struct {
	routes *gossip.Routes
	run    uint64
	// since is when the routes last changed, and aimed whether the way is up to date.
	since gossip.Ticks
	aimed bool
}

// aimUphill points the node's tables at the crew, for as long as a run is due. It lets a
// change of the island settle first, or each passing view of it would leave copies behind.
func (r *relay) aimUphill() {
	n, s := r.n, &r.slope
	run := n.Order().Run
	if len(n.Graph()) <= FullCopies || run == 0 {
		return
	}
	if routes := n.Routes(); routes != s.routes {
		s.routes, s.since, s.aimed = routes, n.Now(), false
	}
	if !r.tablesWanted() {
		s.run, s.aimed = run, false
		n.Route(wire.KindTable, topology.Full(len(n.Graph())), nil)
		return
	}
	if run != s.run || !s.aimed && (n.Now()-s.since >= gossip.Second || n.Now()%reofferEvery == 0) {
		s.run, s.aimed = run, true
		n.Route(wire.KindTable, topology.Full(len(n.Graph())), r.uphill())
	}
}

// tablesWanted reports whether this node, or another on its island, knows that a run is due.
func (r *relay) tablesWanted() bool {
	return r.dueRun() != 0 || slices.ContainsFunc(r.n.Reports(), func(report *wire.Report) bool { return report.FoldIn })
}

// uphill returns the next hop to the crew, or for one of its members, the others.
func (r *relay) uphill() topology.Set {
	crew := r.crew()
	switch {
	case len(crew) == 0:
		return nil
	case slices.Contains(crew, r.n.Self()):
		return topology.SetOf(crew...).Intersect(r.n.Links())
	}
	return topology.SetOf(r.n.Routes().FirstHop(crew[0]))
}
