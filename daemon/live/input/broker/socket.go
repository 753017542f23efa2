package broker

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"net"
	"net/url"
)

const (
	// maxPublishHeader is the most that precedes a payload, properties aside: a topic
	// with its length, and a packet's id.
	maxPublishHeader = 2 + math.MaxUint16 + 2
	// publishType is the high half of the first byte of a packet that has a message.
	publishType = 3
)

// errClosed is why a connection ended that a client library gave up on.
var errClosed = errors.New("the broker stopped answering, or ended the session")

// socket is what a client library reads and writes. It bounds what the library holds,
// which is every packet that it has read, whole.
//
// It hands on one message at a time. It cuts a packet short at a limit, and discards the
// rest as it comes, so that the message is acknowledged like any other. The libraries'
// own limits would lose it unseen, or drop the connection and be sent it again forever.
type socket struct {
	net.Conn
	receive func(context.Context, Message) error
	// alive ends when the connection does, with the cause.
	alive context.Context
	end   context.CancelCauseFunc

	r     *bufio.Reader
	limit int
	// busy is full from when a message starts to be read until it has been received.
	busy chan struct{}
	// header is what is unread of the present packet's rewritten header. Of its body,
	// pass bytes are still to be handed on, and then drop bytes are discarded.
	header     []byte
	pass, drop int
}

func open(ctx context.Context, o Options) (*socket, error) {
	address, err := url.Parse(o.URL)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return newSocket(ctx, conn, o), nil
}

func newSocket(ctx context.Context, conn net.Conn, o Options) *socket {
	s := &socket{
		Conn:    conn,
		receive: o.Receive,
		r:       bufio.NewReader(conn),
		limit:   maxPublishHeader + o.MaxPayload + 1,
		busy:    make(chan struct{}, 1),
	}
	s.alive, s.end = context.WithCancelCause(ctx)
	return s
}

// Close may be called more than once.
func (s *socket) Close() error {
	defer s.end(errClosed)
	return s.Conn.Close()
}

func (s *socket) Read(p []byte) (int, error) {
	if len(s.header) == 0 && s.pass == 0 {
		if err := s.nextPacket(); err != nil {
			s.end(err)
			return 0, err
		}
	}
	if len(s.header) > 0 {
		n := copy(p, s.header)
		s.header = s.header[n:]
		return n, nil
	}
	n, err := s.r.Read(p[:min(len(p), s.pass)])
	s.pass -= n
	return n, err
}

// nextPacket reads a fixed header: a byte for the type, and the body's length as a varint.
func (s *socket) nextPacket() error {
	const longestBody = 1<<28 - 1
	if _, err := s.r.Discard(s.drop); err != nil {
		return err
	}
	first, err := s.r.ReadByte()
	if err != nil {
		return err
	}
	length, err := binary.ReadUvarint(s.r)
	if err != nil {
		return err
	}
	if length > longestBody {
		return errors.New("the server does not speak MQTT")
	}
	if first>>4 == publishType {
		select {
		case s.busy <- struct{}{}:
		case <-s.alive.Done():
			return context.Cause(s.alive)
		}
	}
	s.pass = min(int(length), s.limit)
	s.drop = int(length) - s.pass
	s.header = binary.AppendUvarint([]byte{first}, uint64(s.pass))
	return nil
}

// deliver is called by the library for each message, which it then acknowledges. So if
// the message was not taken, deliver closes the connection first.
func (s *socket) deliver(m Message) {
	if s.receive != nil && s.receive(s.alive, m) != nil {
		_ = s.Close() // it is ending anyway
	}
	<-s.busy
}

// session has the methods of a Conn that both versions of the protocol share.
type session struct {
	socket  *socket
	resumed bool
}

func (s session) Resumed() bool { return s.resumed }

func (s session) Done() <-chan struct{} { return s.socket.alive.Done() }

func (s session) Err() error { return context.Cause(s.socket.alive) }

func (s session) Abort() { _ = s.socket.Close() }
