package p2p

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/multiformats/go-multistream"
)

const (
	// maxUnread is how many of a neighbour's RPCs may be inside pubsub at once.
	// The subscription's buffer holds as many, so it never drops. More would cost
	// up to MaxMessage each while the host's reader is stalled.
	maxUnread = 4
	// introduceAgain is how often pubsub is told of a session until it responds.
	// It ignores the news while it still holds the previous session's stream.
	introduceAgain = 20 * time.Millisecond
)

// sessionState only ever advances, though it may skip sessionUp.
type sessionState int

const (
	sessionStarting sessionState = iota
	sessionUp                    // the neighbour has subscribed, and the host's reader has been told
	sessionEnded
)

// session is the use of one connection for a link's messages. Pubsub has one
// stream on it in each direction, and the session ends when either fails.
type session struct {
	link   *link
	conn   network.Conn
	ctx    context.Context
	cancel context.CancelFunc
	outbox outbox

	inbound chan network.Stream // the neighbour's stream, until pubsub takes it
	unread  chan struct{}       // a token for each RPC inside pubsub
	opened  chan struct{}       // signalled when pubsub has opened its stream
	written chan struct{}       // signalled when pubsub has written a batch
	drained chan struct{}       // signalled when pubsub has handled the neighbour's last RPC
	left    chan struct{}       // closed when the broker may serve the next session

	// publishing identifies the batch that pubsub has yet to write, by the address of
	// its first byte.
	publishing atomic.Pointer[byte]
	openOnce   sync.Once

	mu    sync.Mutex
	state sessionState
}

