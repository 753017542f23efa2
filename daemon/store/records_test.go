package store

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

// card is a store that can be imaged, and restored from an image.
type card struct {
	*Store
	t   *testing.T
	dir string
}

func newCard(t *testing.T) *card {
	dir := t.TempDir()
	return &card{Store: open(t, dir, roomy), t: t, dir: dir}
}

// image copies the records while the store is open, as a backup of a running device does.
func (c *card) image() []byte {
	data, err := os.ReadFile(recordsPath(c.Store))
	must(c.t, err)
	return data
}

func (c *card) restore(image []byte) {
	must(c.t, c.Close())
	must(c.t, os.WriteFile(recordsPath(c.Store), image, 0o600))
	c.Store = open(c.t, c.dir, roomy)
}

// expectListed checks that a visit lists the records of the given ranges, and no others.
func (c *card) expectListed(cursor *wire.Cursor, ranges ...[2]int) {
	c.t.Helper()
	var want []int
	for _, r := range ranges {
		for i := r[0]; i < r[1]; i++ {
			want = append(want, i)
		}
	}
	got, gap := visit(c.t, c.Store, cursor, allPages)
	slices.Sort(got)
	if !slices.Equal(got, want) || gap != nil {
		c.t.Fatalf("listed %v and the gap %v, want %v", got, gap, ranges)
	}
}

func TestACursorMissesNothingOfARestoredStore(t *testing.T) {
	c := newCard(t)
	var cursor wire.Cursor
	write(t, c.Store, 0, 10)
	image := c.image()
	write(t, c.Store, 10, 30)
	c.expectListed(&cursor, [2]int{0, 30})
	backup := cursor

	c.restore(image)
	write(t, c.Store, 100, 150)
	c.expectListed(&cursor, [2]int{100, 150})

	// The image does not know the cursor's epoch now, so all is listed again.
	c.restore(image)
	write(t, c.Store, 200, 250)
	c.expectListed(&cursor, [2]int{0, 10}, [2]int{200, 250})
	c.expectListed(&cursor)

	// A sink that is itself restored has a cursor from before both restores.
	c.expectListed(&backup, [2]int{200, 250})
}

func TestARestartCostsASinkNothing(t *testing.T) {
	c := newCard(t)
	var cursor wire.Cursor
	for run := range 4 {
		write(t, c.Store, run, run+1)
		c.restore(c.image())
		if run%2 == 1 {
			c.expectListed(&cursor, [2]int{run - 1, run + 1})
		}
	}
}

func TestEpochsAreEvictedWithTheirWrites(t *testing.T) {
	dir := t.TempDir()
	var cursor wire.Cursor
	for run := range 20 {
		s := open(t, dir, 10_000) // The cap has room for five records.
		write(t, s, run, run+1)
		if run == 0 {
			visit(t, s, &cursor, allPages)
		}
		must(t, s.Close())
	}
	s := open(t, dir, 10_000)
	if listed, gap := visit(t, s, &cursor, allPages); len(listed) != 5 || gap == nil {
		t.Errorf("a cursor of a forgotten epoch lists %v and the gap %v", listed, gap)
	}
	must(t, s.db.View(func(tx *bolt.Tx) error {
		if rows := tx.Bucket(epochsBucket).Stats().KeyN; rows > 8 {
			t.Errorf("%d epochs are kept for five records", rows)
		}
		return nil
	}))
}

func TestAStoreTakesNoRecordThatASinkWouldRefuse(t *testing.T) {
	s := open(t, t.TempDir(), roomy)
	negative, short, notANumber := record(-1, 0), record(1, 0), record(2, 0)
	short.Parcels[0].Data = []byte{1}
	notANumber.Answers.Outputs[3] = float32(math.NaN())
	for _, bad := range []wire.Record{negative, short, notANumber} {
		s.Put(bad)
	}
	write(t, s, 3, 4)
	if listed, _ := visit(t, s, &wire.Cursor{}, allPages); !slices.Equal(listed, []int{3, 2}) {
		t.Errorf("the store lists %v", listed)
	}
	expectRecord(t, s, wire.Record{Span: notANumber.Span, Parcels: notANumber.Parcels})
	if err := s.Trouble(); err == nil || !strings.Contains(err.Error(), "3 malformed") {
		t.Errorf("the trouble is %v", err)
	}
}

func TestAStalledCardStopsNoCallerOnTheLoopAndLosesNoLatent(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, roomy)
	s.Put(record(0, 0, 1))
	must(t, s.Close())

	// From here on, every access to the file hangs until the card recovers.
	recovered := make(chan struct{})
	s.db = boltfile.NewDatabase(filepath.Join(dir, recordsFile), func(*bolt.DB) error {
		<-recovered
		return nil
	})
	write := make(chan error)
	s.Put(record(1, 0))
	go func() { write <- s.Flush() }()
	if _, found := s.Record(record(0).Span); found {
		t.Fatal("a record was read from a stalled card")
	}
	s.Put(record(0, 2))
	if s.Size() == 0 || s.Pending() == 0 || s.Lost() || s.Trouble() == nil {
		t.Errorf("the stalled store has %d bytes, and the trouble %v", s.Size(), s.Trouble())
	}

	close(recovered)
	must(t, <-write)
	must(t, s.Close())
	want := record(0, 0, 1, 2)
	want.Answers = record(0, 0, 1).Answers
	expectRecord(t, open(t, dir, roomy), want)
}
