package memnet

import (
	"errors"
	"slices"
	"sync"

	"patchwork/gossip"
	"patchwork/gossip/wire"
)

// Store is a node's store in memory. It outlives the node's crashes, and keeps
// every head that it was ever given.
type Store struct {
	// Full makes Keep fail, as on a full disk.
	Full bool

	checked *sync.Map
	mu      sync.Mutex
	bodies  map[wire.Hash][]byte
	entries map[[2]int]*wire.Entry
	records map[wire.Span]wire.Record
	written []wire.Span
}

// newStore takes the bodies that the network's stores have checked so far. They
// share one copy of each, or hundreds of nodes would not fit in memory.
func newStore(checked *sync.Map) *Store {
	return &Store{
		checked: checked, bodies: map[wire.Hash][]byte{},
		entries: map[[2]int]*wire.Entry{}, records: map[wire.Span]wire.Record{},
	}
}

// Entries implements [gossip.Store].
func (s *Store) Entries() []*wire.Entry {
	entries := make([]*wire.Entry, 0, len(s.entries))
	for _, entry := range s.entries {
		entries = append(entries, entry)
	}
	return entries
}

// Keep implements [gossip.Store].
func (s *Store) Keep(entry *wire.Entry, body []byte) error {
	if s.Full {
		return errors.New("no space left on device")
	}
	known, _ := s.checked.Load(entry.Body)
	shared, _ := known.([]byte)
	if len(shared) != len(body) || &shared[0] != &body[0] {
		if wire.HashOf(body) != entry.Body {
			return gossip.ErrDamaged
		}
		known, _ = s.checked.LoadOrStore(entry.Body, body)
		shared, _ = known.([]byte)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := [2]int{int(entry.Kind), entry.Slot}
	old := s.entries[key]
	s.bodies[entry.Body], s.entries[key] = shared, entry
	if old != nil && old.Kind != wire.KindHead && !slices.ContainsFunc(s.Entries(), func(e *wire.Entry) bool { return e.Body == old.Body }) {
		delete(s.bodies, old.Body)
	}
	return nil
}

// Read implements [gossip.Store].
func (s *Store) Read(hash wire.Hash, offset, size int) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, found := s.bodies[hash]
	if !found || offset > len(body) {
		return nil, errors.New("no such body")
	}
	return body[offset:][:min(size, len(body)-offset)], nil
}

// Record implements [gossip.Store].
func (s *Store) Record(span wire.Span) (wire.Record, bool) {
	record, found := s.records[span]
	return record, found
}

// Put implements [gossip.Store].
func (s *Store) Put(record wire.Record) {
	if _, revised := s.records[record.Span]; revised {
		s.written = slices.DeleteFunc(s.written, func(span wire.Span) bool { return span == record.Span })
	}
	s.records[record.Span], s.written = record, append(s.written, record.Span)
}

// Recent implements [gossip.Store].
func (s *Store) Recent(limit int) []wire.Holding {
	var recent []wire.Holding
	for _, span := range slices.Backward(s.written[max(0, len(s.written)-limit):]) {
		recent = append(recent, wire.Holding{Span: span, Have: s.records[span].Slots()})
	}
	return recent
}
