package relay

import (
	"errors"
	"fmt"

	"patchwork/gossip"
	"patchwork/gossip/average"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/forecast"
	"patchwork/topology"
)

// Method holds relay's settings, and implements [gossip.Method].
type Method struct {
	// Recipe's Epochs and Effort give way to those of the order.
	Recipe learner.Recipe
	// Forecast is nil unless the mesh has no labels, and predicts its own sensors.
	Forecast *forecast.Task
	// Trainers is the size of the crew. Zero lets the data and the links decide.
	Trainers int
	// Hops limits how far a latent travels. Zero means no limit.
	Hops int
	// Decode reads a head item. Nil means [DecodeModel]. Nodes in one process can use it to share the work.
	Decode func(body []byte) (*Model, error)
}

// relay is the method at work in one node. It passes each event on to the part that it concerns.
type relay struct {
	mesh   *gossip.Mesh
	server *server
	tables *tableMaker
	plan   *planner
	router *router
	caller *caller
	runner *run.Runner[*headRun]
	shares *average.Exchange
}

// Start implements [gossip.Method].
func (m Method) Start(mesh *gossip.Mesh) gossip.Protocol {
	if m.Decode == nil {
		m.Decode = DecodeModel
	}
	plan := &planner{mesh: mesh, method: m}
	r := &relay{
		mesh: mesh, server: newServer(mesh, m), tables: &tableMaker{mesh: mesh, plan: plan}, plan: plan,
		router: &router{mesh: mesh, plan: plan}, shares: average.NewExchange(mesh),
	}
	r.caller = &caller{mesh: mesh, plan: plan}
	r.server.answered = r.caller.answered
	r.runner = run.New(mesh, r)
	mesh.Route(wire.KindTable, nil, nil)
	mesh.Route(wire.KindPart, nil, nil)
	return r
}

// Adapt implements [gossip.Adapter].
func (r *relay) Adapt(method gossip.Method) {
	next := method.(Method)
	next.Decode = r.server.method.Decode
	r.server.method, r.plan.method, r.server.catchUp.hops = next, next, next.Hops
	r.replan()
}

// replan brings the plan and the routes of tables up to date.
func (r *relay) replan() {
	r.plan.update()
	r.router.aim()
}

// MaxSize implements [gossip.Limiter].
func (r *relay) MaxSize(kind wire.Kind) int {
	recipe := r.plan.method.Recipe
	if kind == wire.KindTable {
		return max(ordinaryItem, recipe.Latent*maxTableRows)
	}
	// Only a width that the operator has chosen can make a head larger. Earlier releases took four bytes a weight.
	inputs := int64(len(r.mesh.Graph())*(recipe.Latent+1) + recipe.Hidden + recipe.Task.Outputs())
	return int(min(ordinaryItem+4*inputs*int64(max(recipe.Hidden, 256)), wire.MaxItem))
}

func (r *relay) Vet(entry *wire.Entry, body []byte) error {
	if entry.Kind == wire.KindTable {
		return vetTable(entry, body)
	}
	if entry.Kind == wire.KindPart && entry.Slot == r.mesh.Self() {
		_, err := wire.Unmarshal[archive](body)
		return err
	}
	if entry.Kind != wire.KindHead {
		return errors.New("relay has no use for this kind of item")
	}
	model, err := r.server.method.Decode(body)
	if err != nil {
		return err
	}
	if !model.fits(r.server.method, len(r.mesh.Graph())) {
		return errors.New("the head is for another mesh")
	}
	runFits := model.Run == entry.Version || (entry.Chosen() && model.Run < entry.Version)
	if !runFits || model.Loss != entry.Loss || !model.Named().Equal(entry.Covers) {
		return fmt.Errorf("head %s is not what its entry promised", model.Hash)
	}
	return nil
}

func (r *relay) Adopted(entry *wire.Entry, body []byte) {
	switch {
	case entry.Kind == wire.KindHead:
		model, _ := r.server.method.Decode(body) // Vet has read it.
		r.mesh.Log().Info("installed a head",
			"model", model.Hash, "run", model.Run, "covers", model.Covers().Len(), "loss", model.Loss)
		r.server.install(model)
		r.server.loadSensor()
	case (entry.Kind == wire.KindTable || entry.Kind == wire.KindPart) && entry.Slot == r.mesh.Self():
		r.server.loadSensor()
	}
	r.plan.parent, r.plan.lastNews = r.server.model, r.mesh.Now()
	r.replan()
	if r.plan.due != 0 {
		r.mesh.Spare(topology.SetOf(r.plan.trainers()...))
	}
}

func (r *relay) Receive(from int, m *wire.Message) {
	r.server.receive(from, m)
	if m.Share != nil {
		r.shares.Receive(from, m.Share)
	}
}

func (r *relay) Play(p gossip.Play) {
	if r.plan.method.Forecast != nil && wire.Live(p.Span.First) {
		r.caller.played(p)
		if r.server.model == nil {
			return
		}
	}
	r.server.Play(p)
}

func (r *relay) Settled(span wire.Span) bool { return r.server.Settled(span) }

func (r *relay) Tick() {
	r.replan()
	r.server.tick()
}

func (r *relay) Resting() bool {
	return r.server.resting() && r.tables.resting() && r.runner.Resting() && !r.router.runDue()
}

func (r *relay) Advance() {
	r.caller.advance()
	if r.tables.due() {
		r.tables.start(r.plan.recipe(), r.server.model)
	}
	r.runner.Advance()
	r.server.advance()
}

func (r *relay) Progress() wire.Progress {
	var p wire.Progress
	if m := r.server.model; m != nil {
		p = wire.Progress{Model: m.Hash, Covers: m.Covers(), Trainers: m.Trainers, Loss: m.Loss}
		p.Run = r.mesh.Held(wire.KindHead, 0).Version // A rollback counts as a run.
	}
	p.Phase, p.Done = r.plan.phase()
	if r.tables.busy {
		p.Phase, p.Done = wire.Fitting, 0
	}
	p.FoldIn, p.Calls, p.Tardy = r.plan.foldingIn(), r.plan.called, r.server.tardy
	r.runner.Report(&p)
	if r.tables.fault != nil {
		p.Warnings = append(p.Warnings, wire.Warn(wire.WarnData, r.tables.fault))
	}
	p.Warnings = append(p.Warnings, r.server.sensorWarnings()...)
	return p
}
