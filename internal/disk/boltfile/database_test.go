package boltfile

import (
	"errors"
	"math/bits"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func addBucket(tx *bolt.Tx) error {
	_, err := tx.CreateBucket([]byte("rows"))
	return err
}

func TestADamagedFileIsSetAsideUntilSomebodyRemovesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows.db")
	must(t, os.WriteFile(path, []byte(strings.Repeat("noise", 4000)), 0o600))
	d := NewDatabase(path, nil)
	defer func() { must(t, d.Close()) }()
	must(t, d.Update(addBucket))
	if !errors.Is(d.Damage(), ErrDamaged) || !d.Lost() || d.Lost() {
		t.Fatalf("the loss was not reported exactly once: %v", d.Damage())
	}

	if err := d.View(func(*bolt.Tx) error { panic("a bad page") }); !errors.Is(err, ErrDamaged) {
		t.Fatalf("a panic gave %v", err)
	}
	must(t, d.Update(addBucket)) // This succeeds only in an empty file.
	must(t, os.Remove(path+DamagedSuffix))
	d.Refresh()
	must(t, d.Damage())
}

func TestA32BitBuildNeverTakesALargeFileForDamaged(t *testing.T) {
	wordBits = 32
	defer func() { wordBits = bits.UintSize }()
	if Cap(4<<30) >= 1<<30 || Cap(256<<20) != 256<<20 {
		t.Errorf("caps of 4 GiB and 256 MiB became %d and %d", Cap(4<<30), Cap(256<<20))
	}

	path := filepath.Join(t.TempDir(), "rows.db")
	d := NewDatabase(path, nil)
	must(t, errors.Join(d.Update(addBucket), d.Close()))
	must(t, os.Truncate(path, 3<<30))
	err := d.View(func(*bolt.Tx) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "64-bit") || d.Lost() || d.Size() != 3<<30 {
		t.Errorf("got %v, with a file of %d bytes", err, d.Size())
	}
}
