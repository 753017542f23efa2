package store

import (
	"encoding/binary"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

// An epoch is the writes that one opening of the store made, under a random id. Two copies of a store that both know an
// epoch agree on every write up to its end in the shorter copy. That is how a restored store tells how much of a sink's
// cursor is still valid.
//
// epochsBucket maps each epoch's first write to its id. The writes before its first row
// have epoch zero. A file that has no write with an epoch has no such bucket.
var epochsBucket = []byte("epochs")

// enterEpoch puts the coming writes under an epoch, and forgets the epochs whose
// writes have all been evicted.
func (w writer) enterEpoch(id uint64) error {
	if w.meta.Epoch == id {
		return nil
	}
	w.meta.Epoch = id
	epochs, err := w.tx.CreateBucketIfNotExists(epochsBucket)
	if err != nil {
		return err
	}
	var spent [][]byte
	cursor := epochs.Cursor()
	for key, _ := cursor.First(); key != nil; {
		next, _ := cursor.Next()
		if next == nil || binary.BigEndian.Uint64(next) > w.meta.Evicted {
			break
		}
		spent = append(spent, key)
		key = next
	}
	for _, key := range spent {
		if err := epochs.Delete(key); err != nil {
			return err
		}
	}
	return epochs.Put(boltfile.Key(w.meta.Write+1), boltfile.Seal(id))
}

// commonWrites returns the last write up to which a cursor holds for this store.
func commonWrites(tx *bolt.Tx, m meta, cursor wire.Cursor) (uint64, error) {
	if cursor.Store != m.ID {
		return 0, nil
	}
	// The walk goes back from the newest epoch. end is the last write of the one at hand.
	end := m.Write
	if epochs := tx.Bucket(epochsBucket); epochs != nil {
		rows := epochs.Cursor()
		for key, value := rows.Last(); key != nil; key, value = rows.Prev() {
			id, err := boltfile.Unseal[uint64](value)
			if err != nil || id == cursor.Epoch {
				return min(end, cursor.Last()), err
			}
			end = binary.BigEndian.Uint64(key) - 1
		}
	}
	if cursor.Epoch != 0 {
		// Either the epoch has been forgotten, or it began after the backup from which this store was restored.
		// Only the writes that are gone anyway can safely count as seen.
		end = m.Evicted
	}
	return min(end, cursor.Last()), nil
}
