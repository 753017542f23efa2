package input

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"patchwork/daemon/live/input/broker"
	"patchwork/gossip/wire"
)

const (
	// availabilityLevel follows the answers' topic, in a topic that is online or offline.
	availabilityLevel = "/availability"
	online, offline   = "online", "offline"
	// maxAnswer is the longest answer of another node that a publisher can read.
	maxAnswer = 64 << 10
	// Some brokers hang up on a client that uses a topic which it is not allowed. So after maxFruitless
	// connections in a row that published no answer, the next uses no topic but the answers'.
	// The cause may have been a bad network, so such a plain connection lasts only for plainTime.
	maxFruitless = 2
	plainTime    = 5 * time.Minute
)

// publisher takes an outbox's answers to one outlet. Each is retained, and the broker
// marks the outlet offline if the connection breaks.
//
// A publisher also subscribes to the outlet, and so knows what other nodes have published. That is
// all that the publishers of an outlet know of each other. An owner publishes every answer. A
// standby (standby.go) publishes those that nobody else does.
type publisher struct {
	outlet  Outlet
	config  Config
	options broker.Options
	outbox  *outbox
	// standby is nil if the node owns the outlet.
	standby *standby
	// fruitless counts the connections in a row that were lost with an answer waiting, and none published.
	fruitless int
}

// heading is what a publisher needs to know of an answer.
type heading struct {
	Sample int64  `json:"sample"`
	Node   string `json:"node"`
	// Column and Ahead are set in a mesh that predicts its own sensors.
	Column string  `json:"column"`
	Ahead  float64 `json:"ahead"`
}

// levels returns what follows the outlet's topic in the answer's own. A broker retains
// one message for each topic, so each column and horizon has one.
func (h heading) levels() string {
	if h.Column == "" {
		return ""
	}
	column := strings.NewReplacer("%", "%25", "/", "%2F", "+", "%2B", "#", "%23").Replace(h.Column)
	return "/" + column + "/" + strconv.FormatFloat(h.Ahead, 'f', -1, 64)
}

// publishing is the state of one of a publisher's connections.
type publishing struct {
	*publisher
	conn broker.Conn
	// plain means that only answers go out. See maxFruitless.
	plain     bool
	plainOver <-chan time.Time
	// backlog counts the answers that are older than the connection.
	backlog int64
	// discovered has the topics that have been described to Home Assistant.
	discovered map[string]bool
	// active is whether this node is now publishing, and saidOnline whether the broker still has its word for that.
	active, saidOnline atomic.Bool
	// news tells of each message that comes.
	news chan struct{}

	mu sync.Mutex
	// other is the last answer of another node, and retained whether it is older than the connection.
	other    heading
	retained bool
}

// errPlainOver ends a plain connection, so that the next can try the other topics again.
var errPlainOver = errors.New("the plain connection has lasted long enough")

// run publishes until the connection is lost. It returns nil only if a standby has no more need of it.
func (p *publisher) run(ctx context.Context, working func()) error {
	for {
		if err := p.connect(ctx, working); !errors.Is(err, errPlainOver) {
			return err
		}
	}
}

func (p *publisher) connect(ctx context.Context, working func()) error {
	s := &publishing{publisher: p, discovered: map[string]bool{}, news: make(chan struct{}, 1)}
	s.plain = p.fruitless >= maxFruitless
	options := p.options
	options.Receive, options.MaxPayload = s.receive, maxAnswer
	// A device that sleeps between its readings is not at fault, so its answer stays available.
	if !p.config.Once && !s.plain {
		options.Will = &broker.Message{Topic: p.availability(), Payload: []byte(offline)}
	}
	conn, err := broker.Connect(ctx, options)
	if err != nil {
		return err
	}
	defer conn.Close()
	s.conn, s.backlog = conn, p.outbox.waiting.Load()
	s.active.Store(p.standby == nil)
	if s.plain {
		s.plainOver = time.After(plainTime)
	} else {
		err = s.subscribe()
	}
	working()
	for err == nil {
		err = s.step()
	}
	if errors.Is(err, errRelieved) {
		return nil
	}
	if p.outbox.waiting.Load() > 0 {
		p.fruitless++
	}
	if s.active.Load() && options.Will != nil {
		conn.Abort()
	}
	return fmt.Errorf("lost the connection to %s: %w", options.URL, err)
}

