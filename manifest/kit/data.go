package kit

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"slices"

	"patchwork/dataset"
	"patchwork/internal/disk"
	"patchwork/learner"
	"patchwork/manifest"
)

// A data file is a header, the targets, the training readings and the test
// readings, little-endian. That stream is cut into blocks, each followed by a
// checksum, so that a few rows can be read and trusted without the rest. A silo
// has only some of the mesh's test rows, and lists their numbers after the targets.
const (
	dataMagic  = "patchwork data\n\x00"
	dataFormat = 1
	// blockBytes is part of the format. It trades the bytes read for one row against the space for checksums.
	blockBytes = 16 << 10
	// maxDataBytes caps a kit's data file.
	maxDataBytes = 1 << 30
	// operatorSlot marks the operator's file, which holds labels alone.
	operatorSlot = -1
)

type dataHeader struct {
	Magic  [len(dataMagic)]byte
	Format uint32
	Slot   int32
	Mesh   [sha256.Size]byte
	View   [sha256.Size]byte
	// First is the sample that the first row stands for.
	First, Targets, Train, Test int64
}

// data describes a data file. Every size comes from the manifest and none from the
// file, so a damaged file cannot cause a large allocation.
type data struct {
	path   string
	header dataHeader
	blank  learner.Readings
	cell   int64  // the bytes in one value of a reading
	fix    string // what to do if the file is wrong
	// numbers is how many row numbers the file lists.
	numbers int64
}

// kitData describes a slot's data file: the training labels and what it sees.
func kitData(m *manifest.Manifest, path string, slot int) data {
	view := m.Nodes[slot].View.Original()
	d := describeData(m, path, slot, view, m.Rows.Train)
	d.fix = "copy the kit again, or make a new one with \"patchwork node replace\" and `data`"
	if view.Patch != nil {
		d.cell = 1
	}
	if m.Method.Traits().OwnRows {
		own := cmp.Or(m.Nodes[slot].Silo, &manifest.Silo{})
		d.header.Targets, d.header.Train, d.header.Test, d.numbers = own.Train, own.Train, own.Test, own.Test
	}
	return d
}

// labelData describes the operator's file of training and test labels.
func labelData(m *manifest.Manifest, path string) data {
	d := describeData(m, path, operatorSlot, dataset.View{}, m.Rows.Train+m.Rows.Test)
	d.fix = "restore it from a copy"
	return d
}

func describeData(m *manifest.Manifest, path string, slot int, view dataset.View, targets int64) data {
	return data{path: path, blank: m.Scene.Blank(view), cell: 4, header: dataHeader{
		Magic: [len(dataMagic)]byte([]byte(dataMagic)), Format: dataFormat,
		Slot: int32(slot), Mesh: sha256.Sum256([]byte(m.Mesh)), View: manifest.Digest(view),
		Targets: targets, Train: m.Rows.Train, Test: m.Rows.Test,
	}}
}

// empty reports whether there is nothing to keep, and so no file.
func (d data) empty() bool { return d.header.Train+d.header.Test == 0 }

// offset returns where a row's reading starts in the stream.
func (d data) offset(row int64) int64 {
	return int64(binary.Size(d.header)) + 4*(d.header.Targets+d.numbers) + row*int64(d.blank.Width)*d.cell
}

func (d data) streamBytes() int64 { return d.offset(d.header.Train + d.header.Test) }

func (d data) checkSize() error {
	if d.streamBytes() > maxDataBytes {
		return fmt.Errorf("%s would exceed %d MB: use fewer rows, or more nodes", d.path, maxDataBytes>>20)
	}
	return nil
}

// write saves the targets, the row numbers of a silo, and the training and then
// the test readings.
func (d data) write(targets []float32, numbers []int, parts ...iter.Seq[learner.Readings]) error {
	if err := d.checkSize(); err != nil || d.empty() {
		return err
	}
	head, _ := binary.Append(nil, binary.LittleEndian, d.header) // Fixed sizes cannot fail.
	head = appendFloats(head, targets)
	for _, number := range numbers {
		head = binary.LittleEndian.AppendUint32(head, uint32(number))
	}
	file, pipe := io.Pipe()
	defer func() { _ = file.Close() }()
	go func() {
		// These writes fail only once disk.Write has, which says why.
		stream := blockWriter{out: pipe}
		stream.write(head)
		for _, part := range parts {
			for r := range part {
				stream.write(appendFloats(r.Pixels, r.Values))
			}
		}
		stream.endBlock()
		_ = pipe.Close()
	}()
	return disk.Write(d.path, file)
}

// blockWriter cuts a stream into blocks, and puts a checksum after each.
type blockWriter struct {
	out   io.Writer
	block []byte
	index int64
}

