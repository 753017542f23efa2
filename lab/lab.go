// Package lab measures whole meshes in one process. [Train] trains one, [Model.Score] scores it under faults, [Run]
// does both for several seeds, and [Paper] repeats the study in "Fault-Tolerant Vertical Federated Learning on Dynamic
// Networks".
//
// It implements no method: each runs here through the code that a daemon uses. It opens no socket. The same seed gives
// the same bits on any number of cores.
package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"patchwork/dataset"
	"patchwork/gossip"
	"patchwork/gossip/lockstep"
	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/rows"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

// Ideas names the parts of relay's training that [Setup] can leave out.
var Ideas = []string{"labels", "rebuild", "flags", "masks"}

// Setup describes one mesh and its training. A zero field means the default of `patchwork init` and `patchwork train`.
type Setup struct {
	Method   manifest.Method `json:"method"`
	Nodes    int             `json:"nodes,omitempty"`
	Topology string          `json:"topology,omitempty"`
	Edges    [][2]string     `json:"edges,omitempty"` // instead of Topology
	Epochs   int             `json:"epochs,omitempty"`
	Effort   float64         `json:"effort,omitempty"`  // multiplies the training
	Without  []string        `json:"without,omitempty"` // some of Ideas
	Seed     uint64          `json:"seed"`
	// Rule, if set, is a gossip rule of the caller's own. It replaces Method.Rule.
	Rule lockstep.Rule `json:"-"`
}

// lay checks the setup against the data and works out its mesh.
func (s Setup) lay(set *dataset.Set) (*kit.Layout, error) {
	plan := kit.Plan{Nodes: s.Nodes, Topology: s.Topology, Edges: s.Edges, Method: s.Method, Seed: s.Seed}
	layout, err := plan.Lay(set)
	if err != nil {
		return nil, err
	}
	if err := among("without", s.Without, Ideas); err != nil {
		return nil, err
	}
	switch {
	case set.Scene.Forecast != nil && len(s.Without) > 0:
		return nil, errors.New("`without` does not apply with `predict`: leave it out")
	case !layout.Method.Traits().SharedHead && len(s.Without) > 0:
		return nil, errors.New("`without` does not apply here: leave it out, or use `method relay`")
	case slices.Contains(s.Without, "labels") && slices.Contains(s.Without, "rebuild"):
		return nil, errors.New("without both labels and rebuild an encoder has nothing to learn: keep one")
	case s.Rule != nil && layout.Method.Gossip == 0:
		return nil, errors.New("a gossip rule needs rounds to run in: set Method.Gossip")
	}
	return layout, s.order().Validate()
}

func (s Setup) order() wire.Order { return wire.Order{Run: 1, Epochs: s.Epochs, Effort: s.Effort} }

// Model is a trained mesh, with the test rows that it is scored on.
type Model struct {
	layout *kit.Layout
	task   learner.Task
	seed   uint64
	// test has each node's readings of the test rows, and truths their targets. rows lists those whose target is known.
	test   []learner.Readings
	truths []float32
	rows   []int
	// baseline is the best guess without any reading.
	baseline float32
	scorer   scorer
	// forecaster takes the place of all these in a mesh that predicts its own sensors.
	forecaster *forecaster
}

// scorer is a trained method, as far as scoring needs it.
type scorer interface {
	// parameters returns the number of weights that a node holds.
	parameters(slot int) int
	// rowsAtOnce returns how many rows cost about as much to answer as one.
	rowsAtOnce() int
	// worker returns a function that answers some batches and enters the results in a ledger. The function has buffers
	// of its own, so that each core can have one.
	worker() func(batches []batch, l *ledger)
}

// training is what a method is trained from.
type training struct {
	setup Setup
	// data goes by slot. It is nil for a split by rows, whose layout has dealt the data.
	data     []examples
	progress func(share float64)
}

