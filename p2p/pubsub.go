package p2p

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"golang.org/x/time/rate"
)

const (
	// envelope is more than pubsub wraps around a batch, or needs to subscribe.
	envelope = 256
	// Pubsub remembers each batch that it sends or receives for up to a minute,
	// at about 130 bytes each, and has no limit of its own. A host therefore
	// handles at most batchesPerSecond, beyond a burst of batchBurst, which bounds
	// that memory at 70 MB. Messages that have to wait travel in larger batches.
	batchesPerSecond = 8192
	batchBurst       = 4 * batchesPerSecond
)

// broker is the host's one pubsub instance. Each node subscribes to one topic,
// whose name is its slot in decimal, and its neighbours publish there. Nobody
// else may subscribe to that topic, so floodsub sends a message exactly one hop.
// A pubsub message is unsigned, since Noise has proved who sent it. Its data is
// a batch: one or more of the callers' messages, as a frame each. What pubsub
// writes on a stream is an RPC, which here holds a subscription or one batch.
//
// Pubsub keeps its state by peer, and not by connection. So that a neighbour's
// new connection is never confused with its old one, the broker serves one
// session for each peer at a time.
type broker struct {
	pubsub  *pubsub.PubSub
	host    *sessionHost
	peers   event.Emitter
	limiter *rate.Limiter
	lastID  atomic.Uint64

	// topics and standing are used only while the host's lock is held.
	topics   map[int]*pubsub.Topic
	standing *pubsub.Subscription

	mu       sync.Mutex
	sessions map[peer.ID]*session
}

func topicName(slot int) string { return strconv.Itoa(slot) }

func newBroker(ctx context.Context, h host.Host) (*broker, error) {
	b := &broker{
		limiter:  rate.NewLimiter(batchesPerSecond, batchBurst),
		topics:   make(map[int]*pubsub.Topic),
		sessions: make(map[peer.ID]*session),
	}
	b.host = &sessionHost{Host: h, broker: b}
	var err error
	b.peers, err = h.EventBus().Emitter(new(event.EvtPeerProtocolsUpdated))
	if err != nil {
		return nil, err
	}
	b.pubsub, err = pubsub.NewPubSub(ctx, b.host, &router{broker: b},
		pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign),
		pubsub.WithNoAuthor(),
		pubsub.WithMessageIdFn(b.nextID),
		pubsub.WithSeenMessagesTTL(time.Second),
		pubsub.WithAppSpecificRpcInspector(b.inspect),
		pubsub.WithRawTracer(tracer{b}),
		pubsub.WithMaxMessageSize(MaxMessage+envelope),
		pubsub.WithMaxControlMessageSize(envelope),
		pubsub.WithValidateWorkers(1),
		pubsub.WithLogger(slog.New(slog.DiscardHandler)),
	)
	return b, err
}

// nextID gives every message a new id. One hop has no duplicates, so no id needs
// to travel.
func (b *broker) nextID(*pb.Message) string {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], b.lastID.Add(1))
	return string(id[:])
}

// topic returns the topic on which the node in this slot receives.
func (b *broker) topic(slot int) (*pubsub.Topic, error) {
	if b.topics[slot] == nil {
		topic, err := b.pubsub.Join(topicName(slot))
		if err != nil {
			return nil, err
		}
		b.topics[slot] = topic
	}
	return b.topics[slot], nil
}

// subscribe makes this slot's topic the host's own. Each session reads through a
// subscription of its own. The standing one takes no messages: it only keeps the
// topic announced while sessions come and go.
func (b *broker) subscribe(slot int) (*pubsub.Topic, error) {
	topic, err := b.topic(slot)
	if err != nil {
		return nil, err
	}
	if b.standing != nil {
		if b.standing.Topic() == topic.String() {
			return topic, nil
		}
		b.standing.Cancel()
	}
	b.standing, err = topic.Subscribe(pubsub.WithMessageFilter(func(*pubsub.Message) bool { return false }))
	return topic, err
}

// enter waits until the peer's previous session has left, and makes s the one
// that is served. It reports false if s ends first.
func (b *broker) enter(s *session) bool {
	for {
		b.mu.Lock()
		previous := b.sessions[s.link.id]
		if previous == nil {
			b.sessions[s.link.id] = s
		}
		b.mu.Unlock()
		if previous == nil {
			return true
		}
		select {
		case <-previous.left:
		case <-s.ctx.Done():
			return false
		}
	}
}

func (b *broker) leave(s *session) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.sessions, s.link.id)
	close(s.left)
}

// sessionOf returns the session that is being served for a peer, or nil.
func (b *broker) sessionOf(id peer.ID) *session {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sessions[id]
}

// introduce tells pubsub that a peer speaks its protocol. The identify service
// would do so, at the cost of several packets and a round trip on each connection.
func (b *broker) introduce(id peer.ID) {
	_ = b.peers.Emit(event.EvtPeerProtocolsUpdated{Peer: id, Added: []protocol.ID{pubsubProtocol}})
}

var errNoSession = errors.New("no session with the peer")

// inspect sees each incoming RPC before pubsub acts on it.
func (b *broker) inspect(from peer.ID, rpc *pubsub.RPC) error {
	s := b.sessionOf(from)
	if s == nil {
		return errNoSession
	}
	err := s.inspect(rpc)
	if err != nil {
		s.end()
	}
	return err
}

// router is floodsub under our own protocol id. Its routing is unchanged.
type router struct {
	pubsub.FloodSubRouter
	broker *broker
}

func (*router) Protocols() []protocol.ID { return []protocol.ID{pubsubProtocol} }

// OnClosedIncomingStream is called after pubsub has handled the stream's last RPC.
func (r *router) OnClosedIncomingStream(id peer.ID, _ protocol.ID) {
	if s := r.broker.sessionOf(id); s != nil {
		signal(s.drained)
	}
}

// tracer tells a session when its batch has been written. Sessions pace
// themselves so that pubsub never drops; if it did, the link would go down
// rather than lose a message unnoticed.
type tracer struct{ broker *broker }

func (t tracer) SendRPCCompleted(rpc *pubsub.RPC, to peer.ID, _ time.Duration) {
	if s := t.broker.sessionOf(to); s != nil && len(rpc.GetPublish()) > 0 {
		s.onWritten(rpc.GetPublish()[0].GetData())
	}
}

func (t tracer) DropRPC(_ *pubsub.RPC, to peer.ID)         { t.lost(to) }
func (t tracer) UndeliverableMessage(m *pubsub.Message)    { t.lost(m.ReceivedFrom) }
func (t tracer) RejectMessage(m *pubsub.Message, _ string) { t.lost(m.ReceivedFrom) }

func (t tracer) lost(id peer.ID) {
	if s := t.broker.sessionOf(id); s != nil {
		s.end()
	}
}

func (tracer) OnNewOutboundStream(peer.ID, protocol.ID) {}
func (tracer) OnClosedOutboundStream(peer.ID)           {}
func (tracer) Join(string)                              {}
func (tracer) Leave(string)                             {}
func (tracer) Graft(peer.ID, string)                    {}
func (tracer) Prune(peer.ID, string)                    {}
func (tracer) ValidateMessage(*pubsub.Message)          {}
func (tracer) DeliverMessage(*pubsub.Message)           {}
func (tracer) DuplicateMessage(*pubsub.Message)         {}
func (tracer) ThrottlePeer(peer.ID)                     {}
func (tracer) RecvRPC(*pubsub.RPC)                      {}
func (tracer) SendRPC(*pubsub.RPC, peer.ID)             {}
