package p2p

import (
	"encoding/binary"
	"sync"
)

// maxBatch is the size up to which waiting messages are published together. A
// larger batch would save little more, and delay its first message.
const maxBatch = 64 << 10

// outbox holds the messages that wait to be published on one session.
type outbox struct {
	wake chan struct{}

	mu       sync.Mutex
	messages [][]byte
	bytes    int // in messages
}

// put reports false if the outbox is full.
func (o *outbox) put(data []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.messages) >= maxOutboxMessages || o.bytes+len(data) > maxOutboxBytes {
		return false
	}
	o.messages = append(o.messages, data)
	o.bytes += len(data)
	signal(o.wake)
	return true
}

// take removes the oldest message, and as many more as fit in a batch, and
// returns them as a frame each. It returns nil if there are none.
func (o *outbox) take() (batch []byte) {
	o.mu.Lock()
	count, size := 0, 0
	for _, data := range o.messages {
		size += binary.MaxVarintLen32 + len(data)
		if count > 0 && size > maxBatch {
			signal(o.wake)
			break
		}
		count++
		o.bytes -= len(data)
	}
	taken := o.messages[:count]
	o.messages = o.messages[count:]
	o.mu.Unlock()

	for _, data := range taken {
		batch = appendFrame(batch, data)
	}
	clear(taken)
	return batch
}
