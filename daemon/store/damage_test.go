package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"testing"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

// damages are what a card can do to a file. They change it in place, as a card does.
var damages = map[string]func(data []byte) []byte{
	"cut short": func(data []byte) []byte { return data[:min(len(data)/2, 2*os.Getpagesize()+100)] },
	"zeroed":    func(data []byte) []byte { return make([]byte, len(data)) },
	"noise": func(data []byte) []byte {
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		return data
	},
	"erased after its start": func(data []byte) []byte {
		start := 2 * os.Getpagesize()
		return append(data[:start], bytes.Repeat([]byte{0xff}, len(data)-start)...)
	},
	"one value changed": func(data []byte) []byte {
		data = bytes.ReplaceAll(data, []byte{9, 9, 9, 9}, []byte{9, 9, 9, 8})
		return bytes.ReplaceAll(data, []byte{9, 10, 11, 12}, []byte{9, 10, 11, 11})
	},
}

func spoil(t testing.TB, path string, damage func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, damage(data), 0o600))
}

// eachDamage runs a test for each damage, done to a closed store and to an open one.
func eachDamage(t *testing.T, test func(t *testing.T, s *Store, damage func(path string) *Store)) {
	for name, damage := range damages {
		for _, running := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, running %t", name, running), func(t *testing.T) {
				dir := t.TempDir()
				s := open(t, dir, roomy)
				test(t, s, func(path string) *Store {
					if running {
						spoil(t, path, damage)
						return s
					}
					must(t, s.Close())
					spoil(t, path, damage)
					return open(t, dir, roomy)
				})
			})
		}
	}
}

// readAll reads records 0..count in every way. Each must be right or absent.
func readAll(t testing.TB, s *Store, count int) (found int) {
	t.Helper()
	for i := range count {
		if got, ok := s.Record(record(i).Span); ok && !reflect.DeepEqual(got, record(i, 0)) {
			t.Fatalf("record %d reads back as %v, %+v", i, got.Span, got.Answers)
		} else if ok {
			found++
		}
	}
	s.Holdings(0, math.MaxInt64, count)
	if index, err := s.List(wire.List{Lines: wire.MaxPage}); err == nil {
		for _, line := range index.Lines {
			_, _ = s.Fetch([]wire.Pick{{Write: line.Write}})
		}
	}
	return found
}

// expectMended checks that a store has told of its loss, and works again.
func expectMended(t *testing.T, s *Store) {
	t.Helper()
	if s.Trouble() == nil || !s.Lost() || s.Lost() {
		t.Fatalf("the store did not tell of its loss, once: %v", s.Trouble())
	}
	write(t, s, 100, 101)
	expectRecord(t, s, record(100, 0))
	must(t, os.Remove(recordsPath(s)+boltfile.DamagedSuffix))
	must(t, s.Flush())
	must(t, s.Trouble())
}

func TestDamagedRecordsAreSetAside(t *testing.T) {
	eachDamage(t, func(t *testing.T, s *Store, damage func(string) *Store) {
		var cursor wire.Cursor
		write(t, s, 0, 50)
		visit(t, s, &cursor, allPages)
		s = damage(recordsPath(s))
		readAll(t, s, 50)
		expectMended(t, s)
		if listed, _ := visit(t, s, &cursor, allPages); !slices.Equal(listed, []int{100}) {
			t.Errorf("an old cursor lists %v of the new file", listed)
		}
	})
}

func TestADamagedItemIsNeverServedAndCanBeKeptAgain(t *testing.T) {
	eachDamage(t, func(t *testing.T, s *Store, damage func(string) *Store) {
		keep(t, s, wire.KindOrder, 1, 10)
		entry, body := keep(t, s, wire.KindTable, 2, 3*block)
		s = damage(s.files[1].path)
		if _, err := s.Read(entry.Body, block, block); err == nil || !slices.Equal(versions(s), []uint64{1}) {
			t.Fatalf("reading gave %v, and the store lists %v", err, versions(s))
		}
		must(t, errors.Join(s.Keep(entry, body), s.FlushItems()))
		if got, err := s.Read(entry.Body, 0, entry.Size); err != nil || !bytes.Equal(got, body) {
			t.Errorf("kept again, it reads as %d bytes and %v", len(got), err)
		}
	})
}

func TestDamagedKeysAreNoticed(t *testing.T) {
	for name, change := range map[string]func(*bolt.Tx) error{
		"a span points at another's record": func(tx *bolt.Tx) error {
			return tx.Bucket(spansBucket).Put(boltfile.SpanKey(record(0).Span), boltfile.Key(2))
		},
		"a line is under another key": func(tx *bolt.Tx) error {
			return tx.Bucket(linesBucket).Put(boltfile.Key(9), bytes.Clone(tx.Bucket(linesBucket).Get(boltfile.Key(1))))
		},
		"the meta row is gone": func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Delete(metaBucket) },
		"a bucket is gone":     func(tx *bolt.Tx) error { return tx.DeleteBucket(linesBucket) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir, roomy)
			write(t, s, 0, 3)
			must(t, s.Close())
			tamper(t, dir, change)
			s = open(t, dir, roomy)
			readAll(t, s, 3)
			expectMended(t, s)
		})
	}
}

