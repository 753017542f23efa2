package p2p

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/multiformats/go-multistream"
)

// line carries a visitor's calls to one node. Each line has its own endpoint,
// because an endpoint dials only 160 peers at a time, and nodes in reach must not
// wait behind those that are not.
type line struct {
	visitor  *Visitor
	id       peer.ID
	endpoint *endpoint
	calls    chan struct{} // holds a token for each call in progress
	hangups  atomic.Int64

	mu      sync.Mutex
	history history
	// idle are streams that have carried a call. Using one again saves the seven
	// small packets that open and close a stream.
	idle []*callStream
}

// callStream is a stream whose protocol is proposed along with its first request.
type callStream struct {
	network.Stream
	negotiated multistream.LazyConn
}

func newLine(v *Visitor, id peer.ID) (*line, error) {
	l := &line{visitor: v, id: id, calls: make(chan struct{}, maxCalls)}
	l.endpoint = &endpoint{
		gate:         gate{admits: func(other peer.ID) bool { return other == id }},
		meter:        &v.meter,
		mdns:         v.MDNS,
		setupTimeout: setupTimeout,
		onDial:       func(_ peer.ID, s *socket) { l.use(s) },
	}
	return l, l.endpoint.open(v.key)
}

// call tries a second time if a connection kept from earlier turns out to be dead,
// unless the visitor itself has hung up.
func (l *line) call(ctx context.Context, addrs []string, request []byte) ([]byte, error) {
	if len(request) > MaxRequest {
		return nil, fmt.Errorf("request of %d bytes is over the limit of %d; send it in parts",
			len(request), MaxRequest)
	}
	select {
	case l.calls <- struct{}{}:
		defer func() { <-l.calls }()
	case <-ctx.Done():
		return nil, explainCall(ctx, ctx.Err())
	}
	kept, hangups := l.endpoint.isConnected(l.id), l.hangups.Load()
	reply, err := l.try(ctx, addrs, request)
	if kept && errors.Is(err, errBeforeReply) && l.hangups.Load() == hangups {
		return l.try(ctx, addrs, request)
	}
	return reply, err
}

// errBeforeReply marks a connection that closed before the reply had begun.
var errBeforeReply = errors.New("the connection closed")

// try makes one attempt at a call.
func (l *line) try(ctx context.Context, addrs []string, request []byte) ([]byte, error) {
	conn, err := l.dial(ctx, addrs)
	if err != nil {
		return nil, err
	}
	stream, err := l.takeStream(ctx, conn)
	if err != nil {
		return nil, explainCall(ctx, markIfClosed(conn, err))
	}
	stop := context.AfterFunc(ctx, func() { _ = stream.Reset() })
	reply, err := stream.exchange(request)
	if stop() && err == nil {
		l.keepStream(stream)
	}
	if err != nil {
		_ = stream.Reset()
		return nil, explainCall(ctx, err)
	}
	return reply, nil
}

func (l *line) dial(ctx context.Context, addrs []string) (network.Conn, error) {
	conn, err := l.endpoint.dial(ctx, l.id, addrs, l.visitor.farthestPath)
	if err != nil {
		return nil, err
	}
	s := socketOf(conn)
	s.settle()
	l.use(s)
	return conn, nil
}

// exchange sends a request and reads the reply. A large reply also gives the rate
// of the path, in the same way as a probe does.
func (s *callStream) exchange(request []byte) ([]byte, error) {
	// If the write fails, so does the read, and the read's error has the reason.
	_ = writeFrame(s.negotiated, request)
	size, err := readSize(s.negotiated, MaxRequest)
	if err != nil {
		return nil, markIfClosed(s.Conn(), err)
	}
	began := time.Now()
	reply, err := readBody(s.negotiated, size)
	if gap := time.Since(began); err == nil && size >= timedFrame && gap >= minGap {
		socketOf(s.Conn()).setRate(rateOf(size, gap))
	}
	return reply, err
}

// markIfClosed adds errBeforeReply to err if conn has closed.
func markIfClosed(conn network.Conn, err error) error {
	if !conn.IsClosed() {
		return err
	}
	_ = conn.Close() // so that the next dial does not return it
	return fmt.Errorf("%w: %w", errBeforeReply, err)
}

// takeStream returns an idle stream on conn, or else a new one.
func (l *line) takeStream(ctx context.Context, conn network.Conn) (*callStream, error) {
	l.mu.Lock()
	for len(l.idle) > 0 {
		stream := l.idle[0]
		l.idle = l.idle[1:]
		if stream.Conn() == conn {
			l.mu.Unlock()
			return stream, nil
		}
	}
	l.mu.Unlock()

	stream, err := conn.NewStream(ctx)
	if errors.Is(err, swarm.ErrConnClosed) {
		// The connection closed during the call above. A second call returns the reason.
		stream, err = conn.NewStream(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &callStream{stream, multistream.NewMSSelect(stream, requestProtocol)}, nil
}

func (l *line) keepStream(stream *callStream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle = append(l.idle, stream)
}

// use makes s the socket that is measured.
func (l *line) use(s *socket) {
	l.mu.Lock()
	l.history.add(s)
	l.mu.Unlock()
	l.visitor.notePath(s.measure())
}

func (l *line) measure() Link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history.measure()
}

// progress is a [progressFunc]. While there is no socket it allows any silence,
// since a dial has its own timeout.
func (l *line) progress() (moved int64, slack time.Duration) {
	l.mu.Lock()
	s := l.history.socket
	l.mu.Unlock()
	if s == nil || s.closed.Load() {
		return -1, backstop
	}
	return s.progress()
}

func (l *line) hangup() {
	l.hangups.Add(1)
	_ = l.endpoint.ClosePeer(l.id)
}
