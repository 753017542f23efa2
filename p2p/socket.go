package p2p

import (
	"context"
	"sync/atomic"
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
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.meter.received.Add(int64(n))
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.meter.sent.Add(int64(n))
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
