package disk

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"patchwork/gossip/wire"
)

// maxPartials caps the items that a folder keeps, and so the space that abandoned
// transfers can take. Few items are ever in transit at once.
const maxPartials = 8

// ErrMismatch is for an item whose bytes do not match its hash.
var ErrMismatch = errors.New("it does not match its hash")

// Partials is a folder of items that are arriving in chunks, each in a file named by
// its hash. A transfer that is cut resumes from the file's size.
//
// Several processes may fill one file at once, since they all write the same bytes.
// Nothing is synced: the hash catches whatever a power cut spoils.
type Partials struct{ Dir string }

func (p Partials) path(item wire.Hash) string {
	return filepath.Join(p.Dir, hex.EncodeToString(item[:]))
}

// Size returns how many bytes of an item have arrived.
func (p Partials) Size(item wire.Hash) int {
	info, err := os.Stat(p.path(item))
	if err != nil {
		return 0
	}
	return int(info.Size())
}

// Add stores a chunk unless that would leave a hole, and returns the item's size after it.
func (p Partials) Add(item wire.Hash, offset int, data []byte) (int, error) {
	size := p.Size(item)
	if len(data) == 0 || offset < 0 || offset > size {
		return size, nil
	}
	if size == 0 {
		if err := p.makeRoom(); err != nil {
			return 0, err
		}
	}
	file, err := os.OpenFile(p.path(item), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return size, err
	}
	_, err = file.WriteAt(data, int64(offset))
	return max(size, offset+len(data)), errors.Join(err, file.Close())
}

// makeRoom makes the folder, and removes the items that have gone longest without a chunk.
func (p Partials) makeRoom() error {
	// The parent is not made, so that a kit which has been moved away stays away.
	if err := os.Mkdir(p.Dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	entries, err := os.ReadDir(p.Dir)
	if err != nil {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files[:max(0, len(files)+1-maxPartials)] {
		_ = os.Remove(filepath.Join(p.Dir, file.Name())) // Another process may have removed it.
	}
	return nil
}

// Read returns an item that has fully arrived. If its bytes do not match its hash, it
// removes them, so that the next transfer starts afresh.
func (p Partials) Read(item wire.Hash) ([]byte, error) {
	body, err := os.ReadFile(p.path(item))
	if err != nil {
		return nil, err
	}
	if wire.HashOf(body) != item {
		p.Remove(item)
		return nil, fmt.Errorf("item %s arrived damaged: %w", item, ErrMismatch)
	}
	return body, nil
}

// Remove forgets an item. A file that cannot be removed now goes when room is needed.
func (p Partials) Remove(item wire.Hash) { _ = os.Remove(p.path(item)) }
