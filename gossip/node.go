package gossip

import (
	"log/slog"
	"time"

	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// TickPeriod is how often a host calls [Node.Tick]. A host that falls behind
// skips ticks, so a starved or frozen node does not blame its neighbours.
const TickPeriod = 100 * time.Millisecond

// Ticks is a time since the node started, or a duration, in calls to Tick.
type Ticks int64

// Second is one second in ticks.
const Second = Ticks(time.Second / TickPeriod)

// Config places a node in its mesh.
type Config struct {
	Self      int
	Graph     topology.Graph
	Positions []topology.Point
	// Members are the slots that are not revoked.
	Members topology.Set
	Method  Method
	Data    Data
	Store   Store
	// Chunk is how many bytes of an item to ask for at once. Zero means ChunkSize.
	Chunk int
	// Sign signs the heads that this node authors, so that a sink can carry them.
	// It may be nil.
	Sign func(message []byte) []byte
	// Vet judges the items that only the host understands: manifests and labels.
	// It may be nil.
	Vet func(entry *wire.Entry, body []byte) error
	// Log may be nil.
	Log *slog.Logger
}

// Method is a way to learn and predict, with its settings.
type Method interface {
	Start(mesh *Mesh) Protocol
}

// Protocol is a Method at work in one node.
type Protocol interface {
	// Vet judges an item of one of the method's kinds before it is kept.
	Vet(entry *wire.Entry, body []byte) error
	// Adopted is told of each item kept, and at start of each item held.
	Adopted(entry *wire.Entry, body []byte)
	Receive(from int, m *wire.Message)
	Tick()
	// Resting reports whether the method has no deadline finer than a heartbeat.
	Resting() bool
	// Advance starts whatever the events since its last call made possible.
	Advance()
	Play(p Play)
	Settled(span wire.Span) bool
	Progress() wire.Progress
}

// Play hands a node its own readings for a span of samples.
type Play struct {
	Span wire.Span
	// Readings has a row for each sample, or none if the sensor had nothing.
	Readings learner.Readings
	// Others has, in a mesh split by rows, the rows of the span that are other nodes'.
	Others topology.Set
	// Players are the nodes that were given the same span. Nil means all.
	Players topology.Set
	// Fault cuts links for this span, which must then have a Take of its own.
	Fault *topology.Fault
}

// Send is a message for one neighbour.
type Send struct {
	To      int
	Message *wire.Message
}

// Job is work too slow for the goroutine that drives the node. The host calls
// Run elsewhere and then hands the job to [Node.Finish]. Jobs of one kind run
// one at a time, in order; a long job must not hold up the others.
type Job struct {
	Long bool
	Run  func()
	done func()
}

// Output is what a node asks of its host.
type Output struct {
	Sends []Send
	Jobs  []Job
	// Silent lists neighbours that just stopped answering on an open link.
	Silent []int
	// Adopted lists the items that the node has just kept.
	Adopted []*wire.Entry
}

// Node is one member of the mesh. It is not safe for concurrent use.
type Node struct {
	Config
	now, lastBeat Ticks
	neighbours    []*neighbour
	reports       reports
	catalogue     catalogue
	method        Protocol
	health        wire.Health
	// trouble is the last failure of the store, until a write succeeds. Before
	// retryStore the node fetches nothing, and nobody relies on it.
	trouble    error
	retryStore Ticks
	out        Output
}

// New starts a node from whatever its store holds.
func New(config Config) *Node {
	if config.Chunk == 0 {
		config.Chunk = ChunkSize
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	n := &Node{Config: config}
	for _, slot := range n.Graph[n.Self] {
		n.neighbours = append(n.neighbours, &neighbour{slot: slot})
	}
	n.reports = newReports(len(n.Graph))
	n.catalogue = catalogue{held: map[wire.Key]*wire.Entry{}, refused: map[wire.Hash]bool{}, routed: map[wire.Kind]topology.Set{}}
	n.method = n.Method.Start(&Mesh{n})
	n.loadCatalogue()
	n.beat()
	return n
}

// Receive takes a message from a neighbour.
func (n *Node) Receive(from int, m *wire.Message) {
	sender := n.neighbour(from)
	if sender == nil {
		return
	}
	n.hear(sender)
	for _, report := range m.Reports {
		n.receiveReport(from, report)
	}
	for _, entry := range m.Offers {
		n.receiveOffer(from, entry)
	}
	if m.Hello != nil {
		sender.met = true
	}
	if m.Beat != nil {
		n.receiveBeat(sender, m.Beat)
	}
	if m.Want != nil {
		n.receiveWant(from, m.Want)
	}
	if m.Chunk != nil {
		n.receiveChunk(m.Chunk)
	}
	n.method.Receive(from, m)
}

// Tick tells the node that one TickPeriod has passed.
func (n *Node) Tick() {
	n.now++
	n.tickNeighbours()
	n.tickReports()
	n.tickFetches()
	n.method.Tick()
}

// Rest returns how many ticks a host may let pass, if nothing else happens, before
// it delivers them all at once. It is at least 1.
func (n *Node) Rest() int {
	if n.fetching() || !n.method.Resting() || !n.reports.resting(n.Self) {
		return 1
	}
	rest := n.beatDue() - n.now
	for _, nb := range n.neighbours {
		if len(nb.reports) > 0 || nb.live != n.reports.bySlot[n.Self].Links.Has(nb.slot) {
			return 1
		}
		if nb.live {
			rest = min(rest, nb.heard+Silence+1-n.now)
		}
	}
	return int(max(1, rest))
}

// Finish takes back a job whose Run has returned.
func (n *Node) Finish(job Job) { job.done() }

// Play starts the prediction of a span.
func (n *Node) Play(p Play) { n.method.Play(p) }

// Settled reports whether the node has stored its answers for a span that it
// played, and expects nothing more for it.
func (n *Node) Settled(span wire.Span) bool { return n.method.Settled(span) }

// Drain returns what the events so far call for. A host that feeds in all the
// events it has before draining gets fewer, larger messages.
func (n *Node) Drain() Output {
	n.method.Advance()
	n.startFetches()
	n.flushNews()
	out := n.out
	n.out = Output{}
	return out
}

func (n *Node) send(to int, m *wire.Message) {
	n.out.Sends = append(n.out.Sends, Send{To: to, Message: m})
}

// work queues a short job, and done for when it has run.
func (n *Node) work(run, done func()) {
	n.out.Jobs = append(n.out.Jobs, Job{Run: run, done: done})
}

// workLong queues a long job, and done for when it has run.
func (n *Node) workLong(run, done func()) {
	n.out.Jobs = append(n.out.Jobs, Job{Long: true, Run: run, done: done})
}
