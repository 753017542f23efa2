package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

// digestsBucket maps each block of samples to the digest of the spans that start in it. So summing up any range reads
// one row for each block, and single spans only at its two ends. An older store that lacks this bucket gets it at its
// next write.
var digestsBucket = []byte("digests")

// blockShift makes a block about four minutes of live samples. Larger blocks would mean fewer of them to read, and more
// spans at the ends of a range.
const blockShift = 18

// digestChanges has what one transaction changes in each block's digest.
type digestChanges map[int64]uint64

// toggle notes that a holding has been added or removed.
func (c digestChanges) toggle(h wire.Holding) {
	if h.Shared() {
		c[h.Span.First>>blockShift] ^= h.Digest()
	}
}

func (c digestChanges) write(tx *bolt.Tx) (err error) {
	bucket := tx.Bucket(digestsBucket)
	if bucket == nil {
		clear(c)
		err = scan(tx, 0, math.MaxInt64, func(h wire.Holding) bool {
			c.toggle(h)
			return true
		})
		if err != nil {
			return err
		}
		bucket, err = tx.CreateBucket(digestsBucket)
		if err != nil {
			return err
		}
	}
	for _, block := range slices.Sorted(maps.Keys(c)) {
		key := boltfile.Key(uint64(block))
		digest, err := boltfile.Get[uint64](bucket, key)
		switch {
		case err != nil:
		case digest == c[block]:
			err = bucket.Delete(key)
		default:
			err = bucket.Put(key, boltfile.Seal(digest^c[block]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leadingNumber returns the first number in a key.
func leadingNumber(key []byte) uint64 { return binary.BigEndian.Uint64(key) }

// scan visits the shared spans ([wire.Holding.Shared]) on the disk that start in a range, newest first, until visit
// returns false.
func scan(tx *bolt.Tx, from, to int64, visit func(wire.Holding) bool) error {
	lines, spans := tx.Bucket(linesBucket), tx.Bucket(spansBucket).Cursor()
	var write []byte
	key, _ := spans.Seek(boltfile.Key(uint64(to)))
	if key == nil {
		key, write = spans.Last()
	} else {
		key, write = spans.Prev()
	}
	for ; key != nil && leadingNumber(key) >= uint64(from); key, write = spans.Prev() {
		entry, err := readLine(write, lines.Get(write))
		if err != nil || !bytes.Equal(key, boltfile.SpanKey(entry.Summary.Span)) {
			return cmp.Or(err, errMisfiled)
		}
		if entry.holding().Shared() && !visit(entry.holding()) {
			break
		}
	}
	return nil
}

// bufferedIn returns the holdings of the records that wait for a flush and start in a range.
func (s *records) bufferedIn(from, to int64) map[wire.Span]wire.Holding {
	s.mu.Lock()
	defer s.mu.Unlock()
	holdings := map[wire.Span]wire.Holding{}
	for span, record := range s.pending.latest {
		if span.First >= from && span.First < to {
			holdings[span] = wire.Holding{Span: span, Have: record.Slots()}
		}
	}
	return holdings
}

// Holdings implements [gossip.Store]. What cannot be read counts as absent, and shows in Trouble.
func (s *records) Holdings(from, to int64, limit int) []wire.Holding {
	buffered := s.bufferedIn(from, to)
	var holdings []wire.Holding
	_ = s.db.View(func(tx *bolt.Tx) error {
		return scan(tx, from, to, func(h wire.Holding) bool {
			if _, revised := buffered[h.Span]; !revised {
				holdings = append(holdings, h)
			}
			return len(holdings) < limit
		})
	})
	for _, h := range buffered {
		if h.Shared() {
			holdings = append(holdings, h)
		}
	}
	slices.SortFunc(holdings, func(a, b wire.Holding) int {
		return cmp.Or(cmp.Compare(b.Span.First, a.Span.First), cmp.Compare(b.Span.Count, a.Span.Count))
	})
	return holdings[:min(limit, len(holdings))]
}

// Summarise implements [gossip.Store]. What cannot be read counts as absent, and shows in Trouble.
func (s *records) Summarise(from, to int64) wire.Stretch {
	buffered := s.bufferedIn(from, to)
	stretch := wire.Stretch{From: math.MaxInt64}
	include := func(first int64) {
		stretch.From, stretch.To = min(stretch.From, first), max(stretch.To, first+1)
	}
	_ = s.db.View(func(tx *bolt.Tx) (err error) {
		stretch.Digest, err = storedDigest(tx, from, to)
		if err != nil {
			return err
		}
		if key, _ := tx.Bucket(spansBucket).Cursor().Seek(boltfile.Key(uint64(from))); key != nil {
			stretch.From = int64(min(leadingNumber(key), math.MaxInt64))
		}
		for span := range buffered {
			have, err := readHave(tx, span)
			if err != nil {
				return err
			}
			stretch.Digest ^= wire.Holding{Span: span, Have: have}.Digest()
		}
		return scan(tx, from, to, func(newest wire.Holding) bool {
			include(newest.Span.First)
			return false
		})
	})
	for _, h := range buffered {
		if h.Shared() {
			stretch.Digest ^= h.Digest()
			include(h.Span.First)
		}
	}
	if stretch.To == 0 {
		return wire.Stretch{}
	}
	return stretch
}

// storedDigest returns the digest of the shared spans on the disk that start in a range.
func storedDigest(tx *bolt.Tx, from, to int64) (digest uint64, err error) {
	add := func(h wire.Holding) bool {
		digest ^= h.Digest()
		return true
	}
	// The whole blocks are those from first up to but excluding end.
	first, end, bucket := (from-1)>>blockShift+1, to>>blockShift, tx.Bucket(digestsBucket)
	if bucket == nil || first >= end {
		err = scan(tx, from, to, add)
		return digest, err
	}
	blocks := bucket.Cursor()
	key, sealed := blocks.Seek(boltfile.Key(uint64(first)))
	for ; key != nil && leadingNumber(key) < uint64(end); key, sealed = blocks.Next() {
		block, err := boltfile.Unseal[uint64](sealed)
		if err != nil {
			return 0, err
		}
		digest ^= block
	}
	err = errors.Join(scan(tx, from, first<<blockShift, add), scan(tx, end<<blockShift, to, add))
	return digest, err
}

// Floor implements [gossip.Store]. Once the store is half full, it takes no span from before its oldest write, nor any
// from among those that it has evicted. Otherwise a node would drop new records to make room for old ones.
func (s *records) Floor() (floor int64) {
	_ = s.db.View(func(tx *bolt.Tx) error { // A failure shows in Trouble.
		meta, err := readMeta(tx)
		if err != nil || float64(meta.Bytes) < fill/2*float64(s.limit) {
			return err
		}
		lines := tx.Bucket(linesBucket).Cursor()
		oldest, oldestErr := readLine(lines.First())
		newest, newestErr := readLine(lines.Last())
		// One record of a wrong date must not raise the floor above everything for good.
		for _, sample := range []int64{oldest.Summary.Span.First, meta.EvictedBefore} {
			if sample <= newest.Summary.Span.First {
				floor = max(floor, sample)
			}
		}
		return cmp.Or(oldestErr, newestErr)
	})
	return floor
}
