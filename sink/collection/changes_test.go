package collection

import (
	"math"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func TestOldChangesAreForgottenAndALateReaderMissesNothing(t *testing.T) {
	const changes = 2 * maxChanges
	c := &Collection{path: filepath.Join(t.TempDir(), File)}
	err := c.update(func(tx *bolt.Tx) error {
		for i := range int64(changes) {
			if err := addChange(tx, change{Rerun: sampleRange{From: i, To: i + 1}}); err != nil {
				return err
			}
		}
		for revision, want := range map[uint64]sampleRange{
			maxChanges - 1: {To: math.MaxInt64},
			maxChanges:     {From: maxChanges, To: changes},
		} {
			ranges, err := changedSince(tx, revision, false)
			if got := join(ranges); err != nil || len(got) != 1 || got[0] != want {
				t.Errorf("after revision %d, %v has changed (%v), want %v", revision, got, err, want)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
