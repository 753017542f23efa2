package relay

import (
	"errors"

	"patchwork/gossip"
	"patchwork/gossip/wire"
)

// MaxHoldout caps the rows of a Holdout. It bounds the noise in an accuracy to
// under one percent, and what a sink must compute.
const MaxHoldout = 4096

// Answer implements [gossip.Responder]. Relay knows one question, and answers it with a [wire.Holdout].
func (r *relay) Answer(_ gossip.Question, reply func([]byte, error)) {
	read, err := r.holdout(wire.MaxPageBytes)
	if err != nil {
		reply(nil, err)
		return
	}
	var holdout *wire.Holdout
	r.n.WorkLong(func() { holdout, err = read() }, func() { reply(wire.Marshal(holdout), err) })
}

// holdout returns a function that reads the installed head's holdout, with at most
// maxBytes of latents. Like a job, that is slow and may run on any goroutine.
func (r *relay) holdout(maxBytes int) (func() (*wire.Holdout, error), error) {
	n, model := r.n, r.model
	if model == nil {
		return nil, errors.New("the node has no relay head")
	}
	tables := make([]*wire.Entry, len(model.Encoders))
	for slot := range tables {
		if tables[slot] = n.Held(wire.KindTable, slot); tables[slot] == nil && model.Encoder(slot) != 0 && n.Members().Has(slot) {
			return nil, errors.New("it lacks some nodes' training latents, which in a large mesh only the last run's trainers keep: come within reach of one of those")
		}
	}
	return func() (*wire.Holdout, error) {
		c, err := joinTables(n.Store(), n.Data(), tables, model.Head.Latent())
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
		count := min(len(held), MaxHoldout, maxBytes/(len(tables)*c.width))
		samples := make([]int64, count)
		for i := range samples {
			row := held[int64(i)*int64(len(held))/int64(count)] // evenly, since a file may be sorted
			samples[i], holdout.Targets = c.samples[row], append(holdout.Targets, c.targets[row])
		}
		c.samples = samples
		holdout.Latents = c.latents(model.Encoders).Data
		return holdout, nil
	}, nil
}
