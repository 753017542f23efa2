package gossip

import "patchwork/topology"

// Routes is one node's view of the links that work.
type Routes struct {
	// Island has the nodes that it can reach, and itself.
	Island topology.Set

	self       int
	graph      topology.Graph
	works      func(a, b int) bool
	neighbours []int
	// feeds has, for each neighbour, the sources whose latents it should get from
	// this node: those to which this node is its first hop. Every node has one
	// first hop to each source, so these sets form one tree for each source.
	feeds []topology.Set
	// knotted is nil until unknotted has been asked.
	knotted *bool
}

// NewRoutes derives a node's routes from the links that it believes to work.
func NewRoutes(graph topology.Graph, self int, works func(a, b int) bool) *Routes {
	r := &Routes{self: self, graph: graph, works: works, neighbours: graph[self]}
	for slot, hop := range r.firstHops(self) {
		if hop >= 0 {
			r.Island.Add(slot)
		}
	}
	return r
}

// Feed returns the sources that the i-th neighbour gets from this node. The
// trees cost a search for each neighbour, so they wait until latents flow.
func (r *Routes) Feed(i int) topology.Set {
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

// firstHops returns the first step of a shortest path from start to each node,
// or -1 where there is none.
func (r *Routes) firstHops(start int) []int {
	hops := make([]int, len(r.graph))
	for slot := range hops {
		hops[slot] = -1
	}
	hops[start] = start
	queue := append(make([]int, 0, len(hops)), start)
	for i := 0; i < len(queue) && len(queue) < len(hops); i++ {
		at := queue[i]
		for _, next := range r.graph[at] {
			if hops[next] >= 0 || !r.works(at, next) {
				continue
			}
			if hops[next] = hops[at]; at == start {
				hops[next] = next
			}
			queue = append(queue, next)
		}
	}
	return hops
}

// maxBundlingNodes caps the meshes for which a node works out all the trees.
const maxBundlingNodes = 64

// Unknotted reports whether no link's bundle waits, by way of others, for itself.
// That holds on a whole grid and on a tree, and not on a ring.
func (r *Routes) Unknotted() bool {
	if r.knotted == nil {
		r.knotted = new(len(r.graph) > maxBundlingNodes || r.hasKnot())
	}
	return !*r.knotted
}

func (r *Routes) hasKnot() bool {
	hops := make([][]int, len(r.graph))
	for slot := range r.Island.All() {
		hops[slot] = r.firstHops(slot)
	}
	finished := map[[2]int]bool{} // false while the link is being followed
	var knotAt func(from, to int) bool
	knotAt = func(from, to int) bool {
		if done, met := finished[[2]int{from, to}]; met {
			return !done
		}
		finished[[2]int{from, to}] = false
		for source, hop := range hops[to] {
			if hop == from && source != from && knotAt(hops[from][source], from) {
				return true
			}
		}
		finished[[2]int{from, to}] = true
		return false
	}
	for to := range r.Island.All() {
		for _, from := range r.graph[to] {
			if r.Island.Has(from) && knotAt(from, to) {
				return true
			}
		}
	}
	return false
}

// Neighbours returns the node's neighbours in the manifest, by ascending slot.
func (r *Routes) Neighbours() []int { return r.neighbours }

// FirstHop returns the neighbour that starts a shortest path to a node, or -1 if there is none.
func (r *Routes) FirstHop(to int) int { return r.firstHops(r.self)[to] }
