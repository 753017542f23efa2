package p2p

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multistream"
)

// linkProtocol is one byte each way, described at offer, and then pubsub.
const linkProtocol = "/patchwork/link/2"

// link keeps exactly one session with a neighbour for as long as it can be
// reached. Both ends dial, so that whichever restarts or moves is back at once,
// and they then agree on which connection to keep.
type link struct {
	host         *Host
	id           peer.ID
	slot         int
	ctx          context.Context
	cancel       context.CancelFunc
	disconnected chan struct{}
	offering     sync.Mutex // the leading end makes one offer at a time

	mu      sync.Mutex
	addrs   []string
	session *session // the latest, which may have ended
	history history
}

func newLink(h *Host, id peer.ID, n neighbour) *link {
	ctx, cancel := context.WithCancel(h.ctx)
	return &link{host: h, id: id, slot: n.slot, addrs: n.addrs, ctx: ctx, cancel: cancel, disconnected: make(chan struct{}, 1)}
}

// current returns the session that has not ended, or nil.
func (l *link) current() *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil || l.session.ctx.Err() != nil {
		return nil
	}
	return l.session
}

// move changes the addresses that later dials try.
func (l *link) move(addrs []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(addrs, l.addrs) {
		l.addrs = addrs
		l.host.endpoint.Peerstore().ClearAddrs(l.id)
	}
}

// stop ends the link for good. Its last packet is in the inbox on return.
func (l *link) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancel()
	if l.session != nil {
		l.session.end()
	}
}

// redial dials whenever there is no connection, until the link stops.
func (l *link) redial() {
	var (
		pause    = minRedial
		last     *session
		wrongKey bool
	)
	for {
		l.mu.Lock()
		addrs := l.addrs
		l.mu.Unlock()
		_, err := l.host.endpoint.dial(l.ctx, l.id, addrs)
		if errors.Is(err, ErrWrongKey) && !wrongKey {
			l.host.log.Warn("cannot link", "neighbour", l.slot, "error", err)
		}
		wrongKey = errors.Is(err, ErrWrongKey)

		for l.host.endpoint.Connectedness(l.id) == network.Connected {
			select {
			case <-l.disconnected:
			case <-l.ctx.Done():
				return
			}
		}
		// Only a session starts the pauses afresh: a neighbour that connects
		// and then refuses us is as good as dead.
		l.mu.Lock()
		if l.session != last {
			pause, last = minRedial, l.session
		}
		l.mu.Unlock()
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-l.ctx.Done():
			return
		}
		pause = nextPause(pause, l.host.linksDown())
	}
}

func nextPause(pause time.Duration, linksDown int) time.Duration {
	return min(2*pause, time.Duration(max(linksDown, 1))*redialPerDead, maxRedial)
}

// leads reports whether this end makes the offers.
func (l *link) leads() bool { return l.host.endpoint.LocalPeer() < l.id }

// consider takes a new connection, whichever end dialled it. It is also the
// watchdog: a connection that carries no working session in time is closed.
func (l *link) consider(conn network.Conn) {
	time.AfterFunc(l.host.watchdog, func() {
		if s := l.current(); s == nil || s.stream.Conn() != conn || !s.isUp() {
			_ = conn.Close()
		}
	})
	if !l.leads() {
		return
	}
	if err := l.offer(conn); err != nil {
		l.host.log.Debug("connection not used", "neighbour", l.slot, "error", err)
		_ = conn.Close()
	}
}

// What each end says of itself when a connection is offered.
const (
	unlinked byte = iota
	linked
)

var errDuplicate = errors.New("both ends are already linked")

// offer proposes conn to the other end. Each says whether it has a session. If
// both have, conn is the spare of two dials that crossed. If either has not,
// any session that the other has is stale, and conn replaces it. Offers go one
// at a time, so the two ends always reach the same verdict.
func (l *link) offer(conn network.Conn) error {
	l.offering.Lock()
	defer l.offering.Unlock()
	stream, err := conn.NewStream(l.ctx)
	if err != nil {
		return err
	}
	// The lazy form saves a round trip by sending our byte with the protocol.
	negotiated := multistream.NewMSSelect(stream, linkProtocol)
	ours := l.state()
	if _, err := negotiated.Write([]byte{ours}); err != nil {
		return err
	}
	theirs, err := readByte(negotiated)
	if err != nil {
		return err
	}
	if ours == linked && theirs == linked {
		return errDuplicate
	}
	return l.adopt(stream).start()
}

// answer is the other half of offer.
func (l *link) answer(stream network.Stream) error {
	theirs, err := readByte(stream)
	if err != nil {
		return err
	}
	ours := l.state()
	if ours == linked && theirs == linked {
		// The leading end closes the connection when it has read this.
		_, err := stream.Write([]byte{ours})
		return err
	}
	// The session must exist before the reply can prompt another offer.
	s := l.adopt(stream)
	if _, err := stream.Write([]byte{ours}); err != nil {
		s.end()
		return err
	}
	return s.start()
}

func (l *link) state() byte {
	if l.current() == nil {
		return unlinked
	}
	return linked
}

// adopt replaces the session with one on stream.
func (l *link) adopt(stream network.Stream) *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil {
		l.session.end()
	}
	l.session = newSession(l, stream)
	l.history.add(socketOf(stream.Conn()))
	return l.session
}
