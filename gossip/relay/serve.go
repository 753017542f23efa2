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
	// The waits of incomplete spans are multiplied by one more for every crowdedSpans of them, up to maxSlowdown.
	// The mesh is then behind, and repairs and early answers would put it further behind.
	crowdedSpans = 32
	maxSlowdown  = 10
	// A node counts as tardy after tardySamples late samples in a row, and as punctual again after as many in time.
	// Each change is flooded, so fewer would cost more than the waiting that they save.
	tardySamples = 3
)

// server turns readings into answers. It encodes this node's readings, spreads the latents over the island, runs the
// head on whichever latents have come, and stores the result.
type server struct {
	mesh   *gossip.Mesh
	method Method
	// model is the installed head, and sensor has the encoder that it names for this node. Either may be nil.
	model  *Model
	sensor *Sensor

	open map[wire.Span]*batch
	// batches has the same, oldest first, because the order of a map would not be repeatable.
	batches []*batch
	// touched are the batches that events have changed since the last advance.
	touched []*batch
	catchUp catchUp

	// tardy is [wire.Report.Tardy], and contrary counts the samples in a row that have said otherwise.
	tardy    bool
	contrary int
	// verdict is on the node's latest reading, and drift on its latest answer.
	verdict learner.Verdict
	drift   bool
	// In a mesh that predicts its own sensors, suspects takes their place, and answered is told of each record.
	suspects suspects
	answered func(wire.Record)
}

func newServer(mesh *gossip.Mesh, method Method) *server {
	s := &server{mesh: mesh, method: method, open: map[wire.Span]*batch{}}
	s.catchUp = catchUp{mesh: mesh, hops: method.Hops, merge: s.merge, sessions: map[int]*session{}}
	return s
}

// install has a new head answer from now on.
func (s *server) install(model *Model) {
	before := s.model
	s.model = model
	if s.mesh.Started() && (before == nil || !before.Covers().Covers(model.Covers())) {
		s.answerAgain()
	}
}

// batch returns the open batch of a span. If there is none, it opens one with what the store has.
func (s *server) batch(span wire.Span) *batch {
	b := s.open[span]
	if b == nil {
		record, found := s.mesh.Store().Record(span)
		b = s.openBatch(span, record, found)
	}
	s.reroute(b)
	s.touch(b)
	return b
}

// reroute gives a batch the present routes, so that it knows every neighbour from which latents can come.
func (s *server) reroute(b *batch) {
	if routes := s.mesh.Routes(); routes != b.routes {
		b.routes, b.rerouted = routes, true
		b.Reroute(routes)
	}
}

func (s *server) openBatch(span wire.Span, record wire.Record, stored bool) *batch {
	b := &batch{span: span, routes: s.mesh.Routes(), stored: record.Answers.Model}
	if s.bundled(span) {
		b.Spread = gossip.NewBundled(span, b.routes, s.punctualNodes(), s.mesh.Hop(0), s.mesh.Crossing())
		b.punctuality = missed
	} else {
		b.Spread = gossip.NewSpread(span, b.routes, s.method.Hops)
		b.Pace(s.mesh.Hop(span.Count * s.method.Recipe.Latent * b.routes.Island.Len()))
	}
	if stored {
		b.Restore(record.Parcels)
		b.punctuality = unjudged
	}
	s.open[span] = b
	s.batches = append(s.batches, b)
	return b
}

// bundled reports whether a span is a lone sample, whose parcels are too small to be worth a packet each.
func (s *server) bundled(span wire.Span) bool {
	return span.Count == 1 && span.Take == 0 && s.method.Hops == 0
}

// punctualNodes returns the nodes on the island whose parcels are worth holding a bundle for.
func (s *server) punctualNodes() topology.Set {
	nodes := s.mesh.Routes().Island.Clone()
	for slot := range nodes.All() {
		if report := s.mesh.Report(slot); report != nil && report.Tardy {
			nodes.Remove(slot)
		}
	}
	return nodes
}

func (s *server) touch(b *batch) {
	if !b.touched {
		b.touched = true
		s.touched = append(s.touched, b)
	}
}

