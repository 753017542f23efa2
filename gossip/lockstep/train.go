package lockstep

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

const (
	// checkpointEvery trades the work that a restart loses against the traffic of spreading checkpoints. They are made
	// only at the end of an epoch.
	checkpointEvery = 30 * gossip.Second
	// bootTimeouts is how many of a link's timeouts a node that has just started waits for that link before it trains.
	// Alone, it would race through the run. More delays a node whose neighbour is really dead.
	bootTimeouts = 4
	// witnesses is how many neighbours must be ahead of a node before it skips steps to catch up. With two, no single
	// member can make its neighbours skip their training. A node that has only one such neighbour works through the
	// steps that it missed, and the neighbour waits for it.
	witnesses = 2
)

// localRun is this node's part in one run. A step's batch follows from its number, so the nodes need only their frames
// to know where the run stands.
type localRun struct {
	node  *protocol
	order wire.Order
	// saved describes the part. Its Step and Model are filled in only when it is published.
	saved savedPart
	// checkpoint is the node's last one of this run, or nil.
	checkpoint   *savedPart
	checkpointAt gossip.Ticks
	// planFault is why the order and the mesh do not make a plan, or nil.
	plan      Plan
	planFault error

	// Prepare sets these.
	steps    *schedule
	readings learner.Readings
	targets  []float32
	driver   driver
}

// Due implements [run.Method]. Only the operator starts runs.
func (p *protocol) Due() uint64 {
	if ordered := p.mesh.Order().Run; ordered > p.finishedRun() {
		return ordered
	}
	return 0
}

// Begin implements [run.Method]. A run keeps the shape that the mesh had when the node first began it, so it survives
// a new manifest, and a restart after one.
func (p *protocol) Begin(number uint64) (*localRun, bool) {
	mesh := p.mesh
	if p.awaitsLinks() {
		return nil, false
	}
	r := &localRun{node: p, order: mesh.Order()}
	r.saved = savedPart{Run: number, Slots: len(mesh.Graph()), Neighbours: slices.Clone(mesh.Neighbours())}
	if checkpoint := p.item.Checkpoint; checkpoint != nil && checkpoint.Run == number {
		if _, err := p.plan(checkpoint, r.order); err == nil {
			r.checkpoint, r.saved.Slots, r.saved.Neighbours = checkpoint, checkpoint.Slots, checkpoint.Neighbours
		}
	}
	r.plan, r.planFault = p.plan(&r.saved, r.order)
	return r, true
}

// awaitsLinks reports whether the node has only just started, and some link may yet come up.
func (p *protocol) awaitsLinks() bool {
	return slices.ContainsFunc(p.mesh.Neighbours(), func(slot int) bool {
		return !p.mesh.Live(slot) && p.mesh.Now() < bootTimeouts*p.mesh.Timeout(slot)
	})
}

// receiveTraining takes a frame of training. Any new frame of the run counts as progress, even one from behind, because
// its sender is then catching up. A node that its links keep from starting the run says that it is delayed.
func (p *protocol) receiveTraining(from int, frame *wire.Frame) {
	isNew := p.frames.receive(from, frame)
	current, started := p.runner.Current()
	switch {
	case started && isNew && frame.Lineage == current.saved.Lineage:
		current.saved.Partners.Add(from)
		p.frames.barrier.Readmit(from)
		p.frames.barrier.Extend(from)
	case !started && frame.Signal == wire.Reminder && (!p.mesh.CaughtUp() || p.awaitsLinks()):
		p.frames.reply(from, frame, wire.Delayed)
	}
}

