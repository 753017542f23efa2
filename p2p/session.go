package p2p

import (
	"context"
	"log/slog"
	"sync"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/network"
)

// topicName travels with every message, so it is short.
const topicName = "pw/1"

// envelope is more than pubsub wraps around a message or needs to subscribe.
const envelope = 256

// session is the life of a link on one connection. Each has a pubsub instance
// to itself. Pubsub keeps its state by peer, so one shared instance confuses a
// restarted neighbour's new connection with its old one and leaves the link
// silent one way. An instance that dies with its connection cannot, and having
// only one peer it has nobody to relay to.
type session struct {
	host   *Host
	slot   int
	stream network.Stream
	ctx    context.Context
	cancel context.CancelFunc

	mu     sync.Mutex
	topic  *pubsub.Topic
	up     bool
	queued []int // sizes of the messages published and not yet written
	bytes  int   // their sum
}

func newSession(l *link, stream network.Stream) *session {
	ctx, cancel := context.WithCancel(l.ctx)
	context.AfterFunc(ctx, func() { _ = stream.Conn().Close() })
	return &session{host: l.host, slot: l.slot, stream: stream, ctx: ctx, cancel: cancel}
}

// start subscribes. The link comes up when the neighbour has done the same.
func (s *session) start() (err error) {
	defer func() {
		if err != nil {
			s.end()
		}
	}()
	wire := newWire(s)
	instance, err := pubsub.NewPubSub(s.ctx, wire, &router{session: s},
		// Noise has already proved who the neighbour is.
		pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign),
		pubsub.WithNoAuthor(),
		// See router for why all messages share an id.
		pubsub.WithMessageIdFn(func(*pb.Message) string { return topicName }),
		pubsub.WithSubscriptionFilter(pubsub.NewAllowlistSubscriptionFilter(topicName)),
		pubsub.WithMaxMessageSize(MaxMessage+envelope),
		pubsub.WithMaxControlMessageSize(envelope),
		// Our own bound must be met first, as pubsub's drops in silence.
		pubsub.WithPeerOutboundQueueSize(2*maxQueuedMessages),
		pubsub.WithValidateWorkers(1),
		pubsub.WithLogger(slog.New(slog.DiscardHandler)),
	)
	if err != nil {
		return err
	}
	topic, err := instance.Join(topicName)
	if err != nil {
		return err
	}
	if _, err := topic.Subscribe(pubsub.WithBufferSize(0)); err != nil {
		return err
	}
	s.mu.Lock()
	s.topic = topic
	s.mu.Unlock()
	go wire.receive()
	return nil
}

// open announces the link, once.
func (s *session) open() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.up && s.ctx.Err() == nil {
		s.up = true
		s.host.linksUp.Add(1)
		s.host.inbox.put(Packet{From: s.slot, Up: true})
	}
}

// end closes the connection. No packet of this session follows its return.
func (s *session) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel()
	if s.up {
		s.up = false
		s.host.linksUp.Add(-1)
		s.host.inbox.put(Packet{From: s.slot})
	}
}

func (s *session) isUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.up
}

// publish reports false if the queue is full.
func (s *session) publish(data []byte) bool {
	s.mu.Lock()
	up, topic := s.up, s.topic
	fits := len(s.queued) < maxQueuedMessages && s.bytes+len(data) <= maxQueuedBytes
	if up && fits {
		s.queued = append(s.queued, len(data))
		s.bytes += len(data)
	}
	s.mu.Unlock()
	if up && fits {
		// This fails only when the session has ended, which a packet reports.
		_ = topic.Publish(s.ctx, data)
	}
	return fits
}

// dequeue frees the oldest message's place and reports whether more wait.
func (s *session) dequeue() (more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queued) > 0 {
		s.bytes -= s.queued[0]
		s.queued = s.queued[1:]
	}
	return len(s.queued) > 0
}

func (s *session) deliver(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.up && len(data) > 0 {
		s.host.inbox.put(Packet{From: s.slot, Data: data})
	}
}