// Play implements [gossip.Protocol].
func (s *server) Play(p gossip.Play) {
	b, sensor, model, task := s.batch(p.Span), s.sensor, s.model, s.method.Forecast
	b.players, b.fault = p.Players, p.Fault
	b.Touch()
	parcel, verdict := wire.Parcel{Slot: s.mesh.Self()}, s.verdict
	b.jobs++
	s.mesh.Work(func() {
		switch {
		case p.Readings.Len() != p.Span.Count:
		case task != nil && model != nil:
			parcel = model.Pack(task, s.mesh.Self(), p.Readings)
		case sensor != nil:
			if p.Held && sensor.watch != nil {
				sensor.watch.Excuse()
			}
			parcel, verdict = sensor.Pack(s.mesh.Self(), p.Readings)
		}
	}, func() {
		b.jobs--
		b.renew(s.model, parcel)
		if !b.Have().Has(parcel.Slot) {
			b.Add(parcel)
		}
		if b.punctuality == missed && parcel.Encoder != 0 && b.InTime() {
			b.punctuality = punctual
		}
		s.verdict, b.unanswered = verdict, true
		s.touch(b)
	})
}

// Settled implements [gossip.Protocol].
func (s *server) Settled(span wire.Span) bool { return s.open[span] == nil || s.open[span].settled() }

func (s *server) resting() bool { return len(s.batches) == 0 && s.catchUp.resting() }

func (s *server) receive(from int, m *wire.Message) {
	if m.Hello != nil && m.Hello.Missed {
		for _, b := range s.batches {
			if b.span.Take == 0 {
				b.Resend(from)
			}
		}
	}
	if m.Bundle != nil {
		s.receiveBundle(from, m.Bundle)
	}
	if m.Latents != nil {
		s.receiveLatents(from, m.Latents)
	}
	s.catchUp.receive(from, m)
}

func (s *server) receiveBundle(from int, bundle *wire.Bundle) {
	span := bundle.Span()
	parcels, whole := bundle.Unpack(s.encoders(), s.method.Recipe.Latent)
	if !s.wellFormed(span, parcels) || !s.hasRoom(from, span) {
		return
	}
	b := s.admit(span, parcels, func(b *batch) { b.ReceiveBundle(from, parcels) })
	if !whole {
		// The neighbour holds another head. The repairs of a flood bring the same parcels with their encoders named.
		b.Flood()
	}
}

func (s *server) receiveLatents(from int, m *wire.Latents) {
	slots := len(s.mesh.Graph())
	badFault := m.Fault != nil && (m.Span.Take == 0 || m.Fault.Validate(slots) != nil)
	if badFault || len(m.Have) > slots || len(m.Level) > slots || !s.wellFormed(m.Span, m.Parcels) {
		return
	}
	if s.open[m.Span] == nil && len(m.Parcels) == 0 && !s.canSupply(m) {
		return
	}
	if s.hasRoom(from, m.Span) {
		b := s.admit(m.Span, m.Parcels, func(b *batch) { b.Receive(from, m) })
		b.fault = cmp.Or(b.fault, m.Fault)
	}
}

// canSupply reports whether an announcement is worth opening a batch for. That is so if it is about a lone sample
// whose bundles did not all get through, and this node has stored a parcel that the neighbour lacks.
func (s *server) canSupply(m *wire.Latents) bool {
	if !s.bundled(m.Span) {
		return false
	}
	record, _ := s.mesh.Store().Record(m.Span)
	return !m.Have.Covers(record.Slots())
}

// hasRoom reports whether the node can take a neighbour's parcels for a span. If not, it pulls them later.
func (s *server) hasRoom(from int, span wire.Span) bool {
	if s.open[span] != nil || len(s.open) < gossip.MaxOpenSpans {
		return true
	}
	s.catchUp.pullFrom(from)
	return false
}

// admit opens the batch for some parcels, and has unite add them to it.
func (s *server) admit(span wire.Span, parcels []wire.Parcel, unite func(*batch)) *batch {
	b := s.batch(span)
	for _, parcel := range parcels {
		b.renew(s.model, parcel)
	}
	had := len(b.Parcels())
	unite(b)
	b.unanswered = b.unanswered || len(b.Parcels()) > had
	return b
}

// merge adds parcels that catching up has brought, and returns the batch if any of them was new.
func (s *server) merge(lacked wire.Lacked) *batch {
	if lacked.Span.Take != 0 || !s.wellFormed(lacked.Span, lacked.Parcels) {
		return nil
	}
	inMotion := s.open[lacked.Span] != nil
	b := s.batch(lacked.Span)
	parcels := slices.DeleteFunc(slices.Clone(lacked.Parcels), func(p wire.Parcel) bool { return b.Have().Has(p.Slot) })
	if inMotion {
		for _, parcel := range parcels {
			b.Add(parcel)
		}
	} else {
		// The other neighbours pull these for themselves, which sends nothing to one that has them.
		b.Restore(parcels)
		b.punctuality, b.overdue = unjudged, true
	}
	if len(parcels) == 0 {
		return nil
	}
	b.unanswered = true
	return b
}

