package relay

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// Each head that is offered crosses the whole mesh, and every node that installs it
// tells all the others. So in a large mesh trainers speak in turn, this far apart, and
// one that has heard another keeps quiet unless its loss is lower by this share.
const (
	offerSpacing  = 3 * gossip.Second
	worthOffering = 0.02
)

// candidate is a head that has been judged, and the time of its turn.
type candidate struct {
	entry wire.Entry
	body  []byte
	turn  gossip.Ticks
}

func (r *relay) startJudging(run *run) {
	run.judging = true
	var c candidate
	r.n.WorkLong(func() { c.entry, c.body = run.judge() }, func() {
		c.turn = r.n.Now() + offerSpacing*gossip.Ticks(slices.Index(run.crew, r.n.Self()))
		run.candidate = &c
		r.offerCandidate(run)
	})
}

func (r *relay) offerCandidate(run *run) {
	n, c := r.n, run.candidate
	if len(n.Graph()) > FullCopies {
		rival := n.Held(wire.KindHead, 0)
		if rival == nil || rival.Run < run.number {
			if n.Now() < c.turn {
				return
			}
		} else if rival.Covers.Covers(c.entry.Covers) && c.entry.Loss > (1-worthOffering)*rival.Loss {
			r.endRun(run, nil)
			return
		}
	}
	r.endRun(run, n.Publish(c.entry, c.body))
}

// judge returns the head to offer: the new one, unless the parent does better on
// the same rows and masks. Then it is the parent again, under the new run's
// number, so that the run is over.
func (run *run) judge() (wire.Entry, []byte) {
	c, head := run.corpus, run.trainer.Head()
	header := Header{Run: run.number, Encoders: run.encoders, Trainers: topology.SetOf(run.crew...), Unrehearsed: run.unrehearsed}
	judged := c.held
	if run.parent != nil {
		judged = c.heldAndNew(run.parent.Samples)
	}
	header.Samples, header.Loss = wire.PackSamples(c.samples), head.Loss(run.latents, c.targets, judged, run.number)
	if run.parent == nil {
		return marshalModel(header, head)
	}
	header.Parent = run.parent.Hash
	latents, parent := run.latents, run.widenedParent()
	if !slices.Equal(run.encoders, run.fallback) {
		latents = c.latents(run.fallback)
	}
	if loss := parent.Loss(latents, c.targets, judged, run.number); !(header.Loss <= loss) {
		head, header.Encoders, header.Samples, header.Loss = parent, run.fallback, run.parent.Samples, loss
	}
	return marshalModel(header, head)
}
