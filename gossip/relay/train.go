package relay

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/average"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

const (
	// tablePatience is how long a crew waits for the next table from a node that is
	// alive but slow. A table that comes later is folded in by another run.
	tablePatience = 120 * gossip.Second
	// foldInDelay lets the other nodes that came back together publish their tables,
	// so that one run folds them all in.
	foldInDelay = gossip.Second
)

// training is the state of a node's work on the head.
type training struct {
	// review is whether anything has happened that could start a run.
	review bool
	// lastNews is when the catalogue last changed.
	lastNews gossip.Ticks
	// due is nil until dueRun has been asked since then.
	due *uint64
	// runFault is why the last run failed here, and trainAfter when to try again.
	runFault   error
	trainAfter gossip.Ticks
	shares     *average.Exchange
	slope      slope
	run        *run
}

// run is one crew member's attempt at a head.
type run struct {
	number uint64
	crew   []int
	// parent is the installed model when the run began, or nil.
	parent *Model
	// encoders are those that the new head will read. fallback differs where the
	// parent reads an older one.
	encoders, fallback []wire.EncoderID
	unrehearsed        topology.Set

	// The rest is nil until the tables have been joined.
	corpus    *corpus
	latents   learner.Latents
	trainer   *learner.HeadTrainer
	averaging *average.Averaging
	judging   bool
	candidate *candidate
}

// dueRun returns the run that the mesh needs next, or zero. One is due if the
// operator has ordered it, or if a member has a table that the head has not learned from.
func (r *relay) dueRun() uint64 {
	if r.due == nil {
		r.due = new(r.findDueRun())
	}
	return *r.due
}

func (r *relay) findDueRun() uint64 {
	ordered := r.n.Order().Run
	if r.model == nil || r.model.Run < ordered {
		return ordered
	}
	for slot := range r.n.Members().All() {
		if t := r.n.Held(wire.KindTable, slot); t != nil && len(t.Encoders) > 0 &&
			(!slices.Contains(t.Encoders, r.model.Encoder(slot)) || r.model.Unrehearsed.Has(slot)) {
			return r.model.Run + 1
		}
	}
	return 0
}

// gathered counts the able nodes whose table for the current order is here.
func (r *relay) gathered() (have, want int) {
	for slot := range r.n.Able().All() {
		want++
		if t := r.n.Held(wire.KindTable, slot); t != nil && t.Run >= r.n.Order().Run {
			have++
		}
	}
	return have, want
}

// starved reports whether no table has any latents.
func (r *relay) starved() bool {
	for slot := range r.n.Members().All() {
		if t := r.n.Held(wire.KindTable, slot); t != nil && len(t.Encoders) > 0 {
			return false
		}
	}
	return true
}

func (r *relay) phase() (wire.Phase, float64) {
	switch {
	case r.run != nil && r.run.averaging != nil:
		return wire.Training, float64(r.run.averaging.Round()) / float64(r.run.averaging.Rounds)
	case r.run != nil:
		return wire.Training, 0
	case r.fitting:
		return wire.Fitting, 0
	case r.dueRun() == 0:
		return wire.Idle, 0
	}
	if have, want := r.gathered(); have < want {
		return wire.Gathering, float64(have) / float64(want)
	}
	if r.starved() {
		return wire.Starved, 0
	}
	return wire.Waiting, 0
}

// planTraining starts a run if one is due and this node is in its crew. A crew
// that loses members goes on with the rest. If it loses all, the island picks another.
func (r *relay) planTraining() {
	n, number := r.n, r.dueRun()
	if r.run != nil && !r.run.judging && number != r.run.number && !r.run.nearlyDone() {
		n.Log().Info("another head made this run needless", "run", r.run.number)
		r.run = nil
	}
	if r.run != nil || number == 0 || r.fitting || n.Now() < r.trainAfter || !n.CaughtUp() || r.starved() {
		return
	}
	quiet := n.Now() - r.lastNews
	if have, want := r.gathered(); have < want && quiet < tablePatience || number > n.Order().Run && quiet < foldInDelay {
		return
	}
	crew := r.crew()
	if !slices.Contains(crew, n.Self()) {
		return
	}
	for slot := range n.Able().All() {
		if report := n.Report(slot); report != nil && report.Training == number && !slices.Contains(crew, slot) && slot != n.Self() {
			return
		}
	}
	r.startRun(number, crew)
}

