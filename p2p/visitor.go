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
)

// Visitor calls nodes, and listens on nothing. It is safe for concurrent use,
// and several visitors may use one key at once.
type Visitor struct {
	// MDNS makes the visitor look on the local network for nodes that are not
	// at their addresses. Set it before the first call.
	MDNS bool

	key   crypto.PrivKey
	meter meter

	mu       sync.Mutex
	lines    map[peer.ID]*line // nil once closed
	farthest Link              // the path with the longest round trip so far
}

// NewVisitor returns a visitor that is known to nodes by key.
func NewVisitor(key ed25519.PrivateKey) (*Visitor, error) {
	private, err := identity(key)
	if err != nil {
		return nil, err
	}
	return &Visitor{key: private, lines: make(map[peer.ID]*line)}, nil
}

// Call sends a request of at most MaxRequest bytes, and waits for the reply until
// ctx ends. It dials if it must, with no backoff. Its error matches
// [ErrUnreachable], [ErrWrongKey], [ErrRefused], [ErrVersion] or ctx's where they
// apply.
//
// A call takes one round trip, so it cannot first check that a connection kept
// from an earlier call still works. If that connection fails before the reply
// begins, the request is sent once more on a new one. Serving a request twice
// must therefore do no harm.
func (v *Visitor) Call(ctx context.Context, to Peer, request []byte) ([]byte, error) {
	l, err := v.lineTo(to)
	if err != nil {
		return nil, err
	}
	return l.call(ctx, to.Addrs, request)
}

// Ask is Call with a timeout that follows progress. It hangs up and returns
// [ErrSilent] once no byte has moved for timeout, plus what the path's measured
// delay calls for. The timeout therefore only has to cover the node's own work.
func (v *Visitor) Ask(ctx context.Context, to Peer, request []byte, timeout time.Duration) ([]byte, error) {
	l, err := v.lineTo(to)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	began := time.Now()
	go func() {
		if stalls(ctx, timeout, l.progress) {
			cancel(ErrSilent)
		}
	}()
	reply, err := l.call(ctx, to.Addrs, request)
	if err != nil && errors.Is(context.Cause(ctx), ErrSilent) {
		l.hangup()
		return nil, fmt.Errorf("%w in %s", ErrSilent, time.Since(began).Round(100*time.Millisecond))
	}
	return reply, err
}

func explainCall(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("no reply from the node: %w", ctx.Err())
	case errors.Is(err, &network.ConnError{Remote: true, ErrorCode: network.ConnGated}),
		errors.Is(err, &network.StreamError{Remote: true, ErrorCode: network.StreamGated}):
		return fmt.Errorf("%w; it was revoked, or the node's manifest does not list it as a sink yet", ErrRefused)
	case errors.Is(err, &network.ConnError{Remote: true, ErrorCode: network.ConnResourceLimitExceeded}):
		return fmt.Errorf("the node already has %d connections from this key; end some of the commands that use it",
			maxConnections)
	case errors.Is(err, &network.StreamError{Remote: true, ErrorCode: replyTooLarge}):
		return fmt.Errorf("the node's reply is over the limit of %d bytes; ask for less at a time", MaxRequest)
	case isUnknownProtocol(err):
		return fmt.Errorf("%w; run the same release on the node and the sink", ErrVersion)
	}
	return fmt.Errorf("lost the node during the call: %w", err)
}

// lineTo returns the line to a node, which it makes if there is none.
func (v *Visitor) lineTo(node Peer) (*line, error) {
	id, err := peerID(node.Key)
	if err != nil {
		return nil, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.lines == nil {
		return nil, net.ErrClosed
	}
	if v.lines[id] == nil {
		l, err := newLine(v, id)
		if err != nil {
			return nil, err
		}
		v.lines[id] = l
	}
	return v.lines[id], nil
}

// findLine returns the line to a node, or nil if it has never been called.
func (v *Visitor) findLine(node Peer) *line {
	id, _ := peerID(node.Key) // no line has the empty id of a bad key
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.lines[id]
}

// notePath records a path on which a node has answered.
func (v *Visitor) notePath(path Link) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if path.RoundTrip > v.farthest.RoundTrip {
		v.farthest = path
	}
}

// farthestPath is what a dial expects of its own path. Beside nodes on a LAN a
// dead address thus fails in seconds, and beside far ones it gets longer.
func (v *Visitor) farthestPath() Link {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.farthest
}

// Link returns the measures of the line to a node. It sends nothing.
func (v *Visitor) Link(node Peer) Link {
	l := v.findLine(node)
	if l == nil {
		return Link{}
	}
	return l.measure()
}

// Hangup closes the connection to a node, failing any calls on it. A later
// call dials again.
func (v *Visitor) Hangup(node Peer) {
	if l := v.findLine(node); l != nil {
		l.hangup()
	}
}

// Traffic returns the bytes written to and read from all TCP sockets so far.
func (v *Visitor) Traffic() (sent, received int64) { return v.meter.totals() }

// Close hangs up on every node.
func (v *Visitor) Close() (err error) {
	v.mu.Lock()
	lines := v.lines
	v.lines = nil
	v.mu.Unlock()
	for _, l := range lines {
		err = errors.Join(err, l.endpoint.close())
	}
	return err
}
