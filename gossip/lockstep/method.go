package lockstep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// partFormat is the version of a part item's body.
const partFormat = 1

// Method is one of the baselines: vfl, mvfl, dmvfl or mags. Package lockstep
// does the arithmetic, and here its stages become frames between neighbours
// (lockstep_frames.go), in training (lockstep_train.go) and in predicting
// (lockstep_serve.go). While no deadline passes, the result is the lab's to the bit.
type Method struct {
	// Plan need not be settled. Its Graph and Positions are taken from the
	// node, and its Epochs and Effort give way to those of the order.
	Plan Plan
}

type stepper struct {
	Method
	n *gossip.Mesh
	// kept is the node's own item, and part its finished model, or nil.
	kept partBody
	part *Part

	schooling
	answering
}

// partBody is the item in which a node keeps what it has learned. Like any
// item it spreads, so a replacement device gets it back from its neighbours.
type partBody struct {
	Format int `cbor:"1,keyasint"`
	// Finished is what the node answers with, and Checkpoint a later run in progress.
	Finished   *savedPart `cbor:"2,keyasint,omitempty"`
	Checkpoint *savedPart `cbor:"3,keyasint,omitempty"`
}

type savedPart struct {
	Run uint64 `cbor:"1,keyasint"`
	// Lineage is the same for parts that were trained in one run on the same rows.
	Lineage wire.Hash `cbor:"2,keyasint"`
	// Slots and Neighbours are the mesh as it was then, which shaped the nets.
	Slots      int   `cbor:"3,keyasint"`
	Neighbours []int `cbor:"4,keyasint,omitempty"`
	// Partners are the neighbours that took part. The others' latents would be misread.
	Partners topology.Set `cbor:"5,keyasint,omitempty"`
	// Covers are the nodes that took part in the last review, and Loss their mean loss.
	Covers topology.Set `cbor:"6,keyasint,omitempty"`
	Loss   float64      `cbor:"7,keyasint,omitempty"`
	// Step is the next one to take.
	Step  int    `cbor:"8,keyasint,omitempty"`
	Model []byte `cbor:"9,keyasint"`
	// Width is that of the readings that the model takes.
	Width int `cbor:"10,keyasint"`
}

// Start implements [gossip.Method].
func (m Method) Start(n *gossip.Mesh) gossip.Protocol {
	return &stepper{
		Method: m, n: n,
		schooling: schooling{mail: mailboxes{}}, answering: answering{spans: map[wire.Span]*spanWalk{}},
	}
}

// plan returns the plan that a part is trained under. A part needs no more of the graph than its own neighbours.
func (s *stepper) plan(saved *savedPart, order wire.Order) (Plan, error) {
	if saved.Slots <= s.n.Self() || saved.Slots > len(s.n.Graph()) || saved.Step < 0 ||
		saved.Width < 0 || saved.Width > len(saved.Model) || len(saved.Neighbours) >= saved.Slots ||
		slices.ContainsFunc(saved.Neighbours, func(slot int) bool { return slot < 0 || slot >= saved.Slots || slot == s.n.Self() }) {
		return Plan{}, errors.New("the part is for another mesh")
	}
	plan := s.Plan
	plan.Graph, plan.Positions = make(topology.Graph, saved.Slots), s.n.Positions()[:saved.Slots]
	plan.Graph[s.n.Self()] = saved.Neighbours
	plan.Seed += saved.Run - 1
	plan.Epochs, plan.Effort = cmp.Or(order.Epochs, plan.Epochs), cmp.Or(order.Effort, plan.Effort)
	return plan.Settle()
}

func (s *stepper) load(saved *savedPart, order wire.Order) (*Part, error) {
	plan, err := s.plan(saved, order)
	if err != nil {
		return nil, err
	}
	return UnmarshalPart(plan, s.n.Self(), saved.Width, saved.Model)
}

func (s *stepper) Vet(entry *wire.Entry, body []byte) error {
	if entry.Kind != wire.KindPart {
		return fmt.Errorf("%s has no use for this kind of item", s.Plan.Method)
	}
	kept, err := wire.Unmarshal[partBody](body)
	if err != nil || kept.Format != partFormat {
		return fmt.Errorf("the part of slot %d is not in format %d", entry.Slot, partFormat)
	}
	if entry.Slot == s.n.Self() && kept.Finished != nil {
		_, err = s.load(kept.Finished, wire.Order{})
	}
	return err
}

func (s *stepper) Adopted(entry *wire.Entry, body []byte) {
	if entry.Kind == wire.KindOrder {
		s.retryAt, s.dataFault = 0, nil // The fault may have been the last order's.
	}
	if entry.Kind != wire.KindPart || entry.Slot != s.n.Self() {
		return
	}
	before := s.finishedRun()
	s.kept, _ = wire.Unmarshal[partBody](body) // vetted
	if s.kept.Finished == nil {
		s.part = nil
	} else if s.kept.Finished.Run != before || s.part == nil {
		s.part, _ = s.load(s.kept.Finished, wire.Order{}) // vetted
		s.spare = nil
		s.forgetUnplayed(0)
		s.n.Log().Info("installed its part", "model", s.kept.Finished.Lineage, "run", s.kept.Finished.Run, "loss", s.kept.Finished.Loss)
	}
}

func (s *stepper) finishedRun() uint64 {
	if s.kept.Finished == nil {
		return 0
	}
	return s.kept.Finished.Run
}

func (s *stepper) Receive(from int, m *wire.Message) {
	if m.Hello != nil {
		s.repeatFrame(from)
	}
	switch frame := m.Frame; {
	case frame == nil || !wellFormedFrame(frame, len(s.n.Graph())):
	case frame.Span == wire.Span{}:
		s.receiveLesson(from, frame)
	default:
		s.receiveAnswer(from, frame)
	}
}

func (s *stepper) Tick() { s.forgetUnplayed(2 * frameDeadline) }

func (s *stepper) Resting() bool { return len(s.spans) == 0 && s.n.Order().Run <= s.finishedRun() }

func (s *stepper) Advance() {
	s.advanceLesson()
	s.advanceSpans()
}

func (s *stepper) Progress() wire.Progress {
	var p wire.Progress
	if saved := s.kept.Finished; saved != nil {
		p = wire.Progress{Model: saved.Lineage, Run: saved.Run, Covers: saved.Covers, Trainers: saved.Covers, Loss: saved.Loss}
	}
	switch {
	case s.lesson != nil:
		p.Phase, p.Training = wire.Training, s.lesson.saved.Run
		p.Done = float64(s.lesson.step) / float64(max(s.lesson.steps, 1))
	case s.dataFault != nil:
		p.Phase = wire.Starved
	case s.n.Order().Run > s.finishedRun():
		p.Phase = wire.Waiting
	}
	if s.dataFault != nil {
		p.Warnings = []wire.Warning{wire.Warn(wire.WarnData, s.dataFault)}
	}
	return p
}
