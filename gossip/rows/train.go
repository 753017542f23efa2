package rows

import (
	"errors"

	"patchwork/gossip"
	"patchwork/gossip/average"
	"patchwork/gossip/wire"
	"patchwork/learner/silo"
	"patchwork/topology"
)

// profilePatience is how long a node waits for the rest of its island to read
// their data, so that all start together. One that takes longer joins late.
const profilePatience = 30 * gossip.Second

// course is one node's part in one run.
type course struct {
	run    uint64
	recipe silo.Recipe
	// parent is the head that the run starts from, or nil.
	parent *rowsHead
	// trainer is nil until the node has read its data, and averaging until the
	// others have too, or startBy has come.
	trainer   *silo.Trainer
	startBy   gossip.Ticks
	averaging *average.Averaging
	// stale is whether items have come since the course last looked at them.
	stale bool
}

func (p *participant) Advance() {
	n, order := p.n, p.n.Order()
	if c := p.course; c != nil && (c.run != order.Run || p.finished() >= c.run && p.head.Trainers.Len() >= p.stillTraining(c)) {
		if p.course = nil; c.run == order.Run {
			p.shares = average.Inbox{}
		}
	}
	switch c := p.course; {
	case c == nil:
		if order.Run > p.finished() && n.Now() >= p.retryAt && n.CaughtUp() {
			p.enrol(order)
		}
	case c.trainer == nil:
	case c.averaging != nil || p.enrolled(c).Covers(n.Able()) || n.Now() >= c.startBy:
		p.advanceCourse(c)
	}
}

// finished returns the run of the installed head, or zero.
func (p *participant) finished() uint64 {
	if p.head == nil {
		return 0
	}
	return p.head.Run
}

// enrolled returns the members that have published a profile for a run.
func (p *participant) enrolled(c *course) (slots topology.Set) {
	for slot := range p.n.Members().All() {
		if entry := p.n.Held(wire.KindPart, slot); entry != nil && entry.Run >= c.run {
			slots.Add(slot)
		}
	}
	return slots
}

// stillTraining counts the nodes on the island that are at work on a run. They do
// not stop for a head that fewer have finished, such as one node that was cut off.
func (p *participant) stillTraining(c *course) int {
	count := 1
	for _, report := range p.n.Reports() {
		if report.Training == c.run {
			count++
		}
	}
	return count
}

// examples reads the node's rows. Only long jobs call it.
func (p *participant) examples() (training, validation silo.Examples, err error) {
	samples, readings, err := p.n.Data().Examples()
	if err != nil {
		return training, validation, err
	}
	targets, held, err := p.n.Data().Labels(samples)
	if err != nil {
		return training, validation, err
	}
	if training, validation = silo.Divide(readings, targets, held); len(training.Rows) == 0 || readings.Width != p.Recipe.Scaling.Width {
		err = errors.New("the node has no labelled rows to learn from, so it only passes the model on")
	}
	return training, validation, err
}

// newTrainer starts from a head, or from the seed if that is nil. Only long jobs call it.
func (p *participant) newTrainer(recipe silo.Recipe, from *rowsHead) (*silo.Trainer, error) {
	training, _, err := p.examples()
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
	return silo.NewTrainer(model, p.n.Self(), training), nil
}

// enrol reads the node's data and publishes its profile, which tells the others that it takes part.
func (p *participant) enrol(order wire.Order) {
	n, c := p.n, &course{run: order.Run, recipe: p.Recipe, parent: p.head, stale: true}
	c.recipe.Seed += order.Run - 1
	if order.Epochs > 0 {
		c.recipe.Epochs = order.Epochs
	}
	if order.Effort > 0 {
		c.recipe.Effort = order.Effort
	}
	p.course = c
	var trainer *silo.Trainer
	var body []byte
	var err error
	n.WorkLong(func() {
		if trainer, err = p.newTrainer(c.recipe, c.parent); err == nil {
			body = wire.Marshal(profileBody{Format: rowsFormat, Profile: trainer.Profile()})
		}
	}, func() {
		if p.course != c {
			return
		}
		if p.dataFault = err; err == nil {
			err = n.Publish(wire.Entry{Kind: wire.KindPart, Slot: n.Self(), Version: c.run, Run: c.run}, body)
		}
		if c.trainer, c.startBy = trainer, n.Now()+profilePatience; err != nil {
			p.endCourse(err)
		}
	})
}

func (p *participant) advanceCourse(c *course) {
	n := p.n
	if c.averaging == nil {
		n.Log().Info("training on its rows", "run", c.run, "rows", c.trainer.Rows(), "rounds", c.recipe.Rounds())
		lineage := struct {
			Run    uint64
			Parent wire.Hash
		}{Run: c.run}
		if c.parent != nil {
			lineage.Parent = c.parent.hash
		}
		c.averaging = &average.Averaging{
			Mesh: n, Inbox: &p.shares, Lineage: wire.HashOf(wire.Marshal(lineage)), Model: c.trainer, Rounds: c.recipe.Rounds(), Rows: float64(c.trainer.Rows()),
		}
	}
	if a := c.averaging; c.stale && !a.Busy {
		c.stale, a.Partners = false, topology.SetOf(n.Graph()[n.Self()]...).Intersect(p.enrolled(c))
		others := p.otherProfiles()
		c.trainer.Rehearse(others)
		for _, profile := range others {
			a.Slack = max(a.Slack, float64(c.recipe.Steps(profile.Rows))/float64(c.recipe.Steps(c.trainer.Rows())))
		}
	}
	if c.averaging.Advance(); c.averaging.Finished() {
		head := p.judge(c)
		p.endCourse(n.Publish(head.entry(), wire.Marshal(head)))
	}
}

// otherProfiles returns those of the other members, living or not, by slot.
func (p *participant) otherProfiles() (profiles []silo.Profile) {
	for slot := range p.n.Members().All() {
		if profile, found := p.profiles[slot]; found && slot != p.n.Self() {
			profiles = append(profiles, profile)
		}
	}
	return profiles
}

// judge returns the head to offer. It goes by coverage and never by score: the new
// model replaces its parent, unless fewer members saw it through.
func (p *participant) judge(c *course) rowsHead {
	enrolled := p.enrolled(c)
	head := rowsHead{
		Format: rowsFormat, Run: c.run, Covers: enrolled, Trainers: enrolled.Intersect(p.n.Routes().Island),
		Weights: c.trainer.Weights(), Work: c.averaging.Work,
	}
	switch parent := c.parent; {
	case parent == nil:
	case head.Trainers.Len() < parent.Trainers.Intersect(p.n.Members()).Len():
		head.Covers, head.Trainers, head.Weights, head.Kept = parent.Covers, parent.Trainers, parent.Weights, true
	default:
		head.Covers = enrolled.Union(parent.Covers)
	}
	return head
}

func (p *participant) endCourse(err error) {
	if err != nil {
		p.n.Log().Error("the run failed here", "run", p.course.run, "cause", err)
		p.retryAt = p.n.Now() + gossip.RetryAfter
	}
	// A partner may still be pulling the last share, so only the others' are let go.
	p.course = nil
	p.shares.ForgetOthers()
}
