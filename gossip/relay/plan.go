package relay

import (
	"cmp"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// planner works out, from the node's view of the mesh, whether a run is due, who trains it, and what the links can
// carry. Nodes with the same view come to the same plan without exchanging a message.
type planner struct {
	mesh   *gossip.Mesh
	method Method
	// parent is the installed model, or nil.
	parent *Model

	// called is the run that a node has called for, until that is over, or zero. It counts as if it had been ordered.
	called uint64
	// These follow from the catalogue, which last changed at lastNews. The sizes are those of the largest table held.
	due                   uint64
	tableRows, tableBytes int
	lastNews              gossip.Ticks

	// crew is cached until its inputs differ from pickedFrom.
	crew       []int
	pickedFrom crewInputs
}

type crewInputs struct {
	routes *gossip.Routes
	run    uint64
	size   int
}

// update takes in any change of the catalogue or the members.
func (p *planner) update() {
	p.updateCall()
	installed := p.parent
	p.tableRows, p.tableBytes = 0, 0
	unlearned := false
	for slot := range p.mesh.Members().All() {
		if t := p.mesh.Held(wire.KindTable, slot); hasLatents(t) {
			p.tableRows, p.tableBytes = max(p.tableRows, t.Rows), max(p.tableBytes, t.Size)
			unlearned = unlearned || (installed != nil && !installed.accountsFor(t))
		}
	}
	// A run that another island started by itself may have the number of an order which that island had not heard.
	missedOrder := installed != nil && installed.Order != 0 && installed.Order < p.mesh.Order().Run
	switch ordered := p.ordered(); {
	case p.rolledBack():
		p.due = 0
	case installed == nil || installed.Run < ordered:
		p.due = ordered
	case (unlearned || missedOrder) && installed.Run < p.mesh.Order().Run+wire.MaxOwnRuns:
		p.due = installed.Run + 1
	default:
		p.due = 0
	}
}

// rolledBack reports whether the operator has chosen the installed head since the last order. No run may then start.
func (p *planner) rolledBack() bool {
	head := p.mesh.Held(wire.KindHead, 0)
	return head.Chosen() && head.Version >= p.mesh.Order().Run
}

// foldingIn reports whether the run that is due was not ordered, and only adds tables that the head has not learned.
func (p *planner) foldingIn() bool { return p.due > p.ordered() }

// recipe returns the recipe for the current order.
func (p *planner) recipe() learner.Recipe {
	recipe, order := p.method.Recipe, p.mesh.Order()
	recipe.Epochs, recipe.Effort = cmp.Or(order.Epochs, recipe.Epochs), cmp.Or(order.Effort, recipe.Effort)
	return recipe
}

// rate returns the bytes a second of the slowest link, or zero if no link is known to be slow. A node that has just
// started has measured none, so between runs it goes by the rate at which the head was trained.
func (p *planner) rate() int {
	if rate := p.mesh.SlowestRate(); rate != 0 || p.due != 0 || p.parent == nil {
		return rate
	}
	return max(p.parent.Rate, 0)
}

// transferTime returns how long some bytes take on the slowest link.
func (p *planner) transferTime(bytes int64) gossip.Ticks {
	if p.rate() == 0 {
		return 0
	}
	return gossip.Second * gossip.Ticks(bytes) / gossip.Ticks(p.rate())
}

// allTablesTime returns about how long every member's table takes on the slowest link.
func (p *planner) allTablesTime() gossip.Ticks {
	return p.transferTime(int64(p.tableBytes) * int64(p.mesh.Members().Len()))
}

// fullCopies reports whether the mesh can afford to keep every table on every node.
func (p *planner) fullCopies() bool {
	return len(p.mesh.Graph()) <= maxFullCopies && p.allTablesTime() <= maxCopyTime
}

// trainers returns the crew of the next run, its anchor first. It is empty if no node is able to train.
func (p *planner) trainers() []int {
	size := 1
	if fast := p.rate() == 0 || p.rate() >= minCrewRate; fast && p.worthSharing() {
		size = defaultCrew
	}
	inputs := crewInputs{routes: p.mesh.Routes(), run: p.ordered(), size: cmp.Or(p.method.Trainers, size)}
	if inputs != p.pickedFrom {
		p.pickedFrom = inputs
		p.crew = pickCrew(p.mesh.Graph(), p.mesh.Positions(), p.mesh.Able(), inputs.run, inputs.size)
	}
	return p.crew
}

// worthSharing reports whether the head is enough work for a crew. A forecaster's work has a cap that is below that.
func (p *planner) worthSharing() bool {
	return p.method.Forecast == nil && p.recipe().WorthSharing(p.tableRows)
}

func (p *planner) inCrew() bool { return slices.Contains(p.trainers(), p.mesh.Self()) }

// awaited returns the able nodes whose table for the current order is not here.
func (p *planner) awaited() (slots topology.Set) {
	for slot := range p.mesh.Able().All() {
		if t := p.mesh.Held(wire.KindTable, slot); t == nil || t.Run < p.ordered() {
			slots.Add(slot)
		}
	}
	return slots
}

// timedOut reports whether the catalogue has been still for so long that no more tables are likely to come.
func (p *planner) timedOut() bool { return p.mesh.Now()-p.lastNews >= tableTimeout+p.allTablesTime() }

// atWork returns the other nodes that say they are training the run that is due.
func (p *planner) atWork() (slots topology.Set) {
	for _, report := range p.mesh.Reports() {
		if p.due != 0 && report.Training == p.due && !report.Unfit {
			slots.Add(report.Slot)
		}
	}
	return slots
}

// ready reports whether this node should start the run that is due. A crew that loses members goes on with the rest, so
// a node that would now be picked does not start while any of an earlier crew is at work.
func (p *planner) ready() bool {
	switch {
	case p.tableBytes == 0, !p.inCrew():
		return false
	case p.awaited().Len() > 0 && !p.timedOut():
		return false
	case p.foldingIn() && p.mesh.Now()-p.lastNews < foldInDelay:
		return false
	}
	return topology.SetOf(p.trainers()...).Covers(p.atWork())
}

// phase describes a node that is neither fitting nor training. Only a node that is sent every table is gathering them.
func (p *planner) phase() (phase wire.Phase, done float64) {
	if p.due == 0 {
		return wire.Idle, 0
	}
	switch awaited := p.awaited().Len(); {
	case awaited > 0 && (p.inCrew() || p.fullCopies()):
		return wire.Gathering, 1 - float64(awaited)/float64(p.mesh.Able().Len())
	case awaited == 0 && p.tableBytes == 0:
		return wire.Starved, 0
	}
	return wire.Waiting, 0
}
