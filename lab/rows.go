package lab

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/memnet"
	"patchwork/gossip/rows"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/silo"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

// Federation is a mesh split by rows: the daemons' own nodes on the in-memory
// network, taken through a run one round at a time.
type Federation struct {
	Layout *kit.Layout
	Rows   rows.Method
	// Present returns the nodes that are up in a stage, counted from 0. Nil means all.
	Present func(stage int) topology.Set
}

// Stage is the last round of one of a run's silo.Stages.
type Stage struct {
	Number int
	// Before and After are the weights of the first node present, either side of the round.
	Before, After []float32
	// Updates has, by slot, what each node sent its neighbours in that round.
	Updates []silo.Update
}

// Train runs the federation, and calls watch after each stage. The last one's After is the model that all install.
func (f Federation) Train(ctx context.Context, watch func(Stage) error) error {
	all := topology.Full(len(f.Layout.Names))
	if f.Present == nil {
		f.Present = func(int) topology.Set { return all }
	}
	net, up := memnet.New(f.configs(), memnet.Weather{}, f.Rows.Recipe.Seed), f.Present(0)
	net.Stepped = true
	leave(net, all.Minus(up))
	if err := net.Nodes[lowest(up)].Train(wire.Order{Run: 1}); err != nil {
		return err
	}
	if err := enrol(net, up); err != nil {
		return err
	}
	sent := make(sentShares, all.Len())
	net.Tamper = sent.note
	rounds := f.Rows.Recipe.Rounds()
	perStage := rounds / silo.Stages
	for round := 0; round < rounds && ctx.Err() == nil; round++ {
		stage := Stage{Number: round / perStage}
		present := f.Present(stage.Number)
		leave(net, up.Minus(present))
		// A node takes over the others' weights from one round's shares, so it comes up a round early.
		up = present.Union(f.Present(min(round+1, rounds-1) / perStage))
		if err := join(net, up.Minus(present)); err != nil {
			return err
		}
		node, last := net.Nodes[lowest(present)], (round+1)%perStage == 0
		if clear(sent); last {
			stage.Before = slices.Clone(rows.Learned(node))
		}
		if net.Step(up); last {
			stage.After, stage.Updates = rows.Learned(node), sent.updates()
			if err := watch(stage); err != nil {
				return err
			}
		}
	}
	if ctx.Err() == nil && net.Nodes[lowest(up)].Held(wire.KindHead, 0) == nil {
		return errors.New("training diverged, so no node has a model: lower the learning rate")
	}
	return ctx.Err()
}

func (f Federation) configs() []gossip.Config {
	dealt, configs := f.Layout.Dealt, make([]gossip.Config, len(f.Layout.Names))
	for slot := range configs {
		own := dealt.Set.Train.Pick(dealt.Silos[slot].Train)
		data := examples{readings: own.Readings(dealt.Set.Whole()), targets: own.Targets, held: dealt.Held[slot]}
		for sample := range int64(own.Len()) {
			data.samples = append(data.samples, sample)
		}
		configs[slot] = gossip.Config{
			Self: slot, Graph: f.Layout.Graph, Positions: f.Layout.Positions, Members: topology.Full(len(configs)),
			Method: f.Rows, Data: data, Chunk: wire.MaxItem,
		}
	}
	return configs
}

func lowest(slots topology.Set) int { return slices.Collect(slots.All())[0] }

func leave(net *memnet.Net, slots topology.Set) {
	for slot := range slots.All() {
		net.Crash(slot)
		for _, node := range net.Nodes {
			if node != nil {
				node.LinkDown(slot)
			}
		}
	}
}

func join(net *memnet.Net, slots topology.Set) error {
	if slots.Len() == 0 {
		return nil
	}
	for slot := range slots.All() {
		net.Start(slot)
	}
	return enrol(net, slots)
}

// enrol waits for some nodes to hear of the run, and lets them read their data.
func enrol(net *memnet.Net, slots topology.Set) error {
	net.Tick() // The nodes report their links.
	heard := net.Until(maxTrainingTicks, func() bool {
		return !slices.ContainsFunc(slices.Collect(slots.All()), func(slot int) bool { return net.Nodes[slot].Status().Progress.Training == 0 })
	})
	if !heard {
		return errors.New("the nodes that are present do not reach each other: use a denser --topology")
	}
	net.Step(slots)
	for slot := range slots.All() {
		if progress := net.Nodes[slot].Status().Progress; progress.Failed {
			return errors.New(progress.Warnings[0].Cause + ": lower --nodes, or give more rows")
		}
	}
	return nil
}

// sentShares has, by slot, the chunks of the share that each node last sent.
type sentShares [][]*wire.Share

func (sent sentShares) note(from, _ int, m *wire.Message) *wire.Message {
	if s := m.Share; s != nil && s.Rows > 0 && s.Part == len(sent[from]) {
		sent[from] = append(sent[from], s)
	}
	return m
}

func (sent sentShares) updates() []silo.Update {
	updates := make([]silo.Update, len(sent))
	for slot, chunks := range sent {
		var data bytes.Buffer
		for _, chunk := range chunks {
			data.Write(chunk.Data)
			updates[slot].Rows = int(chunk.Rows)
		}
		_ = updates[slot].Weights.UnmarshalBinary(data.Bytes()) // A node made them.
	}
	return updates
}

// rowsMesh is the answers that each node has for its own test rows.
type rowsMesh struct {
	*Model
	weights  int
	owners   []int
	verdicts []verdict
}

func trainRows(ctx context.Context, m *Model, setup Setup, progress func(float64)) (method, error) {
	dealt := m.layout.Dealt
	federation := Federation{Layout: m.layout, Rows: dealt.Protocol(m.layout.Method, setup.Seed)}
	federation.Rows.Recipe.Epochs, federation.Rows.Recipe.Effort = setup.Epochs, setup.Effort
	var weights []float32
	err := federation.Train(ctx, func(stage Stage) error {
		weights = stage.After
		progress(float64(stage.Number+1) / silo.Stages)
		return nil
	})
	if err != nil {
		return nil, err
	}
	model, err := silo.NewModel(federation.Rows.Recipe, weights)
	if err != nil {
		return nil, err
	}
	readings, width := dealt.Set.Test.Readings(dealt.Set.Whole()), m.task.Outputs()
	m.test = slices.Repeat([]learner.Readings{readings}, len(dealt.Silos))
	r := rowsMesh{Model: m, weights: len(weights), owners: make([]int, len(m.truths)), verdicts: make([]verdict, len(m.truths))}
	for slot, own := range dealt.Silos {
		predictions := model.Predict(readings, own.Test)
		for i, row := range own.Test {
			r.owners[row], r.verdicts[row] = slot, m.verdict(predictions[i*width:][:width])
		}
	}
	return r, nil
}

func (r rowsMesh) parameters(int) int { return r.weights }

// examiner needs no messages: a row is answered if the sink hears the node that holds it.
func (r rowsMesh) examiner() func([]question, *sheet) {
	return func(questions []question, s *sheet) {
		for _, q := range questions {
			s.spend(len(q.rows), 0, 0, 0)
			for _, row := range q.rows {
				var heard []verdict
				if q.draw.Link(0, r.owners[row], topology.Sink) {
					heard = r.verdicts[row : row+1]
				}
				s.enter(r.truths[row], heard, r.verdicts[row])
			}
		}
	}
}
