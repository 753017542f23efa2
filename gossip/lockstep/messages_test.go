package lockstep_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"patchwork/gossip"
	"patchwork/gossip/lockstep"
	"patchwork/gossip/memnet"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

const (
	nodes, width = 6, 2
	rows         = 400
	maxTicks     = 20_000
)

// world is a mesh on the in-memory network, every message of which has been through the wire format.
type world struct {
	*memnet.Net
	t        *testing.T
	plan     lockstep.Plan
	readings []learner.Readings
	targets  []float32
	held     []bool
	spans    int
}

type examples struct {
	*world
	slot int
}

func (e examples) Examples() (samples []int64, readings learner.Readings, err error) {
	for row := range int64(rows) {
		samples = append(samples, row)
	}
	return samples, e.readings[e.slot], nil
}

func (e examples) Labels([]int64) ([]float32, []bool, error) { return e.targets, e.held, nil }

// newWorld makes a 2x3 grid whose nodes each see the target through noise of their own.
func newWorld(t *testing.T, plan lockstep.Plan, weather memnet.Weather) *world {
	w := &world{t: t, plan: plan, readings: make([]learner.Readings, nodes)}
	w.plan.Graph, w.plan.Positions, _ = topology.Build("grid", nodes, 1)
	rng := rand.New(rand.NewPCG(1, 2))
	for row := range rows {
		w.targets, w.held = append(w.targets, float32(rng.IntN(2))), append(w.held, row%5 == 0)
		for slot := range w.readings {
			w.readings[slot].Width = width
			for range width {
				w.readings[slot].Values = append(w.readings[slot].Values, 3*w.targets[row]+float32(rng.NormFloat64()))
			}
		}
	}
	configs := make([]gossip.Config, nodes)
	membership := gossip.Membership{Graph: w.plan.Graph, Positions: w.plan.Positions, Members: topology.Full(nodes)}
	for slot := range configs {
		configs[slot] = gossip.Config{
			Self: slot, Membership: membership, Method: lockstep.Method{Plan: plan}, Data: examples{w, slot},
		}
	}
	weather.Tamper = func(_, _ int, m *wire.Message) *wire.Message {
		decoded, _, err := wire.DecodeFirst(wire.Marshal(m))
		if err != nil {
			t.Error(err)
		}
		return decoded
	}
	w.Net = memnet.New(configs, weather, 1)
	return w
}

func (w *world) all(is func(*gossip.Node) bool) bool {
	return !slices.ContainsFunc(w.Nodes, func(n *gossip.Node) bool { return n != nil && !is(n) })
}

func (w *world) await(what string, done func() bool) (ticks int) {
	w.t.Helper()
	if !w.Until(maxTicks, func() bool { ticks++; return done() }) {
		w.t.Fatalf("gave up waiting until %s", what)
	}
	return ticks - 1
}

func (w *world) order(run uint64) {
	w.t.Helper()
	if err := w.Nodes[0].Train(wire.Order{Run: run}); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) awaitRun(run uint64) (ticks int) {
	w.t.Helper()
	return w.await("all are trained", func() bool {
		return w.all(func(n *gossip.Node) bool { return n.Status().Progress.Run == run })
	})
}

func (w *world) awaitShare(share float64) {
	w.t.Helper()
	w.await("training is under way", func() bool { return w.Nodes[0].Status().Progress.Done >= share })
}

// play gives all rows to the running nodes but those skipped, and returns every slot's answers.
func (w *world) play(fault *topology.Fault, skipped ...int) (answers []wire.Answers, span wire.Span, ticks int) {
	w.t.Helper()
	w.spans++
	span = wire.Span{First: int64(w.spans) * rows, Count: rows}
	for slot, node := range w.Nodes {
		if node != nil && !slices.Contains(skipped, slot) {
			node.Play(gossip.Play{Span: span, Readings: w.readings[slot], Fault: fault})
		}
	}
	settled := func(n *gossip.Node) bool { return n.Settled(span) }
	ticks = w.await("the span settles", func() bool { return w.all(settled) })
	for _, store := range w.Stores {
		record, _ := store.Record(span)
		answers = append(answers, record.Answers)
	}
	return answers, span, ticks
}

