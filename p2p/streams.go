package p2p

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"
)

// sessionHost is the host, with pubsub's streams confined to the connection of
// each peer's session. Left alone, libp2p would pick any connection to the peer,
// even a stale one or a clone's.
type sessionHost struct {
	host.Host
	broker *broker
	// read is pubsub's stream handler. It returns when the stream fails.
	read network.StreamHandler
}

func (h *sessionHost) NewStream(_ context.Context, id peer.ID, _ ...protocol.ID) (network.Stream, error) {
	s := h.broker.sessionOf(id)
	if s == nil {
		return nil, errNoSession
	}
	return s.openOutbound()
}

func (h *sessionHost) SetStreamHandler(_ protocol.ID, handler network.StreamHandler) {
	h.read = handler
}

// inbound is the stream that pubsub reads. It lets each RPC through only when
// there is a token for it in unread, and its size has been checked.
type inbound struct {
	network.Stream
	session *session
	header  []byte // of the present RPC, not yet passed on
	left    int    // the bytes of its body that are not yet passed on
}

func (in *inbound) Read(p []byte) (n int, err error) {
	if len(in.header) == 0 && in.left == 0 {
		if err := in.beginRPC(); err != nil {
			// Pubsub ignores one error and reads again, which must fail too.
			_ = in.Reset()
			return 0, err
		}
	}
	if len(in.header) > 0 {
		n = copy(p, in.header)
		in.header = in.header[n:]
		return n, nil
	}
	n, err = in.Stream.Read(p[:min(len(p), in.left)])
	in.left -= n
	return n, err
}

// beginRPC reads the size of the next RPC and takes a token for it. It skips empty
// RPCs, because pubsub would ignore them and their tokens would never come back.
func (in *inbound) beginRPC() (err error) {
	for in.left == 0 {
		in.left, err = readSize(in.Stream, MaxMessage+envelope)
		if err != nil {
			return err
		}
	}
	select {
	case in.session.unread <- struct{}{}:
		in.header = binary.AppendUvarint(nil, uint64(in.left))
		return nil
	case <-in.session.ctx.Done():
		in.left = 0
		return network.ErrReset
	}
}

// outbound is the stream that pubsub writes. Its protocol is proposed along with
// the first RPC, which saves a round trip.
type outbound struct {
	network.Stream
	negotiated multistream.LazyConn
	session    *session
}

func (out outbound) Write(p []byte) (int, error) { return out.negotiated.Write(p) }

// Read is how pubsub waits for the stream to fail. A neighbour writes nothing on it.
func (out outbound) Read(p []byte) (int, error) {
	defer out.session.end()
	return out.negotiated.Read(p)
}

// SetWriteDeadline ignores pubsub's 30 seconds, which a slow radio may need many
// times over for one batch. The caller decides when a neighbour is dead.
func (outbound) SetWriteDeadline(time.Time) error { return nil }
