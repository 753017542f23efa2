package store

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/topology"
)

const roomy = 64 << 20

var shape = wire.Shape{Latent: 100, Outputs: 1}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, limit int64) *Store {
	t.Helper()
	s, err := Open(dir, limit, shape)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// record returns the i-th span's record, of about a kilobyte for each slot.
func record(i int, slots ...int) wire.Record {
	r := wire.Record{
		Span: wire.Span{First: 10 * int64(i), Count: 10},
		Answers: wire.Answers{
			Model: wire.Hash{1}, Heard: []topology.Set{topology.SetOf(slots...)},
			Outputs: slices.Repeat([]float32{float32(i)}, 10),
		},
	}
	for _, slot := range slots {
		data := bytes.Repeat([]byte{byte(i + slot)}, 1000)
		r.Parcels = append(r.Parcels, wire.Parcel{Slot: slot, Encoder: 7, Data: data})
	}
	return r
}

// write stores the records from..to, with slot 0's parcel.
func write(t testing.TB, s *Store, from, to int) {
	t.Helper()
	for i := from; i < to; i++ {
		s.Put(record(i, 0))
	}
	must(t, s.Flush())
}

// recordsPath returns where the store keeps its records.
func recordsPath(s *Store) string { return filepath.Join(filepath.Dir(s.dir), recordsFile) }

func expectRecord(t testing.TB, s *Store, want wire.Record) {
	t.Helper()
	if got, _ := s.Record(want.Span); !reflect.DeepEqual(got, want) || !s.Have(want.Span).Equal(want.Slots()) {
		t.Fatalf("for %v the store has %v and %+v (%v)", want.Span, got.Span, got.Answers, s.Trouble())
	}
}

// visit lists up to so many pages as a sink does, and returns the records' numbers.
func visit(t testing.TB, s *Store, cursor *wire.Cursor, pages int) (listed []int, gap *wire.Gap) {
	t.Helper()
	for range pages {
		index, err := s.List(wire.List{Cursor: *cursor, Lines: 3})
		must(t, err)
		for _, line := range index.Lines {
			listed = append(listed, int(line.Span.First/10))
		}
		*cursor = cursor.With(index)
		if index.Listed.First == 1 {
			return listed, index.Gap
		}
	}
	return listed, nil
}

const allPages = 1000

func newItem(kind wire.Kind, version uint64, size int) (*wire.Entry, []byte) {
	body := make([]byte, size)
	for i := range body {
		body[i] = byte(uint64(i%251) + version)
	}
	return &wire.Entry{Kind: kind, Version: version, Body: wire.HashOf(body), Size: size}, body
}

func keep(t testing.TB, s *Store, kind wire.Kind, version uint64, size int) (*wire.Entry, []byte) {
	t.Helper()
	entry, body := newItem(kind, version, size)
	must(t, errors.Join(s.Keep(entry, body), s.FlushItems()))
	return entry, body
}

func versions(s *Store) (versions []uint64) {
	for _, entry := range s.Entries() {
		versions = append(versions, entry.Version)
	}
	slices.Sort(versions)
	return versions
}

func TestRecordsReadBackBufferedFlushedAndReopened(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, roomy)
	write(t, s, 0, 3)
	s.Put(record(1, 0, 1))
	check := func() {
		t.Helper()
		expectRecord(t, s, record(0, 0))
		expectRecord(t, s, record(1, 0, 1))
		want := []wire.Holding{
			{Span: record(2).Span, Have: topology.SetOf(0)},
			{Span: record(1).Span, Have: topology.SetOf(0, 1)},
		}
		if got := s.Holdings(0, math.MaxInt64, 2); !reflect.DeepEqual(got, want) {
			t.Errorf("the recent spans are %v, want %v", got, want)
		}
	}
	check()
	must(t, s.Close())
	s = open(t, dir, roomy)
	check()
	if _, found := s.Record(wire.Span{Count: 10, Take: 1}); found {
		t.Error("a take has the record of another")
	}
}

func TestPutTouchesNoDiskAndASinkSeesOnlyWhatIsFlushed(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, roomy)
	before, _ := os.ReadFile(filepath.Join(dir, recordsFile))
	s.Put(record(0, 0))
	after, _ := os.ReadFile(filepath.Join(dir, recordsFile))
	listed, _ := visit(t, s, &wire.Cursor{}, allPages)
	if len(listed) > 0 || !bytes.Equal(before, after) || s.Pending() == 0 {
		t.Errorf("listed %v with %d bytes pending", listed, s.Pending())
	}
}

func TestACursorMissesNoRevisionAndRepeatsNothing(t *testing.T) {
	s, cursor := open(t, t.TempDir(), roomy), wire.Cursor{}
	expect := func(pages int, want ...int) {
		t.Helper()
		if got, gap := visit(t, s, &cursor, pages); !slices.Equal(got, want) || gap != nil {
			t.Fatalf("listed %v and the gap %v, want %v", got, gap, want)
		}
	}
	write(t, s, 0, 8)
	expect(1, 7, 6, 5) // and the drone flies on
	s.Put(record(6, 0))
	s.Put(record(2, 0))
	write(t, s, 8, 9)
	expect(allPages, 8, 2, 6, 4, 3, 1, 0)
	expect(allPages)

	s = open(t, t.TempDir(), roomy) // a new card
	write(t, s, 0, 2)
	expect(allPages, 1, 0)
}

