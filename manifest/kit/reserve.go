package kit

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"patchwork/manifest"
)

// A reserve is a file that holds the manifest's text followed by zeros, so that it
// has blocks to spare. Each new manifest is written over its start, which needs no
// free space. A revocation thus outlasts a restart on a full disk, and also the
// unpacking of an old kit over this one.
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
	// Either kind of file is enough for the next start.
	reserveErr := writeReserves(k.Dir, next.Marshal())
	installErr := install(k.Dir, next)
	if reserveErr != nil && installErr != nil && next.ID() != k.saved.ID() {
		return errors.Join(installErr, reserveErr)
	}
	k.saved = next
	return nil
}

// writeReserves puts a manifest's text in each reserve, and enlarges them if the disk has room.
func writeReserves(dir string, text []byte) error {
	size := 2*len(text) + reserveSlack
	for _, name := range reserveFiles {
		path := filepath.Join(dir, name)
		held, has := readReserve(path)
		if has < size {
			_ = writeAt(path, make([]byte, size-has), int64(has)) // The next call tries again.
		}
		if bytes.Equal(held, text) {
			continue
		}
		if err := writeAt(path, append(text, 0), 0); err != nil {
			return err
		}
	}
	return nil
}

// readReserve returns a reserve's text and its whole size. An unreadable reserve is empty.
func readReserve(path string) (text []byte, size int) {
	content, _ := readFile(path, 2*manifest.MaxBytes+reserveSlack)
	text, _, _ = bytes.Cut(content, []byte{0})
	return text, len(content)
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
// reserve that is absent, torn or left by another mesh.
func withReserves(dir string, m *manifest.Manifest) *manifest.Manifest {
	for _, name := range reserveFiles {
		text, _ := readReserve(filepath.Join(dir, name))
		if len(text) == 0 || bytes.Equal(text, m.Marshal()) {
			continue
		}
		if reserved, err := m.ParseRelated(text); err == nil {
			m, _ = m.Merge(reserved) // They are of one mesh.
		}
	}
	return m
}
