// Package sink is the visitor: it reaches some nodes for some time, asks how
// they are, and collects their answers. With the operator's key it also orders
// training. The mesh never needs it.
//
// What it gathers goes to package collection, which fuses it, and package report
// prints it. A sink reads no kit, and never sees a reading.
package sink

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"
	"time"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/p2p"
	"patchwork/sink/collection"
	"patchwork/topology"
)

const (
	// A node has callPatience to answer a first call, and perNodePatience more for
	// each member, because hundreds of daemons may share this machine's cores.
	callPatience    = 2500 * time.Millisecond
	perNodePatience = 30 * time.Millisecond
	// workPatience multiplies that for a node that is known to be there, and is asked
	// to move data or touch its disk.
	workPatience = 4
)

// Sink is safe for concurrent use, except for Refresh.
type Sink struct {
	Folder     *kit.Folder
	Collection *collection.Collection
	// Radio, if set, stands for the air. It is told the size of each request and
	// reply, and its error loses that message.
	Radio func(bytes int) error

	key     ed25519.PrivateKey
	visitor *p2p.Visitor
	// transfer is taken by takeTurn.
	transfer sync.Mutex
}

// Open returns a sink that calls with the folder's own key.
func Open(folder *kit.Folder) (*Sink, error) { return open(folder, folder.Key) }

// OpenAsOperator returns a sink that calls with the operator's key.
func OpenAsOperator(folder *kit.Folder) (*Sink, error) {
	key, err := folder.OperatorKey()
	if err != nil {
		return nil, err
	}
	return open(folder, key)
}

func open(folder *kit.Folder, key ed25519.PrivateKey) (*Sink, error) {
	visitor, err := p2p.NewVisitor(key)
	if err != nil {
		return nil, err
	}
	for _, node := range folder.Manifest.Nodes {
		visitor.MDNS = visitor.MDNS || !node.Local()
	}
	return &Sink{Folder: folder, Collection: collection.Open(folder), key: key, visitor: visitor}, nil
}

// Close hangs up on every node.
func (s *Sink) Close() error { return s.visitor.Close() }

// Hangup drops the link to one node.
func (s *Sink) Hangup(slot int) { s.visitor.Hangup(s.peer(slot)) }

// Traffic returns the socket bytes sent and received so far.
func (s *Sink) Traffic() (sent, received int64) { return s.visitor.Traffic() }

func (s *Sink) role() manifest.Role {
	return s.Folder.Manifest.Role(s.key.Public().(ed25519.PublicKey))
}

func (s *Sink) name(slot int) string { return s.Folder.Manifest.Nodes[slot].Name }

func (s *Sink) peer(slot int) p2p.Peer { return peerOf(s.Folder.Manifest.Nodes[slot]) }

func peerOf(node manifest.Node) p2p.Peer {
	return p2p.Peer{Key: ed25519.PublicKey(node.Key), Addrs: node.Addrs}
}

// Refusal is a node's own word on why it did not do as asked.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// call sends one request, and waits as long as that kind of request deserves.
func (s *Sink) call(ctx context.Context, to p2p.Peer, request wire.Request) (wire.Reply, error) {
	patience := callPatience + time.Duration(len(s.Folder.Manifest.Nodes))*perNodePatience
	if request.Status == nil {
		patience *= workPatience
	}
	if request.Question != nil {
		patience = assessPatience
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	data, err := s.exchange(limited, to, wire.Marshal(request))
	if err != nil {
		if limited.Err() != nil && ctx.Err() == nil {
			s.visitor.Hangup(to) // the connection may be to a life of the node that is over
			err = fmt.Errorf("no answer in %s", patience.Round(100*time.Millisecond))
		}
		return wire.Reply{}, err
	}
	reply, err := wire.Unmarshal[wire.Reply](data)
	if err == nil && reply.Error != "" {
		err = Refusal(reply.Error)
	}
	return reply, err
}

func (s *Sink) exchange(ctx context.Context, to p2p.Peer, request []byte) ([]byte, error) {
	if s.Radio == nil {
		return s.visitor.Call(ctx, to, request)
	}
	if err := s.Radio(len(request)); err != nil {
		return nil, err
	}
	reply, err := s.visitor.Call(ctx, to, request)
	if err != nil {
		return nil, err
	}
	return reply, s.Radio(len(reply))
}

// errNoReply is for a reply that lacks the part that was asked for.
var errNoReply = errors.New("the node's reply is empty")

// inParallel calls visit for each slot at once, so that dead nodes cost one
// timeout in all. It returns the errors by slot.
func (s *Sink) inParallel(slots topology.Set, visit func(slot int) error) []error {
	errs := make([]error, len(s.Folder.Manifest.Nodes))
	var group sync.WaitGroup
	for slot := range slots.All() {
		group.Go(func() { errs[slot] = visit(slot) })
	}
	group.Wait()
	return errs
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
