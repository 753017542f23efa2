package store

import (
	"cmp"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/topology"
)

func (s *records) buffered(span wire.Span) *wire.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest[span]
}

// bySpan reads a span's row from a bucket. What cannot be read counts as absent,
// and shows in Trouble.
func bySpan[T any](s *records, bucket []byte, span wire.Span, spanOf func(T) wire.Span) (row T, found bool) {
	_ = s.view(func(tx *bolt.Tx) error {
		if key := tx.Bucket(spansBucket).Get(boltfile.SpanKey(span)); key != nil {
			stored, err := boltfile.Unseal[T](tx.Bucket(bucket).Get(key))
			if err != nil || spanOf(stored) != span {
				return cmp.Or(err, errMisfiled)
			}
			row, found = stored, true
		}
		return nil
	})
	return row, found
}

// Record implements [gossip.Store].
func (s *records) Record(span wire.Span) (wire.Record, bool) {
	if record := s.buffered(span); record != nil {
		return *record, true
	}
	return bySpan(s, recordsBucket, span, func(r wire.Record) wire.Span { return r.Span })
}

// Have returns the slots whose parcels are stored for a span.
func (s *records) Have(span wire.Span) topology.Set {
	if record := s.buffered(span); record != nil {
		return record.Slots()
	}
	entry, _ := bySpan(s, linesBucket, span, func(l line) wire.Span { return l.Summary.Span })
	return entry.Have
}

// Recent implements [gossip.Store].
func (s *records) Recent(limit int) []wire.Holding {
	var recent []wire.Holding
	listed := map[wire.Span]bool{}
	list := func(span wire.Span, have topology.Set) {
		if !listed[span] && len(recent) < limit {
			listed[span], recent = true, append(recent, wire.Holding{Span: span, Have: have})
		}
	}
	s.mu.Lock()
	for _, record := range slices.Backward(s.pending) {
		list(record.Span, record.Slots())
	}
	s.mu.Unlock()
	_ = s.view(func(tx *bolt.Tx) error { // a failure shows in Trouble
		lines := tx.Bucket(linesBucket).Cursor()
		for key, value := lines.Last(); key != nil && len(recent) < limit; key, value = lines.Prev() {
			entry, err := readLine(key, value)
			if err != nil {
				return err
			}
			list(entry.Summary.Span, entry.Have)
		}
		return nil
	})
	return recent
}

// List returns the newest flushed records that a sink has not seen.
func (s *records) List(list wire.List) (*wire.Index, error) {
	index := &wire.Index{}
	err := s.view(func(tx *bolt.Tx) error {
		meta, err := readMeta(tx)
		if err != nil {
			return err
		}
		cursor := list.Cursor.For(meta.ID, meta.Write)
		index.Store, index.Listed = meta.ID, wire.Range{First: 1, Last: meta.Write}
		lines, budget := tx.Bucket(linesBucket).Cursor(), min(list.Bytes, wire.MaxPageBytes)
		below := meta.Write // or keys out of order could send a Seek back, for ever
		for key, value := lines.Last(); key != nil; key, value = lines.Prev() {
			entry, err := readLine(key, value)
			if err != nil || entry.Summary.Write > below {
				return cmp.Or(err, errMisfiled)
			}
			if seen, ok := cursor.Find(entry.Summary.Write); ok {
				below = entry.Summary.Write - 1
				lines.Seek(boltfile.Key(seen.First))
				continue
			}
			if budget -= entry.Bytes; len(index.Lines) == wire.MaxPage || len(index.Lines) > 0 && budget < 0 {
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
	err := s.view(func(tx *bolt.Tx) (err error) {
		bucket, size := tx.Bucket(recordsBucket), 0
		for i, pick := range picks {
			if size > wire.MaxPageBytes {
				return fmt.Errorf("more than %d bytes asked for at once", wire.MaxPageBytes)
			}
			sealed := bucket.Get(boltfile.Key(pick.Write))
			if size += len(sealed); sealed == nil {
				continue
			}
			if found[i], err = boltfile.Unseal[wire.Record](sealed); err != nil {
				return err
			}
			found[i].Parcels = slices.DeleteFunc(found[i].Parcels, func(p wire.Parcel) bool { return !pick.Parcels.Has(p.Slot) })
			if !pick.Answers {
				found[i].Answers = wire.Answers{}
			}
		}
		return nil
	})
	return found, err
}
