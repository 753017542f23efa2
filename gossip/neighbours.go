package gossip

import (
	"cmp"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// beatEvery trades idle traffic against how soon a silent death is noticed.
	beatEvery = Second
	// beatSlack is how much longer a node waits for the heartbeat that prompts its own.
	beatSlack = beatEvery / 5
	// Silence lets two heartbeats in a row go missing, and the third be late.
	Silence = 4 * Second
)

type neighbour struct {
	slot  int
	live  bool
	heard Ticks
	// met is whether its Hello has come since it last may have missed something.
	met bool
	// digests are this node's and the neighbour's, at its last beat.
	digests [2]uint64
	// pulled is the size of the items that it has been asked for.
	pulled int64
	// reports and offers wait for the next Drain.
	reports []*wire.Report
	offers  []*wire.Entry
}

// LinkUp tells the node that a new connection to a neighbour works. Whatever
// was sent on an earlier one may be lost.
func (n *Node) LinkUp(slot int) {
	if nb := n.neighbour(slot); nb != nil {
		nb.live = false
		n.hear(nb)
	}
}

// LinkDown tells the node that the connection to a neighbour closed, which
// saves waiting for its heartbeats to go missing.
func (n *Node) LinkDown(slot int) {
	if nb := n.neighbour(slot); nb != nil && nb.live {
		*nb = neighbour{slot: slot}
		n.reports.stale()
		n.Log.Info("lost a neighbour", "slot", slot)
	}
}

func (n *Node) neighbour(slot int) *neighbour {
	i, found := slices.BinarySearchFunc(n.neighbours, slot, func(nb *neighbour, slot int) int { return cmp.Compare(nb.slot, slot) })
	if !found {
		return nil
	}
	return n.neighbours[i]
}

// live reports whether slot is a neighbour that has been heard lately.
func (n *Node) live(slot int) bool {
	nb := n.neighbour(slot)
	return nb != nil && nb.live
}

func (n *Node) links() topology.Set {
	var links topology.Set
	for _, nb := range n.neighbours {
		if nb.live {
			links.Add(nb.slot)
		}
	}
	return links
}

// hear counts any message as a sign of life, so that a heartbeat stuck behind
// bulk data on a slow link does no harm.
func (n *Node) hear(nb *neighbour) {
	nb.heard = n.now
	if nb.live {
		return
	}
	nb.live, nb.met = true, false
	n.reports.stale()
	n.Log.Info("linked to a neighbour", "slot", nb.slot)
	n.greet(nb)
}

func (n *Node) greet(nb *neighbour) {
	nb.reports, nb.offers = nil, nil
	n.send(nb.slot, &wire.Message{Hello: &wire.Hello{Recent: n.recent()}, Reports: n.reports.all(), Offers: n.offers(nb.slot)})
}

func (n *Node) tickNeighbours() {
	for _, nb := range n.neighbours {
		if nb.live && n.now-nb.heard > Silence {
			n.LinkDown(nb.slot)
			n.out.Silent = append(n.out.Silent, nb.slot)
		}
	}
	if n.now >= n.beatDue() {
		n.beat()
	}
}

// The halves of a digest are compared apart, because in a large mesh the reports
// never rest, and would hide a lost offer for ever.
const (
	reportsHalf   uint64 = 1<<32 - 1
	catalogueHalf        = ^reportsHalf
)

func (n *Node) digest() uint64 {
	return n.reports.digest&reportsHalf | n.catalogue.digest&catalogueHalf
}

// pacemaker returns the live neighbour of the lowest slot, if that is below this node's.
// Its heartbeat prompts this node's. So all of them come together, and wake a node once
// instead of once for each link: the waking is most of what an idle node costs.
func (n *Node) pacemaker() *neighbour {
	if i := slices.IndexFunc(n.neighbours, func(nb *neighbour) bool { return nb.live }); i >= 0 && n.neighbours[i].slot < n.Self {
		return n.neighbours[i]
	}
	return nil
}

func (n *Node) beatDue() Ticks {
	if n.pacemaker() != nil {
		return n.lastBeat + beatEvery + beatSlack
	}
	return n.lastBeat + beatEvery
}

func (n *Node) beat() {
	n.lastBeat = n.now
	for _, nb := range n.neighbours {
		n.send(nb.slot, &wire.Message{Beat: &wire.Beat{Digest: n.digest(), Unmet: !nb.met}})
	}
}

// receiveBeat repeats everything if the neighbour asks, or if the two digests
// differ and neither has moved since its last beat: news still on its way would
// have moved one.
func (n *Node) receiveBeat(nb *neighbour, beat *wire.Beat) {
	if nb == n.pacemaker() && n.now-n.lastBeat >= beatEvery/2 {
		n.beat()
	}
	ours, theirs := n.digest(), beat.Digest
	differ, moved := ours^theirs, (ours^nb.digests[0])|(theirs^nb.digests[1])
	nb.digests = [2]uint64{ours, theirs}
	if beat.Unmet {
		n.greet(nb)
		return
	}
	if differ&reportsHalf != 0 && moved&reportsHalf == 0 {
		nb.reports = n.reports.all()
		nb.digests[0] ^= reportsHalf // which skips a beat, so that the repeat can arrive
	}
	if differ&catalogueHalf != 0 && moved&catalogueHalf == 0 {
		nb.offers = n.offers(nb.slot)
		nb.digests[0] ^= catalogueHalf
	}
}

// flushNews sends offers at once. Reports come in bursts, so they leave at most
// once a tick, unless an offer is leaving anyway.
func (n *Node) flushNews() {
	due := n.reports.due
	for _, nb := range n.neighbours {
		if len(nb.offers) > 0 || due && len(nb.reports) > 0 {
			n.send(nb.slot, &wire.Message{Reports: nb.reports, Offers: nb.offers})
			n.reports.due = n.reports.due && len(nb.reports) == 0
			nb.reports, nb.offers = nil, nil
		}
	}
}
