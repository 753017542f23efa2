// Package boltfile makes bbolt safe on cards that rot. bbolt checks only its meta
// pages: it returns a damaged value as it is, and panics or faults on a damaged
// page. Here values carry a checksum, and all such damage becomes ErrDamaged.
// The package does not know what the values mean.
package boltfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"math/bits"
	"os"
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

const (
	// lockTimeout is how long Open waits for another process to close the file. It
	// must outlast that process's slowest transaction.
	lockTimeout = time.Minute
	// firstMapBytes is how much of a file is mapped from the start. It costs address
	// space, and saves the copying that bbolt does each time a write outgrows the map.
	firstMapBytes = 16 << 20
	// GrowthBytes is how much a file grows at a time. bbolt's default of 16 MiB would
	// overshoot a small cap.
	GrowthBytes = 128 << 10
	// maxBytes32 is the largest cap on a 32-bit machine. bbolt maps the whole file, and
	// a file of over 1 GiB needs a map of 2 GiB, for which such a machine has no room.
	// The rest of the gibibyte is for the pages that one write needs.
	maxBytes32 = 896 << 20
)

// wordBits is a variable so that tests can stand in for a 32-bit machine.
var wordBits = bits.UintSize

// Cap returns a cap on a file's size, lowered to what this machine can map.
func Cap(limit int64) int64 {
	if wordBits == 32 {
		return min(limit, maxBytes32)
	}
	return limit
}

// Open opens or creates a bolt file. Its error matches [ErrDamaged] only if the fault
// is in the file's content.
func Open(path string, readOnly bool) (*bolt.DB, error) {
	info, err := os.Stat(path)
	if err == nil && wordBits == 32 && info.Size() > math.MaxInt32 {
		return nil, fmt.Errorf("%s is over 2 GiB, which a 32-bit build cannot open: use a 64-bit build", path)
	}
	options := bolt.Options{ReadOnly: readOnly, Timeout: lockTimeout, FreelistType: bolt.FreelistMapType}
	if runtime.GOOS != "windows" { // On Windows the file would grow to the size of its map.
		options.InitialMmapSize = firstMapBytes
	}
	var db *bolt.DB
	err = Guard(func() (err error) {
		db, err = bolt.Open(path, 0o600, &options)
		return err
	})
	if err == nil {
		db.AllocSize = GrowthBytes
		return db, nil
	}
	systemFailed := errors.As(err, new(*fs.PathError)) || errors.As(err, new(syscall.Errno))
	if systemFailed || errors.Is(err, ErrDamaged) || errors.Is(err, bolterrors.ErrTimeout) {
		return nil, err
	}
	return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
}

// Guard runs a function that touches a file's pages, and turns a panic or a memory
// fault into [ErrDamaged].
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
