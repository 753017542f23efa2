package gossip

import (
	"cmp"
	"crypto/ed25519"
	"log/slog"
	"slices"

	"patchwork/gossip/wire"
)

// introductions is how long after its start a node waits for neighbours that have not linked. Without the wait, it
// would set out alone on work that they have done.
const introductions = 2 * Second

// Node is one member of the mesh. It is not safe for concurrent use.
type Node struct {
	self int
	key  ed25519.PrivateKey
	log  *slog.Logger
	now  Ticks
	out  outbox

	links     links
	trickle   trickle
	view      view
	reporter  reporter
	downloads downloads
	catalogue catalogue
	fetcher   fetcher
	protocol  Protocol

	// started is whether the protocol has been told of every stored item.
	started bool
	// servedUntil is when a neighbour that has been asking for things can be taken to have finished.
	servedUntil Ticks
}

// New starts a node from whatever its store holds.
func New(config Config) *Node {
	n := &Node{self: config.Self, key: config.Key, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler))}
	n.view = view{self: n.self}
	n.downloads = downloads{out: &n.out, store: config.Store, chunk: config.Chunk}
	n.catalogue = catalogue{
		self: n.self, store: config.Store,
		held: map[wire.Key]*wire.Entry{}, routed: map[wire.Kind]route{}, refused: map[wire.Hash]bool{},
	}
	n.catalogue.vet = func(entry *wire.Entry, body []byte) error {
		switch {
		case entry.Kind > wire.KindOrder:
			return n.protocol.Vet(entry, body)
		case config.Vet != nil:
			return config.Vet(entry, body)
		}
		return nil
	}
	n.fetcher = fetcher{catalogue: &n.catalogue, downloads: &n.downloads, fetched: n.adopt}
	n.setMembership(config.Membership)
	n.protocol = config.Method.Start(&Mesh{node: n, store: config.Store, data: config.Data})
	n.catalogue.limiter, _ = n.protocol.(Limiter)
	n.restoreItems()
	return n
}

// Reconfigure puts a new manifest in force without disturbing the work in progress. The mesh may gain slots, but must
// not lose any.
func (n *Node) Reconfigure(membership Membership, method Method) {
	n.setMembership(membership)
	if adapter, ok := n.protocol.(Adapter); ok {
		adapter.Adapt(method)
	}
	// Neighbours may hold reports and items that only the new manifest admits.
	clear(n.catalogue.refused)
	for _, l := range n.links {
		l.sync.noteGap()
		l.sync.helloDue = n.now
	}
}

func (n *Node) setMembership(membership Membership) {
	n.links = n.links.rewired(membership.Graph[n.self])
	n.view.setMembership(membership)
	n.view.setLinks(n.links.live())
	n.catalogue.Membership = membership
	n.catalogue.redigest()
}

// LinkUp tells the node that a new connection to a neighbour works. Whatever was sent on an earlier one may be lost.
func (n *Node) LinkUp(slot int) {
	if l := n.links.to(slot); l != nil {
		l.reset()
		n.hear(l)
	}
}

// LinkDown tells the node that the connection to a neighbour has closed.
func (n *Node) LinkDown(slot int) {
	if l := n.links.to(slot); l != nil && l.live() {
		l.reset()
		n.view.setLinks(n.links.live())
		n.log.Info("lost a neighbour", "slot", slot)
	}
}

// Measure gives the node the host's latest measures of a link. Every wait on that link follows from them.
func (n *Node) Measure(measured wire.Link) {
	l := n.links.to(measured.Slot)
	if l == nil {
		return
	}
	if l.live() && measured.Received > l.measured.Received {
		l.hear(n.now)
	}
	l.measured = measured
}

// hear counts any message as a sign of life, and greets a neighbour that has been down.
func (n *Node) hear(l *link) {
	wasLive := l.live()
	l.hear(n.now)
	if wasLive {
		return
	}
	n.log.Info("linked to a neighbour", "slot", l.slot)
	n.view.setLinks(n.links.live())
	n.beat(l, wire.Beat{Probe: true})
	n.trickle.hasten(n.now, l.timeout())
}

