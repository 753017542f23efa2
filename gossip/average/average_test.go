package average_test

import (
	"math"
	"slices"
	"testing"

	"patchwork/gossip"
	"patchwork/gossip/average"
	"patchwork/gossip/memnet"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// mixer is a method that learns nothing, so its weights show only what averaging does. Each node starts with a one at
// its own slot, so a weight says how much of that node has reached this one.
type mixer struct {
	mesh      *gossip.Mesh
	shares    *average.Exchange
	averaging *average.Averaging
	weights   []float32
}

func (m *mixer) Start(mesh *gossip.Mesh) gossip.Protocol {
	m.mesh, m.shares = mesh, average.NewExchange(mesh)
	return m
}

func (m *mixer) Weights() []float32            { return m.weights }
func (m *mixer) Train(int)                     {}
func (m *mixer) Vet(*wire.Entry, []byte) error { return nil }
func (m *mixer) Adopted(*wire.Entry, []byte)   {}
func (m *mixer) Tick()                         {}
func (m *mixer) Resting() bool                 { return false }
func (m *mixer) Play(gossip.Play)              {}
func (m *mixer) Settled(wire.Span) bool        { return true }
func (m *mixer) Progress() wire.Progress       { return wire.Progress{} }

func (m *mixer) Receive(from int, message *wire.Message) {
	if message.Share != nil {
		m.shares.Receive(from, message.Share)
	}
}

func (m *mixer) Advance() {
	if m.averaging != nil {
		m.averaging.Advance()
	}
}

// crew is a mesh of mixers.
type crew struct {
	*memnet.Net
	t      *testing.T
	mixers []*mixer
}

// newCrew starts a run of some rounds on a graph, with a model of some size. rows has each node's weight in the mean.
func newCrew(t *testing.T, edges []topology.Edge, rows []float64, rounds, size int) crew {
	t.Helper()
	nodes := len(rows)
	graph, err := topology.FromEdges(nodes, edges)
	if err != nil {
		t.Fatal(err)
	}
	c := crew{t: t}
	var configs []gossip.Config
	membership := gossip.Membership{Graph: graph, Positions: topology.GridPoints(nodes), Members: topology.Full(nodes)}
	for slot := range nodes {
		m := &mixer{weights: make([]float32, size)}
		m.weights[slot] = 1
		c.mixers = append(c.mixers, m)
		configs = append(configs, gossip.Config{
			Self: slot, Membership: membership, Method: m,
		})
	}
	c.Net = memnet.New(configs, memnet.Weather{}, 1)
	c.await(func(m *mixer) bool { return m.mesh.Links().Len() == len(m.mesh.Neighbours()) })
	plan := average.Plan{Lineage: wire.Hash{1}, Rounds: rounds, Partners: topology.Full(nodes)}
	plan.PartnerRows = map[int]int{}
	for slot, m := range c.mixers {
		plan.Model, plan.Rows, plan.PartnerRows[slot] = m, rows[slot], int(rows[slot])
		m.averaging = m.shares.Start(plan)
	}
	return c
}

// await waits until something holds for every node that is up.
func (c crew) await(holds func(*mixer) bool) {
	c.t.Helper()
	pending := func(m *mixer) bool { return c.Nodes[m.mesh.Self()] != nil && !holds(m) }
	if !c.Until(50_000, func() bool { return !slices.ContainsFunc(c.mixers, pending) }) {
		c.t.Fatal("gave up waiting")
	}
}

func (c crew) finish() {
	c.t.Helper()
	c.await(func(m *mixer) bool { return m.averaging.Finished() })
}

func (c crew) expectSameAs(other crew) {
	c.t.Helper()
	for slot, m := range c.mixers {
		if want := other.mixers[slot].weights; !slices.Equal(m.weights, want) {
			c.t.Errorf("node %d has %v, want %v", slot, m.weights[:len(c.mixers)], want[:len(c.mixers)])
		}
	}
}

var (
	star     = []topology.Edge{{0, 1}, {0, 2}, {0, 3}, {0, 4}}
	line     = []topology.Edge{{0, 1}, {1, 2}, {2, 3}, {3, 4}}
	complete = []topology.Edge{{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}}
	equal    = []float64{100, 100, 100, 100, 100}
	unequal  = []float64{100, 300, 50, 400, 150}
)

func TestEachNodeCountsByItsRowsWhereverItStands(t *testing.T) {
	for name, test := range map[string]struct {
		edges []topology.Edge
		rows  []float64
	}{
		"equal star":   {star, equal},
		"equal line":   {line, equal},
		"unequal star": {star, unequal},
		"unequal line": {line, unequal},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrew(t, test.edges, test.rows, 400, 5)
			c.finish()
			total := 0.0
			for _, rows := range test.rows {
				total += rows
			}
			for slot, m := range c.mixers {
				for source, got := range m.weights {
					if want := test.rows[source] / total; math.Abs(float64(got)-want) > 0.001 {
						t.Errorf("node %d has %.3f of node %d, want %.3f", slot, got, source, want)
					}
				}
			}
		})
	}
}

