package topology_test

import (
	"testing"

	"patchwork/topology"
)

func TestSplitMixGivesTheStandardSequence(t *testing.T) {
	for n, want := range []uint64{0xe220a8397b1dcdaf, 0x6e789e6aa1b965f4, 0x06c45d188009454f} {
		if got := topology.SplitMix(0, uint64(n)); got != want {
			t.Errorf("output %d is %#x, want %#x", n, got, want)
		}
	}
}
