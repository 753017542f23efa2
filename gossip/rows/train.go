package rows

import (
	"cmp"
	"errors"

	"patchwork/gossip"
	"patchwork/gossip/average"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/learner/silo"
	"patchwork/topology"
)

// readingTime is how long a node gives the rest of its island to read their data, on top of what the links take. A
// longer time lets slower devices start with the others, and a shorter one loses less to a node that has hung. A node
// that misses the start joins at the others' round.
const readingTime = 30 * gossip.Second

// localRun is this node's part in one run. It goes through three steps: it publishes the node's profile, waits for
// the profiles of the rest of the island, and then trains and averages.
type localRun struct {
	node   *protocol
	number uint64
	recipe silo.Recipe
	// parent is the head that the run starts from, or nil.
	parent  *head
	trainer *silo.Trainer
	// profile is the body of the node's profile until that has been published.
	profile []byte

	// heard is how many profiles of this run the node holds, and heardAt when it last made progress towards another.
	heard   int
	heardAt gossip.Ticks

	// averaging is nil while the node waits for profiles.
	averaging *average.Averaging
	// rehearsed has the members whose profiles the trainer was last given. It is nil if a profile has come since.
	rehearsed topology.Set
}

// Due implements [run.Method]. Only the operator starts runs.
func (p *protocol) Due() uint64 {
	ordered := p.mesh.Order().Run
	if p.head != nil && p.head.Run >= ordered {
		return 0
	}
	return ordered
}

// Begin implements [run.Method]. Every node takes part in every run.
func (p *protocol) Begin(number uint64) (*localRun, bool) {
	order, recipe := p.mesh.Order(), p.Recipe
	recipe.Seed += number - 1
	recipe.Epochs = cmp.Or(order.Epochs, recipe.Epochs)
	recipe.Effort = cmp.Or(order.Effort, recipe.Effort)
	return &localRun{node: p, number: number, recipe: recipe, parent: p.head}, true
}

// examples reads the node's rows. Only long jobs call it.
func (p *protocol) examples(recipe silo.Recipe) (training, validation silo.Examples, err error) {
	samples, readings, err := p.mesh.Data().Examples()
	if err != nil {
		return training, validation, err
	}
	targets, held, err := p.mesh.Data().Labels(samples)
	if err != nil {
		return training, validation, err
	}
	training, validation = silo.Divide(readings, targets, held)
	if len(training.Rows) == 0 || readings.Width != recipe.Scaling.Width {
		err = errors.New("the node has no labelled rows to learn from, so it only passes the model on")
	}
	return training, validation, err
}

// newTrainer starts from a head, or from the recipe's seed if that is nil. Only long jobs call it.
func (p *protocol) newTrainer(recipe silo.Recipe, from *head) (*silo.Trainer, error) {
	training, _, err := p.examples(recipe)
	if err != nil {
		return nil, err
	}
	var weights []float32
	if from != nil {
		weights = from.Weights
	}
	model, err := silo.NewModel(recipe, weights)
	if err != nil {
		return nil, err
	}
	return silo.NewTrainer(model, p.mesh.Self(), training), nil
}

func (r *localRun) Prepare() error {
	trainer, err := r.node.newTrainer(r.recipe, r.parent)
	if err != nil {
		return err
	}
	r.trainer, r.profile = trainer, wire.Marshal(profileBody{Format: itemFormat, Profile: trainer.Profile()})
	return nil
}

// Needed keeps the run going after a head of it has come, if fewer nodes finished that head than are still training.
// So one node that was cut off, and raced to the end, does not stop the others.
func (r *localRun) Needed(due uint64) bool {
	mesh := r.node.mesh
	if due == r.number || mesh.Order().Run != r.number {
		return due == r.number
	}
	training := 1
	for _, report := range mesh.Reports() {
		if report.Training == r.number {
			training++
		}
	}
	return r.node.head.Trainers.Len() < training
}

func (r *localRun) Progress() (wire.Phase, float64) {
	if r.averaging == nil {
		return wire.Fitting, 0
	}
	return wire.Training, float64(r.averaging.Round()) / float64(r.averaging.Rounds)
}