// Receive takes a message from a neighbour.
func (n *Node) Receive(from int, m *wire.Message) {
	l := n.links.to(from)
	if l == nil {
		return
	}
	n.hear(l)
	if m.Synced {
		l.sync.stage = synced
	}
	if !l.inSequence(m.Sequence) {
		l.sync.noteGap()
	}
	for _, report := range m.Reports {
		n.receiveReport(from, report)
	}
	for _, entry := range m.Offers {
		n.fetcher.offer(from, entry)
	}
	if m.Beat != nil {
		n.receiveBeat(l, m.Beat)
	}
	if m.Hello != nil {
		n.receiveHello(l, m.Hello)
	}
	if m.Want != nil {
		n.downloads.serve(l, m.Want, n.now)
	}
	if m.Chunk != nil {
		n.downloads.receiveChunk(l, m.Chunk, n.now)
	}
	if m.Hello != nil || m.Want != nil || m.Pull != nil {
		n.servedUntil = max(n.servedUntil, n.now+l.timeout())
	}
	n.protocol.Receive(from, m)
}

// Tick tells the node that one TickPeriod has passed.
func (n *Node) Tick() {
	n.now++
	phase, watched := n.protocol.Progress().Phase, n.view.watched()
	training := phase != wire.Idle && phase != wire.Starved && n.catalogue.trouble == nil
	for _, l := range n.links {
		// A run waits on the whole island, and a sink that is looking should see it as it is.
		if training || watched {
			l.expect()
		}
		l.sync.urgent = l.sync.urgent || (watched && l.sync.reports != nil)
		n.tickLink(l)
	}
	n.tickHeartbeat()
	n.tickReport(watched)
	n.downloads.tick(n.links, n.now)
	if !training {
		n.downloads.expireLoans(n.now)
	}
	if n.catalogue.retryStore(n.now) {
		// The offers that came while the store was failing were dropped.
		for _, l := range n.links {
			l.sync.noteGap()
		}
	}
	n.protocol.Tick()
}

// tickLink probes a neighbour that is overdue, or gives it up.
func (n *Node) tickLink(l *link) {
	switch {
	case !l.overdue(n.now):
	case l.probes < maxProbes:
		n.beat(l, wire.Beat{Probe: true})
	default:
		n.LinkDown(l.slot)
		n.out.Silent = append(n.out.Silent, l.slot)
	}
}

// Resting reports whether the node waits for nothing, so that its host may deliver a second's ticks all at once.
func (n *Node) Resting() bool {
	own := n.view.reports[n.self]
	if own == nil || !own.Links.Equal(n.view.links) || n.reporter.refute > 0 {
		return false
	}
	waits := func(l *link) bool { return l.state == awaited || l.state == probed || l.sync.urgent }
	return n.protocol.Resting() && len(n.downloads.active) == 0 && !slices.ContainsFunc(n.links, waits)
}

// Synced reports whether the node and its live neighbours have nothing left to trade.
func (n *Node) Synced() bool { return n.caughtUp() && n.protocol.Resting() && n.now >= n.servedUntil }

// caughtUp reports whether the node has all the items that its neighbours have.
func (n *Node) caughtUp() bool {
	for _, l := range n.links {
		// A link that carries messages only one way never finishes joining, so the wait for it is bounded.
		joins := l.live() && l.sync.stage == joining && l.sync.hellos <= maxProbes
		if joins || (!l.live() && n.now < introductions) {
			return false
		}
	}
	return !n.fetcher.busy()
}

// Finish takes back a job whose Run has returned.
func (n *Node) Finish(job Job) { job.done() }

// Play starts the prediction of a span.
func (n *Node) Play(p Play) { n.protocol.Play(p) }

// Settled reports whether the node has stored its answers for a span that it played, and expects nothing more for it.
func (n *Node) Settled(span wire.Span) bool { return n.protocol.Settled(span) }

// BeatSoon has a heartbeat leave at the next tick, because the host has news to put in it.
func (n *Node) BeatSoon() { n.trickle.hasten(n.now, 1) }

// Drain returns what the events so far call for. A host that feeds in all the events it has before it drains gets
// fewer and larger messages.
func (n *Node) Drain() Output {
	n.fetcher.advance(n.links)
	n.protocol.Advance()
	n.downloads.ask(n.links, n.now)
	n.flushNews()
	out := n.out.Output
	n.out.Output = Output{}
	return out
}
