package shapley

import (
	"math"
	"math/bits"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"

	"patchwork/topology"
)

// exact is the textbook sum over all coalitions of n players.
func exact(n int, worth func(topology.Set) float64) []float64 {
	values := make([]float64, n)
	for mask := range uint(1) << n {
		without := topology.Set{byte(mask), byte(mask >> 8)}
		for player := range n {
			if !without.Has(player) {
				gain := worth(without.Union(topology.SetOf(player))) - worth(without)
				values[player] += gain / float64(n*combin.Binomial(n-1, bits.OnesCount(mask)))
			}
		}
	}
	return values
}

// saturating is like accuracy: players overlap, and higher slots know more.
func saturating(coalition topology.Set) float64 {
	miss := 0.9
	for slot := range coalition.All() {
		miss *= 1 - 0.05*float64(slot)
	}
	return 1 - miss
}

func TestFewPlayersGetExactValues(t *testing.T) {
	calls := 0
	got := Values(topology.Full(5), 120, 1, func(s topology.Set) float64 { calls++; return saturating(s) })
	if want := exact(5, saturating); !floats.EqualApprox(got, want, 1e-12) || calls != 32 {
		t.Errorf("got %v from %d calls, want %v from 32", got, calls, want)
	}
}

func TestSamplingApproachesExactValues(t *testing.T) {
	got, want := Values(topology.Full(12), 1000, 1, saturating), exact(12, saturating)
	if miss := floats.Distance(got, want, math.Inf(1)); miss > 0.01 {
		t.Errorf("got %v, want %v", got, want)
	}
	if whole := saturating(topology.Full(12)) - saturating(nil); math.Abs(floats.Sum(got)-whole) > 1e-9 || got[0] != 0 {
		t.Errorf("%v should add up to %v, and give nothing to slot 0, which adds nothing", got, whole)
	}
}

func TestValuesGoBySlot(t *testing.T) {
	// Slot 9 has the only left glove, and slots 1 and 4 have right ones.
	pairs := func(s topology.Set) float64 {
		if s.Has(9) && s.Len() > 1 {
			return 6
		}
		return 0
	}
	got := Values(topology.SetOf(1, 4, 9), 6, 1, pairs)
	if want := []float64{1: 1, 4: 1, 9: 4}; !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := Values(nil, 6, 1, pairs); got != nil {
		t.Errorf("no players got %v", got)
	}
}