func (r *localRun) Train() (*run.Result, bool, error) {
	if err := r.publishProfile(); err != nil {
		return nil, false, err
	}
	if r.averaging == nil {
		if r.awaitsProfiles() {
			return nil, false, nil
		}
		r.startAveraging()
	}
	if r.averaging.Busy() {
		return nil, false, nil
	}
	r.followMesh()
	r.averaging.Advance()
	if !r.averaging.Finished() {
		return nil, false, nil
	}
	h := r.result()
	return &run.Result{Entry: h.entry(), Body: wire.Marshal(h)}, true, nil
}

// publishProfile tells the other nodes, once, that this one takes part.
func (r *localRun) publishProfile() error {
	if r.profile == nil {
		return nil
	}
	mesh, body := r.node.mesh, r.profile
	r.profile, r.heardAt = nil, mesh.Now()
	return mesh.Publish(wire.Entry{Kind: wire.KindPart, Slot: mesh.Self(), Version: r.number, Run: r.number}, body)
}

// takingPart returns the members that have published a profile for this run.
func (r *localRun) takingPart() (slots topology.Set) {
	mesh := r.node.mesh
	for slot := range mesh.Members().All() {
		if entry := mesh.Held(wire.KindPart, slot); entry != nil && entry.Run >= r.number {
			slots.Add(slot)
		}
	}
	return slots
}

// awaitsProfiles reports whether an able node's profile is missing and may still come.
func (r *localRun) awaitsProfiles() bool {
	mesh, takingPart := r.node.mesh, r.takingPart()
	if takingPart.Len() > r.heard || mesh.Fetching() {
		r.heard, r.heardAt = takingPart.Len(), mesh.Now()
	}
	missing := mesh.Able().Minus(takingPart)
	for slot := range missing.All() {
		mesh.Expect(slot)
	}
	return missing.Len() > 0 && mesh.Now() < r.heardAt+readingTime+mesh.Crossing()
}

func (r *localRun) startAveraging() {
	lineage := struct {
		Run    uint64
		Parent wire.Hash
	}{Run: r.number}
	if r.parent != nil {
		lineage.Parent = r.parent.hash
	}
	r.averaging = r.node.shares.Start(average.Plan{
		Lineage:     wire.HashOf(wire.Marshal(lineage)),
		Model:       r.trainer,
		Rounds:      r.recipe.Rounds(),
		Rows:        float64(r.trainer.Rows()),
		PartnerRows: map[int]int{},
	})
	r.node.mesh.Log().Info("training on its rows",
		"run", r.number, "rows", r.trainer.Rows(), "rounds", r.recipe.Rounds())
}

// followMesh brings the partners and the rehearsal up to date, if a profile has come or the members have changed.
func (r *localRun) followMesh() {
	mesh := r.node.mesh
	if r.rehearsed.Equal(mesh.Members()) {
		return
	}
	r.rehearsed = mesh.Members().Clone()
	r.averaging.Partners = r.takingPart()

	var others []silo.Profile
	ownSteps := float64(r.recipe.Steps(r.trainer.Rows()))
	for slot := range r.rehearsed.All() {
		if profile, found := r.node.profiles[slot]; found && slot != mesh.Self() {
			others = append(others, profile)
			r.averaging.PartnerRows[slot] = profile.Rows
			r.averaging.Slack = max(r.averaging.Slack, float64(r.recipe.Steps(profile.Rows))/ownSteps)
		}
	}
	r.trainer.Rehearse(others)
}

// result returns the head to publish. The new model replaces its parent unless fewer members finished it. Scores play
// no part, for the reason that [head.entry] gives.
func (r *localRun) result() head {
	mesh, takingPart := r.node.mesh, r.takingPart()
	h := head{
		Format:   itemFormat,
		Run:      r.number,
		Covers:   takingPart,
		Trainers: takingPart.Intersect(mesh.Routes().Island),
		Weights:  r.trainer.Weights(),
		Work:     r.averaging.Work(),
	}
	switch parent := r.parent; {
	case parent == nil:
	case h.Trainers.Len() < parent.Trainers.Intersect(mesh.Members()).Len():
		h.Covers, h.Trainers, h.Weights, h.Kept = parent.Covers, parent.Trainers, parent.Weights, true
	default:
		h.Covers = takingPart.Union(parent.Covers)
	}
	return h
}
