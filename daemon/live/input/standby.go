package input

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"patchwork/daemon/live/input/broker"
	"patchwork/manifest"
	"patchwork/topology"
)

const (
	// maxStandbys caps the outlets for which one node stands by, and so its connections and queues.
	maxStandbys = 4
	// A standby keeps its last maxRecent answers, for the time between an owner's death and the news of it.
	maxRecent = 64
	// Standbys wait for each other in standbyTurns turns of standbyTurn. Longer turns would repeat
	// fewer samples on a slow network, and delay the first answer after an owner's death.
	standbyTurns = 8
	standbyTurn  = 500 * time.Millisecond
	// standbyIdle is how long a standby that is not publishing keeps an unused connection, and how long
	// it waits after one has failed. Less would mean more handshakes.
	standbyIdle = 10 * time.Second
)

// errRelieved ends the connection of a standby that another node has relieved.
var errRelieved = errors.New("another node publishes")

// Outlet is a topic to which the manifest sends answers.
type Outlet struct {
	manifest.Topic
	// Owners names the nodes that the manifest gives it to, and Slots has their slots.
	Owners []string
	Slots  topology.Set
}

// outletsOf returns the outlet that a node owns, which may be zero, and those for which it stands by.
// It stands by only at a broker to which it does not publish anyway.
func outletsOf(m *manifest.Manifest, self int) (own Outlet, others []Outlet) {
	var all []Outlet
	for slot := range m.Members().All() {
		topic, err := manifest.ParseTopic(m.Nodes[slot].Input.Publish)
		if err != nil { // The node publishes nothing.
			continue
		}
		at := slices.IndexFunc(all, func(o Outlet) bool { return o.Topic == topic })
		if at < 0 {
			at, all = len(all), append(all, Outlet{Topic: topic})
		}
		all[at].Owners = append(all[at].Owners, m.Nodes[slot].Name)
		all[at].Slots.Add(slot)
	}
	if at := slices.IndexFunc(all, func(o Outlet) bool { return o.Slots.Has(self) }); at >= 0 {
		own = all[at]
	}
	for _, outlet := range all {
		// On another device, a loopback address is another broker.
		elsewhere := isLoopback(outlet.Broker) && !m.Nodes[self].Local()
		if outlet.Broker != own.Broker && !elsewhere && len(others) < maxStandbys {
			others = append(others, outlet)
		}
	}
	return own, others
}

func isLoopback(brokerURL string) bool {
	address, err := url.Parse(brokerURL)
	return err == nil && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback())
}

func (o Outlet) equal(other Outlet) bool {
	return o.Topic == other.Topic && slices.Equal(o.Owners, other.Owners)
}

// standby is a node's readiness to publish in place of an outlet's owners. It costs no traffic
// until the node has an answer and no owner on its island.
type standby struct {
	owners topology.Set
	outbox *outbox
	needed atomic.Bool
	// recent has the last answers since the standby was needed. It belongs to the inputs' goroutine.
	recent [][]byte
}

// Announce publishes an answer wherever that falls to this node. It never blocks. If the answer is about the
// sensors of some nodes and not about the whole scene, a standby publishes it only in place of one of those.
func (in *Inputs) Announce(answer []byte, about ...int) {
	if in.Publish != "" {
		in.outbox.put(answer)
	}
	for _, s := range in.standbys {
		if len(about) == 0 || slices.ContainsFunc(about, s.owners.Has) {
			s.recent = append(s.recent[max(0, len(s.recent)-maxRecent+1):], answer)
			s.release()
		}
	}
}

// SetIsland tells the inputs which nodes this one can reach.
func (in *Inputs) SetIsland(island topology.Set) {
	for _, s := range in.standbys {
		s.needed.Store(island.Intersect(s.owners).Len() == 0)
		s.release()
	}
}

// release queues the recent answers, if the standby is needed.
func (s *standby) release() {
	if !s.needed.Load() {
		return
	}
	for _, answer := range s.recent {
		s.outbox.put(answer)
	}
	s.recent = nil
}

// startPublishers starts a publisher for the node's own outlet, and one for each for which it stands by.
func (in *Inputs) startPublishers(ctx context.Context, logins *broker.Logins) {
	publisherOf := func(outlet Outlet, id string, queue *outbox) *publisher {
		options := broker.Options{URL: outlet.Broker, ClientID: in.Name + id, Login: logins.For(outlet.Broker)}
		return &publisher{outlet: outlet, config: in.Config, options: options, outbox: queue}
	}
	if in.Publish != "" {
		in.keep(ctx, "publish", publisherOf(in.Outlet, "-out", in.outbox).run)
	}
	in.standbys = nil
	if in.Once { // A node that is awake only for a moment mostly finds itself alone.
		return
	}
	for i, outlet := range in.Standbys {
		p := publisherOf(outlet, fmt.Sprint("-out", i), newOutbox())
		p.standby = &standby{owners: outlet.Slots, outbox: p.outbox}
		in.standbys = append(in.standbys, p.standby)
		in.running.Go(func() { p.standBy(ctx) })
	}
}

// standBy connects whenever an answer waits. Many nodes cannot reach the broker, and need not,
// so a failure is logged and is no warning.
func (p *publisher) standBy(ctx context.Context) {
	failing := false
	for p.outbox.await(ctx) {
		if !p.standby.needed.Load() {
			p.outbox.pop()
			continue
		}
		err := p.run(ctx, func() { failing = false })
		if err == nil || ctx.Err() != nil {
			continue
		}
		if !failing {
			p.config.Log.Warn("cannot publish in place of a node that is away", "cause", err)
		}
		failing = true
		select {
		case <-ctx.Done():
		case <-time.After(standbyIdle):
		}
	}
}

// awaitTurn gives the owners, and the standbys before this one, time to publish a sample.
func (s *publishing) awaitTurn(h heading) error {
	turn := time.After(time.Duration(2+s.config.Slot%standbyTurns) * standbyTurn)
	for !s.superseded(h) {
		select {
		case <-s.news:
		case <-turn:
			return nil
		case <-s.conn.Done():
			return s.conn.Err()
		}
	}
	return nil
}