// Prepare reads the node's data and makes its part. It resumes from the checkpoint if that is of the same lineage.
func (r *localRun) Prepare() error {
	if r.planFault != nil {
		return r.planFault
	}
	data, self := r.node.mesh.Data(), r.node.mesh.Self()
	samples, readings, err := data.Examples()
	if err != nil {
		return err
	}
	targets, held, err := data.Labels(samples)
	if err != nil {
		return err
	}
	r.steps, err = newSchedule(r.plan, targets, held)
	if err != nil {
		return err
	}
	r.readings, r.targets, r.saved.Width = readings, targets, readings.Width

	// Nodes with other rows get another lineage, so readings of different moments are never mixed.
	settings := wire.Marshal([]uint64{r.plan.Seed, r.saved.Run, uint64(r.saved.Slots), uint64(r.steps.total())})
	labels := wire.Marshal(learner.Floats(targets))
	r.saved.Lineage = wire.HashOf(slices.Concat(settings, wire.PackSamples(samples), labels))

	r.driver.part = untrainedPart(r.steps, self, readings, targets)
	r.driver.partners = topology.SetOf(r.saved.Neighbours...)
	if r.checkpoint == nil || r.checkpoint.Lineage != r.saved.Lineage {
		return nil
	}
	// A checkpoint that cannot be read costs only its own work, since the node then starts afresh.
	if resumed, err := unmarshalPart(r.plan, self, readings.Width, r.checkpoint.Model); err == nil {
		r.saved, r.driver.part, r.driver.step = *r.checkpoint, resumed, r.checkpoint.Step
		r.saved.Partners = r.checkpoint.Partners.Clone()
	}
	return nil
}

func (r *localRun) Needed(due uint64) bool { return due == r.saved.Run }

func (r *localRun) Progress() (wire.Phase, float64) {
	return wire.Training, float64(r.driver.step) / float64(r.steps.total())
}

func (r *localRun) Train() (*run.Result, bool, error) {
	mesh, d := r.node.mesh, &r.driver
	if d.mailbox == nil {
		d.mailbox = r.node.frames
		d.restart(r.saved.Lineage)
		mesh.Log().Info("training its part", "run", r.saved.Run, "step", d.step, "steps", r.steps.total())
	}
	if d.busy {
		return nil, false, nil
	}
	if d.stages > 0 && d.stage == d.stages {
		r.endStep()
	}
	if d.step >= r.steps.total() {
		d.part.finish()
		return r.result(partBody{Finished: r.snapshot()}), true, nil
	}
	// A neighbour that is in step is never further than the start of the next pass.
	if ahead := r.witnessedStep(); ahead > d.step+1 {
		mesh.Log().Info("catching up", "from", d.step, "to", ahead)
		d.step, d.stages = ahead, 0
	}
	if d.stages == 0 {
		d.begin(r.steps.pass(d.step), r.readings, r.targets)
	}
	if d.ready() {
		mesh.WorkLong(d.next())
	}
	return nil, false, nil
}

// witnessedStep returns the furthest step that enough neighbours have reached.
func (r *localRun) witnessedStep() int {
	steps := make([]int, witnesses, witnesses+len(r.saved.Neighbours))
	for _, slot := range r.saved.Neighbours {
		steps = append(steps, min(r.driver.furthest(slot).step, r.steps.total()-1))
	}
	slices.Sort(steps)
	return steps[len(steps)-witnesses]
}

// endStep moves on to the next step. At the end of an epoch it notes the loss, and may publish a checkpoint.
func (r *localRun) endStep() {
	mesh, d := r.node.mesh, &r.driver
	d.step, d.stage, d.stages = d.step+1, 0, 0
	if d.part.pass.purpose != pooling {
		return
	}
	r.saved.Covers, r.saved.Loss = d.heard, max(float64(d.part.validation.bestLoss), 0)
	if d.step >= r.steps.total() || mesh.Now() < r.checkpointAt {
		return
	}
	r.checkpointAt = mesh.Now() + checkpointEvery + mesh.Crossing()
	checkpoint := r.result(partBody{Finished: r.node.item.Finished, Checkpoint: r.snapshot()})
	if err := mesh.Publish(checkpoint.Entry, checkpoint.Body); err != nil {
		mesh.Log().Error("could not store a checkpoint", "cause", err)
	}
}

func (r *localRun) snapshot() *savedPart {
	saved := r.saved
	saved.Step, saved.Model = r.driver.step, r.driver.part.marshal()
	return &saved
}

// result wraps a body as the next version of the node's item.
func (r *localRun) result(body partBody) *run.Result {
	mesh := r.node.mesh
	body.Format = partFormat
	version := mesh.NextVersion(wire.KindPart)
	entry := wire.Entry{Kind: wire.KindPart, Slot: mesh.Self(), Version: version, Run: r.saved.Run}
	return &run.Result{Entry: entry, Body: wire.Marshal(body)}
}
