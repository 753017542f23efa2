package gossip

import (
	"errors"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// SetHealth replaces the figures and warnings that come from the host.
func (n *Node) SetHealth(health wire.Health) { n.reporter.health = health }

// Status describes the node as it is now.
func (n *Node) Status() wire.Status {
	status := wire.Status{
		Report: n.describe(), Progress: n.protocol.Progress(), Island: n.Island(), Ordered: n.catalogue.order.Run,
		Fetching: n.fetcher.busy(), Unfetched: n.fetcher.unfetched(), Head: n.Held(wire.KindHead, 0),
	}
	for _, l := range n.links {
		measured := l.measured
		measured.Slot, measured.MinRoundTrip = l.slot, l.minRoundTrip()
		measured.RoundTrip = max(measured.RoundTrip, measured.MinRoundTrip)
		status.Links = append(status.Links, measured)
	}
	return status
}

// Island returns the nodes that this one can reach, and itself.
func (n *Node) Island() topology.Set { return n.view.routes().Island }

// Reports returns the latest report of every other node on the island.
func (n *Node) Reports() []*wire.Report {
	own := func(report *wire.Report) bool { return report.Slot == n.self }
	return slices.DeleteFunc(slices.Collect(n.view.island()), own)
}

// Crossing returns how long a latent may take to cross the island. It is zero if no link is slow.
func (n *Node) Crossing() Ticks {
	hop := n.view.hop(0)
	if hop == 0 {
		return 0
	}
	return hop * Ticks(2*n.view.routes().Tree().Height)
}

// CheckNeighbours has the node find out whether its silent neighbours are alive. An idle node has no other reason to.
func (n *Node) CheckNeighbours() {
	for _, l := range n.links {
		l.expect()
	}
}

// Watch has every node on the island check its neighbours, and keep its report fresh, for a while. It reports whether
// they were doing so already.
func (n *Node) Watch() (already bool) {
	n.reporter.watchedUntil = n.now + watchTimeouts*(baseTimeout+n.Crossing())
	return n.view.watched()
}

// Ask puts a sink's question to the node's method.
func (n *Node) Ask(question Question, reply func(answer []byte, err error)) {
	responder, ok := n.protocol.(Responder)
	if !ok {
		reply(nil, errors.New("this mesh's method has no answer to that question"))
		return
	}
	responder.Answer(question, reply)
}

// Protocol returns the method at work in the node.
func (n *Node) Protocol() Protocol { return n.protocol }
