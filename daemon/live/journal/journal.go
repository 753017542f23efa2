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
	"math"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"

	"patchwork/dataset/hold"
	"patchwork/internal/disk/boltfile"
	"patchwork/internal/floats"
	"patchwork/internal/readings"
)

const (
	// rowOverhead and arrivalOverhead are the bytes that a recorded and a waiting reading
	// take besides their values.
	rowOverhead, arrivalOverhead = 40, 90
	// entryOverhead is what the file takes for an entry besides its value, and pageBytes the size of its pages.
	entryOverhead, pageBytes = 24, 4096
	// fill is the share of the cap that readings may take. The rest is for pages that are part full.
	fill = 0.7
	// maxPending caps the bytes that wait in memory for a disk that is failing.
	maxPending = 16 << 20
)

// notesBucket has what is kept beside the readings, under these keys: the bytes that the rows
// take, which a file without the key has not counted yet, and the latest [Journal.SetReports].
var notesBucket, bytesKey, reportsKey = []byte("notes 1"), []byte("bytes"), []byte("reports")

// rowsBucket maps samples to rows. Its name has the format.
var rowsBucket = []byte("readings 1")

// row is a reading that has only pixels or levels, as it is stored.
type row struct {
	_      struct{} `cbor:",toarray"`
	Pixels []byte
	Values floats.Slice
}

// detailedRow is a reading that has details after its levels.
type detailedRow struct {
	Columns int          `cbor:"1,keyasint"`
	Values  floats.Slice `cbor:"2,keyasint"`
}

func seal(r readings.Readings) []byte {
	if r.Details > 0 {
		return boltfile.Seal(detailedRow{Columns: r.Columns, Values: r.Values})
	}
	return boltfile.Seal(row{Pixels: r.Pixels, Values: r.Values})
}

// unseal undoes seal. It reports false for a row that is damaged, or not of the journal's sensor.
func (j *Journal) unseal(value []byte) (readings.Readings, bool) {
	if plain, err := boltfile.Unseal[row](value); err == nil {
		return j.reading(plain, 0)
	}
	detailed, err := boltfile.Unseal[detailedRow](value)
	r, fits := j.reading(row{Values: detailed.Values}, detailed.Columns)
	return r, fits && err == nil
}

// reading returns a stored row as a reading, and whether it is of the journal's sensor.
// columns is 0 if it has no details.
func (j *Journal) reading(stored row, columns int) (readings.Readings, bool) {
	r, size := j.blank, len(stored.Pixels)+len(stored.Values)
	r.Pixels, r.Values = stored.Pixels, stored.Values
	switch {
	case r.IsImage() || j.blank.IsImage():
		return r, j.blank.IsImage() && len(stored.Pixels) == j.blank.Width
	case columns == 0: // The sensor may have had fewer columns when the row was stored, or at the journal's start.
		r.Width = size
		return r, size > 0
	}
	r.Width, r.Columns, r.Details = size, columns, size-columns
	return r, columns > 0 && r.Details > 0 && size%columns == 0
}

func valueBytes(r readings.Readings) int { return len(r.Pixels) + 4*len(r.Values) }

// Journal is safe for concurrent use. Only Open, Flush, Read, Latest, LastUpTo, Backlog and Close wait for the disk.
type Journal struct {
	db    *boltfile.Database
	blank readings.Readings
	// flushing is held while readings move from memory to the file.
	flushing sync.Mutex

	mu      sync.Mutex
	pending map[int64]readings.Readings
	// pendingBytes is about what the pending rows will take.
	pendingBytes int
	// reports are the latest of SetReports, and reportsDue says that they are not on disk.
	reports    []hold.Column
	reportsDue bool
	// unanswered covers the recorded samples that no model has read, and unansweredDue says that it is not on disk.
	unanswered    Stretch
	unansweredDue bool
	backlog       backlog
	// failure is why the last flush failed.
	failure error
}

