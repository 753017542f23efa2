package gossip

import (
	"log/slog"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// RetryAfter spaces attempts at work that failed for lack of disk or data. A shorter pause would mend the fault
	// sooner, and repeat more work in vain.
	RetryAfter = 30 * Second
	// MaxOpenSpans caps the spans that a method keeps in memory at once.
	MaxOpenSpans = 2048
)

// Mesh is all that a method may see and do. Only the goroutine that drives the node may call it, except that jobs may
// call Self, Store, Data, Body and Log. The graph and the members can change between any two events.
type Mesh struct {
	node  *Node
	store Store
	data  Data
}

// Self returns this node's slot.
func (m *Mesh) Self() int { return m.node.self }

// Graph returns the links that the manifest allows.
func (m *Mesh) Graph() topology.Graph { return m.node.view.Graph }

// Positions returns where each slot stands.
func (m *Mesh) Positions() []topology.Point { return m.node.view.Positions }

// Members returns the slots that are not revoked.
func (m *Mesh) Members() topology.Set { return m.node.view.Members }

// Neighbours returns this node's neighbours, dead or alive, by ascending slot.
func (m *Mesh) Neighbours() []int { return m.Graph()[m.Self()] }

// Store returns what the node remembers across restarts.
func (m *Mesh) Store() Store { return m.store }

// Data returns the node's own training data.
func (m *Mesh) Data() Data { return m.data }

// Log returns the node's logger.
func (m *Mesh) Log() *slog.Logger { return m.node.log }

// Now returns the time since the node started.
func (m *Mesh) Now() Ticks { return m.node.now }

// Links returns the neighbours that count as alive. The caller must not change the set.
func (m *Mesh) Links() topology.Set { return m.node.view.links }

// Live reports whether a slot is a neighbour that counts as alive.
func (m *Mesh) Live(slot int) bool { return m.Links().Has(slot) }

// Routes returns the node's view of its island. The result is a new value whenever that view has changed.
func (m *Mesh) Routes() *Routes { return m.node.view.routes() }

// Able returns the nodes on the island that can take part in training.
func (m *Mesh) Able() topology.Set { return m.node.view.able() }

// Report returns the latest report of a node, or nil.
func (m *Mesh) Report(slot int) *wire.Report { return m.node.view.reports[slot] }

// Reports returns the latest report of every other node on the island.
func (m *Mesh) Reports() []*wire.Report { return m.node.Reports() }

// Send queues a message for a neighbour. The caller must not change its parts afterwards.
func (m *Mesh) Send(to int, message *wire.Message) {
	if l := m.node.links.to(to); l != nil {
		m.node.out.send(l, *message)
	}
}

// Expect says that the method is waiting for a node. A silent neighbour is probed, and in the end given up, only while
// somebody waits for it. So a method calls this at each tick of its wait, unless its Progress shows a run under way.
func (m *Mesh) Expect(slot int) {
	if l := m.node.links.to(slot); l != nil {
		l.expect()
	}
}

// Timeout returns how long a message to a node and its reply may take. That is a second on a wired link.
func (m *Mesh) Timeout(slot int) Ticks {
	if l := m.node.links.to(slot); l != nil {
		return l.timeout()
	}
	return baseTimeout + 2*m.Crossing()
}

// Hop returns how long a message with a payload of so many bytes may take on the island's worst link. It is zero if
// no link is slow.
func (m *Mesh) Hop(payload int) Ticks {
	hop := m.node.view.hop(payload)
	for _, l := range m.node.links {
		if l.live() {
			hop = max(hop, ticksIn(l.measured.RoundTrip/2))
		}
	}
	return hop
}

// Crossing returns how long a latent may take to cross the island. It is zero if no link is slow.
func (m *Mesh) Crossing() Ticks { return m.node.Crossing() }

// SlowestRate returns the bytes a second of the island's slowest link. It is zero if no link is known to be slower than
// [FastRate]. It comes from the reports, so the nodes of an island agree on it once those have spread.
func (m *Mesh) SlowestRate() int {
	rate, _ := m.node.view.worst()
	return rate
}

