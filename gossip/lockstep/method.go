package lockstep

import (
	"bytes"
	"fmt"

	"patchwork/gossip"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
)

// Method is one of the baselines as a node runs it, with its offers sent to neighbours as frames. As long as no
// neighbour dies or is excused, the result is that of a [Model], bit for bit.
type Method struct {
	// Plan's graph and positions are taken from the mesh. An order's epochs and effort replace the plan's.
	Plan Plan
}

// protocol is the method at work in one node.
type protocol struct {
	Method
	mesh *gossip.Mesh
	// item is what the node has published of its own.
	item partBody

	runner *run.Runner[*localRun]
	// frames has those of training. It outlives a run, because a neighbour may start earlier or finish later.
	frames *mailbox
	server server
}

// Start implements [gossip.Method].
func (m Method) Start(mesh *gossip.Mesh) gossip.Protocol {
	p := &protocol{
		Method: m,
		mesh:   mesh,
		frames: newMailbox(mesh),
		server: server{mesh: mesh, spans: map[wire.Span]*prediction{}},
	}
	p.runner = run.New(mesh, p)
	return p
}

// Adapt implements [gossip.Adapter]. The finished part answers under the new settings, such as the rounds of gossip. A
// run in progress keeps the plan that it began with.
func (p *protocol) Adapt(method gossip.Method) {
	p.Method = method.(Method)
	p.install()
}

func (p *protocol) Vet(entry *wire.Entry, body []byte) error {
	if entry.Kind != wire.KindPart {
		return fmt.Errorf("%s has no use for this kind of item", p.Plan.Method)
	}
	item, err := wire.Unmarshal[partBody](body)
	if err != nil || item.Format != partFormat {
		return fmt.Errorf("the part of slot %d is not in format %d", entry.Slot, partFormat)
	}
	if entry.Slot == p.mesh.Self() && item.Finished != nil {
		_, err = p.load(item.Finished)
	}
	return err
}

func (p *protocol) Adopted(entry *wire.Entry, body []byte) {
	if entry.Kind != wire.KindPart || entry.Slot != p.mesh.Self() {
		return
	}
	before := p.item.Finished
	p.item, _ = wire.Unmarshal[partBody](body) // Vet has decoded the same body.
	if after := p.item.Finished; before == nil || after == nil || after.Run != before.Run ||
		!bytes.Equal(after.Model, before.Model) {
		p.install()
	}
}

// install has the node answer with the finished part in its item, or with nothing if there is none that fits the plan.
func (p *protocol) install() {
	p.server.install(nil, nil)
	saved := p.item.Finished
	if saved == nil {
		return
	}
	finished, err := p.load(saved)
	if err != nil {
		p.mesh.Log().Error("cannot answer with its part", "cause", err)
		return
	}
	p.server.install(finished, saved)
	p.mesh.Log().Info("installed its part", "model", saved.Lineage, "run", saved.Run, "loss", saved.Loss)
}

func (p *protocol) finishedRun() uint64 {
	if p.item.Finished == nil {
		return 0
	}
	return p.item.Finished.Run
}

func (p *protocol) Receive(from int, m *wire.Message) {
	switch frame := m.Frame; {
	case frame == nil || !wellFormed(frame, len(p.mesh.Graph())):
	case frame.Span != wire.Span{}:
		p.server.receive(from, frame)
	default:
		p.receiveTraining(from, frame)
	}
}

func (p *protocol) Tick() { p.server.tick() }

func (p *protocol) Resting() bool { return len(p.server.spans) == 0 && p.runner.Resting() }

func (p *protocol) Advance() {
	p.runner.Advance()
	p.server.advance()
}

func (p *protocol) Play(play gossip.Play) { p.server.play(play) }

func (p *protocol) Settled(span wire.Span) bool { return p.server.settled(span) }

func (p *protocol) Progress() wire.Progress {
	var progress wire.Progress
	if saved := p.item.Finished; saved != nil {
		progress.Model, progress.Run, progress.Loss = saved.Lineage, saved.Run, saved.Loss
		progress.Covers, progress.Trainers = saved.Covers, saved.Covers
	}
	if p.runner.Fault() != nil && p.mesh.StoreWorks() {
		progress.Phase = wire.Starved
	}
	p.runner.Report(&progress)
	return progress
}
