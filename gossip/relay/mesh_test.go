package relay_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"patchwork/gossip"
	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

const (
	second = int(time.Second / gossip.TickPeriod)
	// timeLimit bounds every wait, in simulated time.
	timeLimit = 300 * second

	classes, columns, latent = 3, 3, 2
	trainingRows             = 200
	// firstTest is a sample after any that a node trains on.
	firstTest = 10_000
)

// The scene shows one of three classes. Each sensor has a noisy column for each,
// so that one alone is right about three times in four, and six nearly always.
func class(sample int64) int { return rand.New(rand.NewPCG(uint64(sample), 1)).IntN(classes) }

func readings(slot int, first int64, count int) learner.Readings {
	r := learner.Readings{Width: columns}
	for sample := first; sample < first+int64(count); sample++ {
		rng := rand.New(rand.NewPCG(uint64(sample), uint64(2+slot)))
		for column := range columns {
			value := 0.6 * rng.NormFloat64()
			if column == (class(sample)+slot)%columns {
				value++
			}
			r.Values = append(r.Values, float32(value))
		}
	}
	return r
}

// notebook is a node's training data.
type notebook struct {
	slot, rows int
	// mislabel shifts the labels of the rows that are not held out.
	mislabel int
	// novel rows follow the others. None is held out, and they show something new.
	novel int
	// noise is added to the readings of a weak sensor.
	noise float64
}

func (d *notebook) Examples() ([]int64, learner.Readings, error) {
	samples := make([]int64, d.rows+d.novel)
	for i := range samples {
		samples[i] = int64(i)
	}
	r := readings(d.slot, 0, d.rows)
	rng := rand.New(rand.NewPCG(uint64(d.slot), 0))
	for i := range r.Values {
		r.Values[i] += float32(d.noise * rng.NormFloat64())
	}
	r.Values = append(r.Values, slices.Repeat(novelReading, d.novel)...)
	return samples, r, nil
}

var novelReading = []float32{-1, 2.5, -1}

func (d *notebook) Labels(samples []int64) (targets []float32, held []bool, err error) {
	for _, sample := range samples {
		if d.novel > 0 && sample >= int64(d.rows) {
			targets, held = append(targets, 0), append(held, false)
			continue
		}
		label := class(sample)
		if sample%5 != 0 {
			label = (label + d.mislabel) % classes
		}
		targets, held = append(targets, float32(label)), append(held, sample%5 == 0)
	}
	return targets, held, nil
}

// mesh is a few relay nodes on memnet, with the verbs that the stories need.
type mesh struct {
	*memnet.Net
	t     testing.TB
	graph topology.Graph
	data  []*notebook
	// next is the first sample that has not been played.
	next int64
}

func meshConfigs(t testing.TB, kind string, nodes int) []gossip.Config {
	graph, positions, err := topology.Build(kind, nodes, 1)
	if err != nil {
		t.Fatal(err)
	}
	recipe := learner.Recipe{
		Task: learner.Task{Classes: classes}, Nodes: nodes, Latent: latent, Hidden: 16, Epochs: 400, Seed: 1,
	}
	configs := make([]gossip.Config, nodes)
	for slot := range configs {
		configs[slot] = gossip.Config{
			Self:       slot,
			Membership: gossip.Membership{Graph: graph, Positions: positions, Members: topology.Full(nodes)},

			Method: relay.Method{Recipe: recipe, Trainers: 4}, Data: &notebook{slot: slot, rows: trainingRows},
			Chunk: 1 << 10, // so that even these small items take several chunks
		}
	}
	return configs
}

// newMesh returns a mesh whose nodes have met, with no weather.
func newMesh(t testing.TB, kind string, nodes int, seed uint64) *mesh {
	configs := meshConfigs(t, kind, nodes)
	m := &mesh{Net: memnet.New(configs, memnet.Weather{}, seed), t: t, graph: configs[0].Graph, next: firstTest}
	for _, config := range configs {
		m.data = append(m.data, config.Data.(*notebook))
	}
	m.wait(3 * second)
	return m
}

