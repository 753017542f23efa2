package p2p

import (
	"encoding/binary"
	"slices"
	"testing"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/peer"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
)

// BenchmarkExchange has every node of a 4x4 grid send 128 bytes to each of its
// neighbours and wait for theirs. All nodes share the process, and both routers
// run over the same TCP, Noise and yamux.
func BenchmarkExchange(b *testing.B) {
	const size = 128
	graph := grid(4)
	b.Run("one-hop", func(b *testing.B) {
		m := linkedMesh(b, graph)
		message := make([]byte, size)
		for b.Loop() {
			m.each(func(slot int, h *Host) {
				for _, neighbour := range graph[slot] {
					h.Send(neighbour, message)
				}
				for range graph[slot] {
					<-h.Packets()
				}
			})
		}
	})
	b.Run("signed-gossipsub", func(b *testing.B) {
		nodes, m := gossipSubMesh(b, graph), planMesh(b, graph)
		for round := uint64(0); b.Loop(); round++ {
			message := make([]byte, size)
			binary.BigEndian.PutUint64(message, round)
			m.each(func(slot int, _ *Host) {
				if err := nodes[slot].exchange(b, message); err != nil {
					b.Error(err)
				}
			})
		}
	})
}

// BenchmarkBulk streams 256 KiB messages over one link.
func BenchmarkBulk(b *testing.B) {
	const inFlight = 8
	m := linkedMesh(b, complete(2))
	message := make([]byte, 256<<10)
	b.SetBytes(int64(len(message)))
	for range inFlight {
		m.hosts[0].Send(1, message)
	}
	for b.Loop() {
		m.hosts[0].Send(1, message)
		<-m.hosts[1].Packets()
	}
}

type gossipSubNode struct {
	topic        *pubsub.Topic
	subscription *pubsub.Subscription
	neighbours   []peer.ID
}

func (n gossipSubNode) exchange(b *testing.B, message []byte) error {
	if err := n.topic.Publish(b.Context(), message); err != nil {
		return err
	}
	for heard := 0; heard < len(n.neighbours); {
		got, err := n.subscription.Next(b.Context())
		if err != nil {
			return err
		}
		if slices.Contains(n.neighbours, got.GetFrom()) && slices.Equal(got.Data, message) {
			heard++
		}
	}
	return nil
}

// gossipSubMesh departs from the defaults only so that nothing is dropped:
// queues are longer, and a node's own messages go to all its neighbours.
func gossipSubMesh(b *testing.B, graph [][]int) []gossipSubNode {
	const queue = 4096
	hosts, nodes := make([]*basichost.BasicHost, len(graph)), make([]gossipSubNode, len(graph))
	for slot := range graph {
		h := stockHost(b, keyOf(slot))
		router, err := pubsub.NewGossipSub(b.Context(), h, pubsub.WithFloodPublish(true),
			pubsub.WithPeerOutboundQueueSize(queue), pubsub.WithValidateQueueSize(queue))
		must(b, err)
		hosts[slot] = h
		nodes[slot].topic, err = router.Join("all")
		must(b, err)
		nodes[slot].subscription, err = nodes[slot].topic.Subscribe(pubsub.WithBufferSize(queue))
		must(b, err)
	}
	for slot, h := range hosts {
		for _, neighbour := range graph[slot] {
			other := hosts[neighbour]
			must(b, h.Connect(b.Context(), peer.AddrInfo{ID: other.ID(), Addrs: other.Network().ListenAddresses()}))
			nodes[slot].neighbours = append(nodes[slot].neighbours, other.ID())
		}
	}
	for _, n := range nodes {
		eventually(b, "all subscribed", func() bool { return len(n.topic.ListPeers()) == len(n.neighbours) })
	}
	return nodes
}