// Room returns how many bytes a neighbour's link can carry in one message without holding up others for long.
func (m *Mesh) Room(slot int) int {
	l := m.node.links.to(slot)
	if l == nil {
		return 0
	}
	_, chunk := m.node.downloads.limits(l)
	return chunk
}

// Lend returns a blob to send in place of a body of any size. The node serves the last three that it has lent.
func (m *Mesh) Lend(body []byte) wire.Blob { return m.node.downloads.lend(m.node.links, body, m.Now()) }

// Fetch calls done with the body of a blob that a neighbour has sent. It does so at once if the body came with the
// blob, and otherwise after a download. The body is nil if the neighbour fails to give it.
func (m *Mesh) Fetch(from int, blob wire.Blob, done func(body []byte)) {
	if blob.Hash == nil {
		done(blob.Data)
		return
	}
	if blob.Size <= 0 || blob.Size > wire.MaxItem {
		done(nil)
		return
	}
	d := &download{from: from, hash: *blob.Hash, size: blob.Size}
	d.done = func(whole bool) {
		if !whole {
			d.body = nil
		}
		done(d.body)
	}
	m.node.downloads.start(d)
}

// Work queues a short job. The host calls run on another goroutine, and then done on the node's.
func (m *Mesh) Work(run, done func()) { m.node.out.work(Short, run, done) }

// WorkLong is Work for a job that may take minutes, and so must not hold up the short ones.
func (m *Mesh) WorkLong(run, done func()) { m.node.out.work(Long, run, done) }

// WorkOnDisk is Work for a job that mostly reads the store, and so may stall with it.
func (m *Mesh) WorkOnDisk(run, done func()) { m.node.out.work(Disk, run, done) }

// Order returns the operator's last order to train. Its run is zero if there has been none.
func (m *Mesh) Order() wire.Order { return m.node.catalogue.order }

// Held returns the entry that the node holds for a kind and slot, or nil.
func (m *Mesh) Held(kind wire.Kind, slot int) *wire.Entry { return m.node.Held(kind, slot) }

// Body reads a whole item.
func (m *Mesh) Body(entry *wire.Entry) ([]byte, error) { return m.node.Body(entry) }

// Publish signs an item of this node's making, and adds it to the catalogue unless a better one is held.
func (m *Mesh) Publish(entry wire.Entry, body []byte) error { return m.node.Publish(entry, body) }

// Epoch returns the [wire.Entry.Epoch] of what this node publishes now.
func (m *Mesh) Epoch() uint64 { return m.node.catalogue.epoch() }

// NextVersion returns a version that beats this node's own item of a kind.
func (m *Mesh) NextVersion(kind wire.Kind) uint64 {
	held := m.Held(kind, m.Self())
	if held == nil || held.Epoch < m.Epoch() {
		return 1
	}
	return held.Version + 1
}

// Started reports whether the method has been told of every item that was in the store at the start.
func (m *Mesh) Started() bool { return m.node.started }

// Fetching reports whether a neighbour has items that this node still lacks.
func (m *Mesh) Fetching() bool { return m.node.fetcher.busy() }

// CaughtUp reports whether the node has all the items that its neighbours have.
func (m *Mesh) CaughtUp() bool { return m.node.caughtUp() }

// StoreWorks reports whether the store takes items, as far as the node knows.
func (m *Mesh) StoreWorks() bool { return m.node.catalogue.trouble == nil }

// Route stops the items of a kind from spreading to every node. From now on this node offers any of them to that item's
// owner and to the onward neighbours. It also offers its own item to the keepers.
func (m *Mesh) Route(kind wire.Kind, keepers, onward topology.Set) {
	c := &m.node.catalogue
	before, wasRouted := c.routed[kind]
	c.routed[kind] = route{keepers: keepers, onward: onward}
	if !wasRouted {
		c.redigest()
	}
	added := keepers.Minus(before.keepers).Union(onward.Minus(before.onward))
	for slot := range added.Intersect(m.Links()).All() {
		l := m.node.links.to(slot)
		for _, entry := range c.offers(slot, nil) {
			if entry.Kind == kind {
				l.sync.offers = append(l.sync.offers, entry)
			}
		}
	}
}

// Spare names busy nodes, from which an item is fetched only if no other neighbour has it.
func (m *Mesh) Spare(busy topology.Set) { m.node.fetcher.spared = busy }
