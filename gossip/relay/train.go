package relay

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/average"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/forecast"
	"patchwork/topology"
)

// headRun is one crew member's part in training a head. It implements [run.Run].
type headRun struct {
	mesh   *gossip.Mesh
	plan   *planner
	shares *average.Exchange
	recipe learner.Recipe
	crew   []int
	epoch  uint64
	// rollback is the [wire.Entry.Rollback] that the new head inherits.
	rollback uint64
	// tables has each member's table, or nil, and parent the installed model, or nil, as they were when the run began.
	tables []*wire.Entry
	parent *Model
	// header describes the new head. Prepare and judge complete it.
	header Header

	// task is nil unless the head is a forecaster.
	task *forecast.Task

	// Prepare sets these. conclude judges the finished head, and returns the one to offer.
	trainer interface {
		average.Model
		Rounds() int
	}
	conclude func() (*run.Result, error)
	corpus   *corpus
	latents  learner.Latents

	// A run first averages, then judges its head, and once it has a verdict waits for its turn to offer it.
	averaging *average.Averaging
	judging   bool
	verdict   *verdict
}

// Due implements [run.Method].
func (r *relay) Due() uint64 { return r.plan.due }

// Begin implements [run.Method].
func (r *relay) Begin(number uint64) (*headRun, bool) {
	if r.tables.busy || !r.plan.ready() {
		return nil, false
	}
	h := &headRun{
		mesh: r.mesh, plan: r.plan, shares: r.shares, recipe: r.plan.recipe(), epoch: r.mesh.Epoch(),
		crew: slices.Sorted(slices.Values(r.plan.trainers())), tables: r.heldTables(len(r.mesh.Graph())),
	}
	h.task = r.plan.method.Forecast
	h.header = Header{Run: number, Order: r.mesh.Order().Run, Trainers: topology.SetOf(h.crew...), Rate: r.plan.rate()}
	h.recipe.Seed += number - 1
	if len(h.crew) == 1 { // The members of a larger crew must agree on the head's width, and may not on the rate.
		h.recipe.MaxHeadBytes = r.plan.rate() * int(maxHeadTime/gossip.Second)
	}
	for _, table := range h.tables {
		h.header.Tables = append(h.header.Tables, rankOf(table))
	}
	h.header.Encoders = make([]wire.EncoderID, len(h.tables))
	if installed := r.mesh.Held(wire.KindHead, 0); installed != nil {
		h.rollback = min(installed.Rollback, number)
	}
	// A head from before a key was retired may be a stolen device's, so the run neither starts from it nor keeps it.
	if r.server.model != nil && r.mesh.Held(wire.KindHead, 0).Epoch >= h.epoch {
		h.parent, h.header.Parent = r.server.model.Share(), r.server.model.Hash
		copy(h.header.Encoders, r.server.model.Encoders)
	}
	for slot := range h.header.Encoders {
		if !r.mesh.Members().Has(slot) {
			h.header.Encoders[slot] = 0
		}
	}
	r.mesh.Log().Info("training the head", "run", number, "crew", h.crew)
	return h, true
}

// heldTables returns the entries of the members' tables for so many slots, with nil where there is none.
func (r *relay) heldTables(slots int) []*wire.Entry {
	tables := make([]*wire.Entry, slots)
	for slot := range tables {
		if r.mesh.Members().Has(slot) {
			tables[slot] = r.mesh.Held(wire.KindTable, slot)
		}
	}
	return tables
}

// Prepare joins the tables and makes the trainer.
func (h *headRun) Prepare() (err error) {
	if h.task != nil {
		return h.prepareForecaster()
	}
	h.corpus, err = joinTables(h.mesh, h.tables, h.recipe.Latent)
	if err != nil {
		return err
	}
	newest := make([]wire.EncoderID, len(h.tables))
	for slot, t := range h.tables {
		if hasLatents(t) {
			newest[slot] = t.Encoders[0]
		}
	}
	h.latents, err = h.corpus.latents(newest)
	if err != nil {
		return err
	}
	fit, _ := learner.Labelled(h.corpus.targets, h.corpus.held)
	h.chooseEncoders(newest, fit)
	rank := slices.Index(h.crew, h.mesh.Self())
	trainer := learner.NewHeadTrainer(
		h.recipe, h.latents, h.corpus.targets, h.corpus.held, h.startingHead(len(fit)), rank, len(h.crew))
	h.trainer, h.conclude = trainer, func() (*run.Result, error) { return h.judge(trainer.Head()) }
	return nil
}

// chooseEncoders names the newest encoder of each slot that has latents to fit on. Any other slot keeps the encoder
// that the parent names, so that no head covers fewer members than its parent.
func (h *headRun) chooseEncoders(newest []wire.EncoderID, fit []int) {
	for slot, id := range newest {
		if h.latents.Covers(slot, fit) {
			h.header.Encoders[slot] = id
			continue
		}
		if h.header.Encoders[slot] != 0 {
			h.header.Unrehearsed.Add(slot)
		}
	}
}

// startingHead returns the parent's head for training to continue from, or nil if a fresh start is better. A fresh
// start is better after a node has changed its encoder, or when the head should change its width. But it would forget
// the unrehearsed slots.
func (h *headRun) startingHead(rows int) *learner.Head {
	if h.parent == nil {
		return nil
	}
	unchanged := func(slot int) bool { return h.header.Encoders[slot] == h.parent.Encoder(slot) }
	fresh := !h.recipe.Continues(h.parent.Head, rows)
	for slot := range h.parent.Covers().Intersect(h.header.Named()).All() {
		fresh = fresh || !unchanged(slot)
	}
	if fresh && h.header.Unrehearsed.Len() == 0 {
		return nil
	}
	return h.parent.Head.Widen(len(h.tables), unchanged)
}

// Train averages the head with the crew's, judges it, and then waits for its turn to offer it.
func (h *headRun) Train() (result *run.Result, done bool, err error) {
	if h.averaging == nil {
		// Crew members have one lineage if they start from the same weights and inputs.
		lineage := Header{Run: h.header.Run, Parent: h.header.Parent, Encoders: h.header.Encoders}
		if h.task != nil {
			lineage.Tables = h.header.Tables // A forecaster's inputs follow from the readings.
		}
		h.averaging = h.shares.Start(average.Plan{
			Lineage: wire.HashOf(wire.Marshal(lineage)), Model: h.trainer, Rounds: h.trainer.Rounds(),
			Partners: pickPartners(h.mesh.Graph(), h.crew, h.mesh.Self()), Rows: 1, Narrow: true,
		})
	}
	switch {
	case h.verdict != nil:
		return h.offer()
	case !h.judging:
		h.averaging.Advance()
		if h.averaging.Finished() {
			h.startJudging()
		}
	}
	return nil, false, nil
}

// Needed reports whether the run is still due, or so nearly done that it may as well offer its head beside its
// partners'. Each link of the crew can put a member one round behind the first to finish. A run starts again
// if a key has been retired, because it may have learned from that key's items.
func (h *headRun) Needed(due uint64) bool {
	nearlyDone := h.round() >= h.trainer.Rounds()-len(h.crew)
	return h.epoch == h.mesh.Epoch() && (due == h.header.Run || nearlyDone)
}

func (h *headRun) Progress() (wire.Phase, float64) {
	return wire.Training, float64(h.round()) / float64(h.trainer.Rounds())
}

func (h *headRun) round() int {
	if h.averaging == nil {
		return 0
	}
	return h.averaging.Round()
}
