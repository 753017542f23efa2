package p2p

import (
	"context"
	"sync"
)

// Packet is a message from a neighbour, or a change in the link to it. A
// neighbour's messages arrive in the order that it sent them, after a packet that
// says that the link is up and before one that says that it is down.
type Packet struct {
	// From is the neighbour's slot.
	From int
	// Data is the message, and is the reader's to keep. It is nil when the
	// link has just come up or gone down.
	Data []byte
	// Up is true if the link has just come up.
	Up bool
}

// inbox queues packets for the host's reader. put never blocks or drops. The
// queue is bounded because sessions wait for room before they put a message.
type inbox struct {
	out  chan Packet
	wake chan struct{}

	mu      sync.Mutex
	backlog []Packet      // the first is the one that pump is offering
	bytes   int           // in backlog
	room    chan struct{} // nil unless full; closed when there is room again
}

func newInbox() *inbox {
	return &inbox{out: make(chan Packet, readyPackets), wake: make(chan struct{}, 1)}
}

func (in *inbox) put(p Packet) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.backlog) == 0 {
		select {
		case in.out <- p:
			return
		default:
			signal(in.wake)
		}
	}
	in.backlog = append(in.backlog, p)
	in.bytes += len(p.Data)
	if in.full() && in.room == nil {
		in.room = make(chan struct{})
	}
}

func (in *inbox) full() bool {
	return in.bytes >= maxInboxBytes || len(in.backlog) >= maxInboxPackets
}

func (in *inbox) waitForRoom(ctx context.Context) error {
	in.mu.Lock()
	room := in.room
	in.mu.Unlock()
	if room == nil {
		return nil
	}
	select {
	case <-room:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pump moves the backlog into the channel until ctx ends.
func (in *inbox) pump(ctx context.Context) {
	for ctx.Err() == nil {
		in.mu.Lock()
		backlog := in.backlog
		in.mu.Unlock()
		if len(backlog) == 0 {
			select {
			case <-in.wake:
			case <-ctx.Done():
			}
			continue
		}
		select {
		case in.out <- backlog[0]:
			in.pop()
		case <-ctx.Done():
		}
	}
}

func (in *inbox) pop() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.bytes -= len(in.backlog[0].Data)
	in.backlog[0] = Packet{}
	in.backlog = in.backlog[1:]
	if in.room != nil && !in.full() {
		close(in.room)
		in.room = nil
	}
}

// signal wakes the one reader of a channel of capacity one, now or later.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
