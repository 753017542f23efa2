package lockstep

import (
	"slices"

	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// driver takes a node's part through the stages of a pass, in step with its neighbours. Before each stage but the
// first it waits for their frames of the stage before, and after each stage but the last it sends its own.
type driver struct {
	*mailbox
	part *part
	// span is zero in training.
	span wire.Span
	// partners are the neighbours whose data the part takes, and to which it gives its own.
	partners topology.Set

	// position is the next stage to compute. The pass is over when its stage reaches stages.
	position
	stages int
	// busy is whether a job has the part.
	busy bool
	// heard has the nodes whose readings or losses have reached the part in this pass.
	heard topology.Set
	// hurried has the neighbours that were reminded early of the frame that is awaited now.
	hurried topology.Set
}

func (d *driver) begin(pass pass, readings learner.Readings, targets []float32) {
	d.part.begin(pass, readings, targets)
	d.stage, d.stages = 0, d.part.plan.stages(pass.purpose)
	d.heard = topology.SetOf(d.mesh.Self())
}

// awaited returns the position of the frames that the next stage reads.
func (d *driver) awaited() position { return position{d.step, d.stage - 1} }

// ready reports whether the next stage has all the frames that are worth waiting for. It waits only for the neighbours
// that the part was built with, whatever the manifest has added since.
func (d *driver) ready() bool {
	if d.stage == 0 {
		return true
	}
	var missing topology.Set
	for _, slot := range d.part.circle {
		if slot != d.part.slot && d.awaits(slot) {
			missing.Add(slot)
		}
	}
	return !d.barrier.Holds(missing, d.remind)
}

// awaits reports whether a neighbour's frame is missing and may still come.
func (d *driver) awaits(slot int) bool {
	if d.find(slot, d.lineage, d.awaited()) != nil {
		return false
	}
	// In training, a frame of another lineage may be left over from the last run, so it proves nothing.
	if d.part.pass.purpose == predicting && d.declined(slot) {
		return false
	}
	furthest := d.furthest(slot)
	if furthest.step > d.step+1 {
		return false
	}
	if furthest.compare(d.awaited()) > 0 && !d.hurried.Has(slot) {
		// A later frame has come first, so this one is probably lost.
		d.hurried.Add(slot)
		d.remind(slot)
	}
	return true
}

func (d *driver) remind(slot int) {
	reminder := &wire.Frame{Signal: wire.Reminder, Lineage: d.lineage, Span: d.span, Step: d.step, Stage: d.stage - 1}
	d.mesh.Send(slot, &wire.Message{Frame: reminder})
}

// next returns the job that computes the next stage, and the function that sends its frames afterwards.
func (d *driver) next() (job, done func()) {
	circle, stage, purpose := d.part.circle, d.stage, d.part.pass.purpose
	inbox, sources := make([][]float32, len(circle)), make([]topology.Set, len(circle))
	for place, from := range circle {
		frame := d.find(from, d.lineage, d.awaited())
		if frame != nil && d.partners.Has(from) && d.mesh.Members().Has(from) {
			inbox[place], sources[place] = frame.Data, frame.Heard
		}
	}
	d.busy = true
	return func() { d.part.run(stage, inbox) }, func() {
		for place, heard := range sources {
			counts := purpose == pooling || (purpose == predicting && d.part.didHear(stage, place))
			if heard != nil && counts {
				d.heard = d.heard.Union(heard)
			}
		}
		d.busy, d.hurried = false, nil
		d.stage++
		if d.stage < d.stages {
			d.offer(stage)
		}
	}
}

// offer sends the frames of a stage, and starts the wait for the neighbours' frames. Those are about as large as this
// node's, so the neighbours are allowed the time that these take on the slowest link.
func (d *driver) offer(stage int) {
	bytes := 0
	for _, slot := range d.mesh.Neighbours() {
		frame := &wire.Frame{Lineage: d.lineage, Span: d.span, Step: d.step, Stage: stage, Heard: d.heard}
		if place, found := slices.BinarySearch(d.part.circle, slot); found && d.partners.Has(slot) {
			frame.Data = slices.Clone(d.part.offered(stage)[place])
		}
		bytes += 4 * len(frame.Data)
		d.send(slot, frame)
	}
	d.barrier.Begin(d.mesh.Hop(bytes))
}
