package p2p

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A frame is a varint size and then that many bytes. libp2p's own reader,
// msgio, narrows the size to an int before checking it, so on a 32-bit machine
// a peer could make it panic. Every size is therefore checked here first.

// timedFrame is the size from which a frame's header travels in a packet of its
// own, so that the receiver can time the body. The packet costs 82 bytes.
const timedFrame = 1024

func appendFrame(to, data []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(data))), data...)
}

// cutFrame splits the first frame from those that follow it.
func cutFrame(frames []byte) (data, rest []byte, ok bool) {
	size, header := binary.Uvarint(frames)
	if header <= 0 || size > uint64(len(frames)-header) {
		return nil, nil, false
	}
	end := header + int(size)
	return frames[header:end:end], frames[end:], true
}

func writeFrame(w io.Writer, data []byte) error {
	if len(data) < timedFrame {
		_, err := w.Write(appendFrame(nil, data))
		return err
	}
	if _, err := w.Write(binary.AppendUvarint(nil, uint64(len(data)))); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}

func readFrame(r io.Reader, limit int) ([]byte, error) {
	size, err := readSize(r, limit)
	if err != nil {
		return nil, err
	}
	return readBody(r, size)
}

func readSize(r io.Reader, limit int) (int, error) {
	size, err := binary.ReadUvarint(&byteReader{r: r})
	if err != nil {
		return 0, err
	}
	if size > uint64(limit) {
		return 0, fmt.Errorf("frame of %d bytes is over the limit of %d", size, limit)
	}
	return int(size), nil
}

func readBody(r io.Reader, size int) ([]byte, error) {
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	return data, nil
}

// byteReader reads no further than it is asked to, unlike a bufio.Reader.
type byteReader struct {
	r    io.Reader
	last [1]byte
}

func (b *byteReader) ReadByte() (byte, error) {
	_, err := io.ReadFull(b.r, b.last[:])
	return b.last[0], err
}

func readByte(r io.Reader) (byte, error) { return (&byteReader{r: r}).ReadByte() }
