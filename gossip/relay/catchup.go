package relay

import (
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// When a link comes up, its ends complete each other's last RecentSpans spans
// or RecentSamples samples, whichever is less. Older ones are united by the sink.
const (
	RecentSpans   = 2048
	RecentSamples = 64 << 10
)

const (
	// catchUpSamples and catchUpSpans cap what is in motion before catching up adds
	// more, so that it neither floods a queue nor delays new readings much.
	catchUpSamples = 8 << 10
	catchUpSpans   = 256
)

// supply is a span that a neighbour has less of than this node.
type supply struct {
	to   int
	span wire.Span
	has  topology.Set
}

// recent lists the spans that neighbours should complete, newest first. Spans
// played under injected faults are meant to stay incomplete.
func (r *relay) recent() []wire.Holding {
	samples := 0
	return slices.DeleteFunc(r.n.Store().Recent(RecentSpans), func(h wire.Holding) bool {
		samples += h.Span.Count
		return h.Span.Take != 0 || h.Have.Len() == 0 || samples > RecentSamples
	})
}

// followUp asks for a Hello from each neighbour that never announced all of a
// finished batch. An outage can outlast the repairs and yet end before anybody
// counts as dead, and then no link would come up to start the catching up.
func (r *relay) followUp(b *batch) {
	if b.span.Take == 0 && r.Hops == 0 {
		for slot := range b.Unconfirmed().All() {
			r.n.Resync(slot)
		}
	}
}

func (r *relay) receiveHoldings(from int, holdings []wire.Holding) {
	theirs := make(map[wire.Span]topology.Set, len(holdings))
	for _, h := range holdings {
		theirs[h.Span] = h.Have
	}
	r.backlog = slices.DeleteFunc(r.backlog, func(s supply) bool { return s.to == from })
	for _, b := range r.batches {
		if b.span.Take == 0 {
			b.Supply(from, theirs[b.span])
			r.stir(b)
		}
	}
	for _, h := range r.recent() {
		if r.open[h.Span] == nil && !theirs[h.Span].Covers(h.Have) {
			r.backlog = append(r.backlog, supply{to: from, span: h.Span, has: theirs[h.Span]})
		}
	}
}

// reconsider has a head that covers more nodes answer the recent spans again.
// Latents often come before the head that reads them: to a replacement device,
// and to islands that trained apart.
func (r *relay) reconsider() {
	for _, b := range r.batches {
		b.unanswered = true
		r.stir(b)
	}
	r.unread = nil
	for _, h := range r.recent() {
		r.unread = append(r.unread, h.Span)
	}
}

// readsMore reports whether the head reads a parcel that a span's stored answers did not hear.
func (r *relay) readsMore(span wire.Span) bool {
	record, _ := r.n.Store().Record(span)
	return slices.ContainsFunc(record.Parcels, func(p wire.Parcel) bool {
		return r.model.Reads(p) && !slices.ContainsFunc(record.Answers.Heard, func(heard topology.Set) bool { return heard.Has(p.Slot) })
	})
}

func (r *relay) advanceBacklog() {
	if len(r.backlog)+len(r.unread) == 0 {
		return
	}
	samples := 0
	for _, b := range r.batches {
		samples += b.span.Count
	}
	room := func() bool { return samples < catchUpSamples && len(r.batches) < catchUpSpans }
	for len(r.backlog) > 0 && room() {
		next := r.backlog[0]
		r.backlog = r.backlog[1:]
		if r.n.Live(next.to) {
			r.batch(next.span).Supply(next.to, next.has)
			samples += next.span.Count
		}
	}
	for ; len(r.unread) > 0 && room(); r.unread = r.unread[1:] {
		if span := r.unread[0]; r.readsMore(span) {
			r.batch(span).unanswered = true
			samples += span.Count
		}
	}
}

// Recent lists what neighbours should complete.
func (r *relay) Recent() []wire.Holding { return r.recent() }
