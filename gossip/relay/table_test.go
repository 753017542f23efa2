package relay

import (
	"bytes"
	"slices"
	"testing"

	"patchwork/gossip/wire"
	"patchwork/learner"
)

func FuzzSamples(f *testing.F) {
	f.Add(wire.PackSamples([]int64{0, 1, 2, 7, 1_700_000_000_000, 1_700_000_001_000}))
	f.Add([]byte{1, 0xff, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, packed []byte) {
		const limit = 1000
		samples := slices.Collect(wire.UnpackSamples(packed, limit))
		again := slices.Collect(wire.UnpackSamples(wire.PackSamples(samples), limit))
		if !slices.Equal(again, samples) || !slices.IsSorted(samples) || len(samples) > limit {
			t.Errorf("%v came back as %v", samples, again)
		}
	})
}

func TestAColumnReadsInEitherFormat(t *testing.T) {
	const rows, width = 2000, 2
	latents := slices.Repeat([]byte{4, 12, 20, 28}, rows/2)
	var deflated column
	deflated.setLatents(slices.Clone(latents))
	if len(deflated.Deflated) > len(latents)/10 {
		t.Errorf("a resting sensor's %d bytes take %d", len(latents), len(deflated.Deflated))
	}
	samples := make([]int64, rows)
	for i := range samples {
		samples[i] = int64(2 * i)
	}
	// read asks for the first row, a sample that the table lacks, and the last row.
	read := func(c column) []byte {
		dst := learner.NewLatents(3, 1, width)
		table{Samples: wire.PackSamples(samples)}.fill(dst, 0, c, []int64{0, 1, samples[rows-1]})
		return dst.Data
	}
	want := []byte{4, 12, learner.Missing, learner.Missing, 20, 28}
	for _, stored := range [][]byte{wire.Marshal(deflated), wire.Marshal(map[int][]byte{2: latents})} {
		if c, err := wire.Unmarshal[column](stored); err != nil || !bytes.Equal(read(c), want) {
			t.Errorf("got %v and %v, want %v", read(c), err, want)
		}
	}
	deflated.Deflated = deflated.Deflated[:9]
	if got := read(deflated); got[2*width] != learner.Missing {
		t.Errorf("a column that is cut short gives %v", got)
	}
}