// newGrid numbers its nodes row by row: six make two rows of three, and nine three.
func newGrid(t testing.TB, nodes int) *mesh { return newMesh(t, "grid", nodes, 1) }

func (m *mesh) all() topology.Set { return topology.Full(len(m.Nodes)) }

// running returns the nodes that are neither down nor frozen.
func (m *mesh) running() (running topology.Set) {
	for slot, node := range m.Nodes {
		if node != nil && !m.Frozen.Has(slot) {
			running.Add(slot)
		}
	}
	return running
}

func (m *mesh) wait(ticks int) {
	for range ticks {
		m.Tick()
	}
}

// await returns the ticks that it took for a condition to hold.
func (m *mesh) await(what string, holds func() bool) (took int) {
	m.t.Helper()
	if !m.Until(timeLimit, func() bool { took++; return holds() }) {
		for slot := range m.running().All() {
			status := m.Nodes[slot].Status()
			p := status.Progress
			m.t.Logf("node %d: %d on its island, fetching %t, order %d, phase %q, head %s of run %d covers %d",
				slot, status.Island.Len(), status.Fetching, status.Ordered, p.Phase, p.Model, p.Run, p.Covers.Len())
		}
		m.t.Fatalf("gave up waiting until %s", what)
	}
	return took - 1
}

func slots(set topology.Set) []int { return slices.Collect(set.All()) }

func every(set topology.Set, holds func(slot int) bool) bool {
	return !slices.ContainsFunc(slots(set), func(slot int) bool { return !holds(slot) })
}

func (m *mesh) progress(slot int) wire.Progress { return m.Nodes[slot].Status().Progress }

func (m *mesh) warns(slot int, code string) bool {
	warnings := m.Nodes[slot].Status().Report.Health.Warnings
	return slices.ContainsFunc(warnings, func(w wire.Warning) bool { return w.Code == code })
}

// synced reports whether the running nodes have nothing left to trade.
func (m *mesh) synced() bool {
	return every(m.running(), func(slot int) bool { return m.Nodes[slot].Synced() })
}

// split cuts every link between a side and the rest. Nil heals.
func (m *mesh) split(side topology.Set) {
	m.Cut = func(from, to int) bool { return side.Has(from) != side.Has(to) }
}

// order gives the next order to train to one node, as an operator in reach of it would.
func (m *mesh) order(slot int) uint64 {
	m.t.Helper()
	status := m.Nodes[slot].Status()
	run := max(status.Ordered, status.Progress.Run) + 1
	if err := m.Nodes[slot].Train(wire.Order{Run: run}); err != nil {
		m.t.Fatal(err)
	}
	return run
}

// agreed reports whether some nodes hold one head that covers them all, and have nothing left to do.
func (m *mesh) agreed(nodes topology.Set) bool {
	first := m.progress(slots(nodes)[0])
	return first.Covers.Covers(nodes) && every(nodes, func(slot int) bool {
		status := m.Nodes[slot].Status()
		idle := status.Progress.Phase == wire.Idle && !status.Fetching
		return idle && status.Progress.Model == first.Model && status.Island.Covers(nodes)
	})
}

// converge waits until some nodes agree on a head of at least a run, and returns it.
func (m *mesh) converge(nodes topology.Set, run uint64) wire.Progress {
	m.t.Helper()
	first := slots(nodes)[0]
	m.await("the nodes hold one head", func() bool { return m.agreed(nodes) && m.progress(first).Run >= run })
	return m.progress(first)
}

// train trains the running nodes, which must be one island.
func (m *mesh) train() *mesh {
	m.t.Helper()
	m.converge(m.running(), m.order(slots(m.running())[0]))
	return m
}

