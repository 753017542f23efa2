//go:build netns

package store

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"patchwork/gossip/wire"
)

// smallDisk mounts a file system of 32 MiB. fill takes all its room, and free gives that back.
func smallDisk(t *testing.T) (dir string, fill, free func()) {
	dir = t.TempDir()
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32m"))
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	ballast := filepath.Join(dir, "ballast")
	fill = func() { _ = os.WriteFile(ballast, make([]byte, 32<<20), 0o600) }
	free = func() { must(t, os.Remove(ballast)) }
	return dir, fill, free
}

func expectAdvice(t *testing.T, err error) {
	t.Helper()
	text := fmt.Sprint(err)
	if !strings.Contains(text, "no space left") || !strings.Contains(text, "free some space") {
		t.Fatalf("got %v, want the cause and the fix", err)
	}
}

func TestAFullDiskLosesNothingAndTheStoreGoesOnWhenThereIsRoom(t *testing.T) {
	dir, fill, free := smallDisk(t)
	s := open(t, dir, roomy)
	write(t, s, 0, 10)
	keep(t, s, wire.KindTable, 1, block)
	fill()
	must(t, s.Close())

	s = open(t, dir, roomy)
	must(t, s.Keep(newItem(wire.KindTable, 2, 16*block))) // It waits in memory.
	expectAdvice(t, s.FlushItems())
	expectAdvice(t, s.Keep(newItem(wire.KindTable, 3, block)))
	for i := 10; i < 500; i++ {
		s.Put(record(i, 0))
	}
	expectAdvice(t, s.Flush())
	expectAdvice(t, s.Trouble())
	listed, _ := visit(t, s, &wire.Cursor{}, allPages)
	if len(listed) != 10 || !slices.Equal(versions(s), []uint64{1, 2}) {
		t.Errorf("the full store lists %d records and the items %v", len(listed), versions(s))
	}

	free()
	must(t, s.Flush())
	must(t, s.Trouble())
	if found := readAll(t, s, 500); found != 500 {
		t.Errorf("%d of 500 records are there", found)
	}
}

func TestALongFullDiskCostsBoundedMemoryAndTheSinkIsTold(t *testing.T) {
	dir, fill, free := smallDisk(t)
	s, cursor := open(t, dir, roomy), wire.Cursor{}
	write(t, s, 0, 10)
	visit(t, s, &cursor, allPages)
	fill()
	const total = 15_000
	for i := 10; i < total; i++ {
		s.Put(record(i, 0))
		if i == 500 {
			expectAdvice(t, s.Flush())
		}
	}
	if s.Pending() > maxPending {
		t.Errorf("%d bytes wait in memory", s.Pending())
	}
	free()
	must(t, s.Flush())
	if listed, gap := visit(t, s, &cursor, total); gap == nil || gap.Before != record(total-len(listed)).Span.First {
		t.Errorf("the sink got %d records and the gap %v", len(listed), gap)
	}
}

func TestDamageOnAFullDiskMendsWhenThereIsRoom(t *testing.T) {
	dir, fill, free := smallDisk(t)
	s := open(t, dir, roomy)
	write(t, s, 0, 50)
	spoil(t, recordsPath(s), damages["noise"])
	fill()
	readAll(t, s, 50)
	s.Put(record(0, 0))
	expectAdvice(t, s.Flush())
	free()
	expectMended(t, s)
	expectRecord(t, s, record(0, 0))
}
