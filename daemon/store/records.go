package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/internal/plural"
)

const recordsFile = "records.db"

// These trade memory against wear on a card, and against the records that a bad card costs.
const (
	// FlushBytes is how much may wait before a flush is worth a write.
	FlushBytes = 2 << 20
	// maxPending caps the bytes that wait after a flush has failed.
	maxPending = 16 << 20
	// maxStalled caps the bytes that wait for a flush that has not returned.
	maxStalled = 64 << 20
)

// Each record has a line, which is its short summary. Both are keyed by write number, so that the oldest are evicted
// first and a sink's cursor misses no revision.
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
	ID uint64 `cbor:"2,keyasint"`
	// Write is the number of the last write, and Epoch is that write's epoch.
	Write uint64 `cbor:"3,keyasint"`
	Epoch uint64 `cbor:"8,keyasint,omitempty"`
	Bytes int64  `cbor:"4,keyasint"`
	// Evicted is the last write that the cap dropped, and every sample that it has dropped is below EvictedBefore.
	Evicted       uint64 `cbor:"5,keyasint"`
	EvictedBefore int64  `cbor:"6,keyasint"`
	// Models has, for each model, the last write whose answers came from it.
	Models map[wire.Hash]uint64 `cbor:"7,keyasint"`
}

// records buffers writes, so that an SD card sees few and large ones.
//
// The daemon's loop must keep running while a card stalls. So mu is never held over
// disk access, and the reads that the loop makes give up after a time (see promptly).
type records struct {
	db    *boltfile.Database
	limit int64
	shape atomic.Pointer[wire.Shape]
	epoch uint64

	// flushing admits one Flush.
	flushing sync.Mutex
	// stalledReads counts the reads that have timed out and not yet returned.
	stalledReads atomic.Int32

	mu      sync.Mutex
	pending buffer
	// unseen are the spans for which Record could not read the disk in time. A record
	// that is put for one of them is united with the stored one, and does not replace it.
	unseen map[wire.Span]bool
	// models is meta.Models as last written.
	models map[wire.Hash]uint64
	// failure is why the last flush failed.
	failure error
	// malformed counts the records that failed their check, and flaw is the last cause.
	malformed int
	flaw      error
}

func openRecords(path string, limit int64, shape wire.Shape) (*records, error) {
	s := &records{
		db: boltfile.NewDatabase(path, prepare), limit: boltfile.Cap(limit), epoch: rand.Uint64() | 1,
		pending: buffer{latest: map[wire.Span]*wire.Record{}}, unseen: map[wire.Span]bool{},
	}
	s.SetShape(shape)
	err := s.db.View(func(tx *bolt.Tx) error {
		found, err := readMeta(tx)
		s.models = found.Models
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the store: %w", err), s.db.Close())
	}
	return s, nil
}

// prepare sets up a new file, or checks the format of an old one. It writes nothing
// to an old one, so that a node with a full disk still starts.
func prepare(db *bolt.DB) error {
	empty := false
	err := db.View(func(tx *bolt.Tx) error {
		if first, _ := tx.Cursor().First(); first == nil {
			empty = true
			return nil
		}
		found, err := readMeta(tx)
		if err == nil && found.Format != format {
			return laterFormat(db.Path(), found.Format)
		}
		return err
	})
	if empty {
		return db.Update(create)
	}
	return err
}

func create(tx *bolt.Tx) error {
	for _, name := range [][]byte{metaBucket, recordsBucket, linesBucket, spansBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	first := meta{Format: format, ID: rand.Uint64(), Models: map[wire.Hash]uint64{}}
	return tx.Bucket(metaBucket).Put(metaBucket, boltfile.Seal(first))
}

func readMeta(tx *bolt.Tx) (meta, error) {
	return boltfile.Unseal[meta](tx.Bucket(metaBucket).Get(metaBucket))
}

// SetShape changes the shape of the records that the store takes, as when the mesh gains a class.
func (s *records) SetShape(shape wire.Shape) { s.shape.Store(&shape) }

// Put implements [gossip.Store]. A record that a sink would refuse is counted as malformed. Only its latents are kept,
// and only if they are sound.
func (s *records) Put(record wire.Record) {
	flaw := record.Check(*s.shape.Load())
	s.mu.Lock()
	defer s.mu.Unlock()
	if flaw != nil {
		s.malformed++
		s.flaw = flaw
		record.Answers = wire.Answers{}
		if record.Check(*s.shape.Load()) != nil {
			return
		}
	}
	s.pending.add(&record)
	if s.failure != nil {
		s.pending.shed(maxPending)
	}
	s.pending.shed(maxStalled)
}

// Pending returns the bytes that wait for Flush.
func (s *records) Pending() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending.bytes
}

// Flush makes every record put so far durable.
func (s *records) Flush() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	queued, batch := slices.Clone(s.pending.queue), s.pending.current()
	dropped, unseen := s.pending.dropped, maps.Clone(s.unseen)
	s.mu.Unlock()
	if len(batch) == 0 {
		s.db.Refresh()
		return nil
	}
	written, err := s.write(batch, unseen, dropped)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.failure = fmt.Errorf("cannot store predictions: %w: "+
			"free some space or mend the card, and the node goes on by itself", err)
		return s.failure
	}
	s.failure = nil
	s.models = written.Models
	if s.pending.dropped == dropped {
		s.pending.dropped = 0
	}
	for _, record := range queued {
		s.pending.remove(record)
	}
	return nil
}

// write stores a batch in one transaction, and returns the meta row after it.
func (s *records) write(batch []*wire.Record, unseen map[wire.Span]bool, dropped int64) (next meta, err error) {
	err = s.db.Update(func(tx *bolt.Tx) (err error) {
		next, err = readMeta(tx)
		if err != nil {
			return err
		}
		w := newWriter(tx, &next)
		if err := w.enterEpoch(s.epoch); err != nil {
			return err
		}
		if dropped > 0 {
			// The dropped records count as one evicted write, which tells every sink of the gap.
			next.Write++
			next.Evicted = next.Write
			next.EvictedBefore = max(next.EvictedBefore, dropped)
		}
		for _, record := range batch {
			if unseen[record.Span] {
				err = w.unite(*record)
			} else {
				err = w.append(record)
			}
			if err != nil {
				return err
			}
		}
		return w.finish(s.limit)
	})
	return next, err
}

// Trouble returns what an operator should know about the records, or nil.
func (s *records) Trouble() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	trouble := errors.Join(s.failure, s.db.Damage())
	if s.stalledReads.Load() > 0 {
		trouble = errors.Join(trouble, errors.New("the card does not respond: replace it if this lasts"))
	}
	if s.malformed > 0 {
		trouble = errors.Join(trouble,
			fmt.Errorf("%s could not be stored: %w", plural.Of(s.malformed, "malformed answer"), s.flaw))
	}
	return trouble
}

// namesModel reports whether a record that is still held was answered by the model.
func (s *records) namesModel(model wire.Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.models[model] > 0 ||
		slices.ContainsFunc(s.pending.queue, func(r *wire.Record) bool { return r.Answers.Model == model })
}

func (s *records) close() error { return errors.Join(s.Flush(), s.db.Close()) }
