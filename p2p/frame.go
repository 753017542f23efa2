package p2p

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A frame is a varint size and then that many bytes. libp2p's own reader,
// msgio, narrows the size to an int before checking it, so on a 32-bit machine
// a peer could make it panic. Every size is therefore checked here first.

func readFrame(r io.Reader, limit int) ([]byte, error) {
	size, err := readSize(r, limit)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	return data, nil
}

func writeFrame(w io.Writer, data []byte) error {
	if _, err := w.Write(binary.AppendUvarint(nil, uint64(len(data)))); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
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
