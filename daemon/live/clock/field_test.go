package clock

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	second = 1000
	minute = 60 * second
	day    = 24 * 60 * minute
	noon   = wire.FirstDated + 1000*day
	// unset is the error of a clock that starts in 1970.
	unset = -noon
	// step is how often the devices of a field tick.
	step = 100
)

// genuine is the signature that a field's devices accept.
var genuine = []byte("genuine")

// device is a clock on a machine whose system clock is off by some error.
type device struct {
	*Clock
	booted, error     int64
	synced, noBattery bool
}

// letter is a word on its way.
type letter struct {
	from, to int
	due      int64
	word     []byte
}

// field is devices on a graph. A device speaks only when a link comes up, and when it has news.
type field struct {
	t       *testing.T
	now     int64
	graph   topology.Graph
	devices []*device
	// delay returns how late a word arrives, and crossing is what the devices are told of that.
	delay    func() int64
	crossing int64
	air      []letter
	// cut has the links that are down, by their lower and higher slot.
	cut   map[[2]int]bool
	words int
	boots uint64
}

func line(nodes int) topology.Graph {
	graph := make(topology.Graph, nodes)
	for slot := 1; slot < nodes; slot++ {
		graph[slot-1], graph[slot] = append(graph[slot-1], slot), []int{slot - 1}
	}
	return graph
}

// newField starts a device for each error, on a kind of graph.
func newField(t *testing.T, kind string, errors ...int64) *field {
	graph := line(len(errors))
	if kind != "line" {
		var err error
		graph, _, err = topology.Build(kind, len(errors), 1)
		if err != nil {
			t.Fatal(err)
		}
	}
	f := &field{t: t, now: noon, graph: graph, devices: make([]*device, len(errors)), cut: map[[2]int]bool{}}
	f.delay = func() int64 { return 0 }
	for slot, e := range errors {
		f.boot(slot, device{error: e})
	}
	return f
}

func (f *field) machine(d *device, boot uint64) Machine {
	return Machine{
		Boot: boot, Uptime: f.now - d.booted, System: f.now + d.error, Synced: d.synced, Battery: !d.noBattery,
	}
}

// boot starts a machine afresh, with the mark that it last had.
func (f *field) boot(slot int, d device) {
	var mark Mark
	if old := f.devices[slot]; old != nil {
		mark = old.Mark()
	}
	config := Config{
		Self: slot, Slots: len(f.devices), Members: topology.Full(len(f.devices)),
		Authentic: func(order wire.Time) bool { return bytes.Equal(order.Signature, genuine) },
	}
	f.boots++
	d.booted = f.now
	d.Clock = New(config, mark, f.machine(&d, f.boots))
	f.devices[slot] = &d
	f.air = slices.DeleteFunc(f.air, func(l letter) bool { return l.from == slot || l.to == slot })
	for _, other := range f.graph[slot] {
		if f.devices[other] != nil {
			f.send(slot, other)
			f.send(other, slot)
		}
	}
}

// powerCut stops every machine for a while, and starts them all as the same kind of device.
func (f *field) powerCut(outage int64, d device) {
	f.now += outage
	f.cut, f.air = f.allLinks(), nil
	for slot := range f.devices {
		f.boot(slot, d)
	}
	f.heal()
}

func (f *field) allLinks() map[[2]int]bool {
	links := map[[2]int]bool{}
	for a, neighbours := range f.graph {
		for _, b := range neighbours {
			links[[2]int{min(a, b), max(a, b)}] = true
		}
	}
	return links
}

func (f *field) heal() {
	clear(f.cut)
	for from, neighbours := range f.graph {
		for _, to := range neighbours {
			f.send(from, to)
		}
	}
}

func (f *field) send(from, to int) {
	if f.cut[[2]int{min(from, to), max(from, to)}] {
		return
	}
	due := f.now + f.delay()
	for _, l := range f.air {
		if l.from == from && l.to == to {
			due = max(due, l.due) // A link keeps its order.
		}
	}
	f.words++
	f.air = append(f.air, letter{from, to, due, wire.Marshal(f.devices[from].Say())})
}

func (f *field) run(duration int64) {
	for end := f.now + duration; f.now < end; {
		for slot, d := range f.devices {
			if d.News() {
				for _, to := range f.graph[slot] {
					f.send(slot, to)
				}
			}
		}
		f.deliver()
		f.now += step
		for _, d := range f.devices {
			d.Tick(f.machine(d, d.own.Boot), f.crossing)
		}
	}
}

func (f *field) deliver() {
	f.air = slices.DeleteFunc(f.air, func(l letter) bool {
		if l.due > f.now {
			return false
		}
		word, err := wire.Unmarshal[Word](l.word)
		if err != nil {
			f.t.Fatal(err)
		}
		f.devices[l.to].Hear(l.from, word)
		return true
	})
}

// slowDown makes words arrive half a second to worst late.
func (f *field) slowDown(seed uint64, worst int64) {
	random := rand.New(rand.NewPCG(seed, 0))
	f.delay = func() int64 { return 500 + random.Int64N(worst-500) }
	f.air = nil
	f.heal()
}

func (f *field) time(slot int) int64 { return f.devices[slot].Now() }

// insist has a sink overrule the mesh through one node.
func (f *field) insist(slot int, time int64) wire.Time {
	order := wire.Time{UnixMS: time, Insist: true, Was: f.time(slot), Signature: genuine}
	f.devices[slot].Give(order)
	return order
}

func (f *field) agreeOn(want int64) {
	f.t.Helper()
	for slot := range f.devices {
		if got := f.time(slot); !near(got, want, 20) {
			f.t.Fatalf("slot %d goes by %d, which is %d ms from %d", slot, got, got-want, want)
		}
	}
}

func (f *field) areUndated() {
	f.t.Helper()
	if !wire.Undated(f.time(0)) {
		f.t.Fatalf("slot 0 goes by %d, which is %d ms from the true time", f.time(0), f.time(0)-f.now)
	}
	f.agreeOn(f.time(0))
}

// staysQuiet checks that no device has news for a minute.
func (f *field) staysQuiet() {
	f.t.Helper()
	before := f.words
	f.run(minute)
	if f.words != before {
		f.t.Fatalf("%d words were sent in a steady state", f.words-before)
	}
}
