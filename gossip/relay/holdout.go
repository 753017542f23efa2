package relay

import (
	"errors"

	"patchwork/gossip"
	"patchwork/gossip/wire"
)

// MaxHoldout caps the rows of a [wire.Holdout]. So many bound the noise in an accuracy to under one percent, and more
// would cost a sink more time.
const MaxHoldout = 4096

// Answer implements [gossip.Responder]. Relay knows one question, and answers it with a [wire.Holdout].
func (r *relay) Answer(_ gossip.Question, reply func([]byte, error)) {
	model := r.server.model
	if model == nil {
		reply(nil, errors.New("the node has no relay head"))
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

// readHoldout returns as many of the held rows as fit in one reply, evenly spaced because a file may be sorted.
func readHoldout(mesh *gossip.Mesh, model *Model, tables []*wire.Entry) (*wire.Holdout, error) {
	c, err := joinTables(mesh, tables, model.Head.Latent())
	if err != nil {
		return nil, err
	}
	var held []int
	for row := range c.samples {
		if c.held[row] {
			held = append(held, row)
		}
	}
	holdout := &wire.Holdout{Model: model.Hash}
	samples := make([]int64, min(len(held), MaxHoldout, wire.MaxPageBytes/(len(tables)*c.width)))
	for i := range samples {
		row := held[int64(i)*int64(len(held))/int64(len(samples))]
		samples[i], holdout.Targets = c.samples[row], append(holdout.Targets, c.targets[row])
	}
	c.samples = samples
	latents, err := c.latents(model.Encoders)
	holdout.Latents = latents.Data
	return holdout, err
}
