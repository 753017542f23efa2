package relay

import (
	"cmp"
	"errors"
	"fmt"

	"patchwork/gossip"
	"patchwork/gossip/average"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// Method is Patchwork's own method. Each node fits an encoder alone and publishes
// its training latents (table.go). A crew of neighbours trains the head on them
// and averages it (relay_train.go). To predict, nodes relay their latents to
// the whole island, and each runs the head on what reached it (relay_serve.go).
type Method struct {
	// Recipe's Epochs and Effort give way to those of the order.
	Recipe learner.Recipe
	// Trainers is the size of the crew.
	Trainers int
	// Hops limits how far a latent travels. Zero means no limit.
	Hops int
	// Decode reads a head item. Nil means [DecodeModel]; nodes in one process can share the work.
	Decode func(body []byte) (*Model, error)
}

type relay struct {
	Method
	n *gossip.Mesh

	tabling
	training
	*server
}

// Start implements [gossip.Method].
func (m Method) Start(n *gossip.Mesh) gossip.Protocol {
	if m.Decode == nil {
		m.Decode = DecodeModel
	}
	if len(n.Graph()) > FullCopies {
		n.Route(wire.KindTable, topology.Full(len(n.Graph())), nil)
	}
	return &relay{Method: m, n: n, training: training{shares: average.NewExchange(n)}, server: newServer(n, m)}
}

// Adapt implements [gossip.Adapter].
func (r *relay) Adapt(method gossip.Method) {
	next := method.(Method)
	next.Decode = r.Decode
	r.Method, r.server.method, r.catchUp.hops = next, next, next.Hops
	r.due, r.review = nil, true
}

// recipe returns the recipe for the current order.
func (r *relay) recipe() learner.Recipe {
	recipe, order := r.Recipe, r.n.Order()
	recipe.Epochs, recipe.Effort = cmp.Or(order.Epochs, recipe.Epochs), cmp.Or(order.Effort, recipe.Effort)
	return recipe
}

func (r *relay) Vet(entry *wire.Entry, body []byte) error {
	if entry.Kind == wire.KindTable {
		return vetTable(entry, body)
	}
	if entry.Kind != wire.KindHead {
		return errors.New("relay has no use for this kind of item")
	}
	model, err := r.Decode(body)
	if err != nil {
		return err
	}
	if model.Head.Task() != r.Recipe.Task || model.Head.Latent() != r.Recipe.Latent || model.Head.Slots() > len(r.n.Graph()) {
		return errors.New("the head is for another mesh")
	}
	if model.Run != entry.Version || model.Loss != entry.Loss || !model.Covers().Equal(entry.Covers) {
		return fmt.Errorf("head %s is not what its entry promised", model.Hash)
	}
	return nil
}

func (r *relay) Adopted(entry *wire.Entry, body []byte) {
	switch {
	case entry.Kind == wire.KindHead:
		model, _ := r.Decode(body) // vetted
		r.install(model)
		r.n.Log().Info("installed a head", "model", r.model.Hash, "run", r.model.Run, "covers", entry.Covers.Len(), "loss", entry.Loss)
		r.loadSensor()
	case entry.Kind == wire.KindOrder:
		r.n.Spare(topology.SetOf(r.crew()...))
	case entry.Kind == wire.KindTable && entry.Slot == r.n.Self():
		r.loadSensor()
	}
	r.lastNews, r.due, r.review = r.n.Now(), nil, true
}

func (r *relay) Receive(from int, m *wire.Message) {
	r.server.receive(from, m)
	if m.Share != nil {
		r.shares.Receive(from, m.Share)
	}
}

func (r *relay) Tick() {
	r.review = true
	r.aimUphill()
	r.server.tick()
}

func (r *relay) Resting() bool {
	return r.server.resting() && r.run == nil && !r.fitting && (len(r.n.Graph()) <= FullCopies || r.slope.run == r.n.Order().Run)
}

func (r *relay) Advance() {
	if r.review && !r.n.Fetching() {
		r.review = false
		r.advanceTable()
		r.planTraining()
	}
	r.advanceTraining()
	r.server.advance()
}

func (r *relay) Progress() wire.Progress {
	var p wire.Progress
	if r.model != nil {
		p = wire.Progress{Model: r.model.Hash, Run: r.model.Run, Covers: r.model.Covers(), Trainers: r.model.Trainers, Loss: r.model.Loss}
	}
	p.Phase, p.Done = r.phase()
	p.Tardy = r.tardy
	p.FoldIn = len(r.n.Graph()) > FullCopies && r.dueRun() > r.n.Order().Run
	if p.Failed = r.n.Now() < r.trainAfter; p.Failed && r.n.StoreWorks() {
		p.Warnings = append(p.Warnings, wire.Warn(wire.WarnData, r.runFault))
	}
	if r.run != nil {
		p.Training = r.run.number
	}
	if r.dataFault != nil {
		p.Warnings = append(p.Warnings, wire.Warn(wire.WarnData, r.dataFault))
	}
	p.Warnings = append(p.Warnings, r.sensorWarnings()...)
	return p
}
