package gossip

import (
	"slices"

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
const reofferEvery = 5 * second

// routed reports whether an item is one that not every node keeps.
func (n *Node) routed(entry *wire.Entry) bool {
	return entry.Kind == wire.KindTable && len(n.Graph) > FullCopies
}

// concerns reports whether a neighbour should be offered an item.
func (n *Node) concerns(to int, entry *wire.Entry) bool {
	return !n.routed(entry) || entry.Slot == n.Self || entry.Slot == to || n.catalogue.uphill.Has(to)
}

// offers lists the catalogue as far as it concerns a neighbour.
func (n *Node) offers(to int) []*wire.Entry {
	return slices.DeleteFunc(n.Entries(), func(entry *wire.Entry) bool { return !n.concerns(to, entry) })
}

// crew returns the nodes that would train the next head. It changes with each
// order, so that the work drains no battery in particular.
func (r *relay) crew() []int {
	return pickCrew(r.n.Graph, r.n.Positions, r.n.able(), r.n.order().Run, r.Trainers)
}

// slope remembers what the way uphill was last derived from.
type slope struct {
	routes *Routes
	run    uint64
	// since is when the routes last changed, and aimed whether the way is up to date.
	since ticks
	aimed bool
}

// aimUphill points the node's tables at the crew, for as long as a run is due. It lets a
// change of the island settle first, or each passing view of it would leave copies behind.
func (r *relay) aimUphill() {
	n, s := r.n, &r.slope
	run := n.order().Run
	if len(n.Graph) <= FullCopies || run == 0 {
		return
	}
	if routes := n.routes(); routes != s.routes {
		s.routes, s.since, s.aimed = routes, n.now, false
	}
	if !r.tablesWanted() {
		s.run, s.aimed, n.catalogue.uphill = run, false, nil
		return
	}
	var again topology.Set
	if n.now%reofferEvery == 0 {
		again = n.links()
	}
	if run != s.run || !s.aimed && (n.now-s.since >= second || again != nil) {
		s.run, s.aimed = run, true
		uphill := r.uphill()
		again.Merge(uphill.Minus(n.catalogue.uphill))
		n.catalogue.uphill = uphill
	}
	for slot := range again.All() {
		n.neighbour(slot).offers = n.offers(slot)
	}
}

// tablesWanted reports whether this node, or another on its island, knows that a run is due.
func (r *relay) tablesWanted() bool {
	island := r.n.routes().Island
	return r.dueRun() != 0 || slices.ContainsFunc(r.n.reports.bySlot, func(report *wire.Report) bool {
		return report != nil && report.FoldIn && island.Has(report.Slot)
	})
}

// uphill returns the next hop to the crew, or for one of its members, the others.
func (r *relay) uphill() topology.Set {
	crew := r.crew()
	switch {
	case len(crew) == 0:
		return nil
	case slices.Contains(crew, r.n.Self):
		return topology.SetOf(crew...).Intersect(r.n.links())
	}
	return topology.SetOf(r.n.routes().firstHops(r.n.Self)[crew[0]])
}