// begin hands each running node its readings of new samples, after any edit.
func (m *mesh) begin(count int, edit func(slot int, r learner.Readings)) wire.Span {
	span, players := wire.Span{First: m.next, Count: count}, m.running()
	m.next = span.End()
	for slot := range players.All() {
		r := readings(slot, span.First, count)
		if edit != nil {
			edit(slot, r)
		}
		m.Nodes[slot].Play(gossip.Play{Span: span, Readings: r, Players: players})
	}
	return span
}

// sense hands each running node its readings of new samples as live ones come: nobody is told who else has any.
func (m *mesh) sense(count int) wire.Span {
	span := wire.Span{First: m.next, Count: count}
	m.next = span.End()
	for slot := range m.running().All() {
		m.Nodes[slot].Play(gossip.Play{Span: span, Readings: readings(slot, span.First, count)})
	}
	return span
}

// settle returns the ticks that it took for a span to settle everywhere.
func (m *mesh) settle(span wire.Span) int {
	m.t.Helper()
	return m.await("the span settles", func() bool {
		return every(m.running(), func(slot int) bool { return m.Nodes[slot].Settled(span) })
	})
}

// play plays enough new samples to measure an accuracy.
func (m *mesh) play() wire.Span {
	m.t.Helper()
	span := m.begin(200, nil)
	m.settle(span)
	return span
}

func (m *mesh) answers(slot int, span wire.Span) wire.Answers {
	record, _ := m.Stores[slot].Record(span)
	return record.Answers
}

// heard reports whether each of some nodes answered a span's last sample from exactly those of others.
func (m *mesh) heard(span wire.Span, nodes, others topology.Set) bool {
	return every(nodes, func(slot int) bool { return m.answers(slot, span).HeardAt(span.Count - 1).Equal(others) })
}

func accuracy(span wire.Span, answers wire.Answers) float64 {
	right := 0
	for row := range len(answers.Outputs) / classes {
		outputs := answers.Outputs[row*classes:][:classes]
		if slices.Index(outputs, slices.Max(outputs)) == class(span.First+int64(row)) {
			right++
		}
	}
	return float64(right) / float64(span.Count)
}

// good is the accuracy to expect from so many nodes. Chance is a third.
func good(heard int) float64 { return []float64{0, 0.55, 0.65, 0.75, 0.8}[min(heard, 4)] }

// expect checks that each of some nodes answered a span well, from exactly the latents of others.
func (m *mesh) expect(span wire.Span, nodes, others topology.Set) {
	m.t.Helper()
	for slot := range nodes.All() {
		answers := m.answers(slot, span)
		if heard := answers.HeardAt(span.Count - 1); !heard.Equal(others) {
			m.t.Fatalf("node %d heard %v, want %v", slot, slots(heard), slots(others))
		}
		if got := accuracy(span, answers); got < good(others.Len()) {
			m.t.Fatalf("node %d has accuracy %.2f from %d nodes, want at least %g",
				slot, got, others.Len(), good(others.Len()))
		}
	}
}

// expectWhole plays new samples, which every running node must answer well from all of them.
func (m *mesh) expectWhole() {
	m.t.Helper()
	m.expect(m.play(), m.running(), m.running())
}

// watch calls see for each message that is not lost.
func (m *mesh) watch(see func(from, to int, message *wire.Message)) {
	m.Tamper = func(from, to int, message *wire.Message) *wire.Message {
		see(from, to, message)
		return message
	}
}

// crew returns the nodes that are training a head.
func (m *mesh) crew() (crew topology.Set) {
	for slot := range m.running().All() {
		if m.progress(slot).Phase == wire.Training {
			crew.Add(slot)
		}
	}
	return crew
}

// reach waits until some node has done a share of a phase, and returns it.
func (m *mesh) reach(phase wire.Phase, done float64) (slot int) {
	m.t.Helper()
	m.await("a node is "+string(phase), func() bool {
		return slices.ContainsFunc(slots(m.running()), func(s int) bool {
			slot = s
			return m.progress(s).Phase == phase && m.progress(s).Done >= done
		})
	})
	return slot
}
