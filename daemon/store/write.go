package store

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/topology"
)

const (
	// rowOverhead is what a record costs besides its own bytes: its line, its
	// span's key, and bbolt's headers.
	rowOverhead = 256
	// fill is the share of the cap that records may take. The rest is for pages
	// that are part full, or free until the next write.
	fill = 0.7
)

// line describes a record, so that listing reads none of the bulk.
type line struct {
	_       struct{} `cbor:",toarray"`
	Summary wire.Summary
	Have    topology.Set
	Bytes   int
}

func (l line) holding() wire.Holding { return wire.Holding{Span: l.Summary.Span, Have: l.Have} }

// errMisfiled is damage to a key, which has no checksum of its own.
var errMisfiled = fmt.Errorf("%w: a row is under another's key", boltfile.ErrDamaged)

func readLine(key, value []byte) (line, error) {
	entry, err := boltfile.Unseal[line](value)
	if err == nil && !bytes.Equal(key, boltfile.Key(entry.Summary.Write)) {
		err = errMisfiled
	}
	return entry, err
}

func summarise(write uint64, record *wire.Record) wire.Summary {
	summary := wire.Summary{Write: write, Span: record.Span, Model: record.Answers.Model}
	if summary.Model != (wire.Hash{}) {
		summary.Answers = wire.HashOf(wire.Marshal(record.Answers))
	}
	heard := record.Answers.AllHeard()
	for _, parcel := range record.Parcels {
		switch {
		case len(parcel.Data) == 0:
		case heard.Has(parcel.Slot):
			summary.Read.Add(parcel.Slot)
		default:
			summary.Unread.Add(parcel.Slot)
		}
	}
	return summary
}

// writer is the transaction of one flush.
type writer struct {
	tx                    *bolt.Tx
	records, lines, spans *bolt.Bucket
	meta                  *meta
	digests               digestChanges
}

func newWriter(tx *bolt.Tx, meta *meta) writer {
	w := writer{
		tx: tx, meta: meta, digests: digestChanges{},
		records: tx.Bucket(recordsBucket), lines: tx.Bucket(linesBucket), spans: tx.Bucket(spansBucket),
	}
	// These keys only ever rise, so their pages can be filled.
	w.records.FillPercent = 1
	w.lines.FillPercent = 1
	return w
}

// append stores a record as the next write, in place of the one with the same span.
func (w writer) append(record *wire.Record) error {
	span := boltfile.SpanKey(record.Span)
	if revised := w.spans.Get(span); revised != nil {
		old, err := w.remove(bytes.Clone(revised))
		if err != nil || old.Span != record.Span {
			return cmp.Or(err, errMisfiled)
		}
	}
	w.meta.Write++
	key, sealed := boltfile.Key(w.meta.Write), boltfile.Seal(record)
	entry := line{Summary: summarise(w.meta.Write, record), Have: record.Slots(), Bytes: len(sealed) + rowOverhead}
	w.meta.Bytes += int64(entry.Bytes)
	w.digests.toggle(entry.holding())
	w.meta.Models[record.Answers.Model] = w.meta.Write
	return cmp.Or(w.records.Put(key, sealed), w.lines.Put(key, boltfile.Seal(entry)), w.spans.Put(span, key))
}

// unite stores a record that was made without sight of the stored one. It keeps the
// parcels of both, and the answers that heard more nodes.
func (w writer) unite(record wire.Record) error {
	stored, err := readRecord(w.tx, record.Span)
	if err != nil {
		return err
	}
	have := record.Slots()
	others := slices.DeleteFunc(stored.Parcels, func(p wire.Parcel) bool { return have.Has(p.Slot) })
	record.Parcels = slices.Concat(record.Parcels, others)
	slices.SortFunc(record.Parcels, func(a, b wire.Parcel) int { return cmp.Compare(a.Slot, b.Slot) })
	if stored.Answers.AllHeard().Len() > record.Answers.AllHeard().Len() {
		record.Answers = stored.Answers
	}
	return w.append(&record)
}

func (w writer) remove(key []byte) (wire.Summary, error) {
	entry, err := readLine(key, w.lines.Get(key))
	if err != nil {
		return wire.Summary{}, err
	}
	w.meta.Bytes -= int64(entry.Bytes)
	w.digests.toggle(entry.holding())
	span := boltfile.SpanKey(entry.Summary.Span)
	return entry.Summary, cmp.Or(w.records.Delete(key), w.lines.Delete(key), w.spans.Delete(span))
}

// finish drops the oldest writes until the rest fit the cap, and stores the meta row.
func (w writer) finish(limit int64) error {
	oldest := boltfile.Key(0)
	for float64(w.meta.Bytes) > fill*float64(limit) {
		key, _ := w.lines.Cursor().Seek(oldest) // First would walk all the pages emptied so far.
		if key == nil {
			break
		}
		oldest = bytes.Clone(key)
		dropped, err := w.remove(oldest)
		if err != nil {
			return err
		}
		w.meta.Evicted = max(w.meta.Evicted, dropped.Write)
		w.meta.EvictedBefore = max(w.meta.EvictedBefore, dropped.Span.End())
		maps.DeleteFunc(w.meta.Models, func(_ wire.Hash, last uint64) bool { return last <= dropped.Write })
	}
	if err := w.digests.write(w.tx); err != nil {
		return err
	}
	return w.tx.Bucket(metaBucket).Put(metaBucket, boltfile.Seal(w.meta))
}
