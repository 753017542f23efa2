package daemon

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/p2p"
	"patchwork/topology"
)

// Transport carries bytes between a node and its neighbours. [p2p.Host] is the one that daemons use.
type Transport interface {
	// Send queues data for a neighbour without waiting. While a link is up, what is sent on it arrives in order.
	Send(neighbour int, data []byte)
	// Packets delivers what neighbours send, and news of each link.
	Packets() <-chan p2p.Packet
	// Reset drops the connection to a neighbour, and dials again.
	Reset(neighbour int)
	// SetMembers says who may connect.
	SetMembers(members p2p.Members)
	// Link returns what has been measured of the path to a neighbour.
	Link(neighbour int) p2p.Link
	// Traffic returns the socket bytes so far, and Dropped the messages that found a queue full.
	Traffic() (sent, received int64)
	Dropped() int64
}

// packetBytes is the size at which the messages for one neighbour start another packet.
const packetBytes = 64 << 10

// links puts a node's messages on a transport, and tells the node how the transport's links are.
type links struct {
	transport Transport
	// neighbours are those of the manifest in force, and up those with an open connection.
	neighbours []int
	up         topology.Set
	paces      map[int]*dailyPace
	// troubles has, by slot, what keeps a neighbour from linking as it should.
	troubles map[int]error
	// packet gathers the messages for one neighbour.
	packet bytes.Buffer
}

// receive hands a packet to the node. It calls overhear on each message before the node gets it.
func (l *links) receive(node *gossip.Node, packet p2p.Packet, overhear func(from int, m *wire.Message)) error {
	switch {
	case packet.Data == nil && packet.Up:
		l.up.Add(packet.From)
		l.measure(node, packet.From)
		node.LinkUp(packet.From)
	case packet.Data == nil:
		l.up.Remove(packet.From)
		node.LinkDown(packet.From)
	}
	for data := packet.Data; len(data) > 0; {
		message, rest, err := wire.DecodeFirst(data)
		if err != nil {
			return err
		}
		overhear(packet.From, message)
		node.Receive(packet.From, message)
		data = rest
	}
	return nil
}

// send puts the small messages for one neighbour end to end in one packet, since packets cost more than bytes. It lets
// stamp complete each message first.
func (l *links) send(sends []gossip.Send, stamp func(*wire.Message)) {
	slices.SortStableFunc(sends, func(a, b gossip.Send) int { return cmp.Compare(a.To, b.To) })
	for i, send := range sends {
		if !l.up.Has(send.To) {
			continue
		}
		stamp(send.Message)
		wire.MarshalTo(&l.packet, send.Message)
		lastForNeighbour := i == len(sends)-1 || sends[i+1].To != send.To
		if lastForNeighbour || l.packet.Len() >= packetBytes {
			l.transport.Send(send.To, bytes.Clone(l.packet.Bytes()))
			l.packet.Reset()
		}
	}
}

// measure gives the node the transport's latest measures of one link.
func (l *links) measure(node *gossip.Node, slot int) {
	link := l.transport.Link(slot)
	if l.paces[slot] == nil {
		l.paces[slot] = new(dailyPace)
	}
	measured := wire.Link{
		Slot: slot, RoundTrip: link.RoundTrip, MinRoundTrip: link.MinRoundTrip, Rate: link.Rate,
		Sent: link.SentIP, BytesADay: l.paces[slot].update(time.Now(), link.SentIP), Received: link.Received,
	}
	delete(l.troubles, slot)
	if link.Trouble != nil {
		l.troubles[slot] = link.Trouble
		measured.Trouble = troubleCode(link.Trouble)
	}
	node.Measure(measured)
}

func troubleCode(trouble error) string {
	switch {
	case errors.Is(trouble, p2p.ErrClone):
		return wire.WarnClone
	case errors.Is(trouble, p2p.ErrVersion):
		return wire.WarnVersion
	}
	return wire.WarnWrongKey
}

// warnings names the neighbours that are in trouble. It gives one warning for each kind, to keep the report short.
func (l *links) warnings(m *manifest.Manifest) []wire.Warning {
	var warnings []wire.Warning
	for _, slot := range slices.Sorted(maps.Keys(l.troubles)) {
		code := troubleCode(l.troubles[slot])
		told := slices.ContainsFunc(warnings, func(w wire.Warning) bool { return w.Code == code })
		if !told && m.Members().Has(slot) {
			warnings = append(warnings, wire.Warn(code, fmt.Errorf("%s: %w", m.Nodes[slot].Name, l.troubles[slot])))
		}
	}
	return warnings
}

// A link's bytes a day are averaged over the last one to two paceWindows. A longer window would give a steadier figure,
// and remember a training run for longer.
const paceWindow = time.Hour

// dailyPace turns a count of bytes into bytes a day.
type dailyPace struct{ older, newer paceMark }

type paceMark struct {
	at    time.Time
	count int64
}

// update takes the count at some time, and returns the recent bytes a day.
func (p *dailyPace) update(now time.Time, count int64) int64 {
	mark := paceMark{at: now, count: count}
	if p.older.at.IsZero() {
		p.older, p.newer = mark, mark
	}
	if now.Sub(p.newer.at) >= paceWindow {
		p.older, p.newer = p.newer, mark
	}
	days := max(now.Sub(p.older.at), time.Second).Hours() / 24
	return int64(float64(count-p.older.count) / days)
}
