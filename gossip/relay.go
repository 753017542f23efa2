package gossip

import (
	"cmp"
	"errors"
	"fmt"

	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// Relay is Patchwork's own method. Each node fits an encoder alone and publishes
// its training latents (table.go). A crew of neighbours trains the head on them
// and averages it (relay_train.go). To predict, nodes relay their latents to
// the whole island, and each runs the head on what reached it (relay_serve.go).
type Relay struct {
	// Recipe's Epochs and Effort give way to those of the order.
	Recipe learner.Recipe
	// Trainers is the size of the crew.
	Trainers int
	// Hops limits how far a latent travels. Zero means no limit.
	Hops int
}

type relay struct {
	Relay
	n *Node
	// model is the installed head, and sensor the encoder that it names for this
	// node. Either may be nil.
	model  *Model
	sensor *sensor

	tabling
	training
	serving
}

func (m Relay) start(n *Node) method {
	return &relay{Relay: m, n: n, serving: serving{open: map[wire.Span]*batch{}}}
}

// recipe returns the recipe for the current order.
func (r *relay) recipe() learner.Recipe {
	recipe, order := r.Recipe, r.n.order()
	recipe.Epochs, recipe.Effort = cmp.Or(order.Epochs, recipe.Epochs), cmp.Or(order.Effort, recipe.Effort)
	return recipe
}

func (r *relay) vet(entry *wire.Entry, body []byte) error {
	if entry.Kind == wire.KindTable {
		return vetTable(entry, body)
	}
	if entry.Kind != wire.KindHead {
		return errors.New("relay has no use for this kind of item")
	}
	model, err := r.n.Decode(body)
	if err != nil {
		return err
	}
	if model.Head.Task() != r.Recipe.Task || model.Head.Latent() != r.Recipe.Latent || model.Head.Slots() > len(r.n.Graph) {
		return errors.New("the head is for another mesh")
	}
	if model.Run != entry.Version || model.Loss != entry.Loss || !model.Covers().Equal(entry.Covers) {
		return fmt.Errorf("head %s is not what its entry promised", model.Hash)
	}
	return nil
}

func (r *relay) adopted(entry *wire.Entry, body []byte) {
	switch {
	case entry.Kind == wire.KindHead:
		before := r.model
		r.model, _ = r.n.Decode(body) // vetted
		if r.n.catalogue.loaded && (before == nil || !before.Covers().Covers(entry.Covers)) {
			r.reconsider()
		}
		r.n.Log.Info("installed a head", "model", r.model.Hash, "run", r.model.Run, "covers", entry.Covers.Len(), "loss", entry.Loss)
		r.loadSensor()
	case entry.Kind == wire.KindOrder:
		r.n.catalogue.crew = topology.SetOf(r.crew()...)
	case entry.Kind == wire.KindTable && entry.Slot == r.n.Self:
		r.loadSensor()
	}
	r.lastNews, r.due, r.review = r.n.now, nil, true
}

func (r *relay) receive(from int, m *wire.Message) {
	if m.Hello != nil {
		r.receiveHoldings(from, m.Hello.Recent)
	}
	if m.Latents != nil {
		r.receiveLatents(from, m.Latents)
	}
	if m.Share != nil {
		r.shares.receive(r.n, from, m.Share)
	}
}

func (r *relay) tick() {
	r.review = true
	r.aimUphill()
	r.tickBatches()
}

func (r *relay) resting() bool {
	return len(r.batches) == 0 && r.run == nil && !r.fitting && (len(r.n.Graph) <= FullCopies || r.slope.run == r.n.order().Run)
}

func (r *relay) advance() {
	if r.review && !r.n.fetching() {
		r.review = false
		r.advanceTable()
		r.planTraining()
	}
	r.advanceTraining()
	r.advanceBatches()
}

func (r *relay) progress() wire.Progress {
	var p wire.Progress
	if r.model != nil {
		p = wire.Progress{Model: r.model.Hash, Run: r.model.Run, Covers: r.model.Covers(), Trainers: r.model.Trainers, Loss: r.model.Loss}
	}
	p.Phase, p.Done = r.phase()
	p.FoldIn = len(r.n.Graph) > FullCopies && r.dueRun() > r.n.order().Run
	if p.Failed = r.n.now < r.trainAfter; p.Failed && r.n.trouble == nil {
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