func (w *blockWriter) write(stream []byte) {
	for len(stream) > 0 {
		room := min(len(stream), blockBytes-len(w.block))
		w.block = append(w.block, stream[:room]...)
		stream = stream[room:]
		if len(w.block) == blockBytes {
			w.endBlock()
		}
	}
}

func (w *blockWriter) endBlock() {
	if len(w.block) > 0 {
		w.block = binary.LittleEndian.AppendUint32(w.block, checksum(w.index, w.block))
		_, _ = w.out.Write(w.block)
		w.block, w.index = w.block[:0], w.index+1
	}
}

// check reads the whole file, a block at a time.
func (d data) check() error { return d.read(0, d.streamBytes(), func([]byte) {}) }

// copyTo copies the file, once it has checked it.
func (d data) copyTo(path string) error {
	if err := d.check(); err != nil {
		return err
	}
	file, err := os.Open(d.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return disk.Write(path, file)
}

func (d data) targets() ([]float32, error) {
	return d.floats(int64(binary.Size(d.header)), d.offset(0)-4*d.numbers)
}

// testNumbers returns which of the mesh's test rows a silo has, ascending.
func (d data) testNumbers() (numbers []int, err error) {
	err = d.read(d.offset(0)-4*d.numbers, d.offset(0), func(piece []byte) {
		for number := range slices.Chunk(piece, 4) {
			numbers = append(numbers, int(binary.LittleEndian.Uint32(number)))
		}
	})
	return numbers, err
}

// readings returns count rows from a row on, counting training rows first.
func (d data) readings(row, count int64) (r learner.Readings, err error) {
	r = d.blank
	from, to := d.offset(row), d.offset(row+count)
	if d.cell == 1 {
		r.Pixels = make([]uint8, 0, to-from)
		err = d.read(from, to, func(piece []byte) { r.Pixels = append(r.Pixels, piece...) })
	} else {
		r.Values, err = d.floats(from, to)
	}
	return r, err
}

// floats relies on the header and the blocks being whole multiples of four
// bytes, so that no value straddles two pieces.
func (d data) floats(from, to int64) ([]float32, error) {
	values := make([]float32, 0, (to-from)/4)
	err := d.read(from, to, func(piece []byte) {
		for value := range slices.Chunk(piece, 4) {
			values = append(values, math.Float32frombits(binary.LittleEndian.Uint32(value)))
		}
	})
	return values, err
}

// read passes a span of the stream to use, in verified pieces.
func (d data) read(from, to int64, use func(piece []byte)) error {
	if err := d.checkSize(); err != nil || d.empty() {
		return err
	}
	file, err := os.Open(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return d.wrong("is missing")
	}
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := d.checkHeader(file); err != nil {
		return err
	}
	buffer, end := make([]byte, blockBytes+crc32.Size), d.streamBytes()
	for from < to {
		index := from / blockBytes
		start := index * blockBytes
		size := min(blockBytes, end-start)
		if _, err := file.ReadAt(buffer[:size+crc32.Size], withChecksums(start)); err != nil {
			return err
		}
		if checksum(index, buffer[:size]) != binary.LittleEndian.Uint32(buffer[size:]) {
			return d.wrong("is damaged")
		}
		use(buffer[from-start : min(size, to-start)])
		from = start + size
	}
	return nil
}

func (d data) checkHeader(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var got dataHeader
	short := binary.Read(file, binary.LittleEndian, &got) != nil
	switch size := withChecksums(d.streamBytes()); {
	case short:
		return d.wrong("is truncated")
	case got.Magic != d.header.Magic:
		return d.wrong("is not a Patchwork data file")
	case got.Format != dataFormat:
		return d.wrong(fmt.Sprintf("has format %d, and this build reads %d", got.Format, dataFormat))
	case got.Mesh != d.header.Mesh:
		return d.wrong("belongs to another mesh")
	case got.Slot != d.header.Slot:
		return d.wrong("belongs to another node")
	case got != d.header:
		return d.wrong("does not hold the rows and the view that the manifest describes")
	case info.Size() < size:
		return d.wrong(fmt.Sprintf("is truncated, at %d of %d bytes", info.Size(), size))
	case info.Size() > size:
		return d.wrong("is damaged")
	}
	return nil
}

func (d data) wrong(how string) error { return fmt.Errorf("%s %s: %s", d.path, how, d.fix) }

// withChecksums returns the size on disk of the first bytes of a stream.
func withChecksums(bytes int64) int64 {
	return bytes + crc32.Size*((bytes+blockBytes-1)/blockBytes)
}

// checksum starts from the block's index, so that a misplaced block fails too.
func checksum(index int64, block []byte) uint32 {
	return crc32.Update(uint32(index), crc32.IEEETable, block)
}

func appendFloats(dst []byte, values []float32) []byte {
	dst, _ = binary.Append(dst, binary.LittleEndian, values) // Fixed sizes cannot fail.
	return dst
}
