package lockstep

import (
	"cmp"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

const (
	// frameDeadline is how long a stage waits for a live neighbour. It outlasts silence,
	// so the dead are known by their heartbeats first. Each later stage waits a little
	// longer, so that a node held up by a third gives up before its neighbours give up on it.
	frameDeadline = gossip.Silence + gossip.Second
	stageDeadline = gossip.Second / 2
	// frameGrace is how long a frame is awaited once a later one has overtaken it.
	frameGrace = gossip.Second / 2
	// maxFrames caps those kept from one neighbour. In step, it is never more than two ahead.
	maxFrames = 8
	// maxFrameFloats is a full span of the widest latents, or of scores for 256 classes.
	maxFrameFloats = 256 * wire.MaxSpan
)

// mailboxes holds each neighbour's latest frames, by slot.
type mailboxes map[int][]arrival

type arrival struct {
	*wire.Frame
	at gossip.Ticks
}

func (m mailboxes) put(from int, frame *wire.Frame, now gossip.Ticks) {
	box := append(m[from], arrival{frame, now})
	m[from] = slices.Delete(box, 0, max(len(box)-maxFrames, 0))
}

// walk takes a part through the stages of one pass, in step with the node's neighbours.
type walk struct {
	n       *gossip.Mesh
	part    *Part
	mail    mailboxes
	lineage wire.Hash
	span    wire.Span
	purpose Purpose
	// partners are the neighbours whose data it takes, and to which it gives its own.
	partners topology.Set
	// excused are those that it has stopped waiting for.
	excused topology.Set

	step, stage, stages int
	// since is when it began to wait, and busy whether a job has the part.
	since gossip.Ticks
	busy  bool
	heard topology.Set
	sent  map[int]*wire.Frame
}

func (w *walk) begin(pass Pass, readings learner.Readings, targets []float32) {
	w.purpose, w.stage, w.stages = pass.Purpose, 0, w.part.Begin(pass, readings, targets)
	w.heard = topology.SetOf(w.n.Self())
}

// find returns a neighbour's frame for the coming stage, or else whether it may yet come.
func (w *walk) find(from int) (frame *wire.Frame, coming bool) {
	coming = true
	for _, a := range w.mail[from] {
		switch order := compareFrame(a.Frame, w.step, w.stage-1); {
		case a.Absent || a.Lineage != w.lineage:
			// In training, a frame of another lineage may be left over from the last run.
			coming = coming && w.purpose != Predict
		case order == 0:
			return a.Frame, true
		case order > 0 && w.n.Now()-a.at >= frameGrace:
			coming = false
		}
	}
	return nil, coming
}

// ready reports whether the coming stage has all the frames that are worth waiting for.
func (w *walk) ready() bool {
	if w.stage == 0 {
		return true
	}
	late := w.n.Now()-w.since >= frameDeadline+stageDeadline*gossip.Ticks(w.stage)
	ready := true
	for _, slot := range w.n.Neighbours() {
		if frame, coming := w.find(slot); frame != nil || !coming || w.excused.Has(slot) {
			continue
		}
		if w.n.Live(slot) && !late {
			ready = false
		} else {
			w.excused.Add(slot)
		}
	}
	return ready
}

// next returns the job that computes the coming stage, and then sends its frames.
func (w *walk) next() (run, done func()) {
	circle, stage := w.part.Circle(), w.stage
	inbox, says := make([][]float32, len(circle)), make([]topology.Set, len(circle))
	for place, from := range circle {
		if frame, _ := w.find(from); frame != nil && w.partners.Has(from) {
			inbox[place], says[place] = frame.Data, frame.Heard
		}
	}
	w.busy = true
	return func() { w.part.Run(stage, inbox) }, func() {
		for place, heard := range says {
			if heard != nil && (w.purpose == Review || w.purpose == Predict && w.part.Heard(stage, place)) {
				w.heard = w.heard.Union(heard)
			}
		}
		if w.stage++; w.stage < w.stages {
			w.offer(stage)
		}
		w.busy, w.since = false, w.n.Now()
	}
}

func (w *walk) offer(stage int) {
	for _, slot := range w.n.Neighbours() {
		frame := &wire.Frame{Lineage: w.lineage, Span: w.span, Step: w.step, Stage: stage, Heard: w.heard}
		if place, found := slices.BinarySearch(w.part.Circle(), slot); found && w.partners.Has(slot) {
			frame.Data = slices.Clone(w.part.Offers(stage)[place])
		}
		if w.sent[slot] = frame; w.n.Live(slot) {
			w.n.Send(slot, &wire.Message{Frame: frame})
		}
	}
}

func wellFormedFrame(f *wire.Frame, slots int) bool {
	return (f.Span == wire.Span{} || f.Span.Valid()) && f.Step >= 0 && f.Stage >= 0 && topology.Full(slots).Covers(f.Heard) &&
		len(f.Data) <= maxFrameFloats && learner.Sane(f.Data)
}

func compareFrame(f *wire.Frame, step, stage int) int {
	return cmp.Or(cmp.Compare(f.Step, step), cmp.Compare(f.Stage, stage))
}