func (w *world) expectAccurate(answers []wire.Answers, slots ...int) {
	w.t.Helper()
	for _, slot := range slots {
		right := 0
		for row := range len(answers[slot].Outputs) / 2 {
			if answers[slot].Outputs[2*row+int(w.targets[row])] > .5 {
				right++
			}
		}
		if right < rows*9/10 {
			w.t.Errorf("node %d has %d of %d right", slot, right, rows)
		}
	}
}

// expectLabsAnswers holds the nodes' answers to those of the lab, bit for bit.
func (w *world) expectLabsAnswers(answers []wire.Answers, draw topology.Draw) {
	w.t.Helper()
	mesh, err := lockstep.TrainModel(w.t.Context(), w.plan, w.readings, w.targets, w.held, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	all := make([]int, rows)
	for row := range all {
		all[row] = row
	}
	mesh.Predict(w.readings, all, draw)
	for slot := range nodes {
		var want learner.Matrix
		want.Transpose(mesh.Answer(slot))
		if !slices.Equal(answers[slot].Outputs, want.Data) {
			w.t.Errorf("node %d answers otherwise by messages than in one process", slot)
		}
	}
}

var twoClasses = learner.Task{Classes: 2}

func TestMessagesGiveTheLabsAnswers(t *testing.T) {
	for i, plan := range []lockstep.Plan{
		{Method: lockstep.VFL, Task: twoClasses},
		{Method: lockstep.MVFL, Task: twoClasses, Gossip: 4},
		{Method: lockstep.MVFL, Gossip: 1},
		{
			Method: lockstep.DMVFL, Depth: 2, Task: twoClasses, Gossip: 2, Rule: lockstep.Unnormalised,
			Fault: topology.Fault{Kind: "device", Rate: .2},
		},
		{Method: lockstep.MAGS, Task: twoClasses, Gossip: 4, Fault: topology.Fault{Kind: "link", Rate: .3}},
	} {
		t.Run(fmt.Sprint(plan.Method, i), func(t *testing.T) {
			plan.Epochs, plan.Seed = 3, 7
			w := newWorld(t, plan, memnet.Weather{Delay: i % 3, Duplicate: .1})
			w.order(1)
			w.awaitRun(1)
			answers, _, _ := w.play(nil)
			w.expectLabsAnswers(answers, topology.Draw{})

			fault := topology.Fault{Kind: "link", Rate: .5, Seed: 3}
			answers, span, _ := w.play(&fault)
			w.expectLabsAnswers(answers, fault.Draw(span.First, w.plan.Positions))
		})
	}
}

var gossiping = lockstep.Plan{Method: lockstep.MVFL, Task: twoClasses, Gossip: 1, Epochs: 20}

func trained(t *testing.T) *world {
	w := newWorld(t, gossiping, memnet.Weather{})
	w.order(1)
	w.awaitRun(1)
	return w
}

func TestAnAnswerNamesWhoHadASay(t *testing.T) {
	answers, _, _ := trained(t).play(nil)
	if got, want := answers[0].HeardAt(0), topology.SetOf(0, 1, 2, 3, 4); !got.Equal(want) {
		t.Errorf("a corner heard %v, want those within two hops, %v", got, want)
	}
}

func TestTheKnownDeadCostNothingAndTheSilentOneDeadline(t *testing.T) {
	w := trained(t)
	answers, span, ticks := w.play(nil, 4)
	if ticks < 50 || ticks > 60 {
		t.Errorf("a node that never played held the span for %d ticks, want one deadline", ticks)
	}
	outage := topology.Fault{Kind: "trace", Trace: []topology.Outage{{Node: 4, Last: math.MaxInt64}}}
	down := outage.Draw(span.First, nil)
	w.expectLabsAnswers(answers, down)

	w.Crash(4)
	_, _, ticks = w.play(nil)
	if ticks > 50 {
		t.Errorf("a crash held the span for %d ticks, want no more than it takes to notice a death", ticks)
	}
	answers, _, ticks = w.play(nil)
	if ticks > 0 {
		t.Errorf("a known death held the span for %d ticks", ticks)
	}
	w.expectLabsAnswers(answers, down)
}

func TestAnUntrainedNodeSaysSoAndHoldsNobodyUp(t *testing.T) {
	answers, _, ticks := newWorld(t, gossiping, memnet.Weather{}).play(nil)
	if ticks > 0 || answers[0].Model != (wire.Hash{}) || len(answers[0].Outputs) > 0 {
		t.Errorf("got %+v after %d ticks", answers[0], ticks)
	}
}

func TestTrainingOutlivesADeathInMidBatch(t *testing.T) {
	w := newWorld(t, gossiping, memnet.Weather{Delay: 1})
	w.order(1)
	w.awaitShare(.3)
	w.Crash(1)
	w.awaitRun(1)
	answers, _, _ := w.play(nil)
	w.expectAccurate(answers, 0, 2, 3, 4, 5)
}

func TestARestartedNodeCatchesUp(t *testing.T) {
	for _, away := range []int{0, 10, 100} {
		w := newWorld(t, gossiping, memnet.Weather{Delay: 1})
		w.order(1)
		w.awaitShare(.2)
		w.Crash(4)
		for range away {
			w.Tick()
		}
		w.Start(4)
		w.awaitRun(1)
		for slot, node := range w.Nodes {
			if covers := node.Status().Progress.Covers; covers.Len() != nodes {
				t.Errorf("away for %d ticks: node %d finished with %v", away, slot, covers)
			}
		}
		answers, _, _ := w.play(nil)
		w.expectAccurate(answers, 0, 1, 2, 3, 4, 5)
	}
}

func TestLostFramesAreSentAgainAndChangeNoBit(t *testing.T) {
	plan := gossiping
	plan.Epochs = 4
	w := newWorld(t, plan, memnet.Weather{})
	rng := rand.New(rand.NewPCG(3, 3))
	w.Tamper = func(_, _ int, m *wire.Message) *wire.Message {
		if m.Frame != nil && rng.Float64() < .03 {
			return nil
		}
		return m
	}
	w.order(1)
	w.awaitRun(1)
	w.Tamper = nil
	answers, _, _ := w.play(nil)
	w.expectLabsAnswers(answers, topology.Draw{})
}

func TestOneNeighbourCannotMakeOthersSkipTraining(t *testing.T) {
	const liar, lastStep = 1, 20*7 - 1 // An epoch here has seven steps.
	w := newWorld(t, gossiping, memnet.Weather{})
	trained := map[[2]int]bool{}
	w.Tamper = func(from, _ int, m *wire.Message) *wire.Message {
		if m.Frame == nil || m.Frame.Signal != wire.Offer {
			return m
		}
		trained[[2]int{from, m.Frame.Step}] = true
		if from != liar {
			return m
		}
		lie := *m.Frame
		lie.Step = lastStep
		return &wire.Message{Frame: &lie}
	}
	w.order(1)
	w.awaitRun(1)
	for slot := range nodes {
		for step := range lastStep + 1 {
			if slot != liar && !trained[[2]int{slot, step}] {
				t.Fatalf("node %d skipped step %d", slot, step)
			}
		}
	}
}

// Node 2 restarts with one live neighbour, whose word is not enough to skip steps on.
func TestANeighbourWaitsForANodeThatWorksThroughWhatItMissed(t *testing.T) {
	w := newWorld(t, gossiping, memnet.Weather{Delay: 1})
	w.Crash(5)
	w.order(1)
	w.awaitShare(.4)
	w.Crash(2)
	w.Start(2)
	w.awaitRun(1)
	if covers := w.Nodes[0].Status().Progress.Covers; !covers.Has(2) {
		t.Errorf("the run ended with %v", covers)
	}
	answers, _, _ := w.play(nil)
	w.expectAccurate(answers, 0, 1, 2, 3, 4)
}

func TestASlowRadioChangesNoBit(t *testing.T) {
	plan := gossiping
	plan.Epochs = 1
	// A span's frames take over a minute to leave a node.
	w := newWorld(t, plan, memnet.Weather{Rate: 5_000 / 8, Latency: 5, Wired: topology.SetOf(0, 1, 3)})
	w.order(1)
	w.awaitRun(1)
	answers, _, _ := w.play(nil)
	w.expectLabsAnswers(answers, topology.Draw{})
}

// The new manifest adds a slot, which changes the shapes of the nets that a new run would have. Node 4 then restarts.
func TestARunOutlivesANewManifestAndARestartUnderIt(t *testing.T) {
	w := newWorld(t, gossiping, memnet.Weather{Delay: 1})
	w.order(1)
	w.awaitShare(.3)
	graph, err := topology.FromEdges(nodes+1, w.plan.Graph.Edges())
	if err != nil {
		t.Fatal(err)
	}
	membership := gossip.Membership{Graph: graph, Positions: topology.GridPoints(len(graph))}
	membership.Members = topology.Full(len(graph))
	for slot := range nodes {
		w.Reconfigure(slot, membership)
	}
	w.Crash(4)
	w.Start(4)
	w.Tick()
	if progress := w.Nodes[0].Status().Progress; progress.Done < .3 {
		t.Errorf("the new manifest set the run back to %+v", progress)
	}
	w.awaitRun(1)
	answers, _, _ := w.play(nil)
	if !answers[1].HeardAt(0).Has(4) {
		t.Errorf("node 1 heard %v", answers[1].HeardAt(0))
	}
	w.expectAccurate(answers, 0, 1, 2, 3, 4, 5)
}

// Each schedule crashes, restarts, wipes and cuts off nodes at random during a run, over a network that loses and
// reorders messages. When the faults end, every node must finish. A second run must then give every node good answers.
func TestRandomFaultsNeverStopARun(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, gossiping, memnet.Weather{Delay: 1, Drop: .002, Duplicate: .02})
			w.order(1)
			w.awaitShare(.05)
			rng := rand.New(rand.NewPCG(seed, 0))
			for range 8 {
				switch slot := 1 + rng.IntN(nodes-1); rng.IntN(4) {
				case 0:
					w.Crash(slot)
				case 1:
					w.Wipe(slot)
				case 2:
					w.Cut = func(from, to int) bool { return from == slot || to == slot }
				default:
					w.Cut = nil
					for slot := range nodes {
						w.Start(slot)
					}
				}
				for range rng.IntN(80) {
					w.Tick()
				}
			}
			w.Cut = nil
			for slot := range nodes {
				w.Start(slot)
			}
			w.awaitRun(1)

			w.Weather = memnet.Weather{}
			w.await("all links are up", func() bool {
				return w.all(func(n *gossip.Node) bool { return n.Status().Island.Len() == nodes })
			})
			w.order(2)
			w.awaitRun(2)
			answers, _, _ := w.play(nil)
			w.expectAccurate(answers, 0, 1, 2, 3, 4, 5)
		})
	}
}

