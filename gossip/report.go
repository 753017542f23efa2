package gossip

import (
	"slices"

	"patchwork/gossip/wire"
)

// These periods trade how fresh a far node's figures of health are against idle traffic. They grow with the mesh, which
// keeps the traffic on one link level.
const (
	// healthPerNode is the period, for each node of the mesh, while nobody is looking.
	healthPerNode = 200 * Second
	// While a sink is looking, the period is watchedHealth, or half a second for each node if that is longer.
	watchedHealth = 10 * Second
	// watchTimeouts is how many timeouts a sink counts as looking after it last asked.
	watchTimeouts = 10
)

// reporter decides when a node has something new to say about itself.
type reporter struct {
	// health comes from the host.
	health wire.Health
	// sentAt is when the last report was made.
	sentAt Ticks
	// refute is the highest version of this node's report that is left from before a restart, or zero. Versions are
	// not stored, so this is how a node learns where it left off.
	refute uint64
	// watchedUntil is when the last sink to ask about the island stops counting.
	watchedUntil Ticks
}

// describe returns the node as it is now, under the version of its last report.
func (n *Node) describe() wire.Report {
	progress := n.protocol.Progress()
	var report wire.Report
	if last := n.view.reports[n.self]; last != nil {
		report = *last
	}
	rate, delay := n.links.worst()
	report.Slot, report.Links = n.self, n.view.links
	report.Rate = steady(report.Rate, rate)
	report.Delay = steady(report.Delay, int(ticksIn(delay+TickPeriod/2).Duration().Milliseconds()))
	report.Training, report.Model, report.Run = progress.Training, progress.Model, progress.Run
	report.FoldIn, report.Calls, report.Tardy = progress.FoldIn, progress.Calls, progress.Tardy
	report.Unfit = progress.Failed || n.catalogue.trouble != nil
	report.Watched = n.now < n.reporter.watchedUntil
	report.Health = n.reporter.health
	report.Health.Warnings = slices.Concat(report.Health.Warnings, progress.Warnings)
	if n.catalogue.trouble != nil {
		report.Health.Warnings = append(report.Health.Warnings, wire.Warn(wire.WarnStore, n.catalogue.trouble))
	}
	return report
}

// steady returns the figure that was last reported, unless the measured one differs by more than a factor of two.
func steady(reported, measured int) int {
	if measured > 2*reported || reported > 2*measured {
		return measured
	}
	return reported
}

// tickReport makes a new report if the node's state or its warnings have changed, or its figures have grown old.
func (n *Node) tickReport(watched bool) {
	report, last := n.describe(), n.view.reports[n.self]
	firstVersion := n.view.epoch() << epochShift
	period := healthPerNode * Ticks(len(n.view.Graph))
	if watched {
		period = max(watchedHealth, Ticks(len(n.view.Graph))*Second/2) + 10*n.view.hop(0)
	}
	switch {
	case last == nil || n.reporter.refute > 0 || last.Version < firstVersion || !report.SameState(last):
		report.Version = max(report.Version, n.reporter.refute, firstVersion) + 1
		report.Revision = 0
	case !report.Health.SameWarnings(last.Health) || n.now-n.reporter.sentAt >= period:
		report.Revision++
	default:
		return
	}
	n.reporter.sentAt, n.reporter.refute = n.now, 0
	n.flood(n.self, &report)
}

func (n *Node) receiveReport(from int, report *wire.Report) {
	if !n.view.admits(report) {
		return
	}
	held := n.view.reports[report.Slot]
	switch {
	case report.Slot != n.self:
		if report.Follows(held) {
			n.flood(from, report)
		}
	case report.Follows(held) || (report.Version == held.Version && !report.SameState(held)):
		n.reporter.refute = max(n.reporter.refute, report.Version)
	}
}

// flood keeps a report, and queues it for the neighbours that may lack it.
func (n *Node) flood(from int, report *wire.Report) {
	held := n.view.reports[report.Slot]
	urgent := held == nil || report.Version != held.Version
	n.view.put(report)
	for _, l := range n.links {
		// The author tells its own neighbours, which spares a complete graph n³ copies.
		toldByAuthor := report.Slot != n.self && report.Links.Has(l.slot)
		if l.live() && l.slot != from && l.slot != report.Slot && !toldByAuthor {
			l.sync.reports.Add(report.Slot)
			l.sync.urgent = l.sync.urgent || urgent
		}
	}
}
