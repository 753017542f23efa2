package relay

import (
	"slices"
	"testing"

	"patchwork/gossip/wire"
)

func FuzzSamples(f *testing.F) {
	f.Add(wire.PackSamples([]int64{0, 1, 2, 7, 1_700_000_000_000, 1_700_000_001_000}))
	f.Add([]byte{1, 0xff, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, packed []byte) {
		const limit = 1000
		samples, err := wire.UnpackSamples(packed, limit)
		if err != nil {
			return
		}
		again, err := wire.UnpackSamples(wire.PackSamples(samples), limit)
		if err != nil || !slices.Equal(again, samples) || !slices.IsSorted(samples) || len(samples) > limit {
			t.Errorf("%v came back as %v, %v", samples, again, err)
		}
	})
}

func TestAColumnReadsInEitherFormat(t *testing.T) {
	latents := slices.Repeat([]byte{3, 1, 4, 1}, 1000)
	var deflated column
	if deflated.setLatents(latents); len(deflated.Deflated) > len(latents)/10 {
		t.Errorf("a resting sensor's %d bytes take %d", len(latents), len(deflated.Deflated))
	}
	for _, stored := range [][]byte{wire.Marshal(deflated), wire.Marshal(map[int][]byte{2: latents})} {
		if c, err := wire.Unmarshal[column](stored); err != nil || !slices.Equal(c.latents(), latents) {
			t.Errorf("got %d bytes and %v", len(c.latents()), err)
		}
	}
	if deflated.Deflated = deflated.Deflated[:9]; deflated.latents() != nil {
		t.Error("a column cut short has latents")
	}
}
