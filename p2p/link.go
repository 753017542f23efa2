package p2p

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multistream"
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

// hello is what each end says of itself when a connection is offered.
type hello struct {
	// Linked says that this end already has a session with the other.
	Linked bool
	// Process tells apart the processes that have held this end's key.
	Process processID
}

func (l *link) hello() hello { return hello{l.current() != nil, l.host.process} }

func writeHello(w io.Writer, h hello) error { return binary.Write(w, binary.BigEndian, h) }

func readHello(r io.Reader) (h hello, err error) {
	err = binary.Read(r, binary.BigEndian, &h)
	return h, err
}

var errDuplicate = errors.New("both ends are already linked")

// offer proposes conn to the follower. Each end says whether it has a session.
// If both have, conn is the spare of two dials that crossed. If either has not,
// any session that the other has is stale, and conn replaces it. Offers go one
// at a time, so the two ends always reach the same verdict.
func (l *link) offer(conn network.Conn) error {
	l.agreeing.Lock()
	defer l.agreeing.Unlock()
	stream, err := conn.NewStream(l.ctx)
	if err != nil {
		return err
	}
	// The lazy form saves a round trip by sending the hello with the protocol.
	negotiated := multistream.NewMSSelect(stream, linkProtocol)
	ours := l.hello()
	if err := writeHello(negotiated, ours); err != nil {
		return err
	}
	theirs, err := readHello(negotiated)
	if isUnknownProtocol(err) {
		// A plain pubsub peer does not know the protocol either. Its stream may have
		// started a session already, and may do so until the setup times out.
		if !l.wasAdopted(conn) {
			l.onOtherVersion()
		}
		return stream.Reset()
	}
	if err != nil {
		return err
	}
	if ours.Linked && theirs.Linked {
		return errDuplicate
	}
	if err := l.admit(conn, theirs.Process); err != nil {
		return err
	}
	l.probe(l.adopt(conn), stream)
	return nil
}

// answer is the follower's half of offer.
func (l *link) answer(stream network.Stream) error {
	theirs, err := readHello(stream)
	if err != nil {
		return err
	}
	l.agreeing.Lock()
	defer l.agreeing.Unlock()
	ours := l.hello()
	if ours.Linked && theirs.Linked {
		// The leader closes the connection when it has read this.
		return writeHello(stream, ours)
	}
	if err := l.admit(stream.Conn(), theirs.Process); err != nil {
		return err
	}
	s := l.adopt(stream.Conn())
	if err := writeHello(stream, ours); err != nil {
		s.end()
		return err
	}
	l.probe(s, stream)
	return nil
}

// admit refuses conn if it is from the one of two clones that is not kept.
func (l *link) admit(conn network.Conn, process processID) error {
	newcomer := newRival(process, socketOf(conn).remoteIP(), l.addresses())
	kept, refused := l.rivals.judge(newcomer, l.current() != nil)
	if refused == nil {
		return nil
	}
	err := fmt.Errorf("%w: the one at %s is linked, and the one at %s is refused; "+
		"stop that one, or give it a kit of its own", ErrClone, kept.ip, refused.ip)
	// A clone that is still running dials again well within this time.
	l.trouble.report(err, 3*l.redialer.limit(true, 0))
	if refused != newcomer {
		return nil
	}
	refuse(conn, cloneRefused)
	return err
}

// adopt replaces the session with one on conn.
func (l *link) adopt(conn network.Conn) *session {
	socket := socketOf(conn)
	// The caller's heartbeats watch a link, so TCP's would be wasted.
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

// onPubsubStream gives the neighbour's stream to the session on its connection.
// A plain pubsub peer makes and answers no offers, so its stream alone starts a
// session, unless the link has one.
func (l *link) onPubsubStream(stream network.Stream) {
	l.agreeing.Lock()
	defer l.agreeing.Unlock()
	s := l.current()
	if s == nil && !l.wasAdopted(stream.Conn()) && !stream.Conn().IsClosed() {
		s = l.adopt(stream.Conn())
	}
	if s == nil || s.conn != stream.Conn() {
		_ = stream.Conn().Close()
		return
	}
	s.accept(stream)
}

func (l *link) wasAdopted(conn network.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session != nil && l.session.conn == conn
}

func (l *link) onOtherVersion() {
	l.trouble.report(fmt.Errorf("%w; run the same release on every node", ErrVersion), untilLinked)
}

// onFailure notes why a connection was of no use.
func (l *link) onFailure(err error) {
	l.host.log.Debug("connection closed", "neighbour", l.slot, "error", err)
	if errors.Is(err, &network.ConnError{Remote: true, ErrorCode: cloneRefused}) {
		l.trouble.report(errKeyInUse, untilLinked)
	}
}
