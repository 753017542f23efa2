package gossip

import (
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// The pause between heartbeats starts at minBeatPause after any news, and grows by beatBackoff up to maxBeatPause, as
// in Trickle (RFC 6206). A longer pause makes an idle link cheaper, but delays the repair of a lost message.
const (
	minBeatPause = Second
	beatBackoff  = 4
	maxBeatPause = 256 * Second
	// maxHelloBackoff is the most times that the pause between hellos doubles while two nodes go on differing.
	maxHelloBackoff = 5
)

// trickle times a node's heartbeats.
type trickle struct{ due, pause Ticks }

// hasten has the next heartbeat leave within the given pause.
func (t *trickle) hasten(now, pause Ticks) {
	t.due, t.pause = min(t.due, now+pause), pause
}

// fires reports whether a heartbeat is due, and if so plans the next.
func (t *trickle) fires(now Ticks) bool {
	if now < t.due {
		return false
	}
	t.pause = min(max(t.pause*beatBackoff, minBeatPause), maxBeatPause)
	t.due = now + t.pause
	return true
}

// syncStage says whether a node has all the reports and offers of a neighbour.
//
//	joining   The link is new.                        The reply to a hello leads to synced.
//	synced    Nothing is known to be missing.         A lost message leads to gapped, another digest to differing.
//	gapped    News was lost, or had to be dropped.    The reply to a hello leads to synced.
//	differing The two nodes hold different things.    That reply, or an equal digest, leads to synced.
type syncStage int

const (
	joining syncStage = iota
	synced
	gapped
	differing
)

// syncState is the state of the anti-entropy with one neighbour.
type syncState struct {
	stage syncStage
	// helloDue is the earliest time for the next hello, and hellos counts them since the digests last agreed.
	helloDue Ticks
	hellos   int

	// reports and offers wait to be sent. Offers leave at once. Reports leave when one of them is urgent, but not
	// before reportsDue, and otherwise with the next message of any kind.
	reports    topology.Set
	offers     []*wire.Entry
	urgent     bool
	reportsDue Ticks
}

// noteGap has the link send a hello, because something that the neighbour sent was lost or dropped.
func (s *syncState) noteGap() {
	if s.stage != joining {
		s.stage = gapped
	}
}

func (n *Node) digest() uint32 { return n.view.digest ^ n.catalogue.digest }

// beat sends a heartbeat, with the digest that the node has when the message leaves.
func (n *Node) beat(l *link, beat wire.Beat) {
	if beat.Probe {
		l.noteProbe(n.now)
	}
	n.out.send(l, wire.Message{Beat: &beat})
}

// tickHeartbeat sends the periodic heartbeats. It starts to wait for a neighbour that has been silent for two of the
// longest pauses.
func (n *Node) tickHeartbeat() {
	if !n.trickle.fires(n.now) {
		return
	}
	for _, l := range n.links {
		if !l.live() {
			continue
		}
		n.beat(l, wire.Beat{Probe: l.state == alive && l.timed < timedProbes})
		if n.now-l.heard > 2*maxBeatPause {
			l.expect()
		}
	}
}

// receiveBeat compares digests. The message's own reports and offers have been taken in by now.
func (n *Node) receiveBeat(l *link, beat *wire.Beat) {
	if beat.Reply {
		l.noteReply(n.now)
	}
	if beat.Probe {
		n.beat(l, wire.Beat{Reply: true})
	}
	switch {
	case beat.Digest == n.digest():
		l.sync.hellos = 0
		l.sync.helloDue = min(l.sync.helloDue, n.now+l.timeout())
		if l.sync.stage == differing {
			l.sync.stage = synced
		}
	case l.sync.stage == synced && !n.fetcher.busy():
		l.sync.stage = differing
	}
}

// hello asks a neighbour for what this node lacks, and asks again, ever more rarely, until it replies.
func (n *Node) hello(l *link) {
	s := &l.sync
	if s.stage == synced || n.now < s.helloDue {
		return
	}
	s.helloDue = n.now + l.timeout()<<min(s.hellos, maxHelloBackoff)
	s.hellos++
	hello := &wire.Hello{Reports: n.view.versions(), Items: n.catalogue.digests(), Missed: s.stage != differing}
	n.out.send(l, wire.Message{Hello: hello})
	l.expect()
}

func (n *Node) receiveHello(l *link, hello *wire.Hello) {
	reply := wire.Message{Synced: true, Reports: n.view.newerThan(hello.Reports)}
	reply.Offers = n.catalogue.offers(l.slot, hello.Items)
	// A neighbour that has restarted may be reusing the version of its last report, and must be shown that report.
	if own := n.view.reports[l.slot]; own != nil && hello.Missed && !slices.Contains(reply.Reports, own) {
		reply.Reports = append(reply.Reports, own)
	}
	n.out.send(l, reply)
}

// flushNews sends the offers and the reports that are due, and completes the heartbeats that are about to leave.
func (n *Node) flushNews() {
	for _, l := range n.links {
		if !l.live() {
			continue
		}
		n.hello(l)
		s := &l.sync
		if len(s.offers) > 0 || (s.urgent && n.now >= s.reportsDue) {
			n.out.send(l, wire.Message{Offers: s.offers})
			s.offers = nil
			s.reportsDue = n.now + 1 + n.view.hop(0)
			n.trickle.hasten(n.now, l.timeout())
		}
	}
	for _, send := range n.out.Sends {
		if l := n.links.to(send.To); l != nil {
			n.attachReports(l, send.Message)
		}
		if send.Message.Beat != nil {
			send.Message.Beat.Digest = n.digest()
		}
	}
}

// attachReports adds the reports that wait for a link to a message that is leaving on it.
func (n *Node) attachReports(l *link, m *wire.Message) {
	for slot := range l.sync.reports.All() {
		if report := n.view.reports[slot]; report != nil {
			m.Reports = append(m.Reports, report)
		}
	}
	l.sync.reports, l.sync.urgent = nil, false
}
