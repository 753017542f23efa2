package lockstep

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// checkpointEvery trades the work that a restart loses against the traffic
// of spreading checkpoints. They are made only at the end of an epoch.
const checkpointEvery = 30 * gossip.Second

// schooling is the state of a node's training.
type schooling struct {
	// mail outlives lessons, because a neighbour may start one first.
	mail      mailboxes
	lesson    *lesson
	retryAt   gossip.Ticks
	dataFault error
}

// lesson is a node's part in one run. Nodes need no word on where the run stands: a
// step's batch follows from its number, and whoever finds itself behind jumps ahead.
type lesson struct {
	walk
	saved        savedPart
	steps        int
	checkpointAt gossip.Ticks

	course   *Course
	readings learner.Readings
	targets  []float32
}

func (s *stepper) receiveLesson(from int, frame *wire.Frame) {
	s.mail.put(from, frame, s.n.Now())
	if l := s.lesson; l != nil && frame.Lineage == l.lineage {
		l.saved.Partners.Add(from)
		if l.excused.Has(from) {
			l.excused.Remove(from)
			l.since = s.n.Now()
			s.repeatFrame(from)
		}
	}
}

// repeatFrame tells a neighbour that has been away where the run stands.
func (s *stepper) repeatFrame(to int) {
	if s.lesson != nil && s.lesson.sent[to] != nil {
		s.n.Send(to, &wire.Message{Frame: s.lesson.sent[to]})
	}
}

func (s *stepper) advanceLesson() {
	n, order := s.n, s.n.Order()
	if l := s.lesson; l != nil && !l.busy && (l.saved.Run != order.Run || s.finishedRun() >= order.Run) {
		s.lesson = nil
	}
	switch l := s.lesson; {
	case n.Now() < s.retryAt:
	case l == nil:
		// Alone, a node would race through the run, so after a boot it gives its links time to come up.
		linked := n.Now() >= gossip.Silence || n.Links().Len() == len(n.Neighbours())
		if order.Run > s.finishedRun() && linked && n.CaughtUp() {
			s.startLesson(order)
		}
	case !l.busy:
		s.stepLesson(l)
	}
}

func (s *stepper) startLesson(order wire.Order) {
	n := s.n
	l := &lesson{
		walk:  walk{n: n, mail: s.mail, partners: topology.SetOf(n.Graph()[n.Self()]...), busy: true, sent: map[int]*wire.Frame{}},
		saved: savedPart{Run: order.Run, Slots: len(n.Graph()), Neighbours: n.Graph()[n.Self()]},
	}
	s.lesson = l
	var made lesson // The job may not write to l, which the node goes on reading.
	var err error
	saved, checkpoint := l.saved, s.kept.Checkpoint
	n.WorkLong(func() { made, err = s.prepare(saved, checkpoint, order) }, func() {
		if s.dataFault = err; err != nil {
			n.Log().Error("cannot train", "run", order.Run, "cause", err)
			s.lesson, s.retryAt = nil, n.Now()+gossip.RetryAfter
			return
		}
		l.saved, l.course, l.readings, l.targets, l.part = made.saved, made.course, made.readings, made.targets, made.part
		l.lineage, l.step, l.steps, l.busy = l.saved.Lineage, l.saved.Step, l.course.Steps(), false
		n.Log().Info("training its part", "run", order.Run, "step", l.step, "steps", l.steps)
	})
}

// prepare reads the node's data and makes its part, from the checkpoint if that is of the same lineage.
func (s *stepper) prepare(saved savedPart, checkpoint *savedPart, order wire.Order) (l lesson, err error) {
	plan, err := s.plan(&saved, order)
	if err != nil {
		return l, err
	}
	samples, readings, err := s.n.Data().Examples()
	if err != nil {
		return l, err
	}
	targets, held, err := s.n.Data().Labels(samples)
	if err != nil {
		return l, err
	}
	if l.course, err = NewCourse(plan, targets, held); err != nil {
		return l, err
	}
	saved.Width = readings.Width
	// Nodes with other rows get another lineage, so readings of different moments are never mixed.
	saved.Lineage = wire.HashOf(slices.Concat(wire.Marshal([]uint64{plan.Seed, saved.Run, uint64(saved.Slots), uint64(l.course.Steps())}),
		wire.PackSamples(samples), wire.Marshal(learner.Floats(targets))))
	l.saved, l.readings, l.targets, l.part = saved, readings, targets, NewPart(l.course, s.n.Self(), readings, targets)
	if checkpoint != nil && checkpoint.Lineage == saved.Lineage {
		if part, err := s.load(checkpoint, order); err == nil { // Otherwise it learns afresh.
			l.saved, l.part = *checkpoint, part
			l.saved.Partners = checkpoint.Partners.Clone()
		}
	}
	return l, nil
}

// stepLesson does the next thing in a lesson whose part no job has.
func (s *stepper) stepLesson(l *lesson) {
	if l.stages > 0 && l.stage == l.stages {
		l.step, l.stage, l.stages = l.step+1, 0, 0
		if l.purpose == Review {
			s.endEpoch(l)
		}
	}
	if l.step >= l.steps {
		l.part.Finish()
		if s.keepPart(partBody{Finished: l.snapshot()}) {
			s.lesson = nil
			clear(s.mail)
		} else {
			s.retryAt = s.n.Now() + gossip.RetryAfter
		}
		return
	}
	// A neighbour that is in step can be no further than the start of the next pass.
	if ahead := l.furthestStep(); ahead > l.step+1 {
		s.n.Log().Info("catching up", "from", l.step, "to", ahead)
		l.step, l.stages = ahead, 0
	}
	if l.stages == 0 {
		l.begin(l.course.Pass(l.step), l.readings, l.targets)
	}
	if l.ready() {
		s.n.WorkLong(l.next())
	}
}

func (l *lesson) furthestStep() (step int) {
	for _, box := range l.mail {
		for _, frame := range box {
			if frame.Lineage == l.lineage && frame.Step < l.steps {
				step = max(step, frame.Step)
			}
		}
	}
	return step
}

func (s *stepper) endEpoch(l *lesson) {
	l.saved.Covers, l.saved.Loss = l.heard, max(float64(l.part.BestLoss()), 0)
	if l.step < l.steps && s.n.Now() >= l.checkpointAt {
		l.checkpointAt = s.n.Now() + checkpointEvery
		s.keepPart(partBody{Finished: s.kept.Finished, Checkpoint: l.snapshot()})
	}
}

func (l *lesson) snapshot() *savedPart {
	saved := l.saved
	saved.Step, saved.Model = l.step, l.part.Marshal()
	return &saved
}

func (s *stepper) keepPart(body partBody) (kept bool) {
	body.Format = partFormat
	err := s.n.Publish(wire.Entry{Kind: wire.KindPart, Slot: s.n.Self(), Version: s.n.NextVersion(wire.KindPart), Run: s.lesson.saved.Run}, wire.Marshal(body))
	if err != nil {
		s.n.Log().Error("could not store its part", "cause", err)
	}
	return err == nil
}
