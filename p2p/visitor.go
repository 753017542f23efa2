package p2p

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/multiformats/go-multistream"
)

// Visitor calls nodes, and listens on nothing. It is safe for concurrent use,
// and several visitors may use one key at once.
type Visitor struct {
	// MDNS makes the visitor look on the local network for nodes that are not
	// at their addresses. Set it before the first call.
	MDNS bool

	key   crypto.PrivKey
	meter meter

	mu    sync.Mutex
	lines map[peer.ID]*line // nil once closed
}

// line is a visitor's way to one node. Each has its own endpoint because a
// shared one dials 160 at a time, so nodes in reach would wait behind those
// that are not.
type line struct {
	*endpoint
	calls chan struct{} // holds a token for each call in progress

	mu      sync.Mutex
	history history
}

// NewVisitor returns a visitor that is known to nodes by key.
func NewVisitor(key ed25519.PrivateKey) (*Visitor, error) {
	private, err := identity(key)
	if err != nil {
		return nil, err
	}
	return &Visitor{key: private, lines: make(map[peer.ID]*line)}, nil
}

// Call sends a request of at most MaxRequest bytes and returns the reply. It
// dials if it must, with no backoff, and never sends a request twice. Its error
// matches [ErrUnreachable], [ErrWrongKey], [ErrRefused] or ctx's where they
// apply.
func (v *Visitor) Call(ctx context.Context, to Peer, request []byte) ([]byte, error) {
	if len(request) > MaxRequest {
		return nil, fmt.Errorf("request of %d bytes is over the limit of %d; send it in parts", len(request), MaxRequest)
	}
	id, err := peerID(to.Key)
	if err != nil {
		return nil, err
	}
	l, err := v.lineTo(id)
	if err != nil {
		return nil, err
	}
	select {
	case l.calls <- struct{}{}:
		defer func() { <-l.calls }()
	case <-ctx.Done():
		return nil, explainCall(ctx, ctx.Err())
	}
	// A connection kept from earlier may be to a node that has since restarted,
	// so there are two tries.
	for lastTry := false; ; lastTry = true {
		conn, err := l.dial(ctx, id, to.Addrs)
		if err != nil {
			return nil, err
		}
		l.mu.Lock()
		l.history.add(socketOf(conn))
		l.mu.Unlock()
		stream, err := openRequest(ctx, conn)
		if err == nil {
			return exchange(ctx, stream, request)
		}
		// A silent connection would fail the next call too.
		if len(conn.GetStreams()) == 0 {
			_ = conn.Close()
		}
		if lastTry || ctx.Err() != nil {
			return nil, explainCall(ctx, err)
		}
	}
}

// openRequest returns a stream on which the node has shown itself to be alive.
func openRequest(ctx context.Context, conn network.Conn) (network.Stream, error) {
	stream, err := conn.NewStream(ctx)
	if errors.Is(err, swarm.ErrConnClosed) {
		// It closed that very instant. Asking again gets the reason.
		stream, err = conn.NewStream(ctx)
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	if err := multistream.SelectProtoOrFail(requestProtocol, stream); err != nil {
		_ = stream.Reset()
		return nil, err
	}
	return stream, nil
}

func exchange(ctx context.Context, stream network.Stream, request []byte) ([]byte, error) {
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	var reply []byte
	err := writeFrame(stream, request)
	if err == nil {
		reply, err = readFrame(stream, MaxRequest)
	}
	if err != nil {
		_ = stream.Reset()
		return nil, explainCall(ctx, err)
	}
	_ = stream.Close() // the reply is whole, whatever becomes of the stream
	return reply, nil
}

func explainCall(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("no reply from the node: %w", ctx.Err())
	case errors.Is(err, &network.ConnError{Remote: true, ErrorCode: network.ConnGated}),
		errors.Is(err, &network.StreamError{Remote: true, ErrorCode: network.StreamGated}):
		return fmt.Errorf("%w; it was revoked, or the node's manifest does not list it as a sink yet", ErrRefused)
	case errors.Is(err, &network.ConnError{Remote: true, ErrorCode: network.ConnResourceLimitExceeded}):
		return fmt.Errorf("the node already has %d connections from this key; end some of the commands that use it", maxConnections)
	case errors.Is(err, &network.StreamError{Remote: true, ErrorCode: replyTooLarge}):
		return fmt.Errorf("the node's reply is over the limit of %d bytes; ask for less at a time", MaxRequest)
	case errors.Is(err, multistream.ErrNotSupported[string]{}):
		return fmt.Errorf("the node does not speak %s; run the same release on both", requestProtocol)
	}
	return fmt.Errorf("lost the node during the call: %w", err)
}

func (v *Visitor) lineTo(id peer.ID) (*line, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.lines == nil {
		return nil, net.ErrClosed
	}
	if v.lines[id] == nil {
		e, err := newEndpoint(v.key, &gate{admits: func(other peer.ID) bool { return other == id }}, &v.meter, v.MDNS)
		if err != nil {
			return nil, err
		}
		v.lines[id] = &line{endpoint: e, calls: make(chan struct{}, maxCalls)}
	}
	return v.lines[id], nil
}

// Link returns the measures of the line to a node. It sends nothing.
func (v *Visitor) Link(node Peer) Link {
	id, _ := peerID(node.Key)
	v.mu.Lock()
	l := v.lines[id]
	v.mu.Unlock()
	if l == nil {
		return Link{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history.measure()
}

// ErrSilent is the error of a call during which the node fell silent.
var ErrSilent = errors.New("no answer")

// Ask is Call with a timeout that follows progress. It gives up with
// [ErrSilent] once no byte has moved for timeout, plus what the path's measured
// delay calls for. The timeout therefore only has to cover the node's own work.
func (v *Visitor) Ask(ctx context.Context, to Peer, request []byte, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for last, since := v.Link(to), time.Now(); ctx.Err() == nil; {
			select {
			case <-time.After(timeout / 8):
			case <-ctx.Done():
			}
			now := v.Link(to)
			if now.Received != last.Received {
				last, since = now, time.Now()
			}
			if time.Since(since) > timeout+now.slack() {
				cancel(fmt.Errorf("%w in %s", ErrSilent, time.Since(since).Round(100*time.Millisecond)))
			}
		}
	}()
	reply, err := v.Call(ctx, to, request)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, ErrSilent) {
		v.Hangup(to)
		return nil, cause
	}
	return reply, err
}

// Hangup closes the connection to a node, failing any calls on it. A later
// call dials again.
func (v *Visitor) Hangup(node Peer) {
	id, err := peerID(node.Key)
	if err != nil {
		return // nothing can have connected to it
	}
	v.mu.Lock()
	l := v.lines[id]
	v.mu.Unlock()
	if l != nil {
		_ = l.ClosePeer(id)
	}
}

// Traffic returns the bytes written to and read from all TCP sockets so far.
func (v *Visitor) Traffic() (sent, received int64) { return v.meter.totals() }

// Close hangs up on every node.
func (v *Visitor) Close() (err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, l := range v.lines {
		err = errors.Join(err, l.close())
	}
	v.lines = nil
	return err
}
