package store

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/memnet"
	"patchwork/gossip/wire"
)

// The store's sums of ranges must equal those of the store in memory, which simply walks its records.
func TestRangesAreSummedAsAPlainWalkSumsThem(t *testing.T) {
	rng, dir := rand.New(rand.NewPCG(1, 0)), t.TempDir()
	s, plain := open(t, dir, roomy), memnet.NewStore()
	anywhere := func() int64 { return rng.Int64N(40) << (blockShift - 3) }
	for step := range 300 {
		r := record(0, rng.Perm(3)[:rng.IntN(3)+1]...)
		r.Span.First = anywhere()
		s.Put(r)
		plain.Put(r)
		switch {
		case step == 150: // A store from before digests were kept has no bucket for them.
			must(t, s.Flush())
			must(t, s.db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket(digestsBucket) }))
		case step%20 == 0:
			must(t, s.Flush())
		}

		from, to := anywhere(), anywhere()+rng.Int64N(2)
		if step%3 == 0 {
			from, to = 0, math.MaxInt64
		}
		if got, want := s.Summarise(from, to), plain.Summarise(from, to); got != want {
			t.Fatalf("step %d: samples %d to %d sum to %+v, want %+v", step, from, to, got, want)
		}
		if got, want := s.Holdings(from, to, 5), plain.Holdings(from, to, 5); !reflect.DeepEqual(got, want) {
			t.Fatalf("step %d: samples %d to %d hold %v, want %v", step, from, to, got, want)
		}
	}
}

func TestAFullStoreHasNoRoomForWhatItHasEvicted(t *testing.T) {
	s := open(t, t.TempDir(), 1<<20)
	write(t, s, 100, 110)
	if floor := s.Floor(); floor != 0 {
		t.Errorf("a store with room has the floor %d", floor)
	}
	write(t, s, 110, 2000)
	if oldest := s.Summarise(0, math.MaxInt64).From; s.Floor() != oldest || oldest <= record(100).Span.First {
		t.Errorf("the floor is %d, and the oldest sample %d", s.Floor(), oldest)
	}
}

func TestItemsAreTakenAndServedWhileTheCardStalls(t *testing.T) {
	s := open(t, t.TempDir(), roomy)
	s.items.flushing.Lock() // No write returns.
	entry, body := newItem(wire.KindHead, 1, 3*block)
	must(t, s.Keep(entry, body))
	got, err := s.Read(entry.Body, block, block)
	if err != nil || !bytes.Equal(got, body[block:2*block]) || len(s.Entries()) != 1 || s.size() != 0 {
		t.Errorf("the store lists %d items, and reading gave %v", len(s.Entries()), err)
	}
	s.items.flushing.Unlock()
	must(t, s.Flush())
	if s.size() == 0 {
		t.Error("the item was not written when the card came back")
	}
}
