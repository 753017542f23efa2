package live

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"patchwork/daemon/live/journal"
	"patchwork/internal/disk"
	"patchwork/internal/readings"
	"patchwork/manifest"
	"patchwork/manifest/kit"
)

const (
	// journalFile is the journal's name in the store's folder.
	journalFile = "readings.db"
	// snapshotTries is how often a journal is copied before a daemon that keeps writing to it counts as too busy.
	snapshotTries = 5
)

// Snapshot returns all the readings that a kit's node has recorded in storeDir, in order. It works beside a running
// daemon, because it reads a copy of the journal. It makes that copy in scratchDir, and removes it.
func Snapshot(k *kit.Kit, storeDir, scratchDir string) ([]int64, readings.Readings, error) {
	m := k.Manifest
	if m.Live == nil {
		return nil, readings.Readings{}, manifest.ErrNotLive
	}
	scratch, err := os.MkdirTemp(scratchDir, "journal")
	if err != nil {
		return nil, readings.Readings{}, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	path := filepath.Join(scratch, journalFile)
	if err := copyAtRest(filepath.Join(storeDir, journalFile), path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, readings.Readings{}, err
	}
	j := journal.Open(path, m.Scene.Blank(m.Nodes[k.Slot].View))
	samples, rows, err := j.Read(func(int64) bool { return true }, 0, m.Live.WindowMS)
	return samples, rows, cmp.Or(err, j.Trouble(), j.Close())
}

// copyAtRest copies a file, and does so again if it was written to meanwhile.
func copyAtRest(from, to string) error {
	for range snapshotTries {
		file, err := os.Open(from)
		if err != nil {
			return err
		}
		before, beforeErr := file.Stat()
		err = disk.Write(to, file)
		after, afterErr := file.Stat()
		err = cmp.Or(err, beforeErr, afterErr, file.Close())
		if err != nil || after.ModTime().Equal(before.ModTime()) {
			return err
		}
	}
	return errors.New("the daemon keeps writing to its readings: stop it for a moment, and try again")
}
