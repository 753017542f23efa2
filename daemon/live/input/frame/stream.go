// Package frame reads camera frames within a fixed amount of memory. It cuts PNG and
// JPEG images from a stream, and decodes each only if its header shows that it fits.
//
// It decodes with package dataset, so a live frame gives the pixels that the same
// file would. It opens nothing, and knows nothing of where a stream comes from.
package frame

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxBytes caps one encoded frame. A 12-megapixel JPEG takes about half of it.
const MaxBytes = 8 << 20

const (
	pngStart  = "\x89PNG\r\n\x1a\n"
	jpegStart = "\xff\xd8\xff"
)

// ErrJunk is the fault of a stretch of a stream that is no frame. The stream may go on.
var ErrJunk = fmt.Errorf("the stream has something other than a whole PNG or JPEG frame of at most %d MB", MaxBytes>>20)

// Starts reports whether data starts as a PNG or JPEG image does.
func Starts(data []byte) bool {
	return bytes.HasPrefix(data, []byte(jpegStart)) || bytes.HasPrefix(data, []byte(pngStart))
}

// A Scanner cuts frames from a stream of them. The decoders cannot do that, because
// they read ahead.
type Scanner struct {
	r *bufio.Reader
	// data is the frame so far, and failed says that it is cut short or too long.
	data   bytes.Buffer
	failed bool
}

// NewScanner returns a scanner that reads from r.
func NewScanner(r io.Reader) *Scanner { return &Scanner{r: bufio.NewReaderSize(r, 64<<10)} }

// Next returns the next frame, which is valid until the call after. It returns a
// frame as soon as its last byte has come.
func (s *Scanner) Next() ([]byte, error) {
	start, err := s.skipToFrame()
	if err != nil {
		return nil, err
	}
	s.data.Reset()
	s.failed = false
	if start == jpegStart {
		s.readJPEG()
	} else {
		s.readPNG()
	}
	if s.failed {
		return nil, ErrJunk
	}
	return s.data.Bytes(), nil
}

// skipToFrame discards what precedes a frame, and returns the frame's first bytes.
// Space is no junk, and neither is the boundary of a multipart stream with the
// headers after it.
func (s *Scanner) skipToFrame() (start string, err error) {
	const boundary = "--"
	var skipped []byte // the first bytes that are not space
	for {
		next, err := s.r.Peek(len(jpegStart))
		found := string(next) == jpegStart || string(next) == pngStart[:len(jpegStart)]
		if found || err != nil {
			if len(skipped) > 0 && !strings.HasPrefix(string(skipped), boundary) {
				return "", ErrJunk
			}
			return string(next), err
		}
		if len(skipped) < len(boundary) {
			skipped = append(skipped, bytes.TrimSpace(next[:1])...)
		}
		_, _ = s.r.Discard(1) // it has been peeked at
	}
}

// take adds count bytes to the frame, and returns the last few of them. After a
// failure those are zeros.
func (s *Scanner) take(count int64, last int) []byte {
	s.failed = s.failed || count < 0 || count > MaxBytes-int64(s.data.Len())
	if !s.failed {
		_, err := io.CopyN(&s.data, s.r, count)
		s.failed = err != nil
	}
	if s.failed {
		return make([]byte, last)
	}
	return s.data.Bytes()[s.data.Len()-last:]
}

// readPNG walks chunks, each of which is a length, a type, data and a checksum.
func (s *Scanner) readPNG() {
	s.take(int64(len(pngStart)), 0)
	for last := false; !last && !s.failed; {
		header := s.take(8, 8)
		last = string(header[4:]) == "IEND"
		s.take(int64(binary.BigEndian.Uint32(header))+4, 0)
	}
}

// readJPEG walks markers. It skips each segment by its length, since a thumbnail
// within one has an end marker of its own.
func (s *Scanner) readJPEG() {
	for !s.failed {
		run, err := s.r.ReadSlice(markerPrefix)
		s.data.Write(run)
		s.failed = s.data.Len() > MaxBytes || (err != nil && !errors.Is(err, bufio.ErrBufferFull))
		if err != nil {
			continue
		}
		marker := s.take(1, 1)[0]
		for marker == markerPrefix {
			marker = s.take(1, 1)[0]
		}
		if marker == markerEnd {
			return
		}
		if hasSegment(marker) {
			s.take(int64(binary.BigEndian.Uint16(s.take(2, 2)))-2, 0)
		}
	}
}
