// Package shapley divides what a group of nodes achieves among its members. A
// node's Shapley value is what it adds on joining, averaged over the orders in
// which the group could have formed.
//
// The package knows nothing of what is being divided. It opens no socket or
// file, reads no clock and draws no global randomness.
package shapley

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"patchwork/topology"
)

// Values returns the players' Shapley values, by slot, up to the highest slot
// among them. They add up to worth(players) - worth(nil).
//
// It samples the given number of orders, rounded up to an even one. If the
// players have no more orders than that, it takes them all and is exact. worth
// is called once for each coalition that occurs, and may keep its argument.
func Values(players topology.Set, orders int, seed uint64, worth func(coalition topology.Set) float64) []float64 {
	slots := slices.Collect(players.All())
	if len(slots) == 0 {
		return nil
	}
	known := map[string]float64{"": worth(nil)}
	values := make([]float64, slots[len(slots)-1]+1)
	drawn := draw(len(slots), orders, seed)
	for _, order := range drawn {
		var coalition topology.Set
		before := known[""]
		for _, i := range order {
			coalition.Add(slots[i])
			after, found := known[string(coalition)]
			if !found {
				after = worth(coalition.Clone())
				known[string(coalition)] = after
			}
			values[slots[i]] += (after - before) / float64(len(drawn))
			before = after
		}
	}
	return values
}

// draw returns orders of n players. Each sampled order comes with its reverse:
// whoever joins early in one joins late in the other, which cancels much of the noise.
func draw(n, orders int, seed uint64) (drawn [][]int) {
	all := 1.0
	for i := range n {
		all *= float64(i + 1)
	}
	if all <= float64(orders) {
		return combin.Permutations(n, n)
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	for len(drawn) < max(orders, 1) {
		order := rng.Perm(n)
		reverse := slices.Clone(order)
		slices.Reverse(reverse)
		drawn = append(drawn, order, reverse)
	}
	return drawn
}
