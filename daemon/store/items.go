package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/internal/disk"
	"patchwork/internal/disk/boltfile"
)

const (
	itemsDir   = "items"
	itemSuffix = ".item"
	// maxItemHeader caps the size that an item's file may declare for its header.
	maxItemHeader = 64 << 10
	// block is how much of a body one checksum covers, so that a chunk can be checked alone.
	block = gossip.ChunkSize
)

// items are files, not rows of the database, so that their megabytes are never
// mapped into the daemon's memory. A file is the length of its header, the sealed
// header, and the body.
type items struct {
	dir    string
	mu     sync.RWMutex
	files  []item
	losses *atomic.Int64
}

type itemHeader struct {
	Format int         `cbor:"1,keyasint"`
	Entry  *wire.Entry `cbor:"2,keyasint"`
}

type item struct {
	entry *wire.Entry
	path  string
	// start is where the body begins.
	start int64
	// sums were taken when the body last matched its hash.
	sums []uint32
}

func checksums(body []byte) (sums []uint32) {
	for part := range slices.Chunk(body, block) {
		sums = append(sums, crc32.ChecksumIEEE(part))
	}
	return sums
}

func openItems(dir string, losses *atomic.Int64) (*items, error) {
	names, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &items{dir: dir, losses: losses}
	for _, name := range names {
		path := filepath.Join(dir, name.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the store: %w: remove that file, and the node fetches it again", err)
		}
		header, start, err := parseItem(data)
		switch {
		case err != nil || filepath.Ext(path) != itemSuffix: // damaged, or the remains of a write that was cut short
			if err := os.Remove(path); err != nil {
				return nil, err
			}
		case header.Format != format:
			return nil, laterFormat(path, header.Format)
		default:
			s.files = append(s.files, item{entry: header.Entry, path: path, start: int64(start), sums: checksums(data[start:])})
		}
	}
	return s, nil
}

func parseItem(data []byte) (header itemHeader, start int, err error) {
	if len(data) < 4 {
		return header, 0, boltfile.ErrDamaged
	}
	size := binary.LittleEndian.Uint32(data)
	if size > maxItemHeader || int(size) > len(data)-4 {
		return header, 0, boltfile.ErrDamaged
	}
	start = 4 + int(size)
	header, err = boltfile.Unseal[itemHeader](data[4:start])
	if err == nil && header.Format == format && (header.Entry == nil || header.Entry.Size != len(data)-start || wire.HashOf(data[start:]) != header.Entry.Body) {
		err = boltfile.ErrDamaged
	}
	return header, start, err
}

// Entries implements [gossip.Store].
func (s *items) Entries() []*wire.Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	entries := make([]*wire.Entry, len(s.files))
	for i, file := range s.files {
		entries[i] = file.entry
	}
	return entries
}

// keep writes the new file before it removes the ones that it supersedes, so a
// power cut leaves at least one. It spares those that are still needed.
func (s *items) keep(entry *wire.Entry, body []byte, needed func(wire.Hash) bool) error {
	if len(body) != entry.Size || wire.HashOf(body) != entry.Body {
		return gossip.ErrDamaged
	}
	header := boltfile.Seal(itemHeader{Format: format, Entry: entry})
	header = append(binary.LittleEndian.AppendUint32(nil, uint32(len(header))), header...)
	kept := item{entry: entry, start: int64(len(header)), sums: checksums(body)}
	kept.path = filepath.Join(s.dir, fmt.Sprintf("%d-%d-%x%s", entry.Kind, entry.Slot, entry.Body[:], itemSuffix))
	if err := disk.Write(kept.path, io.MultiReader(bytes.NewReader(header), bytes.NewReader(body))); err != nil {
		return fmt.Errorf("%w: free some space or mend the card, and the node catches up by itself", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	newest := true // the head just superseded may be answering a span at this moment
	for i, old := range slices.Backward(s.files) {
		if old.entry.Kind != entry.Kind || old.entry.Slot != entry.Slot {
			continue
		}
		spare := entry.Kind == wire.KindHead && newest || needed(old.entry.Body)
		newest = false
		if old.path == kept.path || !spare && os.Remove(old.path) == nil {
			s.files = slices.Delete(s.files, i, i+1)
		}
	}
	s.files = append(s.files, kept)
	return nil
}

// Read implements [gossip.Store]. It gives up an item that has rotted or vanished.
func (s *items) Read(body wire.Hash, offset, size int) ([]byte, error) {
	s.mu.RLock()
	i := slices.IndexFunc(s.files, func(file item) bool { return file.entry.Body == body })
	if i < 0 || offset < 0 || size < 0 || offset > s.files[i].entry.Size {
		s.mu.RUnlock()
		return nil, fmt.Errorf("the store has no item %s with a byte %d", body, offset)
	}
	file := s.files[i]
	data, err := file.read(offset, offset+min(size, file.entry.Size-offset))
	s.mu.RUnlock()
	if errors.Is(err, boltfile.ErrDamaged) || errors.Is(err, os.ErrNotExist) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.files = slices.DeleteFunc(s.files, func(other item) bool { return other.entry == file.entry })
		_ = os.Remove(file.path) // if it stays, the next start finds it damaged too
		s.losses.Add(1)
	}
	return data, err
}

// read returns bytes from..to of the body, and checks the blocks that they lie in.
func (f item) read(from, to int) ([]byte, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	first, end := from/block, (to+block-1)/block
	data := make([]byte, min(end*block, f.entry.Size)-first*block)
	if _, err := file.ReadAt(data, f.start+int64(first*block)); err != nil || !slices.Equal(checksums(data), f.sums[first:end]) {
		return nil, errors.Join(fmt.Errorf("%s is %w", f.path, boltfile.ErrDamaged), err)
	}
	return data[from-first*block : to-first*block], nil
}

func (s *items) size() (size int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, file := range s.files {
		size += file.start + int64(file.entry.Size)
	}
	return size
}
