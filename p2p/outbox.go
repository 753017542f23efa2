package p2p

import (
	"encoding/binary"
	"sync"

	pool "github.com/libp2p/go-buffer-pool"
)

// maxBatch is the size up to which waiting messages are published together. A
// larger batch would save little more, and delay its first message.
const maxBatch = 64 << 10

// outbox holds the messages that wait to be published on one session.
type outbox struct {
	// ready is signalled once for each batch that can be taken.
	ready chan struct{}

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
	if len(o.messages) == 0 {
		signal(o.ready)
	}
	o.messages = append(o.messages, data)
	o.bytes += len(data)
	return true
}

// take removes the oldest message, and as many more as fit in a batch, and
// returns them as a frame each, in a buffer from the pool. It must be called
// once after each signal on ready.
func (o *outbox) take() []byte {
	o.mu.Lock()
	count, size := 0, 0
	for _, data := range o.messages {
		frame := binary.MaxVarintLen32 + len(data)
		if count > 0 && size+frame > maxBatch {
			signal(o.ready)
			break
		}
		count++
		size += frame
		o.bytes -= len(data)
	}
	taken := o.messages[:count]
	o.messages = o.messages[count:]
	o.mu.Unlock()

	batch := pool.Get(size)[:0]
	for _, data := range taken {
		batch = appendFrame(batch, data)
	}
	clear(taken)
	return batch
}
