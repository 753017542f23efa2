package p2p

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
)

// Callers pace their own dials, so libp2p's backoff of up to five minutes is turned
// off. A forced dial would bypass it too, but panics if the swarm closes meanwhile.
func init() { swarm.BackoffBase, swarm.BackoffCoef = 0, 0 }

var errConnectTimeout = errors.New("nothing came back")

// dial returns a connection to id: the one that there is, or else a new one.
// The TCP connect gets the time that suits path, which may change meanwhile.
func (e *endpoint) dial(ctx context.Context, id peer.ID, addrs []string, path func() Link) (network.Conn, error) {
	for _, text := range addrs {
		addr, err := parseAddr(text)
		if err != nil {
			return nil, err
		}
		e.Peerstore().AddAddr(id, addr, peerstore.PermanentAddrTTL)
	}
	ctx = network.WithDialPeerTimeout(ctx, backstop)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		// Only the TCP connect is timed here. The handshake that follows counts as
		// progress, because its socket has a timeout of its own.
		var handshaking int64
		progress := func() (int64, time.Duration) {
			if e.isInHandshake(id) {
				handshaking++
			}
			return handshaking, path().connectTimeout() - minConnect
		}
		if stalls(ctx, minConnect, progress) {
			cancel(errConnectTimeout)
		}
	}()

	connect := e.DialPeer
	if e.mdns {
		connect = e.dialOrDiscover
	}
	conn, err := connect(ctx, id)
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, explainDial(context.Cause(ctx), addrs)
	}
	return nil, explainDial(err, addrs)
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
		return fmt.Errorf("%w at %s; stop the daemon that is there, or correct the manifest's address",
			ErrWrongKey, where)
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