func TestModelsOutliveRestartsAndDevices(t *testing.T) {
	w := trained(t)
	for slot := range nodes {
		w.Crash(slot)
	}
	w.Wipe(2)
	for slot := range nodes {
		w.Start(slot)
	}
	w.awaitRun(1)
	answers, _, _ := w.play(nil)
	w.expectLabsAnswers(answers, topology.Draw{})
}

func TestANodeThatMissedTheRunIsNotMisread(t *testing.T) {
	w := newWorld(t, gossiping, memnet.Weather{})
	w.Crash(5)
	w.order(1)
	w.awaitRun(1)
	w.Start(5)
	w.awaitRun(1)
	if answers, _, _ := w.play(nil); answers[4].HeardAt(0).Has(5) || answers[5].HeardAt(0).Len() != 1 {
		t.Errorf("nodes that never trained together heard %v and %v", answers[4].HeardAt(0), answers[5].HeardAt(0))
	}
	w.order(2)
	w.awaitRun(2)
	if answers, _, _ := w.play(nil); !answers[4].HeardAt(0).Has(5) {
		t.Error("the next run did not bring the node in")
	}
}

func TestGarbageFramesCountAsMissing(t *testing.T) {
	w := trained(t)
	for _, spoil := range []func(*wire.Frame){
		func(f *wire.Frame) { f.Data = f.Data[1:] },
		func(f *wire.Frame) { f.Data = slices.Repeat([]float32{float32(math.NaN())}, len(f.Data)) },
		func(f *wire.Frame) { f.Heard = topology.SetOf(900) },
		func(f *wire.Frame) { f.Stage = -1 },
		func(f *wire.Frame) { f.Lineage = wire.Hash{1} },
	} {
		w.Tamper = func(from, _ int, m *wire.Message) *wire.Message {
			if from != 1 || m.Frame == nil {
				return m
			}
			frame := *m.Frame
			spoil(&frame)
			return &wire.Message{Frame: &frame}
		}
		answers, _, _ := w.play(nil)
		if heard := answers[0].HeardAt(0); !heard.Equal(topology.SetOf(0, 3, 4)) || !learner.Sane(answers[0].Outputs) {
			t.Errorf("node 0 heard %v", heard)
		}
	}
}
