package p2p

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
)

// The ways in which reaching a node fails. Test for them with [errors.Is].
var (
	ErrUnreachable = errors.New("no node answers")
	ErrWrongKey    = errors.New("a different key answers")
	ErrRefused     = errors.New("the node refuses this key")
)

// endpoint is libp2p's stack, wired by hand because the root libp2p package
// links QUIC, WebRTC and WebTransport whatever its options say.
type endpoint struct {
	*swarm.Swarm
	mdns bool
}

func newEndpoint(key crypto.PrivKey, gate *gate, meter *meter, mdns bool) (*endpoint, error) {
	id, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return nil, err
	}
	transport, err := newTransport(key, gate, meter)
	if err != nil {
		return nil, err
	}
	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return nil, err
	}
	connections, err := swarm.NewSwarm(id, peers, eventbus.NewBus(),
		swarm.WithConnectionGater(gate),
		swarm.WithDialTimeout(handshakeTimeout),
		swarm.WithDialTimeoutLocal(handshakeTimeout),
		// Dead neighbours are normal, and no sign that IPv6 is broken.
		swarm.WithIPv6BlackHoleSuccessCounter(nil),
	)
	if err != nil {
		return nil, errors.Join(err, peers.Close())
	}
	e := &endpoint{connections, mdns}
	if err := errors.Join(peers.AddPrivKey(id, key), e.AddTransport(transport)); err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

func newTransport(key crypto.PrivKey, gate *gate, meter *meter) (*tcp.TcpTransport, error) {
	muxer := *yamux.DefaultTransport
	muxer.InitialStreamWindowSize, muxer.MaxStreamWindowSize = streamWindow, streamWindow
	muxer.MaxIncomingStreams, muxer.AcceptBacklog = maxStreams, maxStreams
	muxer.KeepAliveInterval, muxer.ConnectionWriteTimeout = keepAlive, stallTimeout
	// yamux's own frame is 17 bytes too long for one Noise record, which would
	// double the system calls of a bulk transfer.
	muxer.MaxMessageSize = noise.MaxPlaintextLength
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: &muxer}}

	security, err := noise.New(noise.ID, key, muxers)
	if err != nil {
		return nil, err
	}
	upgrade, err := upgrader.New([]sec.SecureTransport{security}, muxers, nil, nil, gate,
		upgrader.WithAcceptTimeout(handshakeTimeout))
	if err != nil {
		return nil, err
	}
	// With reuseport, two daemons would share a port and neither would know.
	return tcp.NewTCPTransport(socketUpgrader{upgrade, meter, &gate.lobby}, nil, nil,
		tcp.DisableReuseport(), tcp.WithConnectionTimeout(connectTimeout))
}

func (e *endpoint) close() error {
	return errors.Join(e.Close(), e.Peerstore().Close())
}

// dial returns a connection to id: the one that there is, or else a new one.
func (e *endpoint) dial(ctx context.Context, id peer.ID, addrs []string) (network.Conn, error) {
	for _, text := range addrs {
		addr, err := parseAddr(text)
		if err != nil {
			return nil, err
		}
		e.Peerstore().AddAddr(id, addr, peerstore.PermanentAddrTTL)
	}
	// libp2p's own backoff grows to five minutes.
	ctx = network.WithForceDirectDial(ctx, "callers pace themselves")
	connect := e.DialPeer
	if e.mdns {
		connect = e.dialOrDiscover
	}
	conn, err := connect(ctx, id)
	if err != nil {
		return nil, explainDial(err, addrs)
	}
	return conn, nil
}

func parseAddr(text string) (ma.Multiaddr, error) {
	addr, err := ma.NewMultiaddr(text)
	if err != nil {
		return nil, fmt.Errorf("%w; write an address like /ip4/10.0.0.7/tcp/21000", err)
	}
	return addr, nil
}

func explainDial(err error, addrs []string) error {
	where := "any known address"
	if len(addrs) > 0 {
		where = strings.Join(addrs, " or ")
	}
	if _, ok := errors.AsType[sec.ErrPeerIDMismatch](err); ok {
		return fmt.Errorf("%w at %s; stop the daemon that is there, or correct the manifest's address", ErrWrongKey, where)
	}
	// A DialError prints as several lines of peer ids.
	if failed, ok := errors.AsType[*swarm.DialError](err); ok {
		err = failed.Cause
		if len(failed.DialErrors) > 0 {
			err = failed.DialErrors[0].Cause
		}
	}
	return fmt.Errorf("%w at %s (%w); check that its daemon is running and in reach", ErrUnreachable, where, err)
}
