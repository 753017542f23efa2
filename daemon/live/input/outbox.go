package input

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// maxUnpublished caps the answers that wait for a broker, at about a megabyte. The
	// oldest go first, and the node's store still has them.
	maxUnpublished = 4096
	// flushTimeout is how long a daemon that stops waits for the broker to take its
	// last answers. The rest go at the next start.
	flushTimeout = time.Second
)

// outbox holds answers until a broker has acknowledged them.
type outbox struct {
	answers chan []byte
	// head has left the channel, and has not been acknowledged. It is the publisher's.
	head []byte
	// waiting counts the answers in both, and sent tells of each fall in it.
	waiting atomic.Int64
	sent    chan struct{}
}

func newOutbox() *outbox {
	return &outbox{answers: make(chan []byte, maxUnpublished), sent: make(chan struct{}, 1)}
}

// put queues an answer. It never blocks.
func (o *outbox) put(answer []byte) {
	o.waiting.Add(1)
	for {
		select {
		case o.answers <- answer:
			return
		default:
		}
		select {
		case <-o.answers:
			o.waiting.Add(-1)
		default:
		}
	}
}

// await waits until there is a head, and reports whether that was before ctx ended.
func (o *outbox) await(ctx context.Context) bool {
	if o.head == nil {
		select {
		case o.head = <-o.answers:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// pop forgets the head.
func (o *outbox) pop() {
	o.head = nil
	o.waiting.Add(-1)
	nudge(o.sent)
}

// nudge wakes whoever waits on a channel with room for one. It never blocks.
func nudge(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// flush waits until every answer is published, for at most flushTimeout.
func (o *outbox) flush() {
	deadline := time.After(flushTimeout)
	for o.waiting.Load() > 0 {
		select {
		case <-o.sent:
		case <-deadline:
			return
		}
	}
}

// drain returns what is left, once the publisher has ended.
func (o *outbox) drain() [][]byte {
	var left [][]byte
	if o.head != nil {
		left = append(left, o.head)
	}
	for len(o.answers) > 0 {
		left = append(left, <-o.answers)
	}
	return left
}
