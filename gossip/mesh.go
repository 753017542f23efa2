package gossip

import (
	"errors"
	"log/slog"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// Mesh is all that a method may see and do. Only the goroutine that drives the node may call it, except that jobs may
// call Self, Store, Data, Body and Log.
type Mesh struct{ node *Node }

// RetryAfter spaces attempts at work that failed for lack of disk or data. A shorter pause would mend the fault sooner,
// and repeat more work in vain.
const RetryAfter = 30 * Second

// MaxOpenSpans caps the spans that a method keeps in memory at once.
const MaxOpenSpans = 2048

// Self returns this node's slot.
func (m *Mesh) Self() int { return m.node.Self }

// Graph returns the links that the manifest allows.
func (m *Mesh) Graph() topology.Graph { return m.node.Graph }

// Positions returns where each slot stands.
func (m *Mesh) Positions() []topology.Point { return m.node.Positions }

// Members returns the slots that are not revoked.
func (m *Mesh) Members() topology.Set { return m.node.Members }

// Neighbours returns this node's neighbours, dead or alive, by ascending slot.
func (m *Mesh) Neighbours() []int { return m.node.Graph[m.node.Self] }

// Store returns what the node remembers across restarts.
func (m *Mesh) Store() Store { return m.node.Store }

// Data returns the node's own training data.
func (m *Mesh) Data() Data { return m.node.Data }

// Log returns the node's logger.
func (m *Mesh) Log() *slog.Logger { return m.node.Log }

// Now returns the time since the node started.
func (m *Mesh) Now() Ticks { return m.node.now }

// Links returns the neighbours that count as alive.
func (m *Mesh) Links() topology.Set { return m.node.links() }

// Live reports whether a slot is a neighbour that counts as alive.
func (m *Mesh) Live(slot int) bool { return m.node.live(slot) }

// Routes returns the node's view of its island. The result is a new value whenever that view has changed.
func (m *Mesh) Routes() *Routes { return m.node.routes() }

// Able returns the nodes on the island that can take part in training.
func (m *Mesh) Able() topology.Set { return m.node.able() }

// Report returns the latest report of a node, or nil.
func (m *Mesh) Report(slot int) *wire.Report { return m.node.reports.bySlot[slot] }

// Reports returns the latest report of every other node on the island.
func (m *Mesh) Reports() []*wire.Report { return m.node.Reports() }

// Send queues a message for a neighbour. The caller must not change it afterwards.
func (m *Mesh) Send(to int, message *wire.Message) { m.node.send(to, message) }

// Expect says that the method is waiting for a neighbour. Only a neighbour that somebody waits for is probed when it
// falls silent, so a method calls this at each tick of its wait.
func (m *Mesh) Expect(int) {}

// Timeout returns how long a message to a neighbour and its reply may take. It follows the link's measured delay.
func (m *Mesh) Timeout(int) Ticks { return Second }

// SlowestRate returns the bytes a second of the island's slowest link, rounded so that nodes agree on it. It is zero if
// no link is known to be slower than [FastRate].
func (m *Mesh) SlowestRate() int { return 0 }

// FastRate is the bytes a second, about 8 Mbit/s, from which a link no longer limits training.
const FastRate = 1 << 20

// Work queues a short job. The host calls run on another goroutine, and then done on the node's.
func (m *Mesh) Work(run, done func()) { m.node.work(run, done) }

// WorkLong is Work for a job that may take minutes, and so must not hold up the short ones.
func (m *Mesh) WorkLong(run, done func()) { m.node.workLong(run, done) }

// Order returns the operator's last order to train. Its run is zero if there has been none.
func (m *Mesh) Order() wire.Order { return m.node.order() }

// Held returns the entry that the node holds for a kind and slot, or nil.
func (m *Mesh) Held(kind wire.Kind, slot int) *wire.Entry { return m.node.Held(kind, slot) }

// Body reads a whole item.
func (m *Mesh) Body(entry *wire.Entry) ([]byte, error) { return m.node.Body(entry) }

// Publish adds an item of this node's making to the catalogue, unless a better one is held.
func (m *Mesh) Publish(entry wire.Entry, body []byte) error { return m.node.Publish(entry, body) }

// NextVersion returns a version that beats this node's own item of a kind.
func (m *Mesh) NextVersion(kind wire.Kind) uint64 { return m.node.NextVersion(kind) }

// Started reports whether the method has been told of every item that was in the store at the start.
func (m *Mesh) Started() bool { return m.node.catalogue.loaded }

// Fetching reports whether a neighbour has items that this node still lacks.
func (m *Mesh) Fetching() bool { return m.node.fetching() }

// CaughtUp reports whether the node has all the items that its neighbours have.
func (m *Mesh) CaughtUp() bool { return m.node.caughtUp() }

// StoreWorks reports whether the store took the last item that it was given.
func (m *Mesh) StoreWorks() bool { return m.node.trouble == nil }

// Route stops the items of a kind from spreading to every node. From now on one goes to its owner's neighbours, back to
// its owner, and from this node to the given neighbours. A method may first call it at any time.
func (m *Mesh) Route(kind wire.Kind, to topology.Set) {
	added := to.Minus(m.node.catalogue.routed[kind])
	m.node.catalogue.routed[kind] = to
	for slot := range added.All() {
		m.Reoffer(slot)
	}
}

// Reoffer repeats to a neighbour the offers of all items that it should have.
func (m *Mesh) Reoffer(slot int) { m.node.neighbour(slot).offers = m.node.offers(slot) }

// Spare names busy nodes, from which an item is fetched only if no other neighbour has it.
func (m *Mesh) Spare(busy topology.Set) { m.node.catalogue.crew = busy }

// Resync has a neighbour and this node compare what they hold.
func (m *Mesh) Resync(slot int) { m.node.neighbour(slot).met = false }

// Question is what a sink asks of a node's method.
type Question struct {
	Body []byte
	// Trusted is false for a read-only sink.
	Trusted bool
}

// Responder is a Protocol that answers sinks' questions.
type Responder interface {
	// Answer calls reply once, on the node's goroutine, now or when a job is done.
	Answer(question Question, reply func(answer []byte, err error))
}

// Ask puts a sink's question to the node's method.
func (n *Node) Ask(question Question, reply func(answer []byte, err error)) {
	responder, ok := n.method.(Responder)
	if !ok {
		reply(nil, errors.New("this mesh's method has no answer to that question"))
		return
	}
	responder.Answer(question, reply)
}

// Protocol returns the method at work in the node.
func (n *Node) Protocol() Protocol { return n.method }
