package lab

import (
	"context"
	"errors"
	"slices"

	"patchwork/gossip/memnet"
	"patchwork/gossip/rows"
	"patchwork/gossip/wire"
	"patchwork/learner/silo"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

// Federation is a mesh split by rows. It takes the daemons' own nodes through a run on the in-memory network, one round
// at a time. A run has [silo.Stages] stages, each of one or more rounds.
type Federation struct {
	Layout *kit.Layout
	Rows   rows.Method
	// Present returns the nodes that are up in a stage, counted from 0. Nil means that all are always up.
	Present func(stage int) topology.Set
}

// Stage describes the last round of a stage.
type Stage struct {
	Number int
	// Before and After are the weights of the first node that is present, on either side of the round.
	Before, After []float32
	// Updates has, by slot, what each node offered its neighbours in that round.
	Updates []silo.Update
}

// Train runs the federation, and calls watch after each stage. The last stage's After is the finished model.
func (f Federation) Train(ctx context.Context, watch func(Stage) error) error {
	all := topology.Full(len(f.Layout.Names))
	if f.Present == nil {
		f.Present = func(int) topology.Set { return all }
	}
	net, up := newNet(f.Layout, f.Rows, f.data(), f.Rows.Recipe.Seed), f.Present(0)
	leave(net, all.Minus(up))
	if err := net.Nodes[lowest(up)].Train(wire.Order{Run: 1}); err != nil {
		return err
	}
	if err := join(net, up); err != nil {
		return err
	}
	rounds := f.Rows.Recipe.Rounds()
	perStage := rounds / silo.Stages
	for round := 0; round < rounds && ctx.Err() == nil; round++ {
		present := f.Present(round / perStage)
		leave(net, up.Minus(present))
		// A node takes over the others' weights from one round's shares, so it comes up a round early.
		up = present.Union(f.Present(min(round+1, rounds-1) / perStage))
		if err := join(net, up.Minus(present)); err != nil {
			return err
		}
		if (round+1)%perStage != 0 {
			net.Step(up)
			continue
		}
		if err := watch(endStage(net, round/perStage, up, lowest(present))); err != nil {
			return err
		}
	}
	if ctx.Err() == nil && net.Nodes[lowest(up)].Status().Progress.Run == 0 {
		return errors.New("training diverged, so no node has a model: lower the learning rate")
	}
	return ctx.Err()
}

// endStage runs the last round of a stage on the nodes that are up, and describes it as one of them sees it.
func endStage(net *memnet.Net, number int, up topology.Set, observer int) Stage {
	stage := Stage{Number: number, Updates: make([]silo.Update, len(net.Nodes))}
	stage.Before = slices.Clone(rows.Learned(net.Nodes[observer]))
	net.Step(up)
	stage.After = rows.Learned(net.Nodes[observer])
	for slot := range up.All() {
		stage.Updates[slot] = rows.Offered(net.Nodes[slot], len(stage.Before))
	}
	return stage
}

// data returns each node's training rows.
func (f Federation) data() []examples {
	dealt := f.Layout.Dealt
	data := make([]examples, len(dealt.Silos))
	for slot := range data {
		own := dealt.Set.Train.Pick(dealt.Silos[slot].Train)
		data[slot] = newExamples(own.Targets, dealt.Held[slot])
		data[slot].readings = own.Readings(dealt.Set.Whole())
	}
	return data
}

func lowest(slots topology.Set) int { return slices.Collect(slots.All())[0] }

// leave stops some nodes, and tells the others at once.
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

// join starts those of some nodes that are down, waits for them all to hear of the run, and lets them read their data.
func join(net *memnet.Net, slots topology.Set) error {
	if slots.Len() == 0 {
		return nil
	}
	for slot := range slots.All() {
		net.Start(slot)
	}
	net.Tick() // The nodes report their links.
	unaware := func(slot int) bool { return net.Nodes[slot].Status().Progress.Training == 0 }
	if !net.Until(maxIdleTicks, func() bool { return !slices.ContainsFunc(slices.Collect(slots.All()), unaware) }) {
		return errors.New("the nodes that are present do not reach each other: use a denser `topology`")
	}
	net.Step(slots)
	for slot := range slots.All() {
		if progress := net.Nodes[slot].Status().Progress; progress.Failed {
			return errors.New(progress.Warnings[0].Cause + ": lower `nodes`, or give more rows")
		}
	}
	return nil
}