// nearlyDone reports whether the run may as well offer its head beside its partners'.
// Each link of the crew can put a member one round behind the first to finish.
func (run *run) nearlyDone() bool {
	return run.averaging != nil && run.averaging.Round() >= run.averaging.Rounds-len(run.crew)
}

func (r *relay) startRun(number uint64, crew []int) {
	n := r.n
	run := &run{number: number, crew: crew}
	var parent Header
	if r.model != nil {
		run.parent = r.model.Share()
		parent = r.model.Header
	}
	tables := make([]*wire.Entry, len(n.Graph()))
	run.encoders, run.fallback = make([]wire.EncoderID, len(tables)), make([]wire.EncoderID, len(tables))
	for slot := range n.Members().All() {
		// A slot whose table is out of reach keeps its place, so no head covers less than its parent.
		run.encoders[slot], run.fallback[slot] = parent.Encoder(slot), parent.Encoder(slot)
		if tables[slot] = n.Held(wire.KindTable, slot); tables[slot] != nil && len(tables[slot].Encoders) > 0 {
			run.encoders[slot] = tables[slot].Encoders[0]
			if !slices.Contains(tables[slot].Encoders, parent.Encoder(slot)) {
				run.fallback[slot] = run.encoders[slot]
			}
		} else if parent.Encoder(slot) != 0 {
			run.unrehearsed.Add(slot)
		}
	}
	r.run = run
	n.Log().Info("training the head", "run", number, "crew", crew)

	recipe := r.recipe()
	recipe.Seed += number - 1
	var err error
	n.WorkLong(func() {
		if run.corpus, err = joinTables(n.Store(), n.Data(), tables, recipe.Latent); err != nil {
			return
		}
		if run.latents = run.corpus.latents(run.encoders); run.corpus.lost != nil {
			err = run.corpus.lost
			return
		}
		var start *learner.Head
		if run.parent != nil && slices.Equal(run.encoders, run.fallback) {
			start = run.widenedParent()
		}
		run.trainer = learner.NewHeadTrainer(recipe, run.latents, run.corpus.targets, run.corpus.held, start, slices.Index(crew, n.Self()), len(crew))
	}, func() {
		if err != nil {
			r.endRun(run, err)
			return
		}
		run.averaging = r.shares.Start(average.Plan{
			Lineage: run.lineage(), Model: run.trainer, Rounds: run.trainer.Rounds(),
			Partners: pickPartners(n.Graph(), crew, n.Self()), Rows: 1, Narrow: true,
		})
	})
}

// lineage is the same for crew members that start from the same weights and inputs.
func (run *run) lineage() wire.Hash {
	header := Header{Run: run.number, Encoders: run.encoders}
	if run.parent != nil {
		header.Parent = run.parent.Hash
	}
	return wire.HashOf(wire.Marshal(header))
}

// widenedParent is the parent with zero weights for the inputs that are new to it.
func (run *run) widenedParent() *learner.Head {
	return run.parent.Head.Widen(len(run.fallback), func(slot int) bool {
		return run.fallback[slot] != 0 && run.fallback[slot] == run.parent.Encoder(slot)
	})
}

func (r *relay) advanceTraining() {
	run := r.run
	switch {
	case run == nil || run.averaging == nil:
	case run.candidate != nil:
		r.offerCandidate(run)
	case !run.judging:
		if run.averaging.Advance(); run.averaging.Finished() {
			r.startJudging(run)
		}
	}
}

func (r *relay) endRun(run *run, err error) {
	if r.run == run {
		r.run, r.review = nil, true
	}
	if err != nil {
		r.n.Log().Error("the run failed here", "run", run.number, "cause", err)
		r.runFault, r.trainAfter = err, r.n.Now()+gossip.RetryAfter
	}
}