// Train trains a mesh on the set's training rows, on all cores. Unless progress is nil, it is called with the share of
// the work that is done.
func Train(ctx context.Context, set *dataset.Set, setup Setup, progress func(share float64)) (*Model, error) {
	layout, err := setup.lay(set)
	if err != nil {
		return nil, err
	}
	set = layout.Set(set)
	if progress == nil {
		progress = func(float64) {}
	}
	if set.Scene.Forecast != nil {
		return trainForecaster(ctx, set, layout, training{setup: setup, progress: progress})
	}
	m := &Model{layout: layout, task: set.Scene.Target.Task(), seed: setup.Seed, truths: set.Test.Targets}
	m.rows, _ = learner.Labelled(set.Test.Targets, nil)
	labelled, _ := learner.Labelled(set.Train.Targets, nil)
	if len(m.rows) == 0 || len(labelled) == 0 {
		return nil, errors.New("the lab needs labelled rows both to train on and to test on: give more data, or `test`")
	}
	m.baseline = m.task.Baseline(set.Train.Targets)

	t := training{setup: setup, progress: progress}
	var method gossip.Method
	if layout.Dealt != nil {
		method = layout.Dealt.Protocol(layout.Method, setup.Seed)
		m.test = slices.Repeat([]learner.Readings{set.Test.Readings(set.Whole())}, len(layout.Names))
	} else {
		method = kit.FeatureProtocol(layout.Method, set.Scene, nil, len(layout.Views), setup.Seed)
		own := newExamples(set.Train.Targets, kit.Held(layout.Method, set.Scene, set.Train.Targets))
		for _, view := range layout.Views {
			train, test := set.Examples(view)
			own.readings = train
			t.data, m.test = append(t.data, own), append(m.test, test)
		}
	}
	m.scorer, err = trainScorer(ctx, m, method, t)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// trainScorer is the one place where the lab asks which method it has.
func trainScorer(ctx context.Context, m *Model, method gossip.Method, t training) (scorer, error) {
	switch method := method.(type) {
	case relay.Method:
		return trainRelay(ctx, m, method, t)
	case lockstep.Method:
		return trainLockstep(ctx, m, method.Plan, t)
	case rows.Method:
		return trainRows(ctx, m, method, t)
	}
	return nil, fmt.Errorf("the lab cannot score a %T", method)
}

// newNet starts a node for each slot on a faultless in-memory network, whose long jobs wait for [memnet.Net.Step].
func newNet(layout *kit.Layout, method gossip.Method, data []examples, seed uint64) *memnet.Net {
	configs := make([]gossip.Config, len(data))
	membership := gossip.Membership{Graph: layout.Graph, Positions: layout.Positions, Members: topology.Full(len(data))}
	for slot := range configs {
		configs[slot] = gossip.Config{
			Self:       slot,
			Membership: membership,
			Method:     method,
			Data:       data[slot],
			// An item that travels in one chunk is shared and not copied, so hundreds of nodes fit in memory.
			Chunk: wire.MaxItem,
		}
	}
	net := memnet.New(configs, memnet.Weather{}, seed)
	net.Stepped = true
	return net
}

// examples is one node's training data, as a [gossip.Data]. A sample's number is its row.
type examples struct {
	readings learner.Readings
	samples  []int64
	targets  []float32
	held     []bool
}

// newExamples returns examples that lack only their readings.
func newExamples(targets []float32, held []bool) examples {
	e := examples{samples: make([]int64, len(targets)), targets: targets, held: held}
	for row := range e.samples {
		e.samples[row] = int64(row)
	}
	return e
}

func (e examples) Examples() ([]int64, learner.Readings, error) { return e.samples, e.readings, nil }

func (e examples) Labels(samples []int64) (targets []float32, held []bool, err error) {
	targets, held = make([]float32, len(samples)), make([]bool, len(samples))
	for i, sample := range samples {
		targets[i], held[i] = e.targets[sample], e.held[sample]
	}
	return targets, held, nil
}
