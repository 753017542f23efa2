package gossip

import (
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// maxReportText caps the text in a report, which every node stores and floods.
const maxReportText = 2 << 10

// reports holds the latest report of every node.
type reports struct {
	bySlot []*wire.Report
	digest uint64
	// routes is derived from the reports, and nil when out of date.
	routes *Routes
	// sent is when this node last reported, and refute the highest version of its
	// own report that it has seen from an earlier life.
	sent   Ticks
	refute uint64
	// due is whether no report has left in this tick.
	due bool
}

func newReports(slots int) reports { return reports{bySlot: make([]*wire.Report, slots)} }

func (r *reports) stale() { r.routes = nil }

// resting reports whether the node's own report has gone out, and is not in dispute.
func (r *reports) resting(self int) bool { return r.bySlot[self] != nil && r.refute == 0 }

func (r *reports) all() []*wire.Report {
	return slices.DeleteFunc(slices.Clone(r.bySlot), func(report *wire.Report) bool { return report == nil })
}

func (r *reports) put(report *wire.Report) {
	old := r.bySlot[report.Slot]
	if old != nil {
		r.digest ^= old.Digest()
	}
	if old == nil || !old.Links.Equal(report.Links) || old.Unfit != report.Unfit {
		r.stale()
	}
	r.bySlot[report.Slot] = report
	r.digest ^= report.Digest()
}

func (n *Node) receiveReport(from int, report *wire.Report) {
	if report == nil || !n.member(report.Slot) || report.Version >= wire.MaxRun ||
		len(report.Links) > len(n.Graph) || report.Health.TextSize() > maxReportText {
		return
	}
	held := n.reports.bySlot[report.Slot]
	switch {
	case report.Slot == n.Self:
		// Versions are not stored, so a restarted node learns here where it left off.
		if held == nil || report.Version > held.Version || report.Version == held.Version && !report.SameState(held) {
			n.reports.refute = max(n.reports.refute, report.Version)
		}
	case held == nil || report.Version > held.Version:
		n.floodReport(from, report)
	}
}

func (n *Node) member(slot int) bool { return slot >= 0 && slot < len(n.Graph) && n.Members.Has(slot) }

func (n *Node) floodReport(from int, report *wire.Report) {
	n.reports.put(report)
	for _, nb := range n.neighbours {
		// The author tells its own neighbours, which spares a complete graph n³ copies.
		if nb.live && nb.slot != from && nb.slot != report.Slot && (report.Slot == n.Self || !report.Links.Has(nb.slot)) {
			nb.reports = append(nb.reports, report)
		}
	}
}

// tickReports reports at once on a change of state. Figures of health can wait
// for a period that grows with the mesh, which keeps a link's idle traffic level.
func (n *Node) tickReports() {
	r := &n.reports
	r.due = true
	report, held := n.report(), r.bySlot[n.Self]
	period := Ticks(max(10, len(n.Graph)/2)) * Second
	if held != nil && r.refute == 0 && report.SameState(held) && n.now-r.sent < period {
		return
	}
	report.Version = max(report.Version, r.refute) + 1
	r.sent, r.refute = n.now, 0
	n.floodReport(n.Self, &report)
}

// report describes the node as it is now, under the version last sent.
func (n *Node) report() wire.Report {
	progress := n.method.Progress()
	report := wire.Report{
		Slot: n.Self, Links: n.links(), Training: progress.Training, Unfit: n.now < n.retryStore || progress.Failed,
		Model: progress.Model, Run: progress.Run, Health: n.health, FoldIn: progress.FoldIn,
	}
	report.Health.Warnings = slices.Concat(n.health.Warnings, progress.Warnings)
	if n.trouble != nil {
		report.Health.Warnings = append(report.Health.Warnings, wire.Warn(wire.WarnStore, n.trouble))
	}
	if held := n.reports.bySlot[n.Self]; held != nil {
		report.Version = held.Version
	}
	return report
}

// routes returns the node's view of the living mesh. A far link counts only if
// both ends report it, so the last report of a dead node does no harm.
func (n *Node) routes() *Routes {
	if n.reports.routes != nil {
		return n.reports.routes
	}
	links := n.links()
	hears := func(a, b int) bool {
		if a == n.Self || b == n.Self {
			return links.Has(a + b - n.Self)
		}
		report := n.reports.bySlot[a]
		return report != nil && report.Links.Has(b)
	}
	n.reports.routes = NewRoutes(n.Graph, n.Self, func(a, b int) bool { return hears(a, b) && hears(b, a) })
	return n.reports.routes
}

// able returns the nodes on the island that can take part in training.
func (n *Node) able() topology.Set {
	var able topology.Set
	for slot := range n.routes().Island.All() {
		if report := n.reports.bySlot[slot]; report == nil || !report.Unfit {
			able.Add(slot)
		}
	}
	return able
}
