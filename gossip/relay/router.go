package relay

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// router decides where this node offers tables.
//
// Where the mesh can afford full copies, every table goes to every neighbour. Otherwise a node's own table goes to its
// keepers, who hold it against the node's death. While a run is due, all tables also go one hop nearer to the crew.
type router struct {
	mesh *gossip.Mesh
	plan *planner

	// routes is the node's view of its island, which last changed at changedAt.
	routes    *gossip.Routes
	changedAt gossip.Ticks
	// toCrew are the neighbours that lead to the crew of the ordered run aimedFor. It is empty while no run is due.
	toCrew   topology.Set
	aimedFor uint64
}

// aim brings the routes of tables up to date.
func (r *router) aim() {
	neighbours := topology.SetOf(r.mesh.Neighbours()...)
	if r.plan.fullCopies() {
		r.toCrew = nil
		r.mesh.Route(wire.KindTable, neighbours, neighbours)
		return
	}
	now, run := r.mesh.Now(), r.plan.ordered()
	if routes := r.mesh.Routes(); routes != r.routes {
		r.routes, r.changedAt = routes, now
	}
	switch {
	case !r.runDue():
		r.toCrew, r.aimedFor = nil, run
	case run != r.aimedFor, now-r.changedAt >= settleTime, now%maxSettleTime == 0:
		r.toCrew, r.aimedFor = r.nextHops(), run
	}
	r.mesh.Route(wire.KindTable, r.keepers(neighbours), r.toCrew)
}

// keepers returns the neighbours that are offered this node's table. That is all of them, unless the link is too slow
// for so many copies. Then the copies on the way to the crew must do, and only a lone trainer needs a keeper.
func (r *router) keepers(neighbours topology.Set) topology.Set {
	if r.plan.transferTime(int64(r.plan.tableBytes)*int64(neighbours.Len())) <= maxCopyTime {
		return neighbours
	}
	live := slices.Collect(r.mesh.Links().All())
	if r.plan.due == 0 || r.toCrew.Len() > 0 || len(live) == 0 {
		return nil
	}
	return topology.SetOf(live[0])
}

// runDue reports whether this node, or another on its island, knows that a run is due.
func (r *router) runDue() bool {
	return r.plan.due != 0 || slices.ContainsFunc(r.mesh.Reports(), func(r *wire.Report) bool { return r.FoldIn })
}

// nextHops returns the next hop towards the crew's anchor. For a member of the crew, it returns the other members.
func (r *router) nextHops() topology.Set {
	crew := r.plan.trainers()
	switch {
	case len(crew) == 0:
		return nil
	case r.plan.inCrew():
		return topology.SetOf(crew...).Intersect(r.mesh.Links())
	}
	return topology.SetOf(r.mesh.Routes().FirstHop(crew[0]))
}
