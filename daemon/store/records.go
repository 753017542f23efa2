package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"

	"patchwork/daemon/store/boltfile"
	"patchwork/gossip"
)

const (
	recordsFile = "records.db"
	// maxPending caps the bytes of records that wait for a disk that is failing.
	maxPending = 16 << 20
	// FlushBytes is how much may wait before a flush is worth a write.
	FlushBytes = 2 << 20
)

// The buckets. Records and lines go by write sequence, so the oldest go first and
// a sink's cursor misses no revision.
var (
	metaBucket    = []byte("meta")
	recordsBucket = []byte("records") // write -> gossip.Record
	linesBucket   = []byte("lines")   // write -> line
	spansBucket   = []byte("spans")   // span -> write
)

// meta is the database's one row about itself.
type meta struct {
	Format int `cbor:"1,keyasint"`
	// ID tells a sink that a store is not the one that its cursor was for.
	ID    uint64 `cbor:"2,keyasint"`
	Write uint64 `cbor:"3,keyasint"`
	Bytes int64  `cbor:"4,keyasint"`
	// Evicted is the last write that the cap dropped, and EvictedBefore a sample
	// after all that it has dropped.
	Evicted       uint64 `cbor:"5,keyasint"`
	EvictedBefore int64  `cbor:"6,keyasint"`
	// Models has the last write that each model answered.
	Models map[gossip.Hash]uint64 `cbor:"7,keyasint"`
}

// records buffers writes, so that an SD card sees few and large ones.
type records struct {
	path  string
	limit int64

	// flushing admits one Flush. It is held over the slow write, and mu is not.
	flushing sync.Mutex
	mu       sync.Mutex
	db       *bolt.DB
	meta     meta
	// pending is oldest first. latest finds a span's last record in it.
	pending      []*gossip.Record
	latest       map[gossip.Span]*gossip.Record
	pendingBytes int
	// dropped is a sample after those that a failing disk made it drop, or zero.
	dropped int64
	// failure is why the last flush failed, and damage why the file was set aside.
	failure, damage error
}

func openRecords(path string, limit int64) (*records, error) {
	s := &records{path: path, limit: limit, latest: map[gossip.Span]*gossip.Record{}}
	err := s.open()
	if errors.Is(err, boltfile.ErrDamaged) {
		err = s.startAfresh(err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the store: %w", err)
	}
	return s, nil
}

// open writes nothing to a file that exists, so that a node with a full disk still starts.
func (s *records) open() error {
	db, err := boltfile.Open(s.path, false)
	if err != nil {
		return err
	}
	var found meta
	err = boltfile.Guard(func() error {
		return db.View(func(tx *bolt.Tx) (err error) {
			if bucket := tx.Bucket(metaBucket); bucket != nil {
				found, err = boltfile.Get[meta](bucket, metaBucket)
			}
			return err
		})
	})
	switch {
	case err != nil:
	case found.Format == 0:
		found = meta{Format: format, ID: rand.Uint64(), Models: map[gossip.Hash]uint64{}}
		err = db.Update(func(tx *bolt.Tx) error {
			for _, name := range [][]byte{metaBucket, recordsBucket, linesBucket, spansBucket} {
				if _, err := tx.CreateBucketIfNotExists(name); err != nil {
					return err
				}
			}
			return tx.Bucket(metaBucket).Put(metaBucket, boltfile.Seal(found))
		})
	case found.Format != format:
		err = laterFormat(s.path, found.Format)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	s.db, s.meta = db, found
	return nil
}

// startAfresh sets a damaged file aside. Nobody may be there to do it by hand,
// and the neighbours have the recent records.
func (s *records) startAfresh(cause error) error {
	if err := os.Rename(s.path, s.path+".damaged"); err != nil {
		return errors.Join(cause, err)
	}
	s.damage = fmt.Errorf("the stored predictions were %w; the file is now %s.damaged, and neighbours refill the recent ones", cause, recordsFile)
	return s.open()
}

// transact runs a transaction on the database as it is now.
func (s *records) transact(run func(*bolt.DB, func(*bolt.Tx) error) error, body func(*bolt.Tx) error) error {
	s.mu.Lock()
	db := s.db
	s.mu.Unlock()
	err := boltfile.Guard(func() error { return run(db, body) })
	if !errors.Is(err, boltfile.ErrDamaged) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == db {
		go func() { _ = db.Close() }() // it waits for other transactions, which may be waiting for mu
		err = errors.Join(err, s.startAfresh(err))
	}
	return err
}

func (s *records) view(body func(*bolt.Tx) error) error { return s.transact((*bolt.DB).View, body) }

// Put implements [gossip.Store].
func (s *records) Put(record gossip.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending, s.latest[record.Span] = append(s.pending, &record), &record
	s.pendingBytes += weight(&record)
	for s.failure != nil && s.pendingBytes > maxPending {
		s.dropped = max(s.dropped, s.pending[0].Span.End())
		s.forget(s.pending[0])
	}
}

// forget takes a record off the buffer if it is the oldest there.
func (s *records) forget(record *gossip.Record) {
	if len(s.pending) == 0 || s.pending[0] != record {
		return
	}
	s.pending[0], s.pending = nil, s.pending[1:]
	s.pendingBytes -= weight(record)
	if s.latest[record.Span] == record {
		delete(s.latest, record.Span)
	}
}

// weight is about the memory that a record takes.
func weight(record *gossip.Record) int {
	size := 128 + 4*len(record.Answers.Outputs)
	for _, parcel := range record.Parcels {
		size += 80 + len(parcel.Data)
	}
	return size
}

// Pending returns the bytes that wait for Flush.
func (s *records) Pending() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pendingBytes
}

// Flush makes every record put so far durable.
func (s *records) Flush() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	batch, latest, next, dropped := slices.Clone(s.pending), maps.Clone(s.latest), s.meta, s.dropped
	s.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	next.Models = maps.Clone(next.Models)
	if dropped > 0 { // a write that no sink has seen tells each of them of the gap
		next.Write++
		next.Evicted, next.EvictedBefore = next.Write, max(next.EvictedBefore, dropped)
	}
	err := s.transact((*bolt.DB).Update, func(tx *bolt.Tx) error {
		w := newWriter(tx, &next)
		for _, record := range batch {
			if latest[record.Span] != record {
				continue
			}
			if err := w.append(record); err != nil {
				return err
			}
		}
		return w.finish(s.limit)
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure = nil; err != nil {
		s.failure = fmt.Errorf("cannot store predictions: %w: free some space or mend the card, and the node goes on by itself", err)
		return s.failure
	}
	if s.meta.ID == next.ID {
		s.meta = next
	}
	if s.dropped == dropped {
		s.dropped = 0
	}
	for _, record := range batch {
		s.forget(record)
	}
	return nil
}

// Trouble returns what an operator should know about the records, or nil.
func (s *records) Trouble() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.failure, s.damage)
}

// namesModel reports whether a record still held was answered by the model.
func (s *records) namesModel(model gossip.Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta.Models[model] > 0 || slices.ContainsFunc(s.pending, func(r *gossip.Record) bool { return r.Answers.Model == model })
}

func (s *records) size() int64 {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (s *records) close() error { return errors.Join(s.Flush(), s.db.Close()) }
