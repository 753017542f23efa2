package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

const (
	recordsFile   = "records.db"
	damagedSuffix = ".damaged"
	// maxPending caps the bytes of records that wait for a disk that is failing,
	// and maxStalled for one that has not even said so.
	maxPending, maxStalled = 16 << 20, 64 << 20
	// FlushBytes is how much may wait before a flush is worth a write.
	FlushBytes = 2 << 20
)

// The buckets. Records and lines go by write sequence, so the oldest go first and
// a sink's cursor misses no revision.
var (
	metaBucket    = []byte("meta")
	recordsBucket = []byte("records") // write -> wire.Record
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
	Models map[wire.Hash]uint64 `cbor:"7,keyasint"`
}

// records buffers writes, so that an SD card sees few and large ones.
type records struct {
	path  string
	limit int64

	// flushing admits one Flush. It is held over the slow write, and mu is not.
	flushing sync.Mutex
	// checked is whether a flush has found the file's pages sound. It goes with flushing.
	checked bool
	mu      sync.Mutex
	// db is nil from when it is found damaged until a new one opens. broken is that
	// damage, until the file has been set aside.
	db     *bolt.DB
	broken error
	// models is meta.Models as last written.
	models map[wire.Hash]uint64
	// pending is oldest first. latest finds a span's last record in it.
	pending      []*wire.Record
	latest       map[wire.Span]*wire.Record
	pendingBytes int
	// dropped is a sample after those that a failing disk made it drop, or zero.
	dropped int64
	// failure is why the last flush failed, and damage why the file was set aside.
	failure, damage error
	losses          *atomic.Int64
}

func openRecords(path string, limit int64, losses *atomic.Int64) (*records, error) {
	s := &records{path: path, limit: limit, losses: losses, latest: map[wire.Span]*wire.Record{}}
	_, err := s.database()
	if errors.Is(err, boltfile.ErrDamaged) {
		s.broken = err
		_, err = s.database()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the store: %w", err)
	}
	return s, nil
}

// database returns the open database. It sets a damaged file aside, since nobody
// may be there to do it by hand, and the neighbours have the recent records.
func (s *records) database() (*bolt.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil {
		if err := os.Rename(s.path, s.path+damagedSuffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, errors.Join(s.broken, err)
		}
		s.damage = fmt.Errorf("neighbours refill the recent predictions, and removing %s%s ends this warning: the file was %w", recordsFile, damagedSuffix, s.broken)
		s.broken = nil
		s.losses.Add(1)
	}
	if s.db != nil {
		return s.db, nil
	}
	err := s.open()
	return s.db, err
}

// open writes nothing to a file that exists, so that a node with a full disk still starts.
func (s *records) open() error {
	db, err := boltfile.Open(s.path, false)
	if err != nil {
		return err
	}
	var found meta
	empty := false
	err = boltfile.Guard(func() error {
		err := db.View(func(tx *bolt.Tx) (err error) {
			if first, _ := tx.Cursor().First(); first == nil {
				empty = true
				return nil
			}
			found, err = readMeta(tx)
			return err
		})
		if empty {
			return db.Update(create)
		}
		return err
	})
	if err == nil && !empty && found.Format != format {
		err = laterFormat(s.path, found.Format)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	s.db, s.models = db, found.Models
	return nil
}

func create(tx *bolt.Tx) error {
	for _, name := range [][]byte{metaBucket, recordsBucket, linesBucket, spansBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(metaBucket).Put(metaBucket, boltfile.Seal(meta{Format: format, ID: rand.Uint64(), Models: map[wire.Hash]uint64{}}))
}

func readMeta(tx *bolt.Tx) (meta, error) {
	return boltfile.Unseal[meta](tx.Bucket(metaBucket).Get(metaBucket))
}

// transact runs a transaction, and starts a new database if it finds this one damaged.
func (s *records) transact(run func(*bolt.DB, func(*bolt.Tx) error) error, body func(*bolt.Tx) error) error {
	db, err := s.database()
	if err == nil {
		err = boltfile.Guard(func() error { return run(db, body) })
	}
	if !errors.Is(err, boltfile.ErrDamaged) {
		return err
	}
	s.mu.Lock()
	if s.db == db {
		s.db, s.broken = nil, err
		if db != nil {
			go func() { _ = db.Close() }() // it may wait for ever, on a lock that a panic left held
		}
	}
	s.mu.Unlock()
	_, reopening := s.database()
	return errors.Join(err, reopening)
}

func (s *records) view(body func(*bolt.Tx) error) error { return s.transact((*bolt.DB).View, body) }

// Put implements [gossip.Store].
func (s *records) Put(record wire.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending, s.latest[record.Span] = append(s.pending, &record), &record
	s.pendingBytes += weight(&record)
	for s.failure != nil && s.pendingBytes > maxPending || s.pendingBytes > maxStalled {
		s.dropped = max(s.dropped, s.pending[0].Span.End())
		s.forget(s.pending[0])
	}
}

// forget takes a record off the buffer if it is the oldest there.
func (s *records) forget(record *wire.Record) {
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
func weight(record *wire.Record) int {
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
	batch, latest, dropped := slices.Clone(s.pending), maps.Clone(s.latest), s.dropped
	s.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	// This waits for the first write, so that a large file on a slow card delays no start.
	if !s.checked {
		s.checked = s.view(boltfile.Check) == nil // a damaged file has been set aside
	}
	var next meta
	err := s.transact((*bolt.DB).Update, func(tx *bolt.Tx) (err error) {
		if next, err = readMeta(tx); err != nil {
			return err
		}
		if dropped > 0 { // a write that no sink has seen tells each of them of the gap
			next.Write++
			next.Evicted, next.EvictedBefore = next.Write, max(next.EvictedBefore, dropped)
		}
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
	s.models = next.Models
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
	if s.damage != nil {
		if _, err := os.Stat(s.path + damagedSuffix); errors.Is(err, os.ErrNotExist) {
			s.damage = nil
		}
	}
	return errors.Join(s.failure, s.broken, s.damage)
}

// namesModel reports whether a record still held was answered by the model.
func (s *records) namesModel(model wire.Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.models[model] > 0 || slices.ContainsFunc(s.pending, func(r *wire.Record) bool { return r.Answers.Model == model })
}

func (s *records) size() int64 {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (s *records) close() error {
	flushing := s.Flush()
	db, err := s.database()
	if err == nil {
		err = db.Close()
	}
	return errors.Join(flushing, err)
}
