// Package topology says who neighbours whom, where the nodes stand, and which
// of them a fault model takes down. Nodes are known here only by slot.
//
// It opens no socket or file, reads no clock and uses no global randomness:
// every result is a function of its arguments.
package topology

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// MaxNodes is the most slots that a mesh may have.
const MaxNodes = 1024

// Point is a position in the field. The unit is one grid spacing.
type Point struct {
	X float64 `toml:"x"`
	Y float64 `toml:"y"`
}

// Distance returns how far apart p and q are.
func (p Point) Distance(q Point) float64 { return math.Hypot(p.X-q.X, p.Y-q.Y) }

// Bounds returns the corners of the smallest upright rectangle that holds
// the points.
func Bounds(points []Point) (low, high Point) {
	for i, p := range points {
		if i == 0 {
			low, high = p, p
		}
		low = Point{min(low.X, p.X), min(low.Y, p.Y)}
		high = Point{max(high.X, p.X), max(high.Y, p.Y)}
	}
	return low, high
}

// Nearest returns every slot in order of its distance from p; the lower slot
// wins a tie.
func Nearest(positions []Point, p Point) []int {
	slots, distances := make([]int, len(positions)), make([]float64, len(positions))
	for slot, at := range positions {
		slots[slot], distances[slot] = slot, p.Distance(at)
	}
	slices.SortStableFunc(slots, func(a, b int) int { return cmp.Compare(distances[a], distances[b]) })
	return slots
}

// Graph lists each slot's neighbours in ascending order. It is symmetric, and
// no slot neighbours itself.
type Graph [][]int

// Edge joins two slots, in both directions.
type Edge [2]int

// FromEdges returns the graph with the given edges, which may repeat and may
// name their ends in either order. The graph need not be connected.
func FromEdges(nodes int, edges []Edge) (Graph, error) {
	if err := checkNodes(nodes); err != nil {
		return nil, err
	}
	for _, e := range edges {
		if min(e[0], e[1]) < 0 || max(e[0], e[1]) >= nodes {
			return nil, fmt.Errorf("edge %d-%d names a node that does not exist: nodes are numbered 0 to %d",
				e[0], e[1], nodes-1)
		}
		if e[0] == e[1] {
			return nil, fmt.Errorf("edge %d-%d joins a node to itself: remove it", e[0], e[1])
		}
	}
	g := make(Graph, nodes)
	for _, e := range edges {
		g[e[0]] = append(g[e[0]], e[1])
		g[e[1]] = append(g[e[1]], e[0])
	}
	for slot := range g {
		slices.Sort(g[slot])
		g[slot] = slices.Compact(g[slot])
	}
	return g, nil
}

func checkNodes(nodes int) error {
	if nodes < 1 || nodes > MaxNodes {
		return fmt.Errorf("a mesh cannot have %d nodes: use 1 to %d", nodes, MaxNodes)
	}
	return nil
}

// Linked reports whether a and b are neighbours.
func (g Graph) Linked(a, b int) bool {
	if a < 0 || a >= len(g) {
		return false
	}
	_, found := slices.BinarySearch(g[a], b)
	return found
}

// Edges returns every edge once, lower slot first, in ascending order.
func (g Graph) Edges() []Edge {
	var edges []Edge
	for a, neighbours := range g {
		for _, b := range neighbours {
			if a < b {
				edges = append(edges, Edge{a, b})
			}
		}
	}
	return edges
}

// Islands splits the nodes that are alive into the groups that can reach one another
// without passing through a dead node. The groups are ordered by their lowest slot.
func (g Graph) Islands(alive Set) []Set {
	var islands []Set
	unseen := alive.Clone()
	for first := range g {
		if !unseen.Has(first) {
			continue
		}
		unseen.Remove(first)
		found := []int{first}
		for i := 0; i < len(found); i++ {
			for _, next := range g[found[i]] {
				if unseen.Has(next) {
					unseen.Remove(next)
					found = append(found, next)
				}
			}
		}
		islands = append(islands, SetOf(found...))
	}
	return islands
}