func (s *server) wellFormed(span wire.Span, parcels []wire.Parcel) bool {
	return span.Valid() && !slices.ContainsFunc(parcels, func(p wire.Parcel) bool {
		size := span.Count * s.method.Recipe.Latent
		if p.Encoder == 0 {
			size = 0
		}
		return p.Slot < 0 || p.Slot >= len(s.mesh.Graph()) || len(p.Data) != size || len(p.Suspect) > wire.MaxSpan/8
	})
}

// encoders returns those that the installed head names, by slot.
func (s *server) encoders() []wire.EncoderID {
	if s.model == nil {
		return nil
	}
	return s.model.Encoders
}

// tick closes the batches that are done, and lets time pass for the others.
func (s *server) tick() {
	behind := 0
	for _, b := range s.batches {
		if b.waiting() {
			behind++
		}
	}
	slowdown := gossip.Ticks(min(1+behind/crowdedSpans, maxSlowdown))
	s.batches = slices.DeleteFunc(s.batches, func(b *batch) bool {
		if !b.touched && b.age > 0 && b.settled() && b.Idle() {
			s.close(b)
			return true
		}
		if s.mesh.Now()%slowdown == 0 || !b.waiting() || b.age == 0 {
			b.age++
			b.Tick()
			s.touch(b)
		}
		if b.waiting() && !b.Bundling() && !b.overdue {
			s.expect(b)
		}
		return false
	})
	s.catchUp.tick()
}

// expect has the node check the neighbours through which a batch's missing parcels should come.
func (s *server) expect(b *batch) {
	through := s.mesh.Links()
	if !b.Flooding() {
		through = b.routes.Tree().Neighbours
	}
	for slot := range through.All() {
		s.mesh.Expect(slot)
	}
}

// close forgets a batch. A neighbour that may still lack some of it is told to pull, since an outage can outlast the
// repairs and yet end before anybody counts as dead.
func (s *server) close(b *batch) {
	delete(s.open, b.span)
	if b.span.Take == 0 {
		doubtful := b.Unconfirmed()
		if b.rerouted {
			doubtful.Merge(b.routes.Tree().Neighbours)
		}
		s.catchUp.notify(doubtful)
	}
	if b.punctuality == unjudged {
		return
	}
	s.contrary++
	if s.tardy == (b.punctuality == missed) {
		s.contrary = 0
	} else if s.contrary == tardySamples {
		s.tardy, s.contrary = !s.tardy, 0
	}
}

// advance sends what the touched batches have for the neighbours, and answers those that are ready.
func (s *server) advance() {
	s.catchUp.advance()
	for _, b := range s.touched {
		b.touched = false
		s.reroute(b)
		b.FlushBundles(func(to int, parcels []wire.Parcel) { s.sendBundle(b, to, parcels) })
		b.Flush(func(to int, m *wire.Latents) { s.sendLatents(b, to, m) })
		if b.answerable() {
			s.answer(b)
		}
	}
	clear(s.touched)
	s.touched = s.touched[:0]
}

func (s *server) sendBundle(b *batch, to int, parcels []wire.Parcel) {
	var shared []wire.EncoderID
	if report := s.mesh.Report(to); report != nil && s.model != nil && report.Model == s.model.Hash {
		shared = s.model.Encoders
	}
	s.mesh.Send(to, &wire.Message{Bundle: wire.NewBundle(b.span.First, parcels, shared)})
}

func (s *server) sendLatents(b *batch, to int, m *wire.Latents) {
	if b.fault != nil && !b.fault.Draw(b.span.First, s.mesh.Positions()).Link(b.age, s.mesh.Self(), to) {
		return
	}
	m.Fault = b.fault
	perMessage := max(1, gossip.MaxChunk/(b.span.Count*s.method.Recipe.Latent))
	for len(m.Parcels) > perMessage {
		part := *m
		part.Parcels, m.Parcels = m.Parcels[:perMessage], m.Parcels[perMessage:]
		s.mesh.Send(to, &wire.Message{Latents: &part})
	}
	s.mesh.Send(to, &wire.Message{Latents: m})
}
