package p2p

import "testing"

func TestLinkCountsAcrossConnectionsAndLoopbackIsFast(t *testing.T) {
	m := linkedMesh(t, complete(2))
	const size = 10_000
	message := make([]byte, size)
	for round := range int64(3) {
		m.hosts[0].Send(1, message)
		expect(t, m.hosts[1], Packet{From: 0, Data: message})
		m.hosts[1].Reset(0)
		expect(t, m.hosts[0], down(1), up(1))
		expect(t, m.hosts[1], down(0), up(0))
		sender, receiver := m.hosts[0].Link(1), m.hosts[1].Link(0)
		if sender.Sent/size != round+1 || receiver.Received/size != round+1 || sender.SentIP <= sender.Sent {
			t.Errorf("after %d messages the sender has %+v and the receiver %+v", round+1, sender, receiver)
		}
		if sender.Rate != LocalRate || sender.MinRoundTrip <= 0 || sender.RoundTrip < sender.MinRoundTrip {
			t.Errorf("loopback measures %+v", sender)
		}
	}
}
