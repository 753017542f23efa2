// Package journal keeps a node's own live readings until labels come for them.
// It buffers writes, so that an SD card sees few, and stays within a cap. Nothing
// in it ever leaves the node.
package journal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"

	"patchwork/internal/disk/boltfile"
	"patchwork/learner"
)

const (
	// rowOverhead is what a reading costs besides its values, and fill the share of
	// the cap that rows may take, since pages are part full.
	rowOverhead = 40
	fill        = 0.7
	// maxPending caps the bytes that wait for a disk that is failing.
	maxPending = 16 << 20
)

// bucket maps samples to rows. Its name has the format, and its sequence counts the rows.
var bucket = []byte("readings 1")

type row struct {
	_      struct{} `cbor:",toarray"`
	Pixels []byte
	Values learner.Floats
}

// Journal is safe for concurrent use.
type Journal struct {
	path  string
	blank learner.Readings

	// file guards db over the slow calls, and mu the rest, so that Add never waits for the disk.
	file sync.Mutex
	db   *bolt.DB

	mu      sync.Mutex
	pending map[int64]row
	// failure is why the last flush failed, and damage why the file was set aside.
	failure, damage error
}

// New returns the journal at path, for readings shaped like blank. It makes the
// file only once there is something to keep.
func New(path string, blank learner.Readings) *Journal {
	return &Journal{path: path, blank: blank, pending: map[int64]row{}}
}

func (j *Journal) rowBytes() int {
	if j.blank.Shape.Size() > 0 {
		return rowOverhead + j.blank.Width
	}
	return rowOverhead + 4*j.blank.Width
}

// Add records a sample's reading, and reports whether a Flush is due early.
func (j *Journal) Add(sample int64, reading learner.Readings) (full bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	waiting := len(j.pending) * j.rowBytes()
	if waiting < maxPending {
		j.pending[sample] = row{Pixels: reading.Pixels, Values: reading.Values}
	}
	return waiting > maxPending/8
}

// Flush makes every reading so far durable. If they then exceed limit bytes, it
// asks for a test of which are precious, and drops those last.
func (j *Journal) Flush(limit int64, precious func() func(sample int64) bool) error {
	j.file.Lock()
	defer j.file.Unlock()
	j.mu.Lock()
	batch := maps.Clone(j.pending)
	j.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	err := j.transact((*bolt.DB).Update, func(tx *bolt.Tx) error {
		rows, err := tx.CreateBucketIfNotExists(bucket)
		if err != nil {
			return err
		}
		rows.FillPercent = 1 // samples mostly rise
		count := rows.Sequence()
		for _, sample := range slices.Sorted(maps.Keys(batch)) {
			// The first reading of a window is the one that was answered from.
			if key := boltfile.Key(uint64(sample)); rows.Get(key) == nil {
				err = cmp.Or(err, rows.Put(key, boltfile.Seal(batch[sample])))
				count++
			}
		}
		if room := uint64(fill * float64(limit) / float64(j.rowBytes())); count > room && err == nil {
			count, err = evict(rows, count, room-room/10, precious())
		}
		return cmp.Or(err, rows.SetSequence(count))
	})

	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure = nil; err != nil {
		j.failure = fmt.Errorf("cannot record readings: %w: free some space or mend the card, and the node goes on by itself", err)
		return j.failure
	}
	for sample := range batch {
		delete(j.pending, sample)
	}
	return nil
}

// evict drops the oldest rows until keep are left. It spares precious ones, but
// only for as long as it can leave the newest quarter alone, whose labels may be
// on their way.
func evict(rows *bolt.Bucket, count, keep uint64, precious func(int64) bool) (left uint64, err error) {
	var doomed, spared [][]byte
	excess, cursor := int(count-keep), rows.Cursor()
	for key, _ := cursor.First(); key != nil && len(doomed) < excess && uint64(len(doomed)+len(spared)) < count-keep/4; key, _ = cursor.Next() {
		if precious(sampleOf(key)) {
			spared = append(spared, slices.Clone(key))
		} else {
			doomed = append(doomed, slices.Clone(key))
		}
	}
	doomed = append(doomed, spared[:min(len(spared), excess-len(doomed))]...)
	for _, key := range doomed {
		err = cmp.Or(err, rows.Delete(key))
	}
	return count - uint64(len(doomed)), err
}

// Read returns the flushed readings of the samples that are wanted, in order.
// It passes over any that has rotted.
func (j *Journal) Read(wanted func(sample int64) bool) (samples []int64, readings learner.Readings, err error) {
	j.file.Lock()
	defer j.file.Unlock()
	readings = j.blank
	if _, err := os.Stat(j.path); errors.Is(err, os.ErrNotExist) {
		return nil, readings, nil
	}
	err = j.transact((*bolt.DB).View, func(tx *bolt.Tx) error {
		rows := tx.Bucket(bucket)
		if rows == nil {
			return nil
		}
		return rows.ForEach(func(key, value []byte) error {
			if !wanted(sampleOf(key)) {
				return nil
			}
			if r, err := boltfile.Unseal[row](value); err == nil && len(r.Pixels)+len(r.Values) == readings.Width {
				samples = append(samples, sampleOf(key))
				readings.Pixels, readings.Values = append(readings.Pixels, r.Pixels...), append(readings.Values, r.Values...)
			}
			return nil
		})
	})
	return samples, readings, err
}

func sampleOf(key []byte) int64 { return int64(binary.BigEndian.Uint64(key)) }

// transact sets a damaged file aside, so that the next call starts afresh.
func (j *Journal) transact(run func(*bolt.DB, func(*bolt.Tx) error) error, body func(*bolt.Tx) error) (err error) {
	if j.db == nil {
		if j.db, err = boltfile.Open(j.path, false); err == nil {
			err = boltfile.Guard(func() error { return j.db.View(boltfile.Check) })
		}
	}
	if err == nil {
		err = boltfile.Guard(func() error { return run(j.db, body) })
	}
	if !errors.Is(err, boltfile.ErrDamaged) {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.damage = fmt.Errorf("the recorded readings were %w; the file is now %s.damaged, and recording starts afresh", err, j.path)
	return errors.Join(err, j.close(), os.Rename(j.path, j.path+".damaged"))
}

// Trouble returns what an operator should know about the journal, or nil.
func (j *Journal) Trouble() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return errors.Join(j.failure, j.damage)
}

// Size returns the bytes that the journal takes on disk.
func (j *Journal) Size() int64 {
	info, err := os.Stat(j.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Close lets the file go, without a flush.
func (j *Journal) Close() error {
	j.file.Lock()
	defer j.file.Unlock()
	return j.close()
}

func (j *Journal) close() (err error) {
	if j.db != nil {
		err = j.db.Close()
	}
	j.db = nil
	return err
}
