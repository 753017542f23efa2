package p2p

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"slices"
	"strconv"
	"testing"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
	"google.golang.org/protobuf/proto"
)

// stockHost is libp2p's ordinary host, with identify, on TCP, Noise and yamux as
// they come. It has no code of this package.
func stockHost(t testing.TB, seed ed25519.PrivateKey) *basichost.BasicHost {
	key, err := identity(seed)
	must(t, err)
	id, err := peer.IDFromPrivateKey(key)
	must(t, err)
	peers, err := pstoremem.NewPeerstore()
	must(t, err)
	must(t, peers.AddPrivKey(id, key))
	must(t, peers.AddPubKey(id, key.GetPublic()))
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: yamux.DefaultTransport}}
	security, err := noise.New(noise.ID, key, muxers)
	must(t, err)
	upgrade, err := upgrader.New([]sec.SecureTransport{security}, muxers, nil, nil, nil)
	must(t, err)
	transport, err := tcp.NewTCPTransport(upgrade, nil, nil, tcp.DisableReuseport())
	must(t, err)
	bus := eventbus.NewBus()
	network, err := swarm.NewSwarm(id, peers, bus)
	must(t, err)
	must(t, network.AddTransport(transport))
	h, err := basichost.NewHost(network, &basichost.HostOpts{EventBus: bus})
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	must(t, network.Listen(ma.StringCast(anyPort)))
	h.Start()
	return h
}

func TestAStockPubsubPeerWithAMembersKeyTradesMessages(t *testing.T) {
	// The stock peer is the leader in one round, and the follower in the other.
	for ours := range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
		defer cancel()
		theirs := 1 - ours
		m := planMesh(t, complete(2))
		h := m.start(ours)

		stock := stockHost(t, keyOf(theirs))
		floodsub, err := pubsub.NewFloodsubWithProtocols(ctx, stock, []protocol.ID{"/patchwork/pubsub/3"},
			pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign), pubsub.WithNoAuthor(),
			pubsub.WithMessageIdFn(func(m *pb.Message) string { return string(m.GetData()) }))
		must(t, err)
		inbox, err := floodsub.Join(strconv.Itoa(theirs))
		must(t, err)
		subscription, err := inbox.Subscribe()
		must(t, err)
		outbox, err := floodsub.Join(strconv.Itoa(ours))
		must(t, err)
		must(t, stock.Connect(ctx, peer.AddrInfo{ID: h.endpoint.LocalPeer(), Addrs: h.endpoint.ListenAddresses()}))

		expect(t, h, up(theirs))
		h.Send(theirs, []byte("latent"))
		message, err := subscription.Next(ctx)
		must(t, err)
		if string(message.GetData()) != "\x06latent" || message.ReceivedFrom != h.endpoint.LocalPeer() {
			t.Errorf("the stock peer read %q from %s", message.GetData(), message.ReceivedFrom)
		}
		must(t, outbox.Publish(ctx, []byte("\x03one\x03two")))
		expect(t, h, Packet{From: theirs, Data: []byte("one")}, Packet{From: theirs, Data: []byte("two")})
		if trouble := h.Link(theirs).Trouble; trouble != nil {
			t.Errorf("the link has trouble: %v", trouble)
		}
	}
}

func TestASmallMessageCostsFortyBytesMore(t *testing.T) {
	m := linkedMesh(t, complete(2))
	const messages, size = 1000, 45
	message := make([]byte, size)
	before := m.hosts[1].Link(0).Received
	for range messages {
		m.hosts[0].Send(1, message)
		expect(t, m.hosts[1], Packet{From: 0, Data: message})
	}
	// Noise takes 18 bytes, yamux 12, pubsub 8 and the frame 1.
	if overhead := (m.hosts[1].Link(0).Received-before)/messages - size; overhead >= 40 {
		t.Errorf("a message costs %d bytes besides its own", overhead)
	}
}

func rpcFrame(t *testing.T, rpc *pb.RPC) []byte {
	encoded, err := proto.Marshal(rpc)
	must(t, err)
	return appendFrame(nil, encoded)
}

func TestGarbageFromANeighbourOnlyResetsTheLink(t *testing.T) {
	subscribe := func(topic string) []byte {
		return rpcFrame(t, &pb.RPC{Subscriptions: []*pb.RPC_SubOpts{{Topicid: &topic, Subscribe: new(true)}}})
	}
	publish := func(messages ...*pb.Message) []byte { return rpcFrame(t, &pb.RPC{Publish: messages}) }
	good := &pb.Message{Topic: new("0"), Data: []byte("\x02ok")}
	garbage := [][]byte{
		[]byte("\x03\xff\xff\xff"),
		subscribe("2"), // another node's messages
		publish(&pb.Message{Topic: new("2"), Data: good.Data}),
		publish(&pb.Message{Topic: good.Topic, Data: []byte("\x09short")}),
		publish(&pb.Message{Topic: good.Topic, Data: good.Data, Seqno: []byte{1}}),
		publish(slices.Repeat([]*pb.Message{good}, 2*maxUnread)...),
	}
	for _, size := range hugeSizes {
		garbage = append(garbage, binary.AppendUvarint(nil, size))
	}

	m := planMesh(t, [][]int{{1, 2}, {0}, {0}})
	h := m.start(0)
	sound := m.start(2)
	expect(t, h, up(2))
	expect(t, sound, up(0))
	for _, junk := range garbage {
		stream := speak(t, connect(t, keyOf(1), m.nodes[0]), pubsubProtocol)
		_, err := stream.Write(slices.Concat(subscribe("1"), []byte{0}, publish(good)))
		must(t, err)
		expect(t, h, up(1), Packet{From: 1, Data: []byte("ok")})
		_, err = stream.Write(junk)
		must(t, err)
		expect(t, h, down(1))
		h.Send(2, junk)
		expect(t, sound, Packet{From: 0, Data: junk})
	}
}

// Pubsub replaces a peer's failed stream only four times in ten minutes.
func TestNoMessageCrossesFromOneSessionToTheNext(t *testing.T) {
	m := linkedMesh(t, complete(2))
	for round := range 30 {
		for range 200 {
			m.hosts[0].Send(1, []byte{byte(round)})
		}
		expect(t, m.hosts[1], Packet{From: 0, Data: []byte{byte(round)}})
		m.hosts[round%2].Reset(1 - round%2)
		for p := next(t, m.hosts[1]); p.Data != nil; p = next(t, m.hosts[1]) {
			if !bytes.Equal(p.Data, []byte{byte(round)}) {
				t.Fatalf("round %d: got %v", round, p.Data)
			}
		}
		expect(t, m.hosts[1], up(0))
		expect(t, m.hosts[0], down(1), up(1))
		converse(t, m.hosts[0], m.hosts[1])
	}
}
