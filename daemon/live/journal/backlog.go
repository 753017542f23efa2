package journal

import (
	"cmp"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/internal/readings"
)

// backlogBucket maps numbers to waiting readings. Its name has the format, and its
// sequence is the last era that lost a reading.
var backlogBucket = []byte("backlog 1")

// Arrival is a reading, with all that was known of the time when it came. Times are in milliseconds.
type Arrival struct {
	// Number is the reading's place in the backlog, from 1.
	Number uint64 `cbor:"-"`
	// Time was the mesh's, dated or not. It is zero if the node still listened for the time.
	Time int64 `cbor:"1,keyasint,omitempty"`
	// Boot identifies the start of the machine, and Uptime is the time since then.
	Boot   uint64 `cbor:"2,keyasint,omitempty"`
	Uptime int64  `cbor:"3,keyasint,omitempty"`
	// System is what the system clock showed, and Credible whether nothing spoke against that.
	System   int64 `cbor:"4,keyasint,omitempty"`
	Credible bool  `cbor:"5,keyasint,omitempty"`
	// Stamp is the time that the reading bears, or zero.
	Stamp   int64             `cbor:"6,keyasint,omitempty"`
	Reading readings.Readings `cbor:"-"`
	// StampMicros is the microseconds after Stamp.
	StampMicros int64 `cbor:"7,keyasint,omitempty"`
	// Columns is that of the reading if it has details, and so stands for a whole window. The journal sets it.
	Columns int `cbor:"8,keyasint,omitempty"`
}

// arrivalRow is an arrival as it is stored.
type arrivalRow struct {
	_       struct{} `cbor:",toarray"`
	Arrival Arrival
	Row     row
}

// backlog is the journal's memory of its waiting readings. They are numbered in order of arrival.
type backlog struct {
	// pending are the newest, which are not on disk yet.
	pending []Arrival
	// pendingBytes is about what they will take, and storedBytes what those in the file do take.
	pendingBytes int
	storedBytes  int64
	// last is the newest number. Numbers up to released are no longer needed.
	last, released uint64
	// onDisk is the oldest number in the file, or zero if the file has none.
	onDisk uint64
	// spoiled is the last era that lost a reading.
	spoiled int64
}

func (b *backlog) load(bucket *bolt.Bucket) error {
	b.spoiled, b.storedBytes = int64(bucket.Sequence()), bucketBytes(bucket)
	cursor := bucket.Cursor()
	if first, _ := cursor.First(); first != nil {
		last, _ := cursor.Last()
		b.onDisk, b.last = numberOf(first), numberOf(last)
		b.released = b.onDisk - 1
	}
	return nil
}

func (b *backlog) spoil(lost Arrival) {
	if wire.Undated(lost.Time) {
		b.spoiled = max(b.spoiled, wire.Era(lost.Time))
	}
}

// changed reports whether the file is out of date.
func (b *backlog) changed() bool {
	return len(b.pending) > 0 || (b.onDisk > 0 && b.onDisk <= b.released)
}

// write stores the pending readings, and deletes the released ones and the oldest beyond room bytes.
func (b *backlog) write(tx *bolt.Tx, room int64) error {
	bucket, err := tx.CreateBucketIfNotExists(backlogBucket)
	if err != nil {
		return err
	}
	bucket.FillPercent = 1 // Numbers only rise.
	for _, a := range b.pending {
		value := boltfile.Seal(arrivalRow{Arrival: a, Row: row{Pixels: a.Reading.Pixels, Values: a.Reading.Values}})
		err = cmp.Or(err, bucket.Put(boltfile.Key(a.Number), value))
		b.storedBytes += storedBytes(value)
	}
	var doomed [][]byte
	b.onDisk = 0
	cursor := bucket.Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		number := numberOf(key)
		if number > b.released && b.storedBytes <= room {
			b.onDisk = number
			break
		}
		b.storedBytes -= storedBytes(value)
		if evicted, err := boltfile.Unseal[arrivalRow](value); err == nil && number > b.released {
			b.spoil(evicted.Arrival)
		}
		doomed = append(doomed, slices.Clone(key))
	}
	for _, key := range doomed {
		err = cmp.Or(err, bucket.Delete(key))
	}
	return cmp.Or(err, bucket.SetSequence(uint64(b.spoiled)))
}

// written takes note that an earlier copy of the backlog has been stored.
func (b *backlog) written(stored backlog) {
	b.dropPending(stored.last)
	b.onDisk, b.storedBytes, b.spoiled = stored.onDisk, stored.storedBytes, max(b.spoiled, stored.spoiled)
}

func (b *backlog) dropPending(upTo uint64) {
	for len(b.pending) > 0 && b.pending[0].Number <= upTo {
		b.pendingBytes -= arrivalOverhead + valueBytes(b.pending[0].Reading)
		b.pending = b.pending[1:]
	}
}

// Keep adds a reading to the backlog.
func (j *Journal) Keep(a Arrival) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.waitingBytes() >= maxPending {
		j.backlog.spoil(a)
		return
	}
	j.backlog.last++
	a.Number = j.backlog.last
	if a.Reading.Details > 0 {
		a.Columns = a.Reading.Columns
	}
	j.backlog.pendingBytes += arrivalOverhead + valueBytes(a.Reading)
	j.backlog.pending = append(j.backlog.pending, a)
}

// Waiting returns the numbers of the backlog: those after released, up to and including last.
func (j *Journal) Waiting() (released, last uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.backlog.released, j.backlog.last
}

// Backlog returns up to limit waiting readings whose numbers are after the given one, in order.
// It passes over any that is damaged.
func (j *Journal) Backlog(after uint64, limit int) (found []Arrival, err error) {
	j.flushing.Lock()
	defer j.flushing.Unlock()
	limit = min(limit, 1+maxPending/8/(arrivalOverhead+j.blank.Width))
	err = j.view(backlogBucket, func(bucket *bolt.Bucket) error {
		cursor := bucket.Cursor()
		key, value := cursor.Seek(boltfile.Key(after + 1))
		for ; key != nil && len(found) < limit; key, value = cursor.Next() {
			stored, err := boltfile.Unseal[arrivalRow](value)
			a := stored.Arrival
			reading, fits := j.reading(stored.Row, a.Columns)
			if err == nil && fits {
				a.Number, a.Reading = numberOf(key), reading
				found = append(found, a)
			}
		}
		return nil
	})
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, a := range j.backlog.pending {
		if a.Number > after && len(found) < limit {
			found = append(found, a)
		}
	}
	return found, err
}

// Release lets the readings up to a number go from the backlog.
func (j *Journal) Release(upTo uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.backlog.released = max(j.backlog.released, upTo)
	j.backlog.dropPending(upTo)
}

// Lose takes note that a waiting reading will never be dated.
func (j *Journal) Lose(a Arrival) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.backlog.spoil(a)
}

// Whole reports whether the backlog has had every reading of an era, with none lost to the cap or undatable.
func (j *Journal) Whole(era int64) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return era > j.backlog.spoiled
}
