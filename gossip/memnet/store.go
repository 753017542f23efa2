package memnet

import (
	"cmp"
	"errors"
	"maps"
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
	entries map[wire.Key]*wire.Entry
	records map[wire.Span]wire.Record
	// spans lists the records by their first sample.
	spans []wire.Span
}

// NewStore returns an empty store that belongs to no network.
func NewStore() *Store { return newStore(new(sync.Map)) }

// newStore takes the bodies that the network's stores have checked so far. They
// share one copy of each, or hundreds of nodes would not fit in memory.
func newStore(checked *sync.Map) *Store {
	return &Store{
		checked: checked, bodies: map[wire.Hash][]byte{},
		entries: map[wire.Key]*wire.Entry{}, records: map[wire.Span]wire.Record{},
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

// Refusal implements [gossip.Store].
func (s *Store) Refusal() error {
	if s.Full {
		return errors.New("no space left on device")
	}
	return nil
}

// Keep implements [gossip.Store].
func (s *Store) Keep(entry *wire.Entry, body []byte) error {
	if s.Full && entry.Kind != wire.KindManifest {
		return s.Refusal()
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
	key := entry.Key()
	old := s.entries[key]
	s.bodies[entry.Body], s.entries[key] = shared, entry
	stillHeld := func(e *wire.Entry) bool { return e.Body == old.Body }
	if old != nil && old.Kind != wire.KindHead && !slices.ContainsFunc(s.Entries(), stillHeld) {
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
	if _, revised := s.records[record.Span]; !revised {
		at, _ := slices.BinarySearchFunc(s.spans, record.Span.First, startsAt)
		s.spans = slices.Insert(s.spans, at, record.Span)
	}
	s.records[record.Span] = record
}

func startsAt(span wire.Span, sample int64) int { return cmp.Compare(span.First, sample) }

// Holdings implements [gossip.Store].
func (s *Store) Holdings(from, to int64, limit int) []wire.Holding {
	var holdings []wire.Holding
	end, _ := slices.BinarySearchFunc(s.spans, to, startsAt)
	for _, span := range slices.Backward(s.spans[:end]) {
		if span.First < from || len(holdings) == limit {
			break
		}
		if holding := (wire.Holding{Span: span, Have: s.records[span].Slots()}); holding.Shared() {
			holdings = append(holdings, holding)
		}
	}
	return holdings
}

// Summarise implements [gossip.Store].
func (s *Store) Summarise(from, to int64) (stretch wire.Stretch) {
	for _, holding := range s.Holdings(from, to, len(s.spans)) {
		stretch.From = holding.Span.First
		stretch.To = max(stretch.To, holding.Span.First+1)
		stretch.Digest ^= holding.Digest()
	}
	return stretch
}

// Floor implements [gossip.Store]. A store in memory has room for every record.
func (s *Store) Floor() int64 { return 0 }

// Image returns a copy of the store, as an image of a card is.
func (s *Store) Image() *Store {
	return &Store{
		checked: s.checked, bodies: maps.Clone(s.bodies), entries: maps.Clone(s.entries),
		records: maps.Clone(s.records), spans: slices.Clone(s.spans),
	}
}
