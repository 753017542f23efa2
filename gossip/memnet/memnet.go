// Package memnet runs many gossip nodes in one process, over a network that can drop, delay, duplicate and reorder
// messages, and can be as slow as a radio. Time is simulated and every choice comes from one seed, so a run repeats bit
// for bit on any number of cores.
//
// It opens no socket or file and reads no clock.
package memnet

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// Weather is how badly the network treats messages and jobs. The zero value delivers and computes everything at once.
type Weather struct {
	// Drop and Duplicate are chances for each message.
	Drop, Duplicate float64
	// Delay is the most ticks that a message takes at random, and JobTime a long job. Each draws its own time, so
	// messages overtake one another.
	Delay, JobTime int
	// Rate is the bytes a second of a node's radio, which sends one message at a time, whoever it is for. Zero means
	// no limit. Latency is the ticks that each message then takes to arrive.
	Rate, Latency int
	// Wired nodes are linked to each other by wires, to which Rate and Latency do not apply.
	Wired topology.Set
	// Cut, if set, reports whether a directed link is down.
	Cut func(from, to int) bool
	// Tamper, if set, returns what arrives in place of a message, or nil for nothing.
	Tamper func(from, to int, m *wire.Message) *wire.Message
}

// Net is a mesh in memory.
type Net struct {
	Weather
	// Nodes has nil for a node that is down. After calling a node, call Settle.
	Nodes  []*gossip.Node
	Stores []*Store
	// Configs are what nodes start from. A change takes effect at a node's next start.
	Configs []gossip.Config
	// Frozen nodes get no ticks, and their messages and jobs wait.
	Frozen topology.Set
	// Stepped makes long jobs wait for [Net.Step].
	Stepped bool

	checked sync.Map
	rng     *rand.Rand
	now     int
	mail    [][]letter
	tasks   [][]task
	radios  []radio
	// unlinked has, for each node, the neighbours that it is dialling.
	unlinked []topology.Set
}

// letter is a message that is due at one tick, and whose first byte arrives at another.
type letter struct {
	from       int
	message    *wire.Message
	begun, due int
}

type task struct {
	due int
	job gossip.Job
}

// New starts a node for each config, and gives each a store.
func New(configs []gossip.Config, weather Weather, seed uint64) *Net {
	slots := len(configs)
	n := &Net{
		Weather: weather, Nodes: make([]*gossip.Node, slots), Stores: make([]*Store, slots),
		Configs: slices.Clone(configs), rng: rand.New(rand.NewPCG(seed, 0)),
		mail: make([][]letter, slots), tasks: make([][]task, slots),
		radios: make([]radio, slots), unlinked: make([]topology.Set, slots),
	}
	for slot := range configs {
		n.Wipe(slot)
		n.Start(slot)
	}
	n.Settle()
	return n
}

// Start boots a node that is down, from its store.
func (n *Net) Start(slot int) {
	if n.Nodes[slot] == nil {
		config := n.Configs[slot]
		config.Store = n.Stores[slot]
		n.Nodes[slot] = gossip.New(config)
		n.unlinked[slot] = topology.SetOf(config.Graph[slot]...)
	}
}

// Crash stops a node without a word. Its neighbours find out from the silence, when they next wait for it.
func (n *Net) Crash(slot int) {
	n.Nodes[slot], n.mail[slot], n.tasks[slot], n.radios[slot] = nil, nil, nil, radio{}
	n.Frozen.Remove(slot)
}

// Wipe crashes a node and gives it an empty store, as a replacement device has.
func (n *Net) Wipe(slot int) {
	n.Crash(slot)
	n.Stores[slot] = newStore(&n.checked)
}

// Reconfigure gives a node a new membership, now and at its later starts.
func (n *Net) Reconfigure(slot int, membership gossip.Membership) {
	config := &n.Configs[slot]
	added := topology.SetOf(membership.Graph[slot]...).Minus(topology.SetOf(config.Graph[slot]...))
	n.unlinked[slot].Merge(added)
	config.Membership = membership
	if n.Nodes[slot] != nil {
		n.Nodes[slot].Reconfigure(membership, config.Method)
	}
}

// Tick lets one tick pass.
func (n *Net) Tick() {
	n.now++
	n.each(func(slot int, node *gossip.Node) {
		n.measure(slot, node)
		node.Tick()
	})
	n.Settle()
}

