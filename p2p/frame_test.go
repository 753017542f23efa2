package p2p

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// hugeSizes include those that are negative as a 32-bit int.
var hugeSizes = []uint64{MaxRequest + 1, 1 << 31, 1<<63 - 1}

func FuzzFrame(f *testing.F) {
	const limit = 300
	f.Add([]byte("\x05hello"))
	f.Add([]byte("\x05hell"))
	for _, size := range hugeSizes {
		f.Add(binary.AppendUvarint(nil, size))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		data, err := readFrame(bytes.NewReader(input), limit)
		if err != nil {
			return
		}
		var written bytes.Buffer
		must(t, writeFrame(&written, data))
		again, err := readFrame(&written, limit)
		if err != nil || len(data) > limit || !bytes.Equal(again, data) || !bytes.Contains(input, data) {
			t.Errorf("%q read as %q, then as %q, %v", input, data, again, err)
		}
	})
}

func TestGarbageFromANeighbourOnlyResetsTheLink(t *testing.T) {
	m := linkedMesh(t, complete(2))
	garbage := [][]byte{[]byte("\x03\xff\xff\xff")}
	for _, size := range hugeSizes {
		garbage = append(garbage, binary.AppendUvarint(nil, size))
	}
	for _, junk := range garbage {
		converse(t, m.hosts[0], m.hosts[1])
		_, err := m.hosts[0].sessionOf(1).stream.Write(junk)
		must(t, err)
		expect(t, m.hosts[0], down(1), up(1))
		expect(t, m.hosts[1], down(0), up(0))
	}
}
