// Package memnet runs many gossip nodes in one process, over a network that can
// drop, delay, duplicate and reorder. Time is simulated and every choice comes
// from one seed, so a run repeats bit for bit on any number of cores.
//
// It opens no socket or file and reads no clock.
package memnet

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// Weather is how badly the network treats messages and jobs. The zero value
// delivers and computes everything at once.
type Weather struct {
	// Drop and Duplicate are chances for each message.
	Drop, Duplicate float64
	// Delay is the most ticks that a message takes, and JobTime a long job. Each
	// draws its own time, so messages overtake one another.
	Delay, JobTime int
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
	// Frozen nodes get no ticks, and their messages and jobs wait.
	Frozen topology.Set
	// Stepped makes long jobs wait for [Net.Step].
	Stepped bool

	configs []gossip.Config
	checked sync.Map
	rng     *rand.Rand
	now     int
	mail    [][]letter
	tasks   [][]task
}

type letter struct {
	due, from int
	message   *wire.Message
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
		configs: slices.Clone(configs), rng: rand.New(rand.NewPCG(seed, 0)),
		mail: make([][]letter, slots), tasks: make([][]task, slots),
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
		config := n.configs[slot]
		config.Store = n.Stores[slot]
		n.Nodes[slot] = gossip.New(config)
	}
}

// Crash stops a node without a word: its neighbours find out from the silence.
func (n *Net) Crash(slot int) {
	n.Nodes[slot], n.mail[slot], n.tasks[slot] = nil, nil, nil
	n.Frozen.Remove(slot)
}

// Wipe crashes a node and gives it an empty store, as a replacement device has.
func (n *Net) Wipe(slot int) {
	n.Crash(slot)
	n.Stores[slot] = newStore(&n.checked)
}

// Tick lets one tick pass.
func (n *Net) Tick() {
	n.now++
	n.each(func(_ int, node *gossip.Node) { node.Tick() })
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

// each calls f for every running node, on all cores.
func (n *Net) each(f func(slot int, node *gossip.Node)) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for slot, node := range n.Nodes {
		if node != nil && !n.Frozen.Has(slot) {
			group.Go(func() error { f(slot, node); return nil })
		}
	}
	_ = group.Wait() // no f fails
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
	if n.Nodes[send.To] == nil || n.Cut != nil && n.Cut(from, send.To) || n.rng.Float64() < n.Drop {
		return
	}
	message := send.Message
	if n.Tamper != nil {
		if message = n.Tamper(from, send.To, message); message == nil {
			return
		}
	}
	for copies := 0; copies == 0 || copies == 1 && n.rng.Float64() < n.Duplicate; copies++ {
		n.mail[send.To] = append(n.mail[send.To], letter{due: n.now + n.rng.IntN(n.Delay+1), from: from, message: message})
	}
}

// queue keeps a node's long jobs in order, as the host must.
func (n *Net) queue(slot int, job gossip.Job) {
	due := n.now
	if job.Long && n.Stepped {
		due = math.MaxInt
	} else if job.Long {
		for _, t := range n.tasks[slot] {
			due = max(due, t.due)
		}
		due += n.rng.IntN(n.JobTime + 1)
	}
	n.tasks[slot] = append(n.tasks[slot], task{due: due, job: job})
}
