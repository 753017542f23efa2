package p2p

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/multiformats/go-multistream"
)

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
		// A stock pubsub peer does not know the protocol either. Its stream may have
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

// admit refuses conn if it comes from a clone, and records the trouble.
func (l *link) admit(conn network.Conn, process processID) error {
	newcomer := newRival(process, socketOf(conn).remoteIP(), l.addresses())
	kept, refused := l.rivals.judge(newcomer, l.current() != nil)
	if refused == nil {
		return nil
	}
	err := fmt.Errorf("%w: the one at %s is linked, and the one at %s is refused; "+
		"stop that one, or give it a kit of its own", ErrClone, kept.ip, refused.ip)
	l.trouble.report(err, cloneLifetime)
	if refused != newcomer {
		return nil
	}
	refuse(conn, cloneRefused)
	return err
}

// onPubsubStream gives the neighbour's stream to the session on its connection.
// A stock pubsub peer makes and answers no offers, so its stream alone starts a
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
