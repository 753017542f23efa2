// Package journal keeps a node's own live readings on disk. A reading with a true date is
// recorded under its sample, until labels come for it. A reading that could not yet be
// dated or played waits in the backlog.
//
// The journal buffers writes, so that an SD card sees few, and stays within a cap.
// It reads no clock, and nothing in it is ever sent anywhere.
package journal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"

	"patchwork/internal/disk/boltfile"
	"patchwork/internal/floats"
	"patchwork/internal/readings"
)

const (
	// rowOverhead and arrivalOverhead are the bytes that a recorded and a waiting reading
	// take besides their values.
	rowOverhead, arrivalOverhead = 40, 90
	// fill is the share of the cap that readings may take. The rest is for pages that are part full.
	fill = 0.7
	// maxPending caps the bytes that wait in memory for a disk that is failing.
	maxPending = 16 << 20
)

// rowsBucket maps samples to rows. Its name has the format, and its sequence counts the rows.
var rowsBucket = []byte("readings 1")

type row struct {
	_      struct{} `cbor:",toarray"`
	Pixels []byte
	Values floats.Slice
}

// Journal is safe for concurrent use. Only Open, Flush, Read, LastUpTo, Backlog and Close wait for the disk.
type Journal struct {
	db    *boltfile.Database
	blank readings.Readings
	// flushing is held while readings move from memory to the file.
	flushing sync.Mutex

	mu      sync.Mutex
	pending map[int64]row
	backlog backlog
	// failure is why the last flush failed.
	failure error
}

// Open returns the journal at path, for readings shaped like blank. It makes the
// file only once there is something to keep.
func Open(path string, blank readings.Readings) *Journal {
	j := &Journal{db: boltfile.NewDatabase(path, nil), blank: blank, pending: map[int64]row{}}
	j.failure = j.view(backlogBucket, j.backlog.load)
	return j
}

// view reads a bucket, if the file and the bucket exist.
func (j *Journal) view(name []byte, read func(*bolt.Bucket) error) error {
	if j.db.Size() == 0 {
		return nil
	}
	return j.db.View(func(tx *bolt.Tx) error {
		if bucket := tx.Bucket(name); bucket != nil {
			return read(bucket)
		}
		return nil
	})
}

func (j *Journal) valueBytes() int {
	if j.blank.IsImage() {
		return j.blank.Width
	}
	return 4 * j.blank.Width
}

func (j *Journal) pendingBytes() int {
	return (len(j.pending) + len(j.backlog.pending)) * (arrivalOverhead + j.valueBytes())
}

// Full reports whether so much waits in memory that a Flush is due early.
func (j *Journal) Full() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.pendingBytes() > maxPending/8
}

// Add records a sample's reading. A sample keeps its first reading, since that is the one it was answered from.
func (j *Journal) Add(sample int64, reading readings.Readings) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if _, found := j.pending[sample]; !found && j.pendingBytes() < maxPending {
		j.pending[sample] = row{Pixels: reading.Pixels, Values: reading.Values}
	}
}

// Flush makes every reading so far durable. If they then exceed limit bytes, it asks for a
// test of which samples are labelled, and drops those last. The backlog may take half the limit.
func (j *Journal) Flush(limit int64, labelled func() func(sample int64) bool) error {
	j.flushing.Lock()
	defer j.flushing.Unlock()
	j.mu.Lock()
	rows, waiting := maps.Clone(j.pending), j.backlog
	j.mu.Unlock()
	if len(rows) == 0 && !waiting.changed() {
		j.db.Refresh()
		return nil
	}

	room := uint64(fill * float64(boltfile.Cap(limit)))
	rowBytes, arrivalBytes := uint64(rowOverhead+j.valueBytes()), uint64(arrivalOverhead+j.valueBytes())
	err := j.db.Update(func(tx *bolt.Tx) error {
		count, err := waiting.write(tx, room/2/arrivalBytes)
		return cmp.Or(err, writeRows(tx, rows, (room-count*arrivalBytes)/rowBytes, labelled))
	})

	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil {
		const advice = "free some space or mend the card, and the node goes on by itself"
		j.failure = fmt.Errorf("cannot record readings: %w: %s", err, advice)
		return j.failure
	}
	j.failure = nil
	j.backlog.written(waiting)
	for sample := range rows {
		delete(j.pending, sample)
	}
	return nil
}

// writeRows stores rows, and evicts a tenth of the bucket if it then has more than room.
func writeRows(tx *bolt.Tx, rows map[int64]row, room uint64, labelled func() func(int64) bool) error {
	bucket, err := tx.CreateBucketIfNotExists(rowsBucket)
	if err != nil {
		return err
	}
	bucket.FillPercent = 1 // Samples mostly rise.
	count := bucket.Sequence()
	for _, sample := range slices.Sorted(maps.Keys(rows)) {
		if key := boltfile.Key(uint64(sample)); bucket.Get(key) == nil {
			err = cmp.Or(err, bucket.Put(key, boltfile.Seal(rows[sample])))
			count++
		}
	}
	if count > room {
		for _, key := range evictions(bucket, int(count), int(room-room/10), labelled()) {
			err = cmp.Or(err, bucket.Delete(key))
			count--
		}
	}
	return cmp.Or(err, bucket.SetSequence(count))
}

// evictions returns the keys to delete so that keep of count rows are left. The oldest
// unlabelled rows go first, and then the oldest labelled ones. The newest quarter of
// keep always stays, because their labels may be on the way.
func evictions(bucket *bolt.Bucket, count, keep int, labelled func(int64) bool) [][]byte {
	var first, second [][]byte
	excess, oldEnough := count-keep, count-keep/4
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
		if len(first) == excess || len(first)+len(second) == oldEnough {
			break
		}
		if labelled(int64(numberOf(key))) {
			second = append(second, slices.Clone(key))
		} else {
			first = append(first, slices.Clone(key))
		}
	}
	return append(first, second[:min(len(second), excess-len(first))]...)
}

// Read returns the flushed readings of the samples that are wanted, in order.
// It passes over any that is damaged.
func (j *Journal) Read(wanted func(sample int64) bool) (samples []int64, found readings.Readings, err error) {
	found = j.blank
	err = j.view(rowsBucket, func(bucket *bolt.Bucket) error {
		return bucket.ForEach(func(key, value []byte) error {
			sample := int64(numberOf(key))
			if !wanted(sample) {
				return nil
			}
			if r, err := boltfile.Unseal[row](value); err == nil && len(r.Pixels)+len(r.Values) == found.Width {
				samples = append(samples, sample)
				found.Pixels, found.Values = append(found.Pixels, r.Pixels...), append(found.Values, r.Values...)
			}
			return nil
		})
	})
	return samples, found, err
}

// LastUpTo returns the last flushed sample that is not after a time, or zero.
func (j *Journal) LastUpTo(time int64) (sample int64) {
	_ = j.view(rowsBucket, func(bucket *bolt.Bucket) error { // Damage shows in Trouble.
		cursor := bucket.Cursor()
		cursor.Seek(boltfile.Key(uint64(time) + 1))
		if key, _ := cursor.Prev(); key != nil {
			sample = int64(numberOf(key))
		}
		return nil
	})
	return sample
}

func numberOf(key []byte) uint64 { return binary.BigEndian.Uint64(key) }

// Trouble returns what an operator should know about the journal, or nil.
func (j *Journal) Trouble() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return errors.Join(j.failure, j.db.Damage())
}

// Size returns the bytes that the journal takes on disk.
func (j *Journal) Size() int64 { return j.db.Size() }

// Close lets the file go, without a flush.
func (j *Journal) Close() error { return j.db.Close() }
