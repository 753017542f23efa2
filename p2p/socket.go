package p2p

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/transport"
	manet "github.com/multiformats/go-multiaddr/net"
)

// meter counts TCP payload, handshakes and framing included. libp2p's own
// bandwidth counter sees only the contents of streams.
type meter struct{ sent, received atomic.Int64 }

func (m *meter) totals() (sent, received int64) { return m.sent.Load(), m.received.Load() }

// socket is a TCP connection beneath Noise.
type socket struct {
	manet.Conn
	meter   *meter
	lobby   *lobby
	refused atomic.Bool
	own     meter

	mu    sync.Mutex
	stats tcpStats
}

// tcpStats is what is known of a TCP connection beneath its bytes.
type tcpStats struct {
	roundTrip, minRoundTrip time.Duration
	packets                 int64 // sent, with or without data
	retransmitted           int64 // bytes
	acknowledged            int64 // bytes
}

func (s *socket) measure() Link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if raw, err := s.Conn.(syscall.Conn).SyscallConn(); err == nil {
		if stats, ok := readTCP(raw); ok {
			s.stats = stats
		}
	}
	l := Link{RoundTrip: s.stats.roundTrip, MinRoundTrip: s.stats.minRoundTrip}
	l.Sent, l.Received = s.own.totals()
	l.SentIP = l.Sent + s.stats.retransmitted + 52*s.stats.packets
	if manet.IsIPLoopback(s.RemoteMultiaddr()) || (l.MinRoundTrip > 0 && l.MinRoundTrip < time.Millisecond/2) {
		l.Rate = LocalRate
	}
	return l
}

type socketKey struct{}

// Stat is how a libp2p connection leads back to its socket.
func (s *socket) Stat() network.ConnStats {
	return network.ConnStats{Stats: network.Stats{Extra: map[any]any{socketKey{}: s}}}
}

func socketOf(conn network.Conn) *socket { return conn.Stat().Extra[socketKey{}].(*socket) }

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.meter.received.Add(int64(n))
	s.own.received.Add(int64(n))
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.meter.sent.Add(int64(n))
	s.own.sent.Add(int64(n))
	return n, err
}

// Close lets a refused socket linger, unread and still in the lobby. libp2p
// closes with a TCP reset, which could overtake the reason for the refusal.
func (s *socket) Close() error {
	if s.refused.Load() {
		time.AfterFunc(refusalGrace, func() { _ = s.drop() })
		return s.SetDeadline(time.Now())
	}
	return s.drop()
}

func (s *socket) drop() error {
	s.lobby.leave(s)
	s.measure()
	return s.Conn.Close()
}

// socketUpgrader makes a socket of each connection, dialled or accepted,
// before libp2p secures it.
type socketUpgrader struct {
	transport.Upgrader
	meter *meter
	lobby *lobby
}

func (u socketUpgrader) Upgrade(ctx context.Context, t transport.Transport, conn manet.Conn, dir network.Direction, id peer.ID, scope network.ConnManagementScope) (transport.CapableConn, error) {
	return u.Upgrader.Upgrade(ctx, t, &socket{Conn: conn, meter: u.meter, lobby: u.lobby}, dir, id, scope)
}

func (u socketUpgrader) UpgradeGatedMaListener(t transport.Transport, l transport.GatedMaListener) transport.Listener {
	return u.Upgrader.UpgradeGatedMaListener(t, socketListener{l, u.meter, u.lobby})
}

type socketListener struct {
	transport.GatedMaListener
	meter *meter
	lobby *lobby
}

func (l socketListener) Accept() (manet.Conn, network.ConnManagementScope, error) {
	conn, scope, err := l.GatedMaListener.Accept()
	if err != nil {
		return nil, nil, err
	}
	s := &socket{Conn: conn, meter: l.meter, lobby: l.lobby}
	if evicted := l.lobby.enter(s); evicted != nil {
		_ = evicted.drop()
	}
	return s, scope, nil
}
