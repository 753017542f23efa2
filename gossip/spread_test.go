package gossip_test

import (
	"testing"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

func TestANeighboursOwnAnnouncementOverridesWhatOthersSayOfIt(t *testing.T) {
	graph, _, _ := topology.Build("complete", 3, 1)
	hearsay := &wire.Latents{Have: topology.SetOf(1), Parcels: wire.Parcels{{Slot: 1}}, Level: topology.SetOf(2)}
	cases := map[string][]int{"only the other speaks": {1}, "it speaks first": {2, 1}, "it speaks last": {1, 2}}
	for name, senders := range cases {
		s := gossip.NewSpread(wire.Span{}, gossip.NewRoutes(graph, 0, func(int, int) bool { return true }), 0)
		for _, from := range senders {
			s.Receive(from, map[int]*wire.Latents{1: hearsay, 2: {}}[from])
		}
		pushed := false
		for !s.Idle() {
			s.Tick()
			s.Flush(func(to int, m *wire.Latents) { pushed = pushed || (to == 2 && len(m.Parcels) > 0) })
		}
		if pushed != (len(senders) == 2) {
			t.Errorf("%s: pushed %t", name, pushed)
		}
	}
}
