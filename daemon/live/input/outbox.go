package input

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"patchwork/daemon/live/input/broker"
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

// Announce publishes an answer, if the node has a topic for that. It never blocks.
func (in *Inputs) Announce(answer []byte) {
	if in.Publish == "" {
		return
	}
	o := in.outbox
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

// publish sends answers in order over one connection, until that ends.
func (o *outbox) publish(ctx context.Context, options broker.Options, topic string, working func()) error {
	conn, err := broker.Connect(ctx, options)
	if err != nil {
		return err
	}
	defer conn.Close()
	working()
	for err == nil {
		err = o.sendNext(conn, topic)
	}
	return fmt.Errorf("lost the connection to %s: %w", options.URL, err)
}

func (o *outbox) sendNext(conn broker.Conn, topic string) error {
	if o.head == nil {
		select {
		case o.head = <-o.answers:
		case <-conn.Done():
			return conn.Err()
		}
	}
	if err := conn.Publish(topic, o.head); err != nil {
		return err
	}
	o.head = nil
	o.waiting.Add(-1)
	select {
	case o.sent <- struct{}{}:
	default:
	}
	return nil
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
