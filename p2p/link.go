package p2p

import (
	"context"
	"slices"
	"sync"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

// link keeps exactly one session with a neighbour for as long as it can be
// reached. Both ends dial, so that whichever restarts or moves is back at once,
// and they then agree on which connection to keep. The end with the lower peer
// id is the leader: it offers each new connection, and the follower answers.
type link struct {
	host     *Host
	id       peer.ID
	slot     int
	topic    *pubsub.Topic // the neighbour's
	ownTopic *pubsub.Topic
	ctx      context.Context
	cancel   context.CancelFunc
	redialer redialer
	trouble  trouble
	// agreeing is held during an offer or an answer. It also guards rivals.
	agreeing sync.Mutex
	rivals   rivals

	mu      sync.Mutex
	addrs   []string
	session *session // the latest, which may have ended
	history history
}

func newLink(h *Host, id peer.ID, slot int, ownTopic *pubsub.Topic) (*link, error) {
	topic, err := h.broker.topic(slot)
	if err != nil {
		return nil, err
	}
	l := &link{host: h, id: id, slot: slot, topic: topic, ownTopic: ownTopic}
	l.ctx, l.cancel = context.WithCancel(h.ctx)
	l.redialer = redialer{link: l, disconnected: make(chan struct{}, 1), restart: make(chan struct{}, 1)}
	l.trouble.log = h.log.With("neighbour", slot)
	return l, nil
}

func (l *link) leads() bool { return l.host.endpoint.LocalPeer() < l.id }

// current returns the session that has not ended, or nil.
func (l *link) current() *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil || l.session.ctx.Err() != nil {
		return nil
	}
	return l.session
}

func (l *link) measure() Link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history.measure()
}

func (l *link) addresses() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.addrs
}

// move changes the addresses that are dialled.
func (l *link) move(addrs []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(addrs, l.addrs) {
		l.addrs = addrs
		l.host.endpoint.Peerstore().ClearAddrs(l.id)
		signal(l.redialer.restart)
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

// onUp is called when a session has come up.
func (l *link) onUp() {
	l.trouble.mend()
	signal(l.redialer.restart)
}

// adopt replaces the session with one on conn.
func (l *link) adopt(conn network.Conn) *session {
	socket := socketOf(conn)
	// The caller's heartbeats watch a link, so TCP's keep-alives would be wasted.
	_ = socket.SetKeepAlive(false)
	s := newSession(l, conn)
	l.mu.Lock()
	if l.session != nil {
		l.session.end()
	}
	l.session = s
	l.history.add(socket)
	l.mu.Unlock()
	l.host.spawn(s.run)
	return s
}

// probe measures the session's rate on the stream that agreed on it.
func (l *link) probe(s *session, stream network.Stream) {
	p := &prober{stream: stream, socket: socketOf(s.conn), lastRate: &l.host.lastRate}
	l.host.spawn(func() {
		l.onFailure(p.run())
		s.end()
	})
}

// wasAdopted reports whether the latest session, ended or not, is on conn.
func (l *link) wasAdopted(conn network.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session != nil && l.session.conn == conn
}