func (p *publisher) availability() string { return p.outlet.Filter + availabilityLevel }

// subscribe carries on if the broker refuses. Two nodes may then publish the same sample.
func (s *publishing) subscribe() error {
	_, err := s.conn.Subscribe(s.availability())
	// Owners who share an outlet would each be sent the answers of all the others.
	if err == nil && (s.standby != nil || len(s.outlet.Owners) == 1) {
		_, err = s.conn.Subscribe(s.outlet.Filter)
	}
	return err
}

// step waits for something to do, and does it.
func (s *publishing) step() error {
	if err := s.sayOnline(); err != nil {
		return err
	}
	if s.outbox.head != nil {
		return s.send(s.outbox.head)
	}
	var recheck <-chan time.Time
	if s.standby != nil {
		recheck = time.After(standbyIdle)
	}
	select {
	case s.outbox.head = <-s.outbox.answers:
	case <-s.news:
	case <-s.plainOver:
		return errPlainOver
	case <-recheck:
		if !s.active.Load() || !s.standby.needed.Load() {
			return errRelieved
		}
	case <-s.conn.Done():
		return s.conn.Err()
	}
	return nil
}

// send publishes the outbox's head, unless another node has seen to that sample.
func (s *publishing) send(answer []byte) error {
	var h heading
	_ = json.Unmarshal(answer, &h)                              // What has no heading goes to the outlet's own topic.
	if s.standby != nil && !s.active.Load() && h.Column == "" { // An island has only one speaker for each column.
		if err := s.awaitTurn(h); err != nil {
			return err
		}
	}
	if !s.superseded(h) {
		s.active.Store(true)
		topic := s.outlet.Filter + h.levels()
		if err := cmp.Or(s.discover(h, topic), s.sayOnline()); err != nil {
			return err
		}
		if err := s.conn.Publish(topic, answer); err != nil {
			return err
		}
	}
	s.fruitless = 0
	s.backlog--
	s.outbox.pop()
	return nil
}

// superseded reports whether publishing an answer would repeat a sample, or go back in time.
// What the broker had retained may be from before a clock was set back, so it counts only against the backlog.
func (s *publishing) superseded(h heading) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.other.Node == "", s.retained && s.backlog <= 0, wire.Dated(h.Sample) != wire.Dated(s.other.Sample):
		return false
	case s.standby == nil:
		return !slices.Contains(s.outlet.Owners, s.other.Node) && s.other.Sample > h.Sample
	}
	return s.other.Sample >= h.Sample
}

// receive notes what others publish under the outlet.
func (s *publishing) receive(_ context.Context, m broker.Message) error {
	defer nudge(s.news)
	if m.Topic == s.availability() {
		if string(m.Payload) == offline && !m.Retained { // Another publisher has gone, and this one has not.
			s.saidOnline.Store(false)
		}
		return nil
	}
	var h heading
	if json.Unmarshal(m.Payload, &h) != nil || h.Node == "" || h.Node == s.config.Node {
		return nil
	}
	// Of two standbys that both publish, the one whose name sorts later gives way.
	if s.standby != nil && !m.Retained && (slices.Contains(s.outlet.Owners, h.Node) || h.Node < s.config.Node) {
		s.active.Store(false)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.other, s.retained = h, m.Retained
	return nil
}

func (s *publishing) sayOnline() error {
	if !s.active.Load() || s.saidOnline.Swap(true) {
		return nil
	}
	return s.mention(s.availability(), []byte(online))
}

func (s *publishing) discover(h heading, topic string) error {
	if s.discovered[topic] {
		return nil
	}
	s.discovered[topic] = true
	if message, wanted := s.discovery(h, topic); wanted {
		return s.mention(message.Topic, message.Payload)
	}
	return nil
}

// mention publishes a message that answers can do without. It fails only if the connection is lost.
func (s *publishing) mention(topic string, payload []byte) error {
	if s.plain {
		return nil
	}
	_ = s.conn.Publish(topic, payload)
	return s.conn.Err()
}
