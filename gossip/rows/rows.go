// Package rows is the method of a mesh whose nodes hold different samples of the same columns. Each node publishes a
// profile of its rows, and all nodes train one whole model and average it with their neighbours. There are no latents:
// a node answers for its own readings alone, and scores models on its own validation rows.
//
// The arithmetic is in package silo, and the averaging in package average. This package opens no socket or file, reads
// no clock and uses no global randomness.
package rows

import (
	"errors"

	"patchwork/gossip"
	"patchwork/gossip/average"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/learner/silo"
)

// WarnKept is the code of the warning that a run left the model as it was.
const WarnKept = "model-kept"

// Method is the rows method with its settings.
type Method struct {
	// Recipe says what to train. An order's epochs and effort replace the recipe's.
	Recipe silo.Recipe
}

// protocol is the method at work in one node.
type protocol struct {
	Method
	mesh *gossip.Mesh
	// head is the installed model, or nil.
	head *head
	// profiles goes by slot. A profile outlives its node, so the others can go on rehearsing what a dead node knew.
	profiles map[int]silo.Profile
	// playing counts the jobs at work on each span.
	playing map[wire.Span]int

	runner *run.Runner[*localRun]
	shares *average.Exchange
}

// Start implements [gossip.Method].
func (m Method) Start(mesh *gossip.Mesh) gossip.Protocol {
	p := &protocol{
		Method:   m,
		mesh:     mesh,
		profiles: map[int]silo.Profile{},
		playing:  map[wire.Span]int{},
		shares:   average.NewExchange(mesh),
	}
	p.runner = run.New(mesh, p)
	return p
}

// Adapt implements [gossip.Adapter]. A run in progress keeps the recipe that it began with.
func (p *protocol) Adapt(method gossip.Method) { p.Method = method.(Method) }

func (p *protocol) Vet(entry *wire.Entry, body []byte) error {
	if entry.Kind == wire.KindPart {
		_, err := decodeProfile(p.Recipe, body)
		return err
	}
	if entry.Kind != wire.KindHead {
		return errors.New("a mesh split by rows has no use for this kind of item")
	}
	h, err := decodeHead(p.Recipe, body)
	if err != nil {
		return err
	}
	return h.check(entry, len(p.mesh.Graph()))
}

func (p *protocol) Adopted(entry *wire.Entry, body []byte) {
	// Vet has decoded the same bodies, so neither call can fail.
	if entry.Kind == wire.KindHead {
		p.head, _ = decodeHead(p.Recipe, body)
		p.mesh.Log().Info("installed a model", "model", p.head.hash, "run", p.head.Run, "covers", p.head.Covers.Len())
	}
	if entry.Kind == wire.KindPart {
		p.profiles[entry.Slot], _ = decodeProfile(p.Recipe, body)
		if current, ok := p.runner.Current(); ok {
			current.rehearsed = nil
		}
	}
}

func (p *protocol) Receive(from int, m *wire.Message) {
	if m.Share != nil {
		p.shares.Receive(from, m.Share)
	}
}

func (p *protocol) Tick() {}

func (p *protocol) Resting() bool { return p.runner.Resting() }

func (p *protocol) Advance() { p.runner.Advance() }

func (p *protocol) Play(play gossip.Play) {
	installed, self, task := p.head, p.mesh.Self(), p.Recipe.Task
	if installed == nil || play.Readings.Len() != play.Span.Count || play.Readings.Width != p.Recipe.Scaling.Width {
		return
	}
	record := wire.Record{Span: play.Span}
	p.playing[play.Span]++
	recipe := p.Recipe
	p.mesh.Work(func() {
		if task.Numeric() && installed.reach == nil {
			if _, validation, err := p.examples(recipe); err == nil {
				installed.measureReach(validation)
			}
		}
		record.Answers = installed.answer(self, task, play)
	}, func() {
		p.playing[play.Span]--
		if p.playing[play.Span] == 0 {
			delete(p.playing, play.Span)
		}
		if record.Answers.Model != (wire.Hash{}) {
			p.mesh.Store().Put(record)
		}
	})
}

func (p *protocol) Settled(span wire.Span) bool { return p.playing[span] == 0 }

func (p *protocol) Progress() wire.Progress {
	var progress wire.Progress
	if h := p.head; h != nil {
		progress = wire.Progress{Model: h.hash, Run: h.Run, Covers: h.Covers, Trainers: h.Trainers}
		if h.Kept {
			const cause = "the last run ended with fewer nodes than the model before it, which therefore stays; " +
				"revive or revoke the missing nodes, and train again"
			progress.Warnings = []wire.Warning{{Code: WarnKept, Cause: cause}}
		}
	}
	p.runner.Report(&progress)
	return progress
}
