package memnet

import (
	"errors"
	"slices"
	"sync"

	"patchwork/gossip"
)

// Store is a node's store in memory. It outlives the node's crashes, and keeps
// every head that it was ever given.
type Store struct {
	// Full makes Keep fail, as on a full disk.
	Full bool

	checked *sync.Map
	mu      sync.Mutex
	bodies  map[gossip.Hash][]byte
	entries map[[2]int]*gossip.Entry
	records map[gossip.Span]gossip.Record
	written []gossip.Span
}

// newStore takes the bodies that the network's stores have checked so far. They
// share one copy of each, or hundreds of nodes would not fit in memory.
func newStore(checked *sync.Map) *Store {
	return &Store{
		checked: checked, bodies: map[gossip.Hash][]byte{},
		entries: map[[2]int]*gossip.Entry{}, records: map[gossip.Span]gossip.Record{},
	}
}

// Entries implements [gossip.Store].
func (s *Store) Entries() []*gossip.Entry {
	entries := make([]*gossip.Entry, 0, len(s.entries))
	for _, entry := range s.entries {
		entries = append(entries, entry)
	}
	return entries
}

// Keep implements [gossip.Store].
func (s *Store) Keep(entry *gossip.Entry, body []byte) error {
	if s.Full {
		return errors.New("no space left on device")
	}
	known, _ := s.checked.Load(entry.Body)
	shared, _ := known.([]byte)
	if len(shared) != len(body) || &shared[0] != &body[0] {
		if gossip.HashOf(body) != entry.Body {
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
	if old != nil && old.Kind != gossip.KindHead && !slices.ContainsFunc(s.Entries(), func(e *gossip.Entry) bool { return e.Body == old.Body }) {
		delete(s.bodies, old.Body)
	}
	return nil
}

// Read implements [gossip.Store].
func (s *Store) Read(hash gossip.Hash, offset, size int) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, found := s.bodies[hash]
	if !found || offset > len(body) {
		return nil, errors.New("no such body")
	}
	return body[offset:][:min(size, len(body)-offset)], nil
}

// Record implements [gossip.Store].
func (s *Store) Record(span gossip.Span) (gossip.Record, bool) {
	record, found := s.records[span]
	return record, found
}

// Put implements [gossip.Store].
func (s *Store) Put(record gossip.Record) {
	if _, revised := s.records[record.Span]; revised {
		s.written = slices.DeleteFunc(s.written, func(span gossip.Span) bool { return span == record.Span })
	}
	s.records[record.Span], s.written = record, append(s.written, record.Span)
}

// Recent implements [gossip.Store].
func (s *Store) Recent(limit int) []gossip.Holding {
	var recent []gossip.Holding
	for _, span := range slices.Backward(s.written[max(0, len(s.written)-limit):]) {
		recent = append(recent, gossip.Holding{Span: span, Have: s.records[span].Slots()})
	}
	return recent
}
