package boltfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	bolt "go.etcd.io/bbolt"
)

// The layout of bbolt's pages, in the machine's byte order.
const (
	// A page starts with its number (8 bytes), kind (2), count of elements (2) and count of overflow pages (4).
	pageHeader = 16
	branchKind = 1
	// A branch's element is a key's place (4) and size (4), and a page's number (8).
	// A leaf's is flags, a place, a key's size and a value's (4 each).
	elementSize = 16
	bucketFlag  = 1
	// A bucket's value starts with its root page. If that is zero, the page follows this header.
	bucketHeader = 16
	// freelistAt is where a meta page names the list of free pages.
	freelistAt = pageHeader + 32
)

var errSize = fmt.Errorf("%w: a page claims more than there is", ErrDamaged)

// Check reports whether the sizes in a database's pages fit the file. bbolt trusts them,
// so one flipped bit could make a write take all memory. Check reads the start of
// every page in use, and no write may run beside it.
func Check(tx *bolt.Tx) error {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	w := walk{file: file, pageSize: int64(tx.DB().Info().PageSize)}
	w.claimed = make([]bool, tx.Size()/w.pageSize)
	freelist, err := read(file, int64(tx.ID()%2)*w.pageSize+freelistAt, 8)
	if err == nil {
		_, err = w.claim(binary.NativeEndian.Uint64(freelist))
	}
	if err != nil {
		return err
	}
	return w.tree(uint64(tx.Cursor().Bucket().Root()))
}

// walk visits every page that a file's root leads to.
type walk struct {
	file     io.ReaderAt
	pageSize int64
	claimed  []bool
}

func read(from io.ReaderAt, at, size int64) ([]byte, error) {
	data := make([]byte, size)
	n, err := from.ReadAt(data, at)
	switch {
	case n == len(data):
		return data, nil
	case errors.Is(err, io.EOF):
		return nil, errSize
	}
	return nil, err
}

// claim returns a page with its overflow pages. No page may be claimed twice.
func (w walk) claim(id uint64) (*io.SectionReader, error) {
	if id >= uint64(len(w.claimed)) {
		return nil, errSize
	}
	header, err := read(w.file, int64(id)*w.pageSize, pageHeader)
	if err != nil {
		return nil, err
	}
	pages := 1 + uint64(binary.NativeEndian.Uint32(header[12:]))
	for page := id; page < id+pages; page++ {
		if page >= uint64(len(w.claimed)) || w.claimed[page] {
			return nil, errSize
		}
		w.claimed[page] = true
	}
	return io.NewSectionReader(w.file, int64(id)*w.pageSize, int64(pages)*w.pageSize), nil
}

func (w walk) tree(root uint64) error {
	page, err := w.claim(root)
	if err != nil {
		return err
	}
	return w.elements(page)
}

func (w walk) elements(page *io.SectionReader) error {
	order := binary.NativeEndian
	header, err := read(page, 0, pageHeader)
	if err != nil {
		return err
	}
	table, err := read(page, pageHeader, elementSize*int64(order.Uint16(header[10:])))
	isBranch := order.Uint16(header[8:]) == branchKind
	for at := 0; err == nil && at < len(table); at += elementSize {
		field := func(i int) int64 { return int64(order.Uint32(table[at+4*i:])) }
		start := int64(pageHeader + at)
		end := start + field(1) + field(2) + field(3)
		if isBranch {
			end = start + field(0) + field(1)
		}
		switch {
		case end > page.Size():
			err = errSize
		case isBranch:
			err = w.tree(order.Uint64(table[at+8:]))
		case field(0)&bucketFlag != 0:
			err = w.bucket(io.NewSectionReader(page, start+field(1)+field(2), field(3)))
		}
	}
	return err
}

func (w walk) bucket(value *io.SectionReader) error {
	header, err := read(value, 0, bucketHeader)
	if err != nil {
		return err
	}
	if root := binary.NativeEndian.Uint64(header); root != 0 {
		return w.tree(root)
	}
	return w.elements(io.NewSectionReader(value, bucketHeader, value.Size()-bucketHeader))
}
