package kit

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"patchwork/manifest"
)

// A reserve is a file of zeros whose blocks are allocated while the disk has room.
// When mesh.toml cannot be replaced, the manifest is written over the reserve's
// start, which needs no new block. A revocation thus outlasts a restart on a full disk.
//
// There are two, written in turn, so that a power cut can tear only one.
var reserveFiles = []string{".mesh.reserve0", ".mesh.reserve1"}

// reserveSlack is the room in a reserve beyond twice the present text. It trades
// space on the card against how many changes a node can keep while its disk is
// full: 64 KiB is about two hundred revocations.
const reserveSlack = 64 << 10

// Install saves a manifest for the node's next start, merged with the one that
// the kit has. It does so even if the manifest retires this node, which then cannot
// start again. A daemon also calls it as it starts, to set the reserves aside.
func (k *Kit) Install(next *manifest.Manifest) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	next, err := k.saved.Merge(next)
	if err != nil {
		return err
	}
	text := next.Marshal()
	installErr := install(k.Dir, next)
	for _, name := range reserveFiles {
		path := filepath.Join(k.Dir, name)
		if installErr == nil {
			_ = growReserve(path, 2*len(text)+reserveSlack) // The next call tries again.
		} else if next.ID() != k.saved.ID() {
			if err := writeAt(path, append(text, 0), 0); err != nil {
				return errors.Join(installErr, err)
			}
		}
	}
	k.saved = next
	return nil
}

// growReserve appends zeros to a reserve until it has that size.
func growReserve(path string, size int) error {
	var has int
	if info, err := os.Stat(path); err == nil {
		has = int(info.Size())
	}
	if has >= size {
		return nil
	}
	return writeAt(path, make([]byte, size-has), int64(has))
}

// writeAt durably writes into a file in place, and creates the file if need be.
func writeAt(path string, content []byte, offset int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(content, offset)
	return errors.Join(err, file.Sync(), file.Close())
}

// withReserves merges into m the manifests in a kit's reserves. It passes over a
// reserve that is absent, unused, torn or left by another mesh.
func withReserves(dir string, m *manifest.Manifest) *manifest.Manifest {
	for _, name := range reserveFiles {
		content, _ := readFile(filepath.Join(dir, name), 2*manifest.MaxBytes+reserveSlack)
		text, _, _ := bytes.Cut(content, []byte{0})
		if reserved, err := m.ParseRelated(text); err == nil {
			m, _ = m.Merge(reserved) // They are of one mesh.
		}
	}
	return m
}
