package memnet

import (
	"cmp"

	"patchwork/gossip"
	"patchwork/gossip/wire"
)

// packetOverhead is what a message costs on a real link besides its own bytes, its acknowledgement included.
const packetOverhead = 143

// WireBytes returns about what a message costs on a real link.
func WireBytes(m *wire.Message) int { return len(wire.Marshal(m)) + packetOverhead }

// radio is one node's transmitter and receiver.
type radio struct {
	// free is when it will have sent all that it has been given, in ticks.
	free float64
	// received counts, by neighbour, the ticks in which bytes arrived.
	received map[int]int64
}

// overAir reports whether a link is subject to the weather's rate and latency.
func (n *Net) overAir(a, b int) bool {
	wired := n.Wired.Has(a) && n.Wired.Has(b)
	return !wired && (n.Rate > 0 || n.Latency > 0)
}

// transmit returns the ticks at which a message's first and last bytes arrive.
func (n *Net) transmit(from int, send gossip.Send) (begun, due int) {
	if !n.overAir(from, send.To) {
		return n.now, n.now
	}
	r := &n.radios[from]
	start := max(r.free, float64(n.now))
	r.free = start
	if n.Rate > 0 {
		r.free += float64(WireBytes(send.Message)) / float64(n.Rate) * float64(gossip.Second)
	}
	return int(start) + n.Latency, int(r.free) + n.Latency
}

// measure tells a node what a transport would have measured of its links by now.
func (n *Net) measure(slot int, node *gossip.Node) {
	r := &n.radios[slot]
	if r.received == nil {
		r.received = map[int]int64{}
	}
	for _, l := range n.mail[slot] {
		if l.begun <= n.now {
			r.received[l.from]++
		}
	}
	for _, neighbour := range n.Configs[slot].Graph[slot] {
		node.Measure(n.measures(slot, neighbour))
	}
}

func (n *Net) measures(slot, neighbour int) wire.Link {
	link := wire.Link{Slot: neighbour, Rate: gossip.FastRate, Received: n.radios[slot].received[neighbour]}
	if !n.overAir(slot, neighbour) {
		return link
	}
	queued := max(0, int(n.radios[slot].free)-n.now) + max(0, int(n.radios[neighbour].free)-n.now)
	link.Rate = cmp.Or(n.Rate, gossip.FastRate)
	link.MinRoundTrip = gossip.Ticks(2 * n.Latency).Duration()
	link.RoundTrip = link.MinRoundTrip + gossip.Ticks(queued).Duration()
	return link
}
