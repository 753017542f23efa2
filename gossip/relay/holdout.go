package relay

import (
	"errors"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
)

// MaxHoldout caps the rows of a [wire.Holdout]. That many rows keep the noise in an accuracy under one percent, and
// more would cost a sink more time.
const MaxHoldout = 4096

// The questions that a sink may ask of relay.
const (
	// AskHoldout is answered with a [wire.Holdout].
	AskHoldout = "holdout"
	// AskHistory is answered with a [History], and AskInstalled with one that has the installed head alone.
	AskHistory   = "history"
	AskInstalled = "installed"
)

// Answer implements [gossip.Responder].
func (r *relay) Answer(question gossip.Question, reply func([]byte, error)) {
	switch string(question.Body) {
	case AskHistory:
		r.answerHistory(reply)
	case AskInstalled:
		var history History
		if r.server.model != nil {
			history.Heads = []Summary{r.server.model.Summary()}
		}
		reply(wire.Marshal(history), nil)
	case AskHoldout:
		r.answerHoldout(reply)
	default:
		reply(nil, errors.New("the node does not know this question: upgrade it"))
	}
}

func (r *relay) answerHoldout(reply func([]byte, error)) {
	model := r.server.model
	if model == nil {
		reply(nil, errors.New("the node has no relay head"))
		return
	}
	if model.Head == nil {
		reply(nil, errors.New("the mesh predicts its own sensors, so it has no labelled rows to be tested on"))
		return
	}
	tables := r.heldTables(len(model.Encoders))
	for slot := range model.Covers().Intersect(r.mesh.Members()).All() {
		if tables[slot] == nil {
			reply(nil, errors.New("it lacks some nodes' training latents, which in a large or slow mesh "+
				"only the last run's trainers keep: come within reach of one of those"))
			return
		}
	}
	var holdout *wire.Holdout
	var err error
	read := func() { holdout, err = readHoldout(r.mesh, model, tables) }
	r.mesh.WorkLong(read, func() { reply(wire.Marshal(holdout), err) })
}

func readHoldout(mesh *gossip.Mesh, model *Model, tables []*wire.Entry) (*wire.Holdout, error) {
	c, err := joinTables(mesh, tables, model.Head.Latent())
	if err != nil {
		return nil, err
	}
	held, episodes := c.holdout(model.Head.Task())
	holdout := &wire.Holdout{Model: model.Hash, Targets: held.targets}
	for i, episode := range episodes {
		if i == 0 || episode != episodes[i-1] {
			holdout.Starts.Add(i)
		}
	}
	latents, err := held.latents(model.Encoders)
	holdout.Latents = latents.Data
	return holdout, err
}

// holdout returns as many of the held rows as fit in one reply, evenly spaced because a file may be sorted. It also
// numbers the episode of each, which is a stretch of consecutive held rows. A change of class ends an episode.
func (c *corpus) holdout(task learner.Task) (held *corpus, episodes []int) {
	var rows, numbers []int
	number := 0
	for row := range c.samples {
		if !c.held[row] || (!task.Numeric() && row > 0 && c.targets[row] != c.targets[row-1]) {
			number++
		}
		if c.held[row] {
			rows, numbers = append(rows, row), append(numbers, number)
		}
	}
	held = &corpus{store: c.store, tables: c.tables, width: c.width}
	count := min(len(rows), MaxHoldout, wire.MaxPageBytes/(len(c.tables)*c.width))
	for i := range count {
		at := int64(i) * int64(len(rows)) / int64(count)
		held.samples = append(held.samples, c.samples[rows[at]])
		held.targets = append(held.targets, c.targets[rows[at]])
		episodes = append(episodes, numbers[at])
	}
	return held, episodes
}