// Open returns the journal at path, for readings shaped like blank. It makes the
// file only once there is something to keep.
func Open(path string, blank readings.Readings) *Journal {
	j := &Journal{db: boltfile.NewDatabase(path, nil), blank: blank.Levels(), pending: map[int64]readings.Readings{}}
	j.failure = cmp.Or(j.view(backlogBucket, j.backlog.load), j.view(notesBucket, func(notes *bolt.Bucket) error {
		j.reports, _ = boltfile.Unseal[[]hold.Column](notes.Get(reportsKey)) // The sensors will report again.
		j.unanswered, _ = boltfile.Unseal[Stretch](notes.Get(unansweredKey))
		return nil
	}))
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

// waitingBytes returns about what all that waits in memory will take.
func (j *Journal) waitingBytes() int { return j.pendingBytes + j.backlog.pendingBytes }

// Reports returns what SetReports was last given, in this process or an earlier one.
func (j *Journal) Reports() []hold.Column {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.reports
}

// SetReports keeps what is known of each column's reports, so that held values outlast a restart.
func (j *Journal) SetReports(reports []hold.Column) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.reports, j.reportsDue = reports, len(reports) > 0
}

// Full reports whether so much waits in memory that a Flush is due early.
func (j *Journal) Full() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.waitingBytes() > maxPending/8
}

// Add records a sample's reading. A sample keeps its first reading, since that is the one it was answered from.
func (j *Journal) Add(sample int64, reading readings.Readings) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if _, found := j.pending[sample]; !found && j.waitingBytes() < maxPending {
		j.pending[sample] = reading
		j.pendingBytes += rowOverhead + valueBytes(reading)
	}
}

