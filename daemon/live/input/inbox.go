package input

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"patchwork/daemon/live/input/frame"
	"patchwork/daemon/live/input/message"
)

const (
	// inboxBytes caps the MQTT messages that wait for the daemon, each of which counts
	// messageOverhead beside its bytes. That is about 25,000 short messages. Beyond it
	// the broker has to hold them.
	inboxBytes      = frame.MaxBytes
	messageOverhead = 256

	// MQTT does not mark the messages that a broker kept, but they come at once after
	// the connection. They are taken to have ended at the first pause of backlogPause
	// plus a connection's delay, and after maxBacklog at the latest.
	backlogPause = 100 * time.Millisecond
	maxBacklog   = 2 * time.Second
)

// queued is an MQTT message that has been acknowledged.
type queued struct {
	received
	// exact says that its topic was subscribed to by name, and not by a wildcard.
	exact bool
	// backlog is set if it is part of one. Its age is final only when that has ended.
	backlog *backlog
}

func (q *queued) size() int64 {
	return min(int64(len(q.Topic)+len(q.Body)+messageOverhead), inboxBytes)
}

// inbox lets brokers deliver faster than the daemon takes readings. Any goroutine may
// put messages in it, and one at a time takes them out.
type inbox struct {
	room     *semaphore.Weighted
	messages chan *queued
	// head has left the channel, and has not been delivered whole.
	head *queued
	// orders has the order of bare values on each exact topic.
	orders map[string]*message.Order
}

func newInbox() *inbox {
	return &inbox{
		room:     semaphore.NewWeighted(inboxBytes),
		messages: make(chan *queued, inboxBytes/messageOverhead),
		orders:   map[string]*message.Order{},
	}
}

// put waits for room for a message, unless ctx ends first.
func (b *inbox) put(ctx context.Context, q *queued) error {
	if err := b.room.Acquire(ctx, q.size()); err != nil {
		return err
	}
	b.messages <- q // the channel has a place for every message that has room
	return nil
}

// restore queues a message that an inbox of the same size once held.
func (b *inbox) restore(q *queued) {
	if b.room.TryAcquire(q.size()) {
		b.messages <- q
	}
}

// feed hands messages to the intake until ctx ends.
func (b *inbox) feed(ctx context.Context, intake *intake) {
	for ctx.Err() == nil {
		if b.head == nil {
			select {
			case b.head = <-b.messages:
			case <-ctx.Done():
				return
			}
		}
		q := b.head
		if q.backlog != nil {
			<-q.backlog.ended // it ends with its connection, and so with ctx
		}
		if q.exact {
			b.orders[q.Topic] = cmp.Or(b.orders[q.Topic], new(message.Order))
			q.Order = b.orders[q.Topic]
		}
		// The daemon counts each fault, and MQTT takes no reply.
		err := intake.take(ctx, q.received)
		if err == nil || !errors.Is(err, ctx.Err()) {
			b.room.Release(q.size())
			b.head = nil
		}
	}
}

// awaitEmpty returns once the messages that are queued now have been taken, or ctx ends.
func (b *inbox) awaitEmpty(ctx context.Context) {
	if b.room.Acquire(ctx, inboxBytes) == nil {
		b.room.Release(inboxBytes)
	}
}

// drain returns what is left, once feed has ended.
func (b *inbox) drain() []*queued {
	var left []*queued
	if b.head != nil {
		left = append(left, b.head)
	}
	for len(b.messages) > 0 {
		left = append(left, <-b.messages)
	}
	return left
}

// backlog is the messages that a broker kept for a node while it was away. It marks
// all but the newest on each topic as superseded. It is safe for concurrent use.
type backlog struct {
	ended chan struct{}

	mu sync.Mutex
	// newest is by topic, and nil once the backlog has ended.
	newest map[string]*queued
	count  int
}

func newBacklog() *backlog { return &backlog{ended: make(chan struct{}), newest: map[string]*queued{}} }

// add makes a message part of the backlog, unless that has ended.
func (b *backlog) add(q *queued) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.newest == nil {
		return
	}
	if earlier := b.newest[q.Topic]; earlier != nil {
		earlier.age = superseded
	}
	q.age, q.backlog = kept, b
	b.newest[q.Topic] = q
	b.count++
}

func (b *backlog) length() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.count
}

// endWhenQuiet ends the backlog at its first pause, on a link with the given delay.
func (b *backlog) endWhenQuiet(delay time.Duration) {
	defer b.end()
	deadline := time.After(maxBacklog)
	for before := -1; before < b.length(); {
		before = b.length()
		select {
		case <-time.After(backlogPause + delay):
		case <-deadline:
			return
		case <-b.ended:
			return
		}
	}
}

func (b *backlog) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.newest != nil {
		b.newest = nil
		close(b.ended)
	}
}
