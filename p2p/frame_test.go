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
		if data, rest, ok := cutFrame(input); ok && len(data)+len(rest) >= len(input) {
			t.Errorf("%q cut as %q and %q", input, data, rest)
		}
		data, err := readFrame(bytes.NewReader(input), limit)
		if err != nil {
			return
		}
		if cut, _, ok := cutFrame(input); !ok || !bytes.Equal(cut, data) {
			t.Errorf("%q read as %q, but cut as %q", input, data, cut)
		}
		var written bytes.Buffer
		must(t, writeFrame(&written, data))
		again, err := readFrame(&written, limit)
		if err != nil || len(data) > limit || !bytes.Equal(again, data) || !bytes.Contains(input, data) {
			t.Errorf("%q read as %q, then as %q, %v", input, data, again, err)
		}
	})
}
