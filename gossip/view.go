package gossip

import (
	"iter"
	"time"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// maxReportText caps the text in a report, which every node stores and floods.
	maxReportText = 2 << 10
	// epochShift puts the keyring's epoch in the high bits of a report's version. So after a revocation every node's
	// own reports outrank any that the revoked device forged.
	epochShift = 32
	// maxDelay is the most milliseconds that a report's delay counts for.
	maxDelay = 60_000
	// packetBytes is about what one small message costs on the wire.
	packetBytes = 200
	// sharers is how many links are taken to share one radio.
	sharers = 4
)

// view holds the latest report of every node, and what follows from them.
type view struct {
	self int
	Membership
	reports []*wire.Report
	// digest is the XOR of the reports' digests.
	digest uint32
	// links are the neighbours that this node hears. They count before its own report says so.
	links topology.Set
	// derived is nil when it is out of date.
	derived *Routes
}

// setMembership keeps the reports of those that are still members.
func (v *view) setMembership(membership Membership) {
	reports := v.reports
	v.Membership = membership
	v.reports, v.digest, v.derived = make([]*wire.Report, len(v.Graph)), 0, nil
	for _, report := range reports {
		if v.admits(report) {
			v.put(report)
		}
	}
}

func (v *view) setLinks(links topology.Set) {
	v.links, v.derived = links, nil
}

// admits reports whether a report is a member's, and within the limits.
func (v *view) admits(report *wire.Report) bool {
	if report == nil || !v.Members.Has(report.Slot) || report.Version>>epochShift > v.epoch() {
		return false
	}
	return len(report.Links) <= len(v.Graph) && report.Health.TextSize() <= maxReportText
}

func (v *view) put(report *wire.Report) {
	old := v.reports[report.Slot]
	if old != nil {
		v.digest ^= old.Digest()
	}
	if old == nil || !old.Links.Equal(report.Links) || old.Unfit != report.Unfit {
		v.derived = nil
	}
	v.reports[report.Slot] = report
	v.digest ^= report.Digest()
}

// versions lists the version of each slot's report.
func (v *view) versions() []uint64 {
	versions := make([]uint64, len(v.reports))
	for slot, report := range v.reports {
		if report != nil {
			versions[slot] = report.Version
		}
	}
	return versions
}

// newerThan returns the reports that are later than the listed versions.
func (v *view) newerThan(versions []uint64) []*wire.Report {
	var newer []*wire.Report
	for slot, report := range v.reports {
		if report != nil && (slot >= len(versions) || report.Version > versions[slot]) {
			newer = append(newer, report)
		}
	}
	return newer
}

// routes returns the node's view of the living mesh. A far link counts only if both ends report it, so the last report
// of a dead node does no harm.
func (v *view) routes() *Routes {
	if v.derived != nil {
		return v.derived
	}
	hears := make([]topology.Set, len(v.reports))
	for slot, report := range v.reports {
		if report != nil {
			hears[slot] = report.Links
		}
	}
	self, links := v.self, v.links
	v.derived = NewRoutes(v.Graph, self, func(a, b int) bool {
		switch self {
		case a:
			return links.Has(b)
		case b:
			return links.Has(a)
		}
		return hears[a].Has(b) && hears[b].Has(a)
	})
	return v.derived
}

// island yields the reports of the nodes on the island, this node's included.
func (v *view) island() iter.Seq[*wire.Report] {
	return func(yield func(*wire.Report) bool) {
		for slot := range v.routes().Island.All() {
			if v.reports[slot] != nil && !yield(v.reports[slot]) {
				return
			}
		}
	}
}

// able returns the nodes on the island that can take part in training.
func (v *view) able() topology.Set {
	able := v.routes().Island.Clone()
	for report := range v.island() {
		if report.Unfit {
			able.Remove(report.Slot)
		}
	}
	return able
}

// watched reports whether a sink is asking any node about the island.
func (v *view) watched() bool {
	for report := range v.island() {
		if report.Watched {
			return true
		}
	}
	return false
}

// worst returns the lowest rate and the longest delay that the island reports. The rate is zero if no link is slow.
func (v *view) worst() (rate int, delay time.Duration) {
	for report := range v.island() {
		rate = slower(rate, report.Rate)
		delay = max(delay, time.Duration(min(max(report.Delay, 0), maxDelay))*time.Millisecond)
	}
	return rate, delay
}

// hop returns how long a message with a payload of so many bytes may take to cross the island's worst link.
func (v *view) hop(payload int) Ticks {
	rate, delay := v.worst()
	return min(ticksIn(delay+airtime(sharers*packetBytes+payload, rate)), maxTimeout)
}
