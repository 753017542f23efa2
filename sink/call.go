package sink

import (
	"context"
	"crypto/ed25519"
	"errors"
	"sync"
	"time"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/p2p"
	"patchwork/topology"
)

// These say how long a node may stay silent while it works on a request. The time that
// the link itself needs comes on top, and p2p measures that. They trade the wait for a
// frozen node against giving up on a busy one.
const (
	// A node has statusTimeout to give its status, and timeoutPerNode more for each
	// member, because hundreds of daemons may share one machine's cores.
	statusTimeout  = 2500 * time.Millisecond
	timeoutPerNode = 30 * time.Millisecond
	// diskTimeouts multiplies that for a request that makes the node touch its disk.
	diskTimeouts = 4
	// questionTimeout lets a slow node finish a round of training, and then run a model
	// over its rows.
	questionTimeout = 5 * time.Minute
)

// Radio stands for the air between a sink and the nodes, in a simulation.
type Radio interface {
	// Send spends the time that a message takes. Its error loses the message.
	Send(bytes int) error
	// Now returns the simulated time.
	Now() time.Duration
}

// Refusal is a node's own word on why it did not do as asked.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func isRefusal(err error) bool { return errors.As(err, new(Refusal)) }

// errNoReply is for a reply that lacks the part that was asked for.
var errNoReply = errors.New("the node's reply is empty")

// links holds a sink's connections, and what it has measured of each. It is safe for
// concurrent use.
type links struct {
	*p2p.Visitor
	opened time.Time

	mu sync.Mutex
	// paces goes by the node's key.
	paces map[string]pace
}

func newLinks(key ed25519.PrivateKey, m *manifest.Manifest) (*links, error) {
	visitor, err := p2p.NewVisitor(key)
	if err != nil {
		return nil, err
	}
	for _, node := range m.Nodes {
		visitor.MDNS = visitor.MDNS || !node.Local()
	}
	return &links{Visitor: visitor, opened: time.Now(), paces: map[string]pace{}}, nil
}

func (l *links) pace(to p2p.Peer) pace {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.paces[string(to.Key)]
}

func (l *links) update(to p2p.Peer, change func(*pace)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.paces[string(to.Key)]
	change(&p)
	l.paces[string(to.Key)] = p
}

func (l *links) endContact(to p2p.Peer) { l.update(to, func(p *pace) { p.inContact = false }) }

// call sends one request and returns the reply. It waits for as long as bytes keep
// moving, and learns from the call how fast the link is.
func (s *Sink) call(ctx context.Context, to p2p.Peer, request wire.Request) (wire.Reply, error) {
	request.Deflate = s.links.pace(to).isSlow()
	sent, start := wire.Marshal(request), s.now()
	received, err := s.exchange(ctx, to, sent, s.timeout(request))
	if err != nil {
		s.links.endContact(to)
		return wire.Reply{}, err
	}
	reply, size, err := wire.UnmarshalReply(received)
	// A node may think about these two for long, which says nothing of the link.
	if request.Replay == nil && request.Question == nil {
		s.links.update(to, func(p *pace) { p.observe(start, s.now(), len(sent)+size, request.Status != nil) })
	}
	if err == nil && reply.Error != "" {
		err = Refusal(reply.Error)
	}
	return reply, err
}

func (s *Sink) timeout(request wire.Request) time.Duration {
	timeout := statusTimeout + time.Duration(len(s.Folder.Manifest.Nodes))*timeoutPerNode
	switch {
	case request.Status != nil:
		return timeout
	case request.Question != nil:
		return questionTimeout
	}
	return diskTimeouts * timeout
}

func (s *Sink) exchange(ctx context.Context, to p2p.Peer, request []byte, timeout time.Duration) ([]byte, error) {
	if s.Radio == nil {
		return s.links.Ask(ctx, to, request, timeout)
	}
	if err := s.Radio.Send(len(request)); err != nil {
		return nil, err
	}
	reply, err := s.links.Ask(ctx, to, request, timeout)
	if err != nil {
		return nil, err
	}
	return reply, s.Radio.Send(len(reply))
}

func (s *Sink) now() time.Duration {
	if s.Radio != nil {
		return s.Radio.Now()
	}
	return time.Since(s.links.opened)
}

// Ask puts a question to a node's method, and returns the answer.
func (s *Sink) Ask(ctx context.Context, slot int, question []byte) ([]byte, error) {
	reply, err := s.call(ctx, s.peer(slot), wire.Request{Question: question})
	if err == nil && reply.Answer == nil {
		err = errNoReply
	}
	return reply.Answer, err
}

// InParallel calls visit for each slot at once, so that dead nodes cost one timeout in
// all. It returns the errors by slot.
func (s *Sink) InParallel(slots topology.Set, visit func(slot int) error) []error {
	errs := make([]error, len(s.Folder.Manifest.Nodes))
	var group sync.WaitGroup
	for slot := range slots.All() {
		group.Go(func() { errs[slot] = visit(slot) })
	}
	group.Wait()
	return errs
}

// restPerNode leaves most of a machine to the daemons on it, however many there are.
// A mesh counts as at least minRestNodes.
const (
	restPerNode  = 4 * time.Millisecond
	minRestNodes = 16
)

// Rest returns how long to pause between two polls of some nodes, so that polling takes
// only a small share of the slowest link among them.
func (s *Sink) Rest(slots topology.Set) time.Duration {
	rest := time.Duration(max(minRestNodes, len(s.Folder.Manifest.Nodes))) * restPerNode
	for slot := range slots.All() {
		rest = max(rest, s.links.pace(s.peer(slot)).rest())
	}
	return rest
}

// Pause waits between two polls, unless ctx ends first.
func Pause(ctx context.Context, period time.Duration) error {
	select {
	case <-time.After(period):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