// Until ticks until done reports true, and reports whether it did within limit ticks.
func (n *Net) Until(limit int, done func() bool) bool {
	n.Settle()
	for ; !done(); limit-- {
		if limit == 0 {
			return false
		}
		n.Tick()
	}
	return true
}

// Settle delivers messages and runs jobs until nothing more is due at this tick.
func (n *Net) Settle() {
	n.dial()
	outputs := make([]gossip.Output, len(n.Nodes))
	for busy := true; busy; {
		clear(outputs)
		n.each(func(slot int, node *gossip.Node) { outputs[slot] = n.step(slot, node) })
		busy = false
		for slot, out := range outputs {
			for _, send := range out.Sends {
				n.post(slot, send)
			}
			for _, job := range out.Jobs {
				n.queue(slot, job)
			}
			n.unlinked[slot].Merge(topology.SetOf(out.Silent...))
			busy = busy || len(out.Sends) > 0 || len(out.Jobs) > 0
		}
	}
}

// Step runs the long jobs that some nodes have waiting, but none that follow from them.
func (n *Net) Step(slots topology.Set) {
	for slot := range slots.All() {
		for i := range n.tasks[slot] {
			n.tasks[slot][i].due = n.now
		}
	}
	n.Settle()
}

func (n *Net) running(slot int) bool { return n.Nodes[slot] != nil && !n.Frozen.Has(slot) }

func (n *Net) cut(from, to int) bool { return n.Cut != nil && n.Cut(from, to) }

// dial does a transport's work: it links each node to the neighbours that it has lost, if they can hear each other.
func (n *Net) dial() {
	for a := range n.Nodes {
		for b := range n.unlinked[a].All() {
			if n.running(a) && n.running(b) && !n.cut(a, b) && !n.cut(b, a) && n.Configs[b].Graph.Linked(a, b) {
				n.link(a, b)
				n.link(b, a)
			}
		}
	}
}

// link gives a node a new connection to a neighbour. What was on its way over the old one is lost.
func (n *Net) link(slot, neighbour int) {
	n.unlinked[slot].Remove(neighbour)
	n.mail[slot] = slices.DeleteFunc(n.mail[slot], func(l letter) bool { return l.from == neighbour })
	n.Nodes[slot].Measure(n.measures(slot, neighbour))
	n.Nodes[slot].LinkUp(neighbour)
}

// each calls f for every running node, on all cores.
func (n *Net) each(f func(slot int, node *gossip.Node)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	work := func() {
		for slot := int(next.Add(1) - 1); slot < len(n.Nodes); slot = int(next.Add(1) - 1) {
			if n.running(slot) {
				f(slot, n.Nodes[slot])
			}
		}
	}
	for range min(runtime.GOMAXPROCS(0), len(n.Nodes)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
}

// step feeds one node all that is due.
func (n *Net) step(slot int, node *gossip.Node) gossip.Output {
	n.mail[slot] = slices.DeleteFunc(n.mail[slot], func(l letter) bool {
		if l.due <= n.now {
			node.Receive(l.from, l.message)
		}
		return l.due <= n.now
	})
	n.tasks[slot] = slices.DeleteFunc(n.tasks[slot], func(t task) bool {
		if t.due <= n.now {
			t.job.Run()
			node.Finish(t.job)
		}
		return t.due <= n.now
	})
	return node.Drain()
}

func (n *Net) post(from int, send gossip.Send) {
	if n.Nodes[send.To] == nil || n.cut(from, send.To) {
		return
	}
	begun, due := n.transmit(from, send)
	if n.rng.Float64() < n.Drop {
		return
	}
	message := send.Message
	if n.Tamper != nil {
		message = n.Tamper(from, send.To, message)
	}
	if message == nil {
		return
	}
	copies := 1
	if n.rng.Float64() < n.Duplicate {
		copies++
	}
	for range copies {
		jitter := n.rng.IntN(n.Delay + 1)
		n.mail[send.To] = append(n.mail[send.To], letter{from, message, begun + jitter, due + jitter})
	}
}

// queue keeps a node's long jobs in order, as the host must.
func (n *Net) queue(slot int, job gossip.Job) {
	due := n.now
	switch {
	case job.Lane != gossip.Long:
	case n.Stepped:
		due = math.MaxInt
	default:
		for _, t := range n.tasks[slot] {
			due = max(due, t.due)
		}
		due += n.rng.IntN(n.JobTime + 1)
	}
	n.tasks[slot] = append(n.tasks[slot], task{due: due, job: job})
}
