package relay

import (
	"math"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// maxPartners caps the neighbours to which a crew member sends its weights.
const maxPartners = 4

// pickCrew chooses up to size of the able nodes to train a head. The crew is
// connected and compact, so that its averages mix fast, and starts from a node
// that the run draws by lot. Nodes with the same view of their island pick the
// same crew without a word.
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
				distance += float64(dx*dx) + float64(dy*dy) // the conversions forbid fused rounding, which differs between CPUs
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
	slices.Sort(crew)
	return crew
}

// pickPartners returns the crew members with which self averages. The choice is mutual.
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
