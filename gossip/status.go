package gossip

import "patchwork/gossip/wire"

// SetHealth replaces the figures and warnings that come from the host.
func (n *Node) SetHealth(health wire.Health) { n.health = health }

// Status describes the node as it is now.
func (n *Node) Status() wire.Status {
	return wire.Status{
		Report: n.report(), Progress: n.method.Progress(), Island: n.routes().Island,
		Ordered: n.order().Run, Fetching: n.fetching(), Head: n.Held(wire.KindHead, 0),
	}
}

// Reports returns the latest report of every other node on the island.
func (n *Node) Reports() []*wire.Report {
	var reports []*wire.Report
	for slot := range n.routes().Island.All() {
		if report := n.reports.bySlot[slot]; report != nil && slot != n.Self {
			reports = append(reports, report)
		}
	}
	return reports
}
