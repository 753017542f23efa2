package input

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"patchwork/daemon/live/input/message"
	"patchwork/gossip/wire"
	"patchwork/internal/disk"
	"patchwork/internal/disk/boltfile"
)

// The names of the files in Config.StateDir carry their formats' versions.
const (
	memoryFile = "input-1"
	queuesFile = "input-queues-1"
)

// learned is what the inputs have found out, and would need time to find out again.
type learned struct {
	// Ranges has, by column, the range of the labelled readings that the node had
	// recorded when Model came.
	Ranges []valueRange `cbor:"1,keyasint,omitempty"`
	Model  wire.Hash    `cbor:"5,keyasint"`
	// Offsets has, by topic, how far a device's local time is ahead of UTC.
	Offsets map[string]time.Duration `cbor:"2,keyasint,omitempty"`
	// Filters has, by broker, the subscriptions that the node's session there holds.
	Filters map[string][]string `cbor:"3,keyasint,omitempty"`
	// NeedsTLS says that the login which names no broker has been meant for TLS.
	NeedsTLS bool `cbor:"4,keyasint,omitempty"`
}

// memory keeps what is learned across restarts. It is safe for concurrent use.
type memory struct {
	dir      string
	readOnly bool
	faults   *faults

	mu      sync.Mutex
	learned learned
}

func openMemory(config Config, faults *faults) *memory {
	m := &memory{dir: config.StateDir, readOnly: config.rehearsal, faults: faults}
	m.learned = load[learned](m, memoryFile)
	return m
}

// read returns what has been learned. The caller must not change its maps or slices.
func (m *memory) read() learned {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.learned
}

// update applies a change, and saves the result if it differs. The change must replace
// a map or a slice, and not write into it.
func (m *memory) update(change func(*learned)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.learned
	change(&m.learned)
	if !reflect.DeepEqual(before, m.learned) {
		m.save(memoryFile, boltfile.Seal(m.learned))
	}
}

// load returns the zero value for a file that is absent or damaged, and reports the latter.
func load[T any](m *memory, name string) (value T) {
	if m.dir == "" {
		return value
	}
	sealed, err := os.ReadFile(filepath.Join(m.dir, name))
	if err == nil {
		value, err = boltfile.Unseal[T](sealed)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.faults.note(name, wire.WarnStore, fmt.Errorf("cannot read %s, and goes on without it: %w", name, err))
	}
	return value
}

func (m *memory) save(name string, sealed []byte) {
	if m.dir == "" || m.readOnly {
		return
	}
	if err := disk.Write(filepath.Join(m.dir, name), bytes.NewReader(sealed)); err != nil {
		m.faults.note(name, wire.WarnStore, fmt.Errorf("cannot save %s for the next start: %w", name, err))
	}
}

// queues is what was waiting when the daemon stopped. The broker has had the messages
// acknowledged, so they exist nowhere else.
type queues struct {
	Messages []savedMessage `cbor:"1,keyasint,omitempty"`
	Answers  [][]byte       `cbor:"2,keyasint,omitempty"`
}

type savedMessage struct {
	_         struct{} `cbor:",toarray"`
	Topic     string
	Body      []byte
	ArrivedMS int64
	Age       age
	Exact     bool
}

func (in *Inputs) saveQueues() {
	saved := queues{Answers: in.outbox.drain()}
	for _, m := range in.inbox.drain() {
		saved.Messages = append(saved.Messages, savedMessage{
			Topic: m.Topic, Body: m.Body, ArrivedMS: m.Arrived.UnixMilli(), Age: m.age, Exact: m.exact,
		})
	}
	if len(saved.Messages)+len(saved.Answers) > 0 {
		in.memory.save(queuesFile, boltfile.Seal(saved))
	}
}

func (in *Inputs) restoreQueues() {
	if in.rehearsal || in.StateDir == "" {
		return
	}
	saved := load[queues](in.memory, queuesFile)
	for _, m := range saved.Messages {
		body := message.Message{Topic: m.Topic, Body: m.Body, Arrived: time.UnixMilli(m.ArrivedMS)}
		in.inbox.restore(&queued{received: received{Message: body, age: m.Age}, exact: m.Exact})
	}
	for _, answer := range saved.Answers {
		in.Announce(answer)
	}
	_ = os.Remove(filepath.Join(in.StateDir, queuesFile)) // if it stays, its readings come twice, which is harmless
}