func TestFetchReturnsOnlyWhatIsPicked(t *testing.T) {
	s := open(t, t.TempDir(), roomy)
	write(t, s, 0, 1)
	s.Put(record(0, 0, 1))
	must(t, s.Flush())
	got, err := s.Fetch([]wire.Pick{{Write: 1, Answers: true}, {Write: 2, Parcels: topology.SetOf(1)}})
	want := []wire.Record{{}, {Span: record(0).Span, Parcels: record(0, 1).Parcels}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v and %v, want nothing for the revised write, and one parcel", got, err)
	}
	for _, count := range []int{wire.MaxPage, wire.MaxPage + 1} {
		if _, err := s.Fetch(slices.Repeat([]wire.Pick{{Write: 2}}, count)); err == nil {
			t.Errorf("%d picks of two kilobytes were served at once", count)
		}
	}
}

func TestTheCapDropsTheOldestAndOnlyASinkThatMissedThemIsTold(t *testing.T) {
	const limit, total = 4 << 20, 10_000
	s := open(t, t.TempDir(), limit)
	var keen, late wire.Cursor
	for i := 0; i < total; i += 200 {
		write(t, s, i, i+200)
		if listed, gap := visit(t, s, &keen, allPages); len(listed) != 200 || gap != nil {
			t.Fatalf("a sink that keeps up got %d records and the gap %v", len(listed), gap)
		}
	}
	if size := s.Size(); size > limit+1<<20 {
		t.Errorf("the store takes %d bytes, under a cap of %d", size, limit)
	}
	listed, gap := visit(t, s, &late, allPages)
	oldest := total - len(listed)
	if len(listed) < 2000 || listed[len(listed)-1] != oldest || gap == nil || gap.Before != record(oldest).Span.First {
		t.Fatalf("a late sink got %d records and the gap %v", len(listed), gap)
	}
	if _, gap := visit(t, s, &late, allPages); gap != nil {
		t.Error("it was told of the gap twice")
	}
}

func TestAnItemReadsBackInAnyPieces(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, roomy)
	keep(t, s, wire.KindTable, 1, 10)
	entry, body := keep(t, s, wire.KindTable, 2, 2*block+5)
	must(t, s.Close())
	s = open(t, dir, roomy)
	if !slices.Equal(versions(s), []uint64{2}) {
		t.Errorf("the store has versions %v", versions(s))
	}
	for _, offset := range []int{0, 1, block - 1, block, 2 * block, len(body)} {
		for _, size := range []int{0, 2, block, wire.MaxItem} {
			got, err := s.Read(entry.Body, offset, size)
			if err != nil || !bytes.Equal(got, body[offset:min(offset+size, len(body))]) {
				t.Errorf("%d bytes from %d: got %d, and %v", size, offset, len(got), err)
			}
		}
	}
	for _, offset := range []int{-1, len(body) + 1} {
		if _, err := s.Read(entry.Body, offset, 1); err == nil {
			t.Errorf("read a byte at %d", offset)
		}
	}
	body[0]++
	if err := s.Keep(entry, body); !errors.Is(err, gossip.ErrDamaged) {
		t.Errorf("keeping a body under another's hash gave %v", err)
	}
}

func TestAnOldHeadStaysWhileItIsRecentOrARecordNeedsIt(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 1<<20)
	first, _ := keep(t, s, wire.KindHead, 1, 100)
	answered := record(0, 0)
	answered.Answers.Model = first.Body
	s.Put(answered)
	for version := range uint64(8) {
		keep(t, s, wire.KindHead, 2+version, 100)
	}
	must(t, s.Close())

	s = open(t, dir, 1<<20)
	keep(t, s, wire.KindHead, 10, 100)
	if !slices.Equal(versions(s), []uint64{1, 3, 4, 5, 6, 7, 8, 9, 10}) {
		t.Errorf("the store has heads %v, want the one that answered and the last eight", versions(s))
	}
	write(t, s, 1, 1000)
	keep(t, s, wire.KindHead, 11, 100)
	if !slices.Equal(versions(s), []uint64{4, 5, 6, 7, 8, 9, 10, 11}) {
		t.Errorf("with its record gone, the store has heads %v", versions(s))
	}
}

func TestOneDaemonHasTheStore(t *testing.T) {
	dir := t.TempDir()
	open(t, dir, roomy)
	if _, err := Open(dir, roomy, shape); err == nil || !strings.Contains(err.Error(), "another daemon") {
		t.Errorf("got %v", err)
	}
}

// tamper changes a closed store's database as no daemon would.
func tamper(t testing.TB, dir string, change func(*bolt.Tx) error) {
	t.Helper()
	db, err := boltfile.Open(filepath.Join(dir, recordsFile), false)
	must(t, err)
	must(t, errors.Join(db.Update(change), db.Close()))
}

func TestALaterFormatIsRefusedAndLeftAlone(t *testing.T) {
	for name, upgrade := range map[string]func(dir string) (path string){
		"records": func(dir string) string {
			tamper(t, dir, func(tx *bolt.Tx) error {
				return tx.Bucket(metaBucket).Put(metaBucket, boltfile.Seal(meta{Format: format + 1}))
			})
			return filepath.Join(dir, recordsFile)
		},
		"item": func(dir string) string {
			path := filepath.Join(dir, itemsDir, "new"+itemSuffix)
			header := boltfile.Seal(itemHeader{Format: format + 1})
			must(t, os.WriteFile(path, append([]byte{byte(len(header)), 0, 0, 0}, header...), 0o600))
			return path
		},
	} {
		dir := t.TempDir()
		must(t, open(t, dir, roomy).Close())
		path := upgrade(dir)
		if _, err := Open(dir, roomy, shape); err == nil || !strings.Contains(err.Error(), "upgrade Patchwork") {
			t.Errorf("%s: got %v", name, err)
		}
		_, err := os.Stat(path)
		must(t, err)
	}
}