// A card fails by whole sectors. Whichever is lost, the store must not crash or
// misread, and must take new records.
func TestAnyPageMayBeLost(t *testing.T) {
	s := open(t, t.TempDir(), roomy)
	write(t, s, 0, 20)
	sound, err := os.ReadFile(recordsPath(s))
	must(t, err)
	size := os.Getpagesize()
	for start := 0; start < min(len(sound), 20*size); start += size {
		for _, damage := range []string{"zeroed", "noise"} {
			dir, data := t.TempDir(), bytes.Clone(sound)
			copy(data[start:], damages[damage](data[start:start+size]))
			must(t, os.WriteFile(filepath.Join(dir, recordsFile), data, 0o600))
			s := open(t, dir, roomy)
			readAll(t, s, 20)
			s.Put(record(20, 0))
			if s.Flush() != nil { // which may be what finds the damage
				must(t, s.Flush())
			}
			readAll(t, s, 21)
		}
	}
}

// Each flip makes a size absurd: the further pages in a header, then the first element's key and value.
func TestAFlippedBitInASizeStopsNoWrite(t *testing.T) {
	s := open(t, t.TempDir(), roomy)
	write(t, s, 0, 20)
	sound, err := os.ReadFile(recordsPath(s))
	must(t, err)
	size, caught := os.Getpagesize(), 0
	for start := 2 * size; start < 20*size; start += size {
		for _, at := range []int{15, 23, 27, 31} {
			dir, data := t.TempDir(), bytes.Clone(sound[:min(len(sound), 100*size)])
			data[start+at] ^= 0x40
			must(t, os.WriteFile(filepath.Join(dir, recordsFile), data, 0o600))
			s := open(t, dir, roomy)
			s.Put(record(20, 0))
			if s.Flush() != nil { // which may be what finds the damage
				must(t, s.Flush())
			}
			expectRecord(t, s, record(20, 0))
			if s.Lost() {
				caught++
			}
			must(t, s.Close())
		}
	}
	if caught == 0 || caught == 18*4 {
		t.Errorf("%d flips were taken for damage, but only some hit a size in use", caught)
	}
}

func FuzzItem(f *testing.F) {
	s := open(f, f.TempDir(), roomy)
	keep(f, s, wire.KindHead, 1, 20)
	sound, err := os.ReadFile(s.files[0].path)
	must(f, err)
	f.Add(sound)
	f.Fuzz(func(t *testing.T, data []byte) {
		header, start, err := parseItem(data)
		if err == nil && header.Format == format && wire.HashOf(data[start:]) != header.Entry.Body {
			t.Error("took a body that does not match its hash")
		}
	})
}

// FuzzRequest serves whatever decodes as a sink's request.
func FuzzRequest(f *testing.F) {
	s := open(f, f.TempDir(), roomy)
	write(f, s, 0, 20)
	entry, _ := keep(f, s, wire.KindHead, 1, 20)
	cursor := wire.Cursor{Seen: []wire.Range{{First: 2, Last: 4}, {First: 9, Last: 12}}}
	f.Add(wire.Marshal(wire.Request{List: &wire.List{Lines: 3, Cursor: cursor}}))
	f.Add(wire.Marshal(wire.Request{Fetch: []wire.Pick{{Write: 3, Parcels: []byte{1}, Answers: true, To: 2}}}))
	f.Add(wire.Marshal(wire.Request{Read: &wire.Want{Body: entry.Body, Offset: 1, Size: 5}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		request, _ := wire.Unmarshal[wire.Request](data)
		if request.List != nil {
			index, err := s.List(wire.List{})
			must(t, err)
			request.List.Cursor.Store, request.List.Cursor.Epoch = index.Store, index.Epoch
			_, err = s.List(*request.List)
			must(t, err)
		}
		if request.Read != nil {
			_, _ = s.Read(request.Read.Body, request.Read.Offset, request.Read.Size)
		}
		_, _ = s.Fetch(request.Fetch)
		if s.Lost() {
			t.Fatalf("a request passed for damage: %v", s.Trouble())
		}
	})
}

const writerDir = "PATCHWORK_TEST_STORE"

// TestWriter is the process that the next test kills. It prints each number whose record and item are durable.
func TestWriter(t *testing.T) {
	dir := os.Getenv(writerDir)
	if dir == "" {
		t.Skip("runs only as a child")
	}
	s := open(t, dir, roomy)
	for i := len(s.Holdings(0, math.MaxInt64, 1<<20)); ; i++ {
		keep(t, s, wire.KindTable, uint64(i), 2*block)
		write(t, s, max(0, i-3), i+1)
		fmt.Println(i)
	}
}

func TestAKillLosesNothingAcknowledged(t *testing.T) {
	dir := t.TempDir()
	for life := range 12 {
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestWriter$")
		writer.Env = append(os.Environ(), writerDir+"="+dir)
		out, err := writer.StdoutPipe()
		must(t, err)
		must(t, writer.Start())
		last := -1
		for lines, seen := bufio.NewScanner(out), 0; lines.Scan(); seen++ {
			last, err = strconv.Atoi(lines.Text())
			must(t, err)
			if seen == life%4 {
				for range life * 300 { // so that the kills fall in different steps of a write
					_, _ = os.Stat(dir)
				}
				must(t, writer.Process.Kill())
			}
		}
		_ = writer.Wait()

		s := open(t, dir, roomy)
		found := readAll(t, s, last+1)
		if last < 0 || found != last+1 || s.Trouble() != nil || slices.Max(versions(s)) < uint64(last) {
			t.Fatalf("number %d was acknowledged; the store has %d records, items %v, and the trouble %v",
				last, found, versions(s), s.Trouble())
		}
		if files, _ := os.ReadDir(s.dir); len(files) != len(s.Entries()) {
			t.Errorf("half-written files remain: %v", files)
		}
		must(t, s.Close())
	}
}
