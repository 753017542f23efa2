package relay

import (
	"math"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// pickCrew chooses up to size of the able nodes to train a head. The first, its anchor, is drawn by lot from the run's
// number, so that the work drains no battery in particular. The others are added one at a time, each as near to the
// crew as it can be, so that averages mix fast and a smaller crew is always the start of a larger one.
func pickCrew(graph topology.Graph, at []topology.Point, able topology.Set, run uint64, size int) []int {
	anchor, lowest := -1, uint64(math.MaxUint64)
	for slot := range able.All() {
		if lot := wire.Scramble(run, uint64(slot)); lot <= lowest {
			anchor, lowest = slot, lot
		}
	}
	if anchor < 0 {
		return nil
	}
	crew, left := []int{anchor}, able.Minus(topology.SetOf(anchor))
	for len(crew) < size {
		next, nearest := -1, math.Inf(1)
		for slot := range left.All() {
			distance, linked := 0.0, false
			for _, member := range crew {
				dx, dy := at[slot].X-at[member].X, at[slot].Y-at[member].Y
				// The conversions forbid fused rounding, which differs between CPUs.
				distance += float64(dx*dx) + float64(dy*dy)
				linked = linked || graph.Linked(slot, member)
			}
			if linked && distance < nearest {
				next, nearest = slot, distance
			}
		}
		if next < 0 {
			break
		}
		crew = append(crew, next)
		left.Remove(next)
	}
	return crew
}

// pickPartners returns the members of a sorted crew with which self averages. The choice is mutual.
func pickPartners(graph topology.Graph, crew []int, self int) topology.Set {
	partners := make([]topology.Set, len(graph))
	for gap := 1; gap < len(crew); gap++ {
		for i, a := range crew {
			b := crew[(i+gap)%len(crew)]
			if graph.Linked(a, b) && partners[a].Len() < maxPartners && partners[b].Len() < maxPartners {
				partners[a].Add(b)
				partners[b].Add(a)
			}
		}
	}
	return partners[self]
}
