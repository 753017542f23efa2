// Package boltfile makes bbolt safe on cards that rot. bbolt checks only its meta
// pages: it returns a damaged value as it is, and panics or faults on a damaged
// page. Here values carry a checksum, and all such damage becomes ErrDamaged.
package boltfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"patchwork/gossip/wire"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// ErrDamaged marks a file or value that does not read back as it was written.
var ErrDamaged = errors.New("damaged")

// lockPatience is how long Open waits for another process to close the file.
const lockPatience = time.Minute

// firstMap is how much of a file is mapped from the start. Each time that a write outgrows
// the map, which begins at 32 KiB and doubles, bbolt copies all that it has written so far.
const firstMap = 16 << 20

// Open opens or creates a database.
func Open(path string, readOnly bool) (db *bolt.DB, err error) {
	options := bolt.Options{ReadOnly: readOnly, Timeout: lockPatience, FreelistType: bolt.FreelistMapType}
	if runtime.GOOS != "windows" { // where the file would grow to the size of its map
		options.InitialMmapSize = firstMap
	}
	err = Guard(func() error {
		db, err = bolt.Open(path, 0o600, &options)
		return err
	})
	var system *fs.PathError
	var errno syscall.Errno
	switch {
	case err == nil:
		db.AllocSize = 128 << 10 // the default grows a file by 16 MiB, which would overshoot a small cap
	case errors.Is(err, ErrDamaged), errors.Is(err, bolterrors.ErrTimeout), errors.As(err, &system), errors.As(err, &errno):
	default: // the system did its part, so the fault is in the file
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return db, err
}

// Guard runs a function that touches a database's pages.
func Guard(touch func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	return touch()
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal encodes a value with its checksum.
func Seal[T any](value T) []byte {
	data := wire.Marshal(value)
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// Unseal is the inverse of Seal. The value shares no memory with data.
func Unseal[T any](data []byte) (value T, err error) {
	end := len(data) - crc32.Size
	if end < 0 || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return value, fmt.Errorf("%w: a checksum is wrong", ErrDamaged)
	}
	return wire.Unmarshal[T](data[:end])
}

// Get reads a sealed value, which is zero if the key is absent.
func Get[T any](bucket *bolt.Bucket, key []byte) (value T, err error) {
	if data := bucket.Get(key); data != nil {
		return Unseal[T](data)
	}
	return value, nil
}

// Key returns a key that sorts by its numbers, in order.
func Key(numbers ...uint64) []byte {
	key := make([]byte, 0, 8*len(numbers))
	for _, number := range numbers {
		key = binary.BigEndian.AppendUint64(key, number)
	}
	return key
}

// SpanKey sorts spans by their first sample.
func SpanKey(span wire.Span) []byte { return Key(uint64(span.First), uint64(span.Count), span.Take) }
