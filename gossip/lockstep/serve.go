package lockstep

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// maxSpareParts caps the copies of its model that a node keeps between spans.
const maxSpareParts = 4

// answering is the state of a node's predictions. Each span in motion has its own copy of the part.
type answering struct {
	spans map[wire.Span]*spanWalk
	// playing has those that the node has readings for, oldest first.
	playing []*spanWalk
	spare   []*Part
}

// spanWalk has no part until the span is played here: a neighbour's frames may come first.
type spanWalk struct {
	walk
	model *Part // what its part is a copy of
}

func (s *stepper) spanWalk(span wire.Span) *spanWalk {
	if s.spans[span] == nil {
		s.spans[span] = &spanWalk{walk: walk{n: s.n, mail: mailboxes{}, span: span, since: s.n.Now(), sent: map[int]*wire.Frame{}}}
	}
	return s.spans[span]
}

func (s *stepper) receiveAnswer(from int, frame *wire.Frame) {
	if s.part != nil && (s.spans[frame.Span] != nil || len(s.spans) < gossip.MaxOpenSpans) {
		s.spanWalk(frame.Span).mail.put(from, frame, s.n.Now())
	}
}

// forgetUnplayed drops the frames of spans that this node has not been given in so long.
func (s *stepper) forgetUnplayed(age gossip.Ticks) {
	for span, w := range s.spans {
		if w.part == nil && s.n.Now()-w.since >= age {
			delete(s.spans, span)
		}
	}
}

func (s *stepper) Play(p gossip.Play) {
	n := s.n
	if !s.Settled(p.Span) {
		return
	}
	if s.part == nil || p.Readings.Len() != p.Span.Count || !s.part.Fits(p.Readings) {
		for slot := range n.Links().All() {
			n.Send(slot, &wire.Message{Frame: &wire.Frame{Span: p.Span, Absent: true}})
		}
		delete(s.spans, p.Span)
		n.Store().Put(wire.Record{Span: p.Span, Answers: wire.Answers{Model: s.Progress().Model}})
		return
	}

	w := s.spanWalk(p.Span)
	w.model, w.lineage, w.partners = s.part, s.kept.Finished.Lineage, s.kept.Finished.Partners
	if last := len(s.spare) - 1; last >= 0 {
		w.part, s.spare = s.spare[last], s.spare[:last]
	} else {
		w.part = s.part.Clone()
	}
	if p.Players != nil {
		w.excused = topology.Full(len(n.Graph())).Minus(p.Players)
	}
	pass := Pass{Purpose: Predict, Rows: make([]int, p.Span.Count)}
	for row := range pass.Rows {
		pass.Rows[row] = row
	}
	if p.Fault != nil {
		pass.Draw = p.Fault.Draw(p.Span.First, n.Positions())
	}
	w.begin(pass, p.Readings, nil)
	s.playing = append(s.playing, w)
}

func (s *stepper) Settled(span wire.Span) bool {
	return s.spans[span] == nil || s.spans[span].part == nil
}

func (s *stepper) advanceSpans() {
	s.playing = slices.DeleteFunc(s.playing, func(w *spanWalk) bool {
		switch {
		case w.busy:
		case w.stage == w.stages:
			s.answer(w)
			return true
		case w.ready():
			s.n.Work(w.next())
		}
		return false
	})
}

// answer stores a finished span. Under vfl, only the server has anything to say.
func (s *stepper) answer(w *spanWalk) {
	answers := wire.Answers{Model: w.lineage}
	if answer := w.part.Answer(); answer.Data != nil {
		var bySample learner.Matrix
		bySample.Transpose(answer)
		answers.Heard, answers.Outputs = []topology.Set{w.heard}, bySample.Data
	}
	s.n.Store().Put(wire.Record{Span: w.span, Answers: answers})
	delete(s.spans, w.span)
	if w.model == s.part && len(s.spare) < maxSpareParts {
		s.spare = append(s.spare, w.part)
	}
}
