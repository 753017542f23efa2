package gossip

import (
	"slices"
	"testing"
)

func FuzzSamples(f *testing.F) {
	f.Add(packSamples([]int64{0, 1, 2, 7, 1_700_000_000_000, 1_700_000_001_000}))
	f.Add([]byte{1, 0xff, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, packed []byte) {
		const limit = 1000
		samples, err := unpackSamples(packed, limit)
		if err != nil {
			return
		}
		again, err := unpackSamples(packSamples(samples), limit)
		if err != nil || !slices.Equal(again, samples) || !slices.IsSorted(samples) || len(samples) > limit {
			t.Errorf("%v came back as %v, %v", samples, again, err)
		}
	})
}
