package live

import (
	"testing"

	"patchwork/gossip"
	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

func TestAHistoryIsSlowedWhileItsSamplesWaitForANeighbour(t *testing.T) {
	graph, positions, _ := topology.Build("complete", 2, 1)
	relay := relay.Method{Recipe: learner.Recipe{Latent: 1}}
	configs := make([]gossip.Config, len(graph))
	for slot := range configs {
		configs[slot] = gossip.Config{Self: slot,
			Membership: gossip.Membership{Graph: graph, Positions: positions, Members: topology.Full(2)},
			Method:     relay}
	}
	net := memnet.New(configs, memnet.Weather{}, 1)
	f := &Feed{node: net.Nodes[0]}
	for sample := range int64(busySamples + 1) {
		if f.crowded() {
			t.Fatalf("slowed down after %d samples", sample)
		}
		f.start(gossip.Play{Span: wire.Span{First: sample, Count: 1}})
		net.Settle()
	}
	if !f.crowded() {
		t.Error("it ran ahead of its neighbour")
	}
	net.Nodes[1].Play(gossip.Play{Span: wire.Span{Count: 1}})
	if net.Settle(); f.crowded() {
		t.Error("it stayed slow when the neighbour had caught up a step")
	}
}
