package relay

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/learner"
)

// verdict is the head that a run will offer, or the reason why it has none.
type verdict struct {
	result *run.Result
	err    error
	at     gossip.Ticks
}

func (h *headRun) startJudging() {
	h.judging = true
	var v verdict
	h.mesh.WorkLong(func() { v.result, v.err = h.conclude() }, func() {
		v.at = h.mesh.Now()
		h.verdict = &v
	})
}

// offer returns the head to publish. Where heads are costly to spread, a trainer waits for its turn, and offers nothing
// if another has offered a head that is about as good.
func (h *headRun) offer() (result *run.Result, done bool, err error) {
	v := h.verdict
	if v.err != nil || h.plan.fullCopies() {
		return v.result, true, v.err
	}
	own, rival := v.result.Entry, h.mesh.Held(wire.KindHead, 0)
	if rival == nil || rival.Run < own.Run {
		spacing := offerSpacing + h.plan.transferTime(int64(len(v.result.Body)))
		turn := v.at + spacing*gossip.Ticks(slices.Index(h.crew, h.mesh.Self()))
		return v.result, h.mesh.Now() >= turn, nil
	}
	if rival.Covers.Covers(own.Covers) && own.Loss > (1-worthOffering)*rival.Loss {
		return nil, true, nil
	}
	return v.result, true, nil
}

// judge returns the new head, unless the parent is still valid and does better on the same rows and masks. Then it
// returns the parent under the new run's number, so that the run is over.
func (h *headRun) judge(head *learner.Head) (*run.Result, error) {
	c, header := h.corpus, h.header
	header.Samples, header.Labels = wire.PackSamples(c.samples), hashLabels(c.targets)
	if h.parent == nil {
		header.Loss = head.Loss(h.latents, c.targets, c.held, header.Run)
		return h.finish(header, head, false)
	}
	known := thinSamples(h.parent.Samples, max(trustedRows, 2*len(c.samples)))
	rows := c.heldAndNew(known)
	header.Loss = head.Loss(h.latents, c.targets, rows, header.Run)

	labels, _, err := h.mesh.Data().Labels(known)
	if err != nil {
		return nil, err
	}
	// A parent is no longer valid if a label that it learned has been corrected or withdrawn, or if there is a node
	// that it cannot read or a class that it lacks. The validation loss hardly shows those faults.
	encoders, readsAll := h.parentEncoders()
	if hashLabels(labels) != h.parent.Labels || !readsAll || h.parent.Head.Task() != h.recipe.Task {
		return h.finish(header, head, false)
	}
	latents := h.latents
	if !slices.Equal(encoders, header.Encoders) {
		latents, err = c.latents(encoders)
		if err != nil {
			return nil, err
		}
	}
	parent := h.parent.Head.Widen(len(encoders), func(slot int) bool { return encoders[slot] != 0 })
	if loss := parent.Loss(latents, c.targets, rows, header.Run); loss < header.Loss {
		head, header.Encoders, header.Loss = parent, encoders, loss
		header.Samples, header.Labels = h.parent.Samples, h.parent.Labels
	}
	return h.finish(header, head, head == parent)
}

// parentEncoders returns the encoders that the parent names for the new head's slots. It also reports whether the
// parent can read every table that the new head has learned from.
func (h *headRun) parentEncoders() (encoders []wire.EncoderID, readsAll bool) {
	encoders = slices.Clone(h.header.Encoders)
	for slot := range h.header.Named().Minus(h.header.Unrehearsed).All() {
		encoders[slot] = h.parent.Encoder(slot)
		if !slices.Contains(h.tables[slot].Encoders, encoders[slot]) {
			return nil, false
		}
	}
	return encoders, true
}

func hashLabels(targets []float32) wire.Hash { return wire.HashOf(learner.Floats(targets).Bytes()) }
