package relay

import (
	"cmp"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

const (
	// Each crowdedSpans incomplete spans stretch the waits once more, up to maxSlowdown times.
	crowdedSpans = 32
	maxSlowdown  = 10
	// playerPatience is how long a replayed span waits for a player that is alive
	// and yet sends nothing.
	playerPatience = int(5 * gossip.Second)
)

// serving is the state of a node's predictions.
type serving struct {
	open map[wire.Span]*batch
	// batches has the same, oldest first, because map order would not be repeatable.
	batches []*batch
	// stirred are the batches that events have touched since the last advance.
	stirred []*batch
	backlog []supply
	// unread are stored spans of which a new head may read more than the last did.
	unread []wire.Span
	// verdict is on the node's latest reading, and drift on its latest answer.
	verdict learner.Verdict
	drift   bool
}

// batch is a span that is still in motion.
type batch struct {
	*gossip.Spread
	span     wire.Span
	routes   *gossip.Routes
	hopLimit int
	// players is nil unless the span is replayed.
	players topology.Set
	fault   *topology.Fault
	// stored names the model of the answers in the store, if any.
	stored wire.Hash
	age    int
	// waiting has, for each neighbour, the bundle that has not left yet.
	waiting []*wire.Latents
	// jobs counts the jobs at work on the batch, and unanswered is whether it has
	// changed since the head last ran.
	jobs                int
	unanswered, stirred bool
}

// batch returns the open batch of a span, loading it from the store if need be.
func (r *relay) batch(span wire.Span) *batch {
	b := r.open[span]
	if b == nil {
		b = &batch{span: span, routes: r.n.Routes(), hopLimit: r.Hops, Spread: gossip.NewSpread(span, r.n.Routes(), r.Hops)}
		if record, found := r.n.Store().Record(span); found {
			b.Restore(record)
			b.stored = record.Answers.Model
		}
		r.open[span], r.batches = b, append(r.batches, b)
	}
	r.stir(b)
	return b
}

func (r *relay) stir(b *batch) {
	if !b.stirred {
		b.stirred, r.stirred = true, append(r.stirred, b)
	}
}

func (r *relay) Play(p gossip.Play) {
	b, sensor := r.batch(p.Span), r.sensor
	b.players, b.fault = p.Players, p.Fault
	b.Touch()
	parcel, verdict := wire.Parcel{Slot: r.n.Self()}, r.verdict
	b.jobs++
	r.n.Work(func() {
		if sensor != nil && p.Readings.Len() == p.Span.Count && sensor.encoder.Fits(p.Readings) {
			parcel, verdict = sensor.Pack(r.n.Self(), p.Readings)
		}
	}, func() {
		b.jobs--
		if r.renew(b, parcel); !b.Have().Has(parcel.Slot) {
			b.Add(parcel)
		}
		r.verdict, b.unanswered = verdict, true
		r.stir(b)
	})
}

// renew makes room for a parcel that the head reads, if the batch has one from
// the same node that it does not. Then the samples are being played again after
// training, so the batch waits afresh for the other nodes too.
func (r *relay) renew(b *batch, parcel wire.Parcel) {
	if r.model == nil || !b.Have().Has(parcel.Slot) || !r.model.Reads(parcel) || r.model.Reads(b.Parcel(parcel.Slot)) {
		return
	}
	b.Forget(func(old wire.Parcel) bool { return !r.model.Reads(old) })
}

func (r *relay) receiveLatents(from int, m *wire.Latents) {
	if !r.wellFormed(m) || r.open[m.Span] == nil && (len(m.Parcels) == 0 || len(r.open) >= gossip.MaxOpenSpans) {
		return
	}
	b := r.batch(m.Span)
	b.fault = cmp.Or(b.fault, m.Fault)
	for _, parcel := range m.Parcels {
		r.renew(b, parcel)
	}
	b.Receive(from, m)
	b.unanswered = b.unanswered || b.Fresh()
}

func (r *relay) wellFormed(m *wire.Latents) bool {
	slots := len(r.n.Graph())
	if !m.Span.Valid() || len(m.Have) > slots || len(m.Level) > slots || m.Fault != nil && (m.Span.Take == 0 || m.Fault.Validate(slots) != nil) {
		return false
	}
	return !slices.ContainsFunc(m.Parcels, func(p wire.Parcel) bool {
		size := m.Span.Count * r.Recipe.Latent
		if p.Encoder == 0 {
			size = 0
		}
		return p.Slot < 0 || p.Slot >= slots || len(p.Data) != size || len(p.Suspect) > wire.MaxSpan/8
	})
}

// complete reports whether the batch has a parcel from everyone who can send one.
func (b *batch) complete() bool {
	if b.players == nil {
		return b.Have().Covers(b.routes.Island)
	}
	return b.Have().Covers(b.routes.Island.Intersect(b.players))
}

// settled reports whether the batch's answers are stored and as good as they will get.
func (b *batch) settled() bool {
	switch {
	case b.jobs > 0 || b.unanswered:
		return false
	case b.complete():
		return true
	case b.players != nil && b.fault == nil:
		return b.Quiet() >= playerPatience*b.Step()
	}
	return b.Idle()
}

func (r *relay) Settled(span wire.Span) bool { return r.open[span] == nil || r.open[span].settled() }

// tickBatches lets time pass more slowly for incomplete batches when there are many.
// The mesh is then behind, and repairs and early answers would put it further behind.
func (r *relay) tickBatches() {
	waiting := func(b *batch) bool { return b.fault == nil && !b.complete() }
	behind := 0
	for _, b := range r.batches {
		if waiting(b) {
			behind++
		}
	}
	hold := r.n.Now()%gossip.Ticks(min(1+behind/crowdedSpans, maxSlowdown)) != 0
	r.batches = slices.DeleteFunc(r.batches, func(b *batch) bool {
		if !b.stirred && b.age > 0 && b.settled() && b.Idle() {
			delete(r.open, b.span)
			r.followUp(b)
			return true
		}
		if !hold || !waiting(b) || b.age == 0 {
			b.age++
			b.Tick()
			r.stir(b)
		}
		return false
	})
}

// advanceBatches runs the head when a batch is complete or has gone quiet, not
// for each latent. A latent that comes after that revises the answer.
func (r *relay) advanceBatches() {
	r.advanceBacklog()
	for _, b := range r.stirred {
		b.stirred, b.routes = false, r.n.Routes()
		b.Reroute(b.routes)
		send := func(to int, m *wire.Latents) { r.sendLatents(b, to, m) }
		if b.bundles() {
			b.Flush(b.bundle)
			b.release(send)
		} else {
			b.release(send)
			b.Flush(send)
		}
		if b.unanswered && b.jobs == 0 && (b.complete() || b.Quiet() > 4*b.Step()) {
			r.answer(b)
		}
	}
	clear(r.stirred)
	r.stirred = r.stirred[:0]
}

func (r *relay) sendLatents(b *batch, to int, m *wire.Latents) {
	if b.fault != nil && !b.fault.Draw(b.span.First, r.n.Positions()).Link(b.age, r.n.Self(), to) {
		return
	}
	m.Fault = b.fault
	perMessage := max(1, 2*gossip.ChunkSize/(b.span.Count*r.Recipe.Latent))
	for len(m.Parcels) > perMessage {
		part := *m
		part.Parcels, m.Parcels = m.Parcels[:perMessage], m.Parcels[perMessage:]
		r.n.Send(to, &wire.Message{Latents: &part})
	}
	r.n.Send(to, &wire.Message{Latents: m})
}

func (r *relay) answer(b *batch) {
	record := wire.Record{Span: b.span, Parcels: slices.Clone(b.Parcels())}
	slices.SortFunc(record.Parcels, func(a, b wire.Parcel) int { return cmp.Compare(a.Slot, b.Slot) })
	members := slices.DeleteFunc(slices.Clone(record.Parcels), func(p wire.Parcel) bool { return !r.n.Members().Has(p.Slot) })
	model, stored, drift := r.model, b.stored, false
	b.unanswered = false
	b.jobs++
	r.n.Work(func() {
		if model = r.modelFor(members, model, stored); model != nil {
			record.Answers, drift = model.Answer(b.span.Count, members)
		}
	}, func() {
		b.jobs--
		b.stored, r.drift = record.Answers.Model, drift
		r.n.Store().Put(record)
		r.stir(b)
	})
}

// modelFor returns the installed model, unless the one that last answered the
// span reads more of its parcels because they predate a change of encoders.
func (r *relay) modelFor(parcels []wire.Parcel, installed *Model, stored wire.Hash) *Model {
	if installed == nil || stored == (wire.Hash{}) || stored == installed.Hash || installed.Readable(parcels) == len(parcels) {
		return installed
	}
	body, err := r.n.Store().Read(stored, 0, wire.MaxItem)
	if err != nil {
		return installed
	}
	if old, err := r.Decode(body); err == nil && old.Readable(parcels) > installed.Readable(parcels) {
		return old
	}
	return installed
}
