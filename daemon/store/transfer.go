package store

import (
	"cmp"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

// List returns the newest flushed records that a sink has not seen.
func (s *records) List(list wire.List) (*wire.Index, error) {
	index := &wire.Index{}
	err := s.db.View(func(tx *bolt.Tx) error {
		meta, err := readMeta(tx)
		if err != nil {
			return err
		}
		common, err := commonWrites(tx, meta, list.Cursor)
		if err != nil {
			return err
		}
		index.Store, index.Epoch, index.Common = meta.ID, meta.Epoch, common
		index.Listed = wire.Range{First: 1, Last: meta.Write}
		cursor := list.Cursor.UpTo(common)

		lines := tx.Bucket(linesBucket).Cursor()
		maxLines, room := min(list.Lines, wire.MaxPage), wire.MaxPageBytes
		// Writes must fall as the walk goes on, or damaged keys could make it loop for ever.
		highest := meta.Write
		for key, value := lines.Last(); key != nil; key, value = lines.Prev() {
			entry, err := readLine(key, value)
			if err != nil || entry.Summary.Write > highest {
				return cmp.Or(err, errMisfiled)
			}
			if seen, ok := cursor.Find(entry.Summary.Write); ok {
				highest = entry.Summary.Write - 1
				lines.Seek(boltfile.Key(seen.First))
				continue
			}
			room -= entry.Bytes
			if len(index.Lines) > 0 && (len(index.Lines) >= maxLines || room < 0) {
				index.Listed.First = entry.Summary.Write + 1
				return nil
			}
			index.Lines = append(index.Lines, entry.Summary)
		}
		if seen, _ := cursor.Find(1); seen.Last < meta.Evicted {
			index.Gap = &wire.Gap{Before: meta.EvictedBefore}
		}
		return nil
	})
	return index, err
}

// Fetch returns the picked parts of listed records.
func (s *records) Fetch(picks []wire.Pick) ([]wire.Record, error) {
	if len(picks) > wire.MaxPage {
		return nil, fmt.Errorf("%d records asked for at once, and the limit is %d", len(picks), wire.MaxPage)
	}
	found := make([]wire.Record, len(picks))
	err := s.db.View(func(tx *bolt.Tx) error {
		bucket, size := tx.Bucket(recordsBucket), 0
		for i, pick := range picks {
			if size > wire.MaxPageBytes {
				return fmt.Errorf("more than %d bytes asked for at once", wire.MaxPageBytes)
			}
			sealed := bucket.Get(boltfile.Key(pick.Write))
			if sealed == nil {
				continue
			}
			size += len(sealed)
			record, err := boltfile.Unseal[wire.Record](sealed)
			if err != nil {
				return err
			}
			found[i] = s.picked(record, pick)
		}
		return nil
	})
	return found, err
}

// picked returns what a pick asks for. A malformed record, which only an older store can
// have, cannot be cut into rows. It goes uncut, for the sink to count.
func (s *records) picked(record wire.Record, pick wire.Pick) wire.Record {
	record.Parcels = slices.DeleteFunc(record.Parcels, func(p wire.Parcel) bool { return !pick.Parcels.Has(p.Slot) })
	if !pick.Answers {
		record.Answers = wire.Answers{}
	}
	picksRows := 0 <= pick.From && pick.From < pick.To && pick.To <= record.Span.Count
	if picksRows && record.Check(*s.shape.Load()) == nil {
		return record.Slice(pick.From, pick.To)
	}
	return record
}
