package collection

import (
	"cmp"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/topology"
)

// redatedBucket maps an era to the slots that have played it again under true dates.
// It is made when the first receipt comes.
var redatedBucket = []byte("redated")

// dropRedated keeps a reading from being listed twice, once undated and once under its true date.
// It follows the storing of the given lines. A receipt among them removes its senders from all
// that is held of its era, and the other lines lose the senders of earlier receipts.
func dropRedated(tx *bolt.Tx, lines []wire.Summary) error {
	for _, line := range lines {
		if !wire.Undated(line.Span.First) {
			continue
		}
		bucket, err := tx.CreateBucketIfNotExists(redatedBucket)
		if err != nil {
			return err
		}
		era := wire.Era(line.Span.First)
		eraKey := boltfile.Key(uint64(era))
		slots, err := boltfile.Get[topology.Set](bucket, eraKey)
		keys := [][]byte{boltfile.SpanKey(line.Span)}
		if senders := line.Read.Union(line.Unread); line.Span.First == wire.Receipt(era) && !slots.Covers(senders) {
			slots.Merge(senders)
			err = cmp.Or(err, bucket.Put(eraKey, boltfile.Seal(slots)))
			keys = keysOfEra(tx, era)
		}
		for _, key := range keys {
			err = cmp.Or(err, dropSlots(tx, key, slots))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func keysOfEra(tx *bolt.Tx, era int64) (keys [][]byte) {
	cursor := tx.Bucket(answersBucket).Cursor()
	key, _ := cursor.Seek(boltfile.Key(uint64(wire.EraStart(era))))
	for ; key != nil && spanOf(key).First < wire.EraStart(era+1); key, _ = cursor.Next() {
		keys = append(keys, slices.Clone(key))
	}
	return keys
}

// dropSlots removes from a span the latents of some slots, and the answers that heard them.
// A span with nothing left goes altogether.
func dropSlots(tx *bolt.Tx, key []byte, slots topology.Set) error {
	if slots.Len() == 0 {
		return nil
	}
	h, err := load(tx, key)
	if err != nil {
		return err
	}
	parcels := wire.Parcels(slices.DeleteFunc(h.parcels, func(p wire.Parcel) bool { return slots.Has(p.Slot) }))
	opinions := slices.DeleteFunc(h.opinions, func(o opinion) bool {
		return o.Answers.HeardAt(0).Intersect(slots).Len() > 0
	})
	latents, answers := tx.Bucket(latentsBucket), tx.Bucket(answersBucket)
	if len(parcels) == 0 {
		return cmp.Or(latents.Delete(key), answers.Delete(key))
	}
	return cmp.Or(writeParcels(tx, key, parcels), answers.Put(key, boltfile.Seal(opinions)))
}