func newSession(l *link, conn network.Conn) *session {
	ctx, cancel := context.WithCancel(l.ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &session{
		link: l, conn: conn, ctx: ctx, cancel: cancel,
		outbox:  outbox{ready: make(chan struct{}, 1)},
		inbound: make(chan network.Stream, 1),
		unread:  make(chan struct{}, maxUnread),
		opened:  make(chan struct{}, 1),
		written: make(chan struct{}, 1),
		drained: make(chan struct{}, 1),
		left:    make(chan struct{}),
	}
}

// run carries messages until the session ends.
func (s *session) run() {
	broker := s.link.host.broker
	if !broker.enter(s) {
		return
	}
	defer broker.leave(s)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer s.end()

	subscription, err := s.link.ownTopic.Subscribe(pubsub.WithBufferSize(maxUnread),
		pubsub.WithMessageFilter(func(m *pubsub.Message) bool { return m.ReceivedFrom == s.link.id }))
	if err != nil {
		return
	}
	defer subscription.Cancel()
	tasks.Go(s.publishAll)
	tasks.Go(func() { s.receiveAll(subscription) })

	// When pubsub notices that the previous session's stream has failed, it forgets
	// the neighbour's subscription. It opens a new stream only after that, so from
	// then on it is safe to let it read the new subscription.
	if !s.awaitOutbound() {
		return
	}
	select {
	case stream := <-s.inbound:
		broker.host.read(&inbound{Stream: stream, session: s})
	case <-s.ctx.Done():
		return
	}
	select {
	case <-s.drained:
	case <-s.link.host.ctx.Done():
	}
}

// awaitOutbound has pubsub open its stream, and reports false if the session ends first.
func (s *session) awaitOutbound() bool {
	for {
		s.link.host.broker.introduce(s.link.id)
		select {
		case <-s.opened:
			return true
		case <-s.ctx.Done():
			return false
		case <-time.After(introduceAgain):
		}
	}
}

// openOutbound gives pubsub its stream to the neighbour. Pubsub asks again only if
// that stream has failed, so a second call ends the session.
func (s *session) openOutbound() (network.Stream, error) {
	var stream network.Stream
	err := errNoSession
	s.openOnce.Do(func() { stream, err = s.conn.NewStream(s.ctx) })
	if err != nil {
		s.end()
		return nil, err
	}
	signal(s.opened)
	return outbound{stream, multistream.NewMSSelect(stream, pubsubProtocol), s}, nil
}

// accept hands the neighbour's stream to run. A neighbour opens one stream in a
// session, and the session ends when that stream fails.
func (s *session) accept(stream network.Stream) {
	select {
	case s.inbound <- stream:
	default:
		s.end()
	}
}

var errUnexpectedRPC = errors.New("an RPC must be a subscription to the sender's topic, or one message on ours")

// inspect admits the two kinds of RPC that a neighbour may send. A message keeps
// its token in unread until receiveAll has delivered it.
func (s *session) inspect(rpc *pubsub.RPC) error {
	subscriptions, messages := rpc.GetSubscriptions(), rpc.GetPublish()
	switch {
	case len(subscriptions) == 0 && len(messages) == 1:
		if messages[0].GetTopic() == s.link.ownTopic.String() {
			return nil
		}
	case len(subscriptions) == 1 && len(messages) == 0:
		if subscriptions[0].GetSubscribe() && subscriptions[0].GetTopicid() == s.link.topic.String() {
			<-s.unread
			s.open()
			return nil
		}
	}
	return errUnexpectedRPC
}

// publishAll publishes a batch only when pubsub has written the one before, so
// pubsub's queue never fills.
func (s *session) publishAll() {
	defer s.end()
	signal(s.written)
	for s.await(s.outbox.ready) && s.await(s.written) && s.link.host.broker.limiter.Wait(s.ctx) == nil {
		batch := s.outbox.take()
		s.publishing.Store(&batch[0])
		if s.link.topic.Publish(s.ctx, batch) != nil {
			return
		}
	}
}

// onWritten is called when pubsub has written a batch to the neighbour. It ignores
// a batch that the previous session left behind.
func (s *session) onWritten(batch []byte) {
	if s.publishing.CompareAndSwap(&batch[0], nil) {
		pool.Put(batch)
		signal(s.written)
	}
}

// await reports false if the session ends before the signal comes.
func (s *session) await(signalled <-chan struct{}) bool {
	select {
	case <-signalled:
		return true
	case <-s.ctx.Done():
		return false
	}
}

// receiveAll moves batches from the subscription to the inbox.
func (s *session) receiveAll(subscription *pubsub.Subscription) {
	defer s.end()
	for {
		message, err := subscription.Next(s.ctx)
		if err != nil || !s.unpack(message.GetData()) || s.link.host.broker.limiter.Wait(s.ctx) != nil {
			return
		}
		<-s.unread
	}
}

// unpack delivers a batch's messages. It reports false if the batch is malformed
// or the session has ended.
func (s *session) unpack(batch []byte) bool {
	for rest := batch; len(rest) > 0; {
		data, after, ok := cutFrame(rest)
		if !ok || len(data) == 0 || s.link.host.inbox.waitForRoom(s.ctx) != nil {
			return false
		}
		// A small message that the reader keeps must not pin a large batch.
		if len(data) < len(batch)/2 {
			data = bytes.Clone(data)
		}
		s.deliver(data)
		rest = after
	}
	return true
}

func (s *session) deliver(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == sessionUp {
		s.link.host.inbox.put(Packet{From: s.link.slot, Data: data})
	}
}

// open tells the host's reader that the link is up.
func (s *session) open() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == sessionStarting {
		s.state = sessionUp
		socketOf(s.conn).settle()
		s.link.host.linksUp.Add(1)
		s.link.onUp()
		s.link.host.inbox.put(Packet{From: s.link.slot, Up: true})
	}
}

// end closes the connection. No packet of this session follows its return.
func (s *session) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel()
	if s.state == sessionUp {
		s.link.host.linksUp.Add(-1)
		s.link.host.inbox.put(Packet{From: s.link.slot})
	}
	s.state = sessionEnded
}

func (s *session) isUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state == sessionUp
}
