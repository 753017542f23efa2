// Package lab runs whole meshes in one process: Train trains one, Model.Score
// scores it under faults, Run does both over several seeds, and Paper repeats the
// study of "Fault-Tolerant Vertical Federated Learning on Dynamic Networks".
//
// It owns the measuring and none of the methods, which run here as they do in a daemon.
// It opens no socket. The same seed gives the same bits on any number of cores.
package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"patchwork/dataset"
	"patchwork/gossip/lockstep"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

// Ideas names the parts of relay's training that Setup.Without can leave out.
var Ideas = []string{"labels", "rebuild", "flags", "masks"}

// Setup describes one mesh and its training. Zero fields mean the defaults of `patchwork init` and `train`.
type Setup struct {
	Method   manifest.Method `json:"method"`
	Nodes    int             `json:"nodes,omitempty"`
	Topology string          `json:"topology,omitempty"`
	Edges    [][2]string     `json:"edges,omitempty"` // instead of Topology
	Epochs   int             `json:"epochs,omitempty"`
	Effort   float64         `json:"effort,omitempty"`  // multiplies the training
	Without  []string        `json:"without,omitempty"` // some of Ideas
	Seed     uint64          `json:"seed"`
	// Rule, if set, is a gossip rule of the caller's own, used instead of Method.Rule.
	Rule lockstep.Rule `json:"-"`
}

// Model is a trained mesh, with the test rows that it is scored on.
type Model struct {
	layout *kit.Layout
	task   learner.Task
	seed   uint64
	test   []learner.Readings // by slot
	truths []float32
	rows   []int   // the test rows whose truth is known
	usual  float32 // the mean training target: the best guess at a value without any reading
	method method
}

// method is a trained way from readings to answers.
type method interface {
	parameters(slot int) int
	// examiner returns a function that enters the answers to some questions on a
	// sheet. It has buffers of its own, so that each core can have one.
	examiner() func(questions []question, s *sheet)
}

// question is some test rows that go through the mesh together, under one draw of faults.
type question struct {
	rows     []int
	draw     topology.Draw
	flickers bool // whether the draw's links change from round to round
}

// lay checks the setup against the data and works out its mesh.
func (s Setup) lay(set *dataset.Set) (*kit.Layout, error) {
	layout, err := kit.Plan{Nodes: s.Nodes, Topology: s.Topology, Edges: s.Edges, Method: s.Method, Seed: s.Seed}.Lay(set)
	if err != nil {
		return nil, err
	}
	for _, idea := range s.Without {
		if !slices.Contains(Ideas, idea) {
			return nil, fmt.Errorf("unknown --without %q: use some of %s", idea, strings.Join(Ideas, ", "))
		}
	}
	switch {
	case !layout.Method.Traits().SharedHead && len(s.Without) > 0:
		return nil, errors.New("--without does not apply here: leave it out, or use --method relay")
	case slices.Contains(s.Without, "labels") && slices.Contains(s.Without, "rebuild"):
		return nil, errors.New("without both labels and rebuild an encoder has nothing to learn: keep one")
	case s.Rule != nil && layout.Method.Gossip == 0:
		return nil, errors.New("a gossip rule needs rounds to run in: set Method.Gossip")
	}
	return layout, s.order().Validate()
}

func (s Setup) order() wire.Order { return wire.Order{Run: 1, Epochs: s.Epochs, Effort: s.Effort} }

// Train trains a mesh on the set's training rows, on all cores. It calls progress,
// if not nil, with the share of the work that is done.
func Train(ctx context.Context, set *dataset.Set, setup Setup, progress func(share float64)) (*Model, error) {
	layout, err := setup.lay(set)
	if err != nil {
		return nil, err
	}
	if progress == nil {
		progress = func(float64) {}
	}
	if layout.Dealt != nil {
		set = layout.Dealt.Set
	}
	m := &Model{layout: layout, task: set.Scene.Target.Task(), seed: setup.Seed, truths: set.Test.Targets}
	m.rows, _ = learner.Labelled(set.Test.Targets, nil)
	known, _ := learner.Labelled(set.Train.Targets, nil)
	if len(m.rows) == 0 || len(known) == 0 {
		return nil, errors.New("the lab needs labelled rows both to train on and to test on: give more data, or --test")
	}
	var sum float64
	for _, row := range known {
		sum += float64(set.Train.Targets[row])
	}
	m.usual = float32(sum / float64(len(known)))
	if layout.Dealt != nil {
		m.method, err = trainRows(ctx, m, setup, progress)
		return m, err
	}

	shared := examples{targets: set.Train.Targets, held: kit.Held(layout.Method, set.Scene, set.Train.Targets)}
	for sample := range int64(set.Train.Len()) {
		shared.samples = append(shared.samples, sample)
	}
	data := slices.Repeat([]examples{shared}, len(layout.Views))
	for slot, view := range layout.Views {
		data[slot].readings, m.test = set.Train.Readings(view), append(m.test, set.Test.Readings(view))
	}
	switch protocol := kit.FeatureProtocol(layout.Method, set.Scene, len(data), setup.Seed).(type) {
	case relay.Method:
		m.method, err = trainRelay(ctx, m, protocol, setup, data, progress)
	case lockstep.Method:
		m.method, err = trainLockstep(ctx, m, protocol.Plan, setup, data, progress)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// examples is one node's training data. A sample is its row.
type examples struct {
	readings learner.Readings
	samples  []int64
	targets  []float32
	held     []bool
}

func (e examples) Examples() ([]int64, learner.Readings, error) { return e.samples, e.readings, nil }

func (e examples) Labels(samples []int64) (targets []float32, held []bool, err error) {
	targets, held = make([]float32, len(samples)), make([]bool, len(samples))
	for i, sample := range samples {
		targets[i], held[i] = e.targets[sample], e.held[sample]
	}
	return targets, held, nil
}
