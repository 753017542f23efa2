// Package unzip reads a whole file, gzipped or not, into about its own size of memory.
package unzip

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
)

// ErrTooLarge is for a file that is over the caller's limit, zipped or unzipped.
var ErrTooLarge = errors.New("too large")

// maxRatio is the most that deflate can shrink anything.
const maxRatio = 1032

// ReadAll goes by the contents, not by the name, to tell whether they are
// gzipped: browsers unpack downloads and keep the ".gz".
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	var size int64
	if file, ok := r.(fs.File); ok {
		info, err := file.Stat()
		if err != nil {
			return nil, err
		}
		size = info.Size()
		if size > limit {
			return nil, ErrTooLarge
		}
	}
	data, err := read(r, size, limit)
	if err != nil || !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	// A gzip file ends with its unzipped size, unless it is truncated.
	size = int64(binary.LittleEndian.Uint32(data[len(data)-4:]))
	return read(unzipped, min(size, maxRatio*int64(len(data)), limit), limit)
}

func read(r io.Reader, expected, limit int64) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(r, limit+1)); err != nil {
		return nil, err
	}
	if int64(buffer.Len()) > limit {
		return nil, ErrTooLarge
	}
	return buffer.Bytes(), nil
}
