package p2p

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/protocol"
)

func TestOnlyVisitorsAndNeighboursGetIn(t *testing.T) {
	m := linkedMesh(t, grid(2))
	outsiders := map[string]ed25519.PrivateKey{"stranger": strangerKey, "node across the diagonal": keyOf(3)}
	for name, key := range outsiders {
		v := visit(t, key)
		for range 20 {
			if _, err := v.Call(t.Context(), m.nodes[0], nil); !errors.Is(err, ErrRefused) {
				t.Fatalf("%s: got %v, want a refusal", name, err)
			}
		}
	}
	if known := m.hosts[0].endpoint.Peerstore().Peers(); len(known) != 3 {
		t.Errorf("the host remembers %d keys, want its own and two neighbours'", len(known))
	}
}

func TestAVisitorCannotLink(t *testing.T) {
	m := linkedMesh(t, complete(2))
	conn := connect(t, sinkKey, m.nodes[0])
	for _, id := range []protocol.ID{linkProtocol, pubsubProtocol} {
		if _, err := readByte(speak(t, conn, id)); !errors.Is(explainCall(t.Context(), err), ErrRefused) {
			t.Errorf("%s: got %v, want a refusal", id, err)
		}
	}
	converse(t, m.hosts[0], m.hosts[1])
}

func TestRevokingANodeCutsItOffAndItsReplacementLinks(t *testing.T) {
	m := linkedMesh(t, complete(2))
	m.nodes[1].Key = nil
	m.hosts[0].SetMembers(m.members(0))
	expect(t, m.hosts[0], down(1))
	expect(t, m.hosts[1], down(0))

	m.nodes[1] = Peer{Key: public(keyOf(9))}
	m.hosts[0].SetMembers(m.members(0))
	replacement := listen(t, Config{Key: keyOf(9), Members: m.members(1)})
	expect(t, m.hosts[0], up(1))
	expect(t, replacement, up(0))
	converse(t, m.hosts[0], replacement)
	if len(m.hosts[1].Packets()) > 0 {
		t.Errorf("the revoked node got %+v", next(t, m.hosts[1]))
	}
}

func TestRevokingAVisitorEndsItsCallAndNoOther(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	abandoned := make(chan ed25519.PublicKey, 2)
	kept, revoked := public(sinkKey), public(strangerKey)
	h := listen(t, Config{
		Key: keyOf(0), Listen: []string{anyPort}, Members: Members{Visitors: []ed25519.PublicKey{kept, revoked}},
		Serve: func(ctx context.Context, from ed25519.PublicKey, request []byte) []byte {
			entered <- struct{}{}
			select {
			case <-release:
			case <-ctx.Done():
				abandoned <- from
			}
			return request
		},
	})
	node := Peer{public(keyOf(0)), h.Addrs()}
	keptCall := callAside(t.Context(), visit(t, sinkKey), node)
	revokedCall := callAside(t.Context(), visit(t, strangerKey), node)
	await(t, entered)
	await(t, entered)

	h.SetMembers(Members{Visitors: []ed25519.PublicKey{kept}})
	if err := await(t, revokedCall); !errors.Is(err, ErrRefused) {
		t.Errorf("revoked visitor: got %v, want a refusal", err)
	}
	if from := await(t, abandoned); !from.Equal(revoked) {
		t.Error("the wrong call was cancelled")
	}
	close(release)
	must(t, await(t, keptCall))
}

func TestIdleStrangersCannotLockMembersOut(t *testing.T) {
	m := planMesh(t, complete(2))
	h := m.start(0)
	const room, excess = spareHandshakes + 2, 200
	var idle []net.Conn
	for range room + excess {
		idle = append(idle, dialTCP(t, h))
	}
	for _, conn := range idle[:excess] {
		checkClosed(t, conn)
	}
	expect(t, m.start(1), up(0))
	expect(t, h, up(1))
	for range room + excess {
		dialTCP(t, h)
	}
	checkEcho(t, visit(t, sinkKey), m.nodes[0])
	converse(t, h, m.hosts[1])
}

func TestJunkIsThrownOut(t *testing.T) {
	m := linkedMesh(t, complete(2))
	random := rand.NewChaCha8([32]byte{1})
	const header = "\x13/multistream/1.0.0\n"
	for _, opening := range []string{"", "GET / HTTP/1.1\r\n\r\n", header, header + "\x07/noise\n"} {
		junk := make([]byte, 256<<10)
		_, _ = random.Read(junk)
		conn := dialTCP(t, m.hosts[0])
		_, _ = conn.Write(append([]byte(opening), junk...)) // the host may close first
		checkClosed(t, conn)
	}
	converse(t, m.hosts[0], m.hosts[1])
	checkEcho(t, visit(t, sinkKey), m.nodes[0])
}

// checkClosed waits less long than the handshake's own timeout would take.
func checkClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(setupTimeout*3/4)))
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the host kept the connection")
	}
}

// distantConn has a remote address and no socket.
type distantConn struct {
	tcpConn
	ip net.IP
}

func (c distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: c.ip} }

func TestLobbyEvictsFromTheLargestCrowd(t *testing.T) {
	var l lobby
	member := &socket{tcpConn: distantConn{ip: net.ParseIP("192.0.2.1")}}
	l.enter(member)
	for i := range 3 * spareHandshakes {
		ip := net.ParseIP("2001:db8::")
		ip[14], ip[15] = byte(i>>8), byte(i)
		evicted := l.enter(&socket{tcpConn: distantConn{ip: ip}})
		if evicted == member {
			t.Fatal("a crowd from one network pushed out a lone arrival")
		}
		l.leave(evicted)
	}
	if len(l.waiting) != spareHandshakes {
		t.Errorf("%d waiting, want %d", len(l.waiting), spareHandshakes)
	}
}
