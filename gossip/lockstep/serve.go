package lockstep

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

const (
	// maxSpareParts caps the copies of its part that a node keeps between spans. More spares a replay the cost of
	// making them, and costs memory while the node is idle.
	maxSpareParts = 4
	// earlyTimeouts is how many of a link's timeouts a node keeps a frame for a span that it has not been given. It is
	// longer than the sender waits for a reply, and more would only hold memory.
	earlyTimeouts = 10
)

// server makes a node's predictions. Each span in progress has its own copy of the part.
type server struct {
	mesh *gossip.Mesh
	// part is the finished part, or nil, and saved describes it.
	part  *part
	saved *savedPart
	spare []*part

	spans map[wire.Span]*prediction
	// playing has the spans that the node has readings for, oldest first.
	playing []*prediction
}

// prediction is the work on one span. A neighbour's frames may come before the node's own readings, and until those
// come the driver has no part.
type prediction struct {
	driver
	// expires is when the frames are dropped if the readings have not come.
	expires gossip.Ticks
	// original is the part that the driver's is a copy of.
	original *part
}

// install replaces the part that new spans are predicted with.
func (s *server) install(p *part, saved *savedPart) { s.part, s.saved, s.spare = p, saved, nil }

func (s *server) open(span wire.Span) *prediction {
	if s.spans[span] == nil {
		s.spans[span] = &prediction{driver: driver{mailbox: newMailbox(s.mesh), span: span}}
	}
	return s.spans[span]
}

func (s *server) receive(from int, frame *wire.Frame) {
	if s.part == nil || (s.spans[frame.Span] == nil && len(s.spans) >= gossip.MaxOpenSpans) {
		return
	}
	p := s.open(frame.Span)
	p.expires = max(p.expires, s.mesh.Now()+earlyTimeouts*s.mesh.Timeout(from))
	isNew := p.receive(from, frame)
	if isNew {
		// The frames of all spans share one link, so any of them shows that the others are on their way.
		for _, other := range s.playing {
			other.barrier.Extend(from)
		}
	}
}

// tick drops the frames of spans that the node has not been given in time.
func (s *server) tick() {
	for span, p := range s.spans {
		if p.part == nil && s.mesh.Now() >= p.expires {
			delete(s.spans, span)
		}
	}
}

func (s *server) settled(span wire.Span) bool {
	return s.spans[span] == nil || s.spans[span].part == nil
}

func (s *server) play(play gossip.Play) {
	if !s.settled(play.Span) {
		return
	}
	if s.part == nil || play.Readings.Len() != play.Span.Count || !s.part.fits(play.Readings) {
		s.decline(play.Span)
		return
	}

	p := s.open(play.Span)
	p.restart(s.saved.Lineage)
	p.original, p.part, p.partners = s.part, s.copyPart(), s.saved.Partners
	if play.Players != nil {
		p.barrier.Excuse(topology.SetOf(p.part.circle...).Minus(play.Players))
	}
	all := pass{purpose: predicting, rows: slices.Collect(topology.Full(play.Span.Count).All())}
	if play.Fault != nil {
		all.draw = play.Fault.Draw(play.Span.First, s.mesh.Positions())
	}
	p.begin(all, play.Readings, nil)
	s.playing = append(s.playing, p)
}

// decline tells the neighbours not to wait for this node, and records that it has no answers for a span.
func (s *server) decline(span wire.Span) {
	for slot := range s.mesh.Links().All() {
		s.mesh.Send(slot, &wire.Message{Frame: &wire.Frame{Signal: wire.Absent, Span: span}})
	}
	delete(s.spans, span)
	record := wire.Record{Span: span}
	if s.saved != nil {
		record.Answers.Model = s.saved.Lineage
	}
	s.mesh.Store().Put(record)
}

func (s *server) copyPart() *part {
	last := len(s.spare) - 1
	if last < 0 {
		return s.part.clone()
	}
	spare := s.spare[last]
	s.spare = s.spare[:last]
	return spare
}

func (s *server) advance() {
	s.playing = slices.DeleteFunc(s.playing, func(p *prediction) bool {
		switch {
		case p.busy:
		case p.stage == p.stages:
			s.answer(p)
			return true
		case p.ready():
			s.mesh.Work(p.next())
		}
		return false
	})
}

// answer stores a finished span. Under vfl, the record has outputs only on the node that runs the head.
func (s *server) answer(p *prediction) {
	answers := wire.Answers{Model: p.lineage}
	if answer := p.part.answer(); answer.Data != nil {
		var bySample learner.Matrix
		bySample.Transpose(answer)
		answers.Heard, answers.Outputs = []topology.Set{p.heard}, bySample.Data
	}
	s.mesh.Store().Put(wire.Record{Span: p.span, Answers: answers})
	delete(s.spans, p.span)
	if p.original == s.part && len(s.spare) < maxSpareParts {
		s.spare = append(s.spare, p.part)
	}
}
