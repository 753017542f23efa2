package p2p

import (
	"bufio"
	"context"
	"encoding/binary"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// router is floodsub cut down to one hop. One hop has no duplicates, yet pubsub
// would remember every message id for at least a minute, with no bound. So the
// router sends from Preprocess and receives in HandleRPC, the two hooks that do
// not depend on that memory, and one id serves for all messages.
//
// Pubsub calls every method from its one event loop.
type router struct {
	pubsub.FloodSubRouter
	session    *session
	writing    bool // our direction is open
	subscribed bool // the neighbour is listening
}

func (*router) Protocols() []protocol.ID { return []protocol.ID{linkProtocol} }

// AcceptFrom keeps incoming messages out of pubsub's queues, which drop.
func (*router) AcceptFrom(peer.ID) pubsub.AcceptStatus { return pubsub.AcceptControl }

// Preprocess sees only our own messages, given AcceptFrom.
func (r *router) Preprocess(_ peer.ID, messages []*pubsub.Message) {
	for _, message := range messages {
		r.FloodSubRouter.Publish(message)
	}
}

func (*router) Publish(*pubsub.Message) {}

func (r *router) HandleRPC(rpc *pubsub.RPC) {
	for _, subscription := range rpc.GetSubscriptions() {
		if subscription.GetTopicid() != topicName || !subscription.GetSubscribe() {
			r.session.end()
			return
		}
		r.subscribed = true
		r.openIfReady()
	}
	for _, message := range rpc.GetPublish() {
		r.session.deliver(message.GetData())
	}
}

func (r *router) OnNewOutboundStream(_ peer.ID, _ protocol.ID, hello *pubsub.RPC) *pubsub.RPC {
	r.writing = true
	r.openIfReady()
	return hello
}

func (r *router) OnClosedIncomingStream(peer.ID, protocol.ID) { r.session.end() }

func (r *router) openIfReady() {
	if r.writing && r.subscribed {
		r.session.open()
	}
}

// wire is the host as one session's pubsub sees it: a single peer, reached by
// the single stream on which the two ends agreed.
type wire struct {
	host.Host
	session *session
	handler network.StreamHandler
}

func newWire(s *session) *wire { return &wire{Host: s.host.libp2p, session: s} }

func (w *wire) Network() network.Network {
	return onePeer{w.Host.Network(), w.session.stream.Conn().RemotePeer()}
}

func (w *wire) NewStream(ctx context.Context, _ peer.ID, _ ...protocol.ID) (network.Stream, error) {
	return outbound{w.session.stream, w.session, bufio.NewWriter(w.session.stream)}, ctx.Err()
}

func (w *wire) SetStreamHandler(_ protocol.ID, handler network.StreamHandler) { w.handler = handler }

// receive has pubsub read the stream until it breaks.
func (w *wire) receive() { w.handler(&inbound{Stream: w.session.stream, session: w.session}) }

type onePeer struct {
	network.Network
	id peer.ID
}

func (n onePeer) Peers() []peer.ID { return []peer.ID{n.id} }

// inbound is the reading half of a session's stream. It lets a frame through
// when the inbox has room and the frame's size has been checked.
type inbound struct {
	network.Stream
	session *session
	header  []byte // of the present frame, not yet passed on
	left    int    // likewise its body
}

func (in *inbound) Read(p []byte) (n int, err error) {
	if len(in.header) == 0 && in.left == 0 {
		if err := in.session.host.inbox.waitForRoom(in.session.ctx); err != nil {
			return 0, err
		}
		if in.left, err = readSize(in.Stream, MaxMessage+envelope); err != nil {
			_ = in.Reset() // pubsub ignores the first error, and reads again
			return 0, err
		}
		in.header = binary.AppendUvarint(nil, uint64(in.left))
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

// outbound is the writing half.
type outbound struct {
	network.Stream
	session *session
	buffer  *bufio.Writer
}

// Write is given one message at a time. It flushes only after the last that is
// queued, so a burst of small ones shares a system call and a lone one does not
// wait.
func (out outbound) Write(p []byte) (int, error) {
	n, err := out.buffer.Write(p)
	if more := out.session.dequeue(); err == nil && !more {
		err = out.buffer.Flush()
	}
	return n, err
}

// Read only tells pubsub when the stream is over; the bytes are inbound's.
func (out outbound) Read([]byte) (int, error) {
	<-out.session.ctx.Done()
	return 0, network.ErrReset
}

// SetWriteDeadline spares a timer for each message. A neighbour that stops
// reading costs one full queue, and heartbeats decide whether it is dead.
func (outbound) SetWriteDeadline(time.Time) error { return nil }
