package store

import (
	"cmp"
	"time"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/topology"
)

const (
	// readTimeout is how long the daemon's loop waits for the disk. It is far above what
	// a working card needs, and far below the silence that gets a node declared dead.
	readTimeout = 500 * time.Millisecond
	// maxUnseen caps the spans in records.unseen, which would otherwise grow for as long as a card does not respond.
	maxUnseen = 1 << 16
)

// promptly runs a read for the daemon's loop. It returns false if the read fails or
// takes over readTimeout. While a read is overdue, it returns false at once.
// Either fault shows in Trouble.
func promptly[T any](s *records, read func(*bolt.Tx) (T, error)) (value T, ok bool) {
	if s.stalledReads.Load() > 0 {
		return value, false
	}
	var result T
	var failure error
	done := make(chan struct{})
	go func() {
		defer close(done)
		failure = s.db.View(func(tx *bolt.Tx) (err error) {
			result, err = read(tx)
			return err
		})
	}()
	select {
	case <-done:
		return result, failure == nil
	case <-time.After(readTimeout):
		s.stalledReads.Add(1)
		go func() {
			<-done
			s.stalledReads.Add(-1)
		}()
		return value, false
	}
}

func (s *records) buffered(span wire.Span) *wire.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending.latest[span]
}

// readRecord returns the stored record of a span, or the zero record.
func readRecord(tx *bolt.Tx, span wire.Span) (wire.Record, error) {
	key := tx.Bucket(spansBucket).Get(boltfile.SpanKey(span))
	if key == nil {
		return wire.Record{}, nil
	}
	record, err := boltfile.Unseal[wire.Record](tx.Bucket(recordsBucket).Get(key))
	if err != nil || record.Span != span {
		return wire.Record{}, cmp.Or(err, errMisfiled)
	}
	return record, nil
}

// Record implements [gossip.Store]. A record that cannot be read in time counts as
// absent, and a later Put of its span then loses none of its latents.
func (s *records) Record(span wire.Span) (wire.Record, bool) {
	if record := s.buffered(span); record != nil {
		return *record, true
	}
	record, ok := promptly(s, func(tx *bolt.Tx) (wire.Record, error) { return readRecord(tx, span) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if ok {
		delete(s.unseen, span)
	} else {
		if len(s.unseen) == maxUnseen {
			clear(s.unseen)
		}
		s.unseen[span] = true
	}
	return record, record.Span.Valid()
}

// Have returns the slots whose parcels are stored for a span.
func (s *records) Have(span wire.Span) topology.Set {
	if record := s.buffered(span); record != nil {
		return record.Slots()
	}
	have, _ := promptly(s, func(tx *bolt.Tx) (topology.Set, error) { return readHave(tx, span) })
	return have
}

func readHave(tx *bolt.Tx, span wire.Span) (topology.Set, error) {
	key := tx.Bucket(spansBucket).Get(boltfile.SpanKey(span))
	if key == nil {
		return nil, nil
	}
	entry, err := readLine(key, tx.Bucket(linesBucket).Get(key))
	if err != nil || entry.Summary.Span != span {
		return nil, cmp.Or(err, errMisfiled)
	}
	return entry.Have, nil
}
