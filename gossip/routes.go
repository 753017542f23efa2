package gossip

import (
	"slices"

	"patchwork/topology"
)

// Routes is one node's view of the links that work. It never changes.
type Routes struct {
	// Island has the nodes that it can reach, and itself.
	Island topology.Set

	self       int
	graph      topology.Graph
	works      func(a, b int) bool
	neighbours []int

	// These cost many searches, so they are nil until latents flow.
	feeds []topology.Set
	tree  *Tree
}

// NewRoutes derives a node's routes from the links that it believes to work.
func NewRoutes(graph topology.Graph, self int, works func(a, b int) bool) *Routes {
	r := &Routes{self: self, graph: graph, works: works, neighbours: graph[self]}
	reached, _ := r.search(self)
	r.Island = topology.SetOf(reached...)
	return r
}

// FirstHop returns the neighbour that starts a shortest path to a node, or -1 if there is none.
func (r *Routes) FirstHop(to int) int { return r.firstHops(r.self)[to] }

// search goes breadth first from a node. It returns the nodes in the order reached, and by slot the node from which
// each was reached. That is -1 for a node that was not reached, and start for start itself.
func (r *Routes) search(start int) (reached, parents []int) {
	parents = slices.Repeat([]int{-1}, len(r.graph))
	parents[start] = start
	reached = append(make([]int, 0, len(parents)), start)
	for i := 0; i < len(reached) && len(reached) < len(parents); i++ {
		at := reached[i]
		for _, next := range r.graph[at] {
			if parents[next] < 0 && r.works(at, next) {
				parents[next] = at
				reached = append(reached, next)
			}
		}
	}
	return reached, parents
}

// firstHops returns the first step of a shortest path from start to each node, or -1 where there is none.
func (r *Routes) firstHops(start int) []int {
	reached, hops := r.search(start)
	for _, slot := range reached {
		if parent := hops[slot]; parent == start {
			hops[slot] = slot
		} else {
			hops[slot] = hops[parent]
		}
	}
	return hops
}

// feed returns the sources whose latents the i-th neighbour should get from this node: those to which this node is its
// first hop. Every node has one first hop to each source, so these sets form one shortest-path tree for each source.
func (r *Routes) feed(i int) topology.Set {
	if r.feeds == nil {
		r.feeds = make([]topology.Set, len(r.neighbours))
		for i, slot := range r.neighbours {
			for source, hop := range r.firstHops(slot) {
				if hop == r.self {
					r.feeds[i].Add(source)
				}
			}
		}
	}
	return r.feeds[i]
}

// Tree is one node's part in the island's spanning tree. The tree grows breadth first from the island's most central
// node, so nodes that have the same view derive the same tree.
type Tree struct {
	// Neighbours are this node's parent and children.
	Neighbours topology.Set
	// Height is the hops from the root to the farthest node.
	Height int
	// beyond has, for each of those neighbours, the nodes on its side of the link.
	beyond map[int]topology.Set
}

// Tree returns this node's part in the island's spanning tree.
func (r *Routes) Tree() *Tree {
	if r.tree != nil {
		return r.tree
	}
	tree := &Tree{Height: len(r.graph), beyond: map[int]topology.Set{}}
	var reached, parents []int
	for root := range r.Island.All() {
		order, from := r.search(root)
		height := 0
		for at := order[len(order)-1]; at != root; at = from[at] {
			height++
		}
		if height < tree.Height {
			tree.Height, reached, parents = height, order, from
		}
	}
	// A node lies beyond one of this node's children if it descends from that child, and otherwise beyond this node's
	// parent.
	via := slices.Repeat([]int{parents[r.self]}, len(parents))
	for _, slot := range reached {
		switch {
		case slot == r.self:
			continue
		case parents[slot] == r.self:
			via[slot] = slot
		default:
			via[slot] = via[parents[slot]]
		}
		side := tree.beyond[via[slot]]
		side.Add(slot)
		tree.beyond[via[slot]] = side
		tree.Neighbours.Add(via[slot])
	}
	r.tree = tree
	return tree
}
