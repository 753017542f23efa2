package lockstep

import (
	"cmp"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

const (
	// keptFrames caps the frames kept from one neighbour. One that is in step is at most two ahead, and the rest is
	// room for frames that arrive out of order.
	keptFrames = 8
	// keptOwnFrames is how many frames a node can send again. A neighbour that is in step lacks one of the last two.
	keptOwnFrames = 2
	// maxFrameFloats is a full span of the widest latents, or of scores for 256 classes.
	maxFrameFloats = 256 * wire.MaxSpan
)

// mailbox holds the frames that a node has lately traded with its neighbours, either in training or for one span, and
// the barrier at which it waits for them.
type mailbox struct {
	mesh    *gossip.Mesh
	barrier *run.Barrier
	// lineage is that of the node's own part, and zero until it has one.
	lineage wire.Hash
	// received and sent go by the neighbour's slot, oldest first.
	received, sent map[int][]*wire.Frame
}

func newMailbox(mesh *gossip.Mesh) *mailbox {
	return &mailbox{
		mesh:     mesh,
		barrier:  run.NewBarrier(mesh),
		received: map[int][]*wire.Frame{},
		sent:     map[int][]*wire.Frame{},
	}
}

// restart forgets what the node has sent and whom it has excused, for a part of a new lineage.
func (m *mailbox) restart(lineage wire.Hash) {
	m.lineage, m.barrier = lineage, run.NewBarrier(m.mesh)
	clear(m.sent)
}

// receive takes a neighbour's frame, and reports whether it is an offer that the node did not have.
func (m *mailbox) receive(from int, frame *wire.Frame) (isNew bool) {
	switch frame.Signal {
	case wire.Offer, wire.Absent:
		if m.find(from, frame.Lineage, positionOf(frame)) == nil {
			m.received[from] = keepLast(append(m.received[from], frame), keptFrames)
			return frame.Signal == wire.Offer
		}
	case wire.Reminder:
		m.answerReminder(from, frame)
	case wire.Delayed:
		m.barrier.Extend(from)
	}
	return false
}

// answerReminder sends again the frame that a neighbour lacks. If that frame is gone, the neighbour gets an empty one
// in its place, and the latest, which tells it how far behind it is.
func (m *mailbox) answerReminder(from int, reminder *wire.Frame) {
	if reminder.Lineage != m.lineage {
		return
	}
	sent, wanted := m.sent[from], positionOf(reminder)
	at := slices.IndexFunc(sent, func(frame *wire.Frame) bool { return positionOf(frame) == wanted })
	switch {
	case at >= 0:
		m.mesh.Send(from, &wire.Message{Frame: sent[at]})
	case len(sent) > 0 && positionOf(sent[len(sent)-1]).compare(wanted) > 0:
		m.reply(from, reminder, wire.Offer)
		m.mesh.Send(from, &wire.Message{Frame: sent[len(sent)-1]})
	case m.barrier.Holding():
		m.reply(from, reminder, wire.Delayed)
	}
}

// reply answers a reminder with a frame that has no data.
func (m *mailbox) reply(to int, reminder *wire.Frame, signal wire.Signal) {
	frame := *reminder
	frame.Signal, frame.Heard, frame.Data = signal, nil, nil
	m.mesh.Send(to, &wire.Message{Frame: &frame})
}

// send offers a frame to a neighbour. One that is dead can ask for the frame when it is back.
func (m *mailbox) send(to int, frame *wire.Frame) {
	m.sent[to] = keepLast(append(m.sent[to], frame), keptOwnFrames)
	if m.mesh.Live(to) {
		m.mesh.Send(to, &wire.Message{Frame: frame})
	}
}

// find returns a neighbour's frame, or nil.
func (m *mailbox) find(from int, lineage wire.Hash, at position) *wire.Frame {
	for _, frame := range m.received[from] {
		if frame.Lineage == lineage && positionOf(frame) == at {
			return frame
		}
	}
	return nil
}

// furthest returns the position of a neighbour's furthest frame of the node's lineage, or the start if there is none.
func (m *mailbox) furthest(from int) (furthest position) {
	for _, frame := range m.received[from] {
		if frame.Lineage == m.lineage && positionOf(frame).compare(furthest) > 0 {
			furthest = positionOf(frame)
		}
	}
	return furthest
}

// declined reports whether a neighbour has said that it takes no part, or has sent a frame of another lineage.
func (m *mailbox) declined(from int) bool {
	return slices.ContainsFunc(m.received[from], func(frame *wire.Frame) bool {
		return frame.Signal == wire.Absent || frame.Lineage != m.lineage
	})
}

func keepLast(frames []*wire.Frame, count int) []*wire.Frame {
	return slices.Delete(frames, 0, max(len(frames)-count, 0))
}

// position is a stage of a step.
type position struct{ step, stage int }

func positionOf(frame *wire.Frame) position { return position{frame.Step, frame.Stage} }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.step, other.step), cmp.Compare(p.stage, other.stage))
}

func wellFormed(frame *wire.Frame, slots int) bool {
	placed := (frame.Span == wire.Span{} || frame.Span.Valid()) && frame.Step >= 0 && frame.Stage >= 0
	return placed && topology.Full(slots).Covers(frame.Heard) &&
		len(frame.Data) <= maxFrameFloats && learner.Sane(frame.Data)
}
