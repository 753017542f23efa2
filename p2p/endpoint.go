package p2p

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	manet "github.com/multiformats/go-multiaddr/net"
)

// endpoint is libp2p's stack, wired by hand because the root libp2p package
// links QUIC, WebRTC and WebTransport whatever its options say. Its owner fills
// in the settings and then calls open.
type endpoint struct {
	gate         gate
	meter        *meter
	mdns         bool
	setupTimeout time.Duration
	// onDial is given each dialled socket before its handshake.
	onDial func(peer.ID, *socket)

	*swarm.Swarm

	mu      sync.Mutex
	dialled map[*socket]peer.ID // the dialled sockets that are in their handshake
}

func (e *endpoint) open(key crypto.PrivKey) error {
	e.dialled = make(map[*socket]peer.ID)
	id, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return err
	}
	transport, err := e.newTransport(key)
	if err != nil {
		return err
	}
	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return err
	}
	e.Swarm, err = swarm.NewSwarm(id, peers, eventbus.NewBus(),
		swarm.WithConnectionGater(&e.gate),
		swarm.WithDialTimeout(backstop),
		swarm.WithDialTimeoutLocal(backstop),
		// Dead neighbours are normal, and no sign that IPv6 is broken.
		swarm.WithIPv6BlackHoleSuccessCounter(nil),
	)
	if err != nil {
		return errors.Join(err, peers.Close())
	}
	if err := errors.Join(peers.AddPrivKey(id, key), e.AddTransport(transport)); err != nil {
		return errors.Join(err, e.close())
	}
	return nil
}

func (e *endpoint) newTransport(key crypto.PrivKey) (*tcp.TcpTransport, error) {
	muxer := *yamux.DefaultTransport
	muxer.InitialStreamWindowSize, muxer.MaxStreamWindowSize = streamWindow, streamWindow
	muxer.MaxIncomingStreams, muxer.AcceptBacklog = maxStreams, maxStreams
	muxer.ConnectionWriteTimeout = backstop
	// An idle connection must cost nothing. yamux's measuring ping cannot be
	// turned off, only made rare.
	muxer.EnableKeepAlive = false
	muxer.MeasureRTTInterval = 24 * time.Hour
	// yamux's own frame is 17 bytes too long for one Noise record, which would
	// double the system calls of a bulk transfer.
	muxer.MaxMessageSize = noise.MaxPlaintextLength
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: &muxer}}

	security, err := noise.New(noise.ID, key, muxers)
	if err != nil {
		return nil, err
	}
	upgrade, err := upgrader.New([]sec.SecureTransport{security}, muxers, nil, nil, &e.gate,
		upgrader.WithAcceptTimeout(backstop))
	if err != nil {
		return nil, err
	}
	// With reuseport, two daemons would share a port and neither would know.
	return tcp.NewTCPTransport(socketUpgrader{upgrade, e}, nil, nil,
		tcp.DisableReuseport(), tcp.WithConnectionTimeout(backstop))
}

func (e *endpoint) close() error {
	return errors.Join(e.Close(), e.Peerstore().Close())
}

func (e *endpoint) isConnected(id peer.ID) bool { return e.Connectedness(id) == network.Connected }

// isInHandshake reports whether a dial to id has got past its TCP connect.
func (e *endpoint) isInHandshake(id peer.ID) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, other := range e.dialled {
		if other == id {
			return true
		}
	}
	return false
}

// trackHandshake makes isInHandshake true for id until done is called.
func (e *endpoint) trackHandshake(id peer.ID, s *socket) (done func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.dialled[s] = id
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.dialled, s)
	}
}

// socketUpgrader makes a socket of each TCP connection, dialled or accepted,
// before libp2p secures it.
type socketUpgrader struct {
	transport.Upgrader
	endpoint *endpoint
}

func (u socketUpgrader) Upgrade(
	ctx context.Context, t transport.Transport, conn manet.Conn,
	direction network.Direction, id peer.ID, scope network.ConnManagementScope,
) (transport.CapableConn, error) {
	s := newSocket(u.endpoint, conn)
	done := u.endpoint.trackHandshake(id, s)
	defer done()
	u.endpoint.onDial(id, s)
	return u.Upgrader.Upgrade(ctx, t, s, direction, id, scope)
}

func (u socketUpgrader) UpgradeGatedMaListener(t transport.Transport, l transport.GatedMaListener) transport.Listener {
	return u.Upgrader.UpgradeGatedMaListener(t, socketListener{l, u.endpoint})
}

type socketListener struct {
	transport.GatedMaListener
	endpoint *endpoint
}

func (l socketListener) Accept() (manet.Conn, network.ConnManagementScope, error) {
	conn, scope, err := l.GatedMaListener.Accept()
	if err != nil {
		return nil, nil, err
	}
	s := newSocket(l.endpoint, conn)
	if evicted := l.endpoint.gate.lobby.enter(s); evicted != nil {
		_ = evicted.drop()
	}
	return s, scope, nil
}