// The survivors' shares of the round still list the dead node, which must not change their weights.
func TestACompleteGraphStaysFedAvgWhenANodeDiesInARound(t *testing.T) {
	c := newCrew(t, complete, unequal[:4], 1, 4)
	c.Crash(3)
	c.finish()
	for _, m := range c.mixers[:3] {
		if want := []float32{100, 300, 50, 0}; !slices.EqualFunc(m.weights, want, func(got, rows float32) bool {
			return got == rows*float32(1.0/450)
		}) {
			t.Errorf("node %d has %v", m.mesh.Self(), m.weights)
		}
	}
}

func TestLostSharesAreSentAgainAndChangeNoBit(t *testing.T) {
	sound, lossy := newCrew(t, line, unequal, 30, 5), newCrew(t, line, unequal, 30, 5)
	lossy.Weather = memnet.Weather{Drop: 0.05, Duplicate: 0.05, Delay: 2}
	sound.finish()
	lossy.finish()
	lossy.expectSameAs(sound)
}

// The model takes several seconds to cross a radio link, and no time to cross a wire.
func TestSlowAndLossyLinksChangeNoBit(t *testing.T) {
	const size = 20_000
	for name, weather := range map[string]memnet.Weather{
		"250 kbit/s with loss": {Rate: 250_000 / 8, Latency: 2, Drop: 0.05},
		"20 kbit/s":            {Rate: 20_000 / 8, Latency: 5},
		"wires and a radio":    {Rate: 20_000 / 8, Latency: 5, Wired: topology.SetOf(0, 1, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			sound, slow := newCrew(t, line, unequal, 5, size), newCrew(t, line, unequal, 5, size)
			slow.Weather = weather
			sound.finish()
			slow.finish()
			slow.expectSameAs(sound)
		})
	}
}

// Node 4 hangs, so node 3 waits out a deadline. Node 2 waits for node 3 meanwhile, and must not give up on it.
func TestANodeThatWaitsForAThirdIsNotExcused(t *testing.T) {
	c := newCrew(t, line, equal, 3, 5)
	c.mixers[3].averaging.Slack = 10
	c.mixers[4].averaging = nil
	c.Stepped = true
	c.Settle()
	c.Step(topology.SetOf(0, 1, 2))
	for range 10 {
		c.Tick() // Node 3's round takes a second, so it allows node 4 forty.
	}
	c.Stepped = false
	c.Step(topology.Full(5))
	c.await(func(m *mixer) bool { return m.averaging == nil || m.averaging.Finished() })
	if work := c.mixers[2].averaging.Work(); work != 3*300 {
		t.Errorf("node 2 averaged over %v rows, want three nodes in each of three rounds", work)
	}
}
