// Package kit owns the folders that carry a manifest: the operator's, each
// node's and each sink's. [Init] writes them, and a [Folder]'s methods sign
// later versions. A daemon starts from [Open] and a sink from [OpenFolder], and
// [Protocol] makes the method that a manifest names.
//
// The package dials nothing and starts no process. A node's store belongs to
// the daemon, and what a sink has collected belongs to the sink.
package kit

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/topology"
)

// Kit is the folder that one device needs: its key, the manifest and its own
// slice of the data. It holds no path, so it works wherever it is copied.
//
// Its methods are safe for concurrent use.
type Kit struct {
	Dir  string
	Key  ed25519.PrivateKey
	Slot int
	// Manifest is the one that the kit held when it was opened.
	Manifest *manifest.Manifest

	data      data
	timetable func() []int64

	mu    sync.Mutex
	saved *manifest.Manifest // what the next Open will find
}

// Open reads a kit, and checks its key, its manifest and all its data.
func Open(dir string) (*Kit, error) {
	m, key, err := open(dir)
	if err != nil {
		return nil, err
	}
	m = withReserves(dir, m)
	slot, ok := m.SlotOfKey(public(key))
	switch {
	case m.Role(public(key)) >= manifest.Reader || isOperators(dir):
		return nil, fmt.Errorf("%s is an operator's or a sink's folder, not a node's kit: give one such as %s",
			dir, filepath.Join("DIR", nodesDir, FolderName(m.Nodes[0].Name)))
	case !ok:
		return nil, fmt.Errorf(`the key in %s was revoked or replaced, or is of another mesh: `+
			`get a new kit from "patchwork node add" or "patchwork node replace"`, dir)
	}
	kit := &Kit{Dir: dir, Key: key, Slot: slot, Manifest: m, saved: m, timetable: sync.OnceValue(m.Scene.Timetable)}
	kit.data = kitData(m, filepath.Join(dir, dataFile), slot)
	if m.Method.Traits().OwnRows {
		if err := checkPool(m.Pool, m.Method, m.Scene, m.Nodes[0].View); err != nil {
			return nil, err
		}
	}
	if err := kit.data.check(); err != nil {
		return nil, err
	}
	return kit, nil
}

// open reads the manifest and the key that every kind of folder has.
func open(dir string) (*manifest.Manifest, ed25519.PrivateKey, error) {
	m, err := readManifest(filepath.Join(dir, manifestFile), manifest.Parse)
	if err != nil {
		return nil, nil, err
	}
	key, err := readKey(filepath.Join(dir, keyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%s has no file named %s: copy the whole folder", dir, keyFile)
	}
	return m, key, err
}

// Training reads the training rows from disk, without their past, and returns them with the
// sample that the first stands for. A blind node gets targets, and readings of width 0.
func (k *Kit) Training() (first int64, r learner.Readings, targets []float32, err error) {
	targets, err = k.data.targets()
	if err != nil {
		return 0, r, nil, err
	}
	r, err = k.data.readings(0, k.data.header.Train)
	return k.data.header.First, r, targets, err
}

// TestRows reads count of the mesh's test rows with their past, the first of which is number from.
// In a mesh split by rows, those that other nodes hold are all zeros, and others has
// their places among the rows returned.
func (k *Kit) TestRows(from, count int) (r learner.Readings, others topology.Set, err error) {
	all := k.Manifest.Rows.Test
	if from < 0 || count < 0 || int64(count) > all-int64(from) {
		return r, nil, fmt.Errorf("cannot read %d test rows from row %d: there are %d in all", count, from, all)
	}
	if k.Manifest.Method.Traits().OwnRows {
		return k.data.siloTestRows(from, count)
	}
	first := int(k.data.header.Train) + from
	leading := min(k.Manifest.Scene.Lookback, first)
	r, err = k.data.readings(int64(first-leading), int64(leading+count))
	if err != nil {
		return r, nil, err
	}
	return k.Manifest.Scene.WithPast(r, k.timetable(), first-leading, leading), nil, nil
}

// writeKit makes a folder that holds a key and the manifest's text.
func writeKit(dir string, key ed25519.PrivateKey, text []byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return cmp.Or(writeKey(filepath.Join(dir, keyFile), key), writeFile(filepath.Join(dir, manifestFile), text))
}