// Flush makes every reading so far durable. If they then exceed limit bytes, it asks for a
// test of which samples are labelled, and drops those last. The backlog may take half the limit.
func (j *Journal) Flush(limit int64, labelled func() func(sample int64) bool) error {
	j.flushing.Lock()
	defer j.flushing.Unlock()
	j.mu.Lock()
	rows, waiting, reports, reportsDue := maps.Clone(j.pending), j.backlog, j.reports, j.reportsDue
	unanswered, unansweredDue := j.unanswered, j.unansweredDue
	j.reportsDue = false
	j.mu.Unlock()
	if len(rows) == 0 && !waiting.changed() && !reportsDue && !unansweredDue {
		j.db.Refresh()
		return nil
	}

	room := int64(fill * float64(boltfile.Cap(limit)-min(boltfile.GrowthBytes, limit/4)))
	err := j.db.Update(func(tx *bolt.Tx) error {
		notes, err := tx.CreateBucketIfNotExists(notesBucket)
		if err != nil {
			return err
		}
		if reportsDue {
			err = notes.Put(reportsKey, boltfile.Seal(reports))
		}
		err = cmp.Or(err, notes.Put(unansweredKey, boltfile.Seal(unanswered)))
		err = cmp.Or(err, waiting.write(tx, room/2))
		return cmp.Or(err, writeRows(tx, notes, rows, room-waiting.storedBytes, labelled))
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
	j.unansweredDue = j.unanswered != unanswered
	for sample, reading := range rows {
		delete(j.pending, sample)
		j.pendingBytes -= rowOverhead + valueBytes(reading)
	}
	return nil
}

// writeRows stores rows, and evicts a tenth of the bucket if it then takes more than room bytes.
func writeRows(
	tx *bolt.Tx, notes *bolt.Bucket, rows map[int64]readings.Readings, room int64, labelled func() func(int64) bool,
) error {
	bucket, err := tx.CreateBucketIfNotExists(rowsBucket)
	if err != nil {
		return err
	}
	bucket.FillPercent = 1 // Samples mostly rise.
	size, uncounted := boltfile.Unseal[int64](notes.Get(bytesKey))
	if uncounted != nil {
		size = bucketBytes(bucket)
	}
	before := size
	for _, sample := range slices.Sorted(maps.Keys(rows)) {
		if key := boltfile.Key(uint64(sample)); bucket.Get(key) == nil {
			value := seal(rows[sample])
			err = cmp.Or(err, bucket.Put(key, value))
			size += storedBytes(value)
		}
	}
	// The pages that a write frees can be used only by the next, so the file needs room for one write more.
	room -= min(size-before, room/4)
	if size > room {
		for _, key := range evictions(bucket, size, room-room/10, labelled()) {
			size -= storedBytes(bucket.Get(key))
			err = cmp.Or(err, bucket.Delete(key))
		}
	}
	return cmp.Or(err, notes.Put(bytesKey, boltfile.Seal(size)))
}

// storedBytes returns what an entry takes in the file. Large entries lie a few to a run of pages, and
// part of its last page goes unused.
func storedBytes(value []byte) int64 {
	size := entryOverhead + len(value)
	if size > pageBytes/8 {
		size += min(size, pageBytes) / 2
	}
	return int64(size)
}

func bucketBytes(bucket *bolt.Bucket) (size int64) {
	cursor := bucket.Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		size += storedBytes(value)
	}
	return size
}

// evictions returns the keys to delete so that keep of size bytes are left. The oldest
// unlabelled rows go first, and then the oldest labelled ones. The newest quarter of
// keep always stays, because their labels may be on the way.
func evictions(bucket *bolt.Bucket, size, keep int64, labelled func(int64) bool) (doomed [][]byte) {
	for _, sparesLabelled := range []bool{true, false} {
		newer := size
		cursor := bucket.Cursor()
		for key, value := cursor.First(); key != nil && size > keep && newer > keep/4; key, value = cursor.Next() {
			isLabelled := labelled(int64(numberOf(key)))
			if isLabelled != sparesLabelled {
				doomed = append(doomed, slices.Clone(key))
				size -= storedBytes(value)
			}
			if isLabelled || sparesLabelled {
				newer -= storedBytes(value)
			}
		}
	}
	return doomed
}

// Read returns the flushed readings of the samples that are wanted, in order, each with the past that so
// many earlier windows of some length give it. It passes over any that is damaged.
func (j *Journal) Read(wanted func(int64) bool, lookback int, window int64) ([]int64, readings.Readings, error) {
	return j.read(0, math.MaxInt, wanted, lookback, window)
}

// read is Read for the first so many wanted samples, and looks at nothing before a sample.
func (j *Journal) read(
	from int64, limit int, wanted func(sample int64) bool, lookback int, window int64,
) ([]int64, readings.Readings, error) {
	type entry struct {
		sample int64
		value  []byte
	}
	var times, samples []int64
	var rows []int
	parts := []readings.Readings{j.blank}
	err := j.view(rowsBucket, func(bucket *bolt.Bucket) error {
		var unread []entry
		cursor := bucket.Cursor()
		key, value := cursor.Seek(boltfile.Key(uint64(from)))
		for ; key != nil && len(samples) < limit; key, value = cursor.Next() {
			sample := int64(numberOf(key))
			unread = append(unread[max(0, len(unread)-lookback):], entry{sample, value})
			if !wanted(sample) {
				continue
			}
			for _, e := range unread {
				r, ok := j.unseal(e.value)
				if ok && e.sample == sample {
					samples, rows = append(samples, sample), append(rows, len(times))
				}
				if ok {
					times, parts = append(times, e.sample), appendRow(parts, r)
				}
			}
			unread = unread[:0]
		}
		return nil
	})
	return samples, readings.Concat(parts...).WithPast(lookback, times, window, rows), err
}

// appendRow adds a row to the last of some parts if it has that shape, so that many rows take little more
// memory than their values.
func appendRow(parts []readings.Readings, r readings.Readings) []readings.Readings {
	last := &parts[len(parts)-1]
	if last.Len() == 0 || last.Width != r.Width || last.Details != r.Details {
		return append(parts, r)
	}
	last.Pixels, last.Values = append(last.Pixels, r.Pixels...), append(last.Values, r.Values...)
	return parts
}

// Latest calls visit with at most so many of the last flushed samples, oldest first.
func (j *Journal) Latest(count int, visit func(sample int64, reading readings.Readings)) {
	_ = j.view(rowsBucket, func(bucket *bolt.Bucket) error { // Damage shows in Trouble.
		cursor := bucket.Cursor()
		var keys [][]byte
		for key, _ := cursor.Last(); key != nil && len(keys) < count; key, _ = cursor.Prev() {
			keys = append(keys, key)
		}
		for _, key := range slices.Backward(keys) {
			if r, ok := j.unseal(bucket.Get(key)); ok {
				visit(int64(numberOf(key)), r)
			}
		}
		return nil
	})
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
