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

	"patchwork/gossip/wire"
	"patchwork/internal/disk"
	"patchwork/internal/disk/boltfile"
)

const (
	itemsDir   = "items"
	itemSuffix = ".item"
	// maxItemHeader caps the size that an item's file may declare for its header.
	maxItemHeader = 64 << 10
	// block is how much of a body one checksum covers. A read checks the whole of each block that it touches, so
	// smaller blocks would waste less on small chunks, and take more memory for their checksums.
	block = 16 << 10
)

// itemFile is an item on the disk. Items are files, and not rows of the database, so that their megabytes are never
// mapped into the daemon's memory. A file has the length of its header, the sealed header, and the body.
type itemFile struct {
	entry *wire.Entry
	path  string
	// start is where the body begins.
	start int64
	// sums were taken when the body last matched its hash.
	sums []uint32
}

type itemHeader struct {
	Format int         `cbor:"1,keyasint"`
	Entry  *wire.Entry `cbor:"2,keyasint"`
}

func checksums(body []byte) (sums []uint32) {
	for part := range slices.Chunk(body, block) {
		sums = append(sums, crc32.ChecksumIEEE(part))
	}
	return sums
}

// openItemFile checks a whole file. The remains of a write that was cut short count as damaged.
func openItemFile(path string) (itemFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return itemFile{}, fmt.Errorf("cannot read the store: %w: remove that file, and the node fetches it again", err)
	}
	header, start, err := parseItem(data)
	switch {
	case err != nil || filepath.Ext(path) != itemSuffix:
		return itemFile{}, boltfile.ErrDamaged
	case header.Format != format:
		return itemFile{}, laterFormat(path, header.Format)
	}
	return itemFile{entry: header.Entry, path: path, start: int64(start), sums: checksums(data[start:])}, nil
}

// parseItem returns a file's header, and where its body starts. It checks the body only if it knows the format.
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
	if err != nil || header.Format != format {
		return header, start, err
	}
	body := data[start:]
	if header.Entry == nil || header.Entry.Size != len(body) || wire.HashOf(body) != header.Entry.Body {
		err = boltfile.ErrDamaged
	}
	return header, start, err
}

// writeItemFile returns once the file is durable.
func writeItemFile(dir string, entry *wire.Entry, body []byte) (itemFile, error) {
	sealed := boltfile.Seal(itemHeader{Format: format, Entry: entry})
	header := append(binary.LittleEndian.AppendUint32(nil, uint32(len(sealed))), sealed...)
	file := itemFile{entry: entry, start: int64(len(header)), sums: checksums(body)}
	file.path = filepath.Join(dir, fmt.Sprintf("%d-%d-%x%s", entry.Kind, entry.Slot, entry.Body[:], itemSuffix))
	return file, disk.Write(file.path, io.MultiReader(bytes.NewReader(header), bytes.NewReader(body)))
}

// read returns bytes from..to of the body, and checks the blocks that they lie in.
func (f itemFile) read(from, to int) ([]byte, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	first, end := from/block, (to+block-1)/block
	data := make([]byte, min(end*block, f.entry.Size)-first*block)
	_, err = file.ReadAt(data, f.start+int64(first*block))
	if err != nil || !slices.Equal(checksums(data), f.sums[first:end]) {
		return nil, errors.Join(fmt.Errorf("%s is %w", f.path, boltfile.ErrDamaged), err)
	}
	return data[from-first*block : to-first*block], nil
}
