package p2p

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"
	"go.uber.org/goleak"
)

// testTimeout is how long a test waits for what should happen at once.
const testTimeout = 60 * time.Second

const anyPort = "/ip4/127.0.0.1/tcp/0"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func keyOf(n int) ed25519.PrivateKey {
	seed := make([]byte, ed25519.SeedSize)
	binary.BigEndian.PutUint32(seed, uint32(n))
	return ed25519.NewKeyFromSeed(seed)
}

func public(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

var sinkKey, strangerKey = keyOf(1000), keyOf(1001)

func echo(_ context.Context, _ ed25519.PublicKey, request []byte) []byte { return request }

func grid(side int) [][]int {
	return graphOf(side*side, func(a, b int) bool {
		rows, columns := a/side-b/side, a%side-b%side
		return rows*rows+columns*columns == 1
	})
}

func complete(nodes int) [][]int { return graphOf(nodes, func(a, b int) bool { return a != b }) }

func graphOf(nodes int, linked func(a, b int) bool) [][]int {
	graph := make([][]int, nodes)
	for a := range nodes {
		for b := range nodes {
			if linked(a, b) {
				graph[a] = append(graph[a], b)
			}
		}
	}
	return graph
}

// mesh is some hosts on loopback. Slot i holds keyOf(i).
type mesh struct {
	t     testing.TB
	graph [][]int
	nodes []Peer
	hosts []*Host
	serve serveFunc
}

func planMesh(t testing.TB, graph [][]int) *mesh {
	m := &mesh{t: t, graph: graph, hosts: make([]*Host, len(graph)), serve: echo}
	for slot := range graph {
		m.nodes = append(m.nodes, Peer{Key: public(keyOf(slot))})
	}
	return m
}

// linkedMesh returns once every host has reported every link up.
func linkedMesh(t testing.TB, graph [][]int) *mesh {
	m := planMesh(t, graph)
	for slot := range graph {
		m.start(slot)
	}
	m.introduce()
	for slot, h := range m.hosts {
		for range graph[slot] {
			if p := next(t, h); !p.Up {
				t.Fatalf("node %d: got %+v before all its links were up", slot, p)
			}
		}
	}
	return m
}

func (m *mesh) members(slot int) Members {
	visitors := []ed25519.PublicKey{public(sinkKey)}
	return Members{Nodes: slices.Clone(m.nodes), Neighbours: m.graph[slot], Visitors: visitors}
}

// start runs a node on a new port, which those already running do not know.
func (m *mesh) start(slot int) *Host {
	m.hosts[slot] = listen(m.t, Config{
		Key: keyOf(slot), Listen: []string{anyPort}, Members: m.members(slot), Serve: m.serve,
		setupTimeout: time.Hour, // so that it cannot mend a link that the test should find broken
	})
	m.nodes[slot].Addrs = m.hosts[slot].Addrs()
	return m.hosts[slot]
}

// introduce tells every node where the others now are.
func (m *mesh) introduce() {
	for slot, h := range m.hosts {
		h.SetMembers(m.members(slot))
	}
}

func (m *mesh) awaitOneConnectionEach(slot int) {
	m.t.Helper()
	eventually(m.t, "one connection for each neighbour", func() bool {
		return len(m.hosts[slot].endpoint.Conns()) == len(m.graph[slot])
	})
}

// each runs a function for all nodes at once.
func (m *mesh) each(run func(slot int, h *Host)) {
	var group sync.WaitGroup
	for slot, h := range m.hosts {
		group.Go(func() { run(slot, h) })
	}
	group.Wait()
}

func listen(t testing.TB, config Config) *Host {
	t.Helper()
	h, err := Listen(config)
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	return h
}

func visit(t testing.TB, key ed25519.PrivateKey) *Visitor {
	t.Helper()
	v, err := NewVisitor(key)
	must(t, err)
	t.Cleanup(func() { must(t, v.Close()) })
	return v
}

// connect makes a bare connection to a node, on which a test speaks for itself.
func connect(t testing.TB, key ed25519.PrivateKey, node Peer) network.Conn {
	t.Helper()
	l, err := visit(t, key).lineTo(node)
	must(t, err)
	l.endpoint.SetStreamHandler(func(stream network.Stream) {
		// It refuses offers as a stock peer does, and reads nothing else.
		muxer := multistream.NewMultistreamMuxer[protocol.ID]()
		muxer.AddHandler(pubsubProtocol, nil)
		if _, _, err := muxer.Negotiate(stream); err != nil {
			_ = stream.Reset()
		}
	})
	conn, err := l.dial(t.Context(), node.Addrs)
	must(t, err)
	return conn
}

// speak opens a stream on which the protocol is proposed with the first write.
func speak(t testing.TB, conn network.Conn, id protocol.ID) io.ReadWriter {
	t.Helper()
	stream, err := conn.NewStream(t.Context())
	must(t, err)
	return multistream.NewMSSelect(stream, id)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(testTimeout):
		t.Fatal("nothing arrived")
	}
	return value
}

func next(t testing.TB, h *Host) Packet {
	t.Helper()
	return await(t, h.Packets())
}

func expect(t testing.TB, h *Host, want ...Packet) {
	t.Helper()
	for _, w := range want {
		if got := next(t, h); got.From != w.From || got.Up != w.Up || !bytes.Equal(got.Data, w.Data) {
			t.Fatalf("got {%d %.40q %t}, want {%d %.40q %t}", got.From, got.Data, got.Up, w.From, w.Data, w.Up)
		}
	}
}

func up(slot int) Packet   { return Packet{From: slot, Up: true} }
func down(slot int) Packet { return Packet{From: slot} }

// converse checks both directions between slots 0 and 1.
func converse(t testing.TB, zero, one *Host) {
	t.Helper()
	zero.Send(1, []byte("ping"))
	one.Send(0, []byte("pong"))
	expect(t, one, Packet{From: 0, Data: []byte("ping")})
	expect(t, zero, Packet{From: 1, Data: []byte("pong")})
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func checkEcho(t testing.TB, v *Visitor, node Peer) {
	t.Helper()
	if reply, err := v.Call(t.Context(), node, []byte("hello")); err != nil || string(reply) != "hello" {
		t.Errorf("call: got %q, %v", reply, err)
	}
}
