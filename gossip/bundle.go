package gossip

import (
	"slices"

	"patchwork/gossip/wire"
)

// maxBundlingNodes caps the meshes for which a node works out all the trees.
const maxBundlingNodes = 64

// A live sample's parcels are a few bytes each, and what it costs is the count of
// messages. So until its first tick, a lone sample waits on each link for all
// that the trees will bring to that link, and crosses it in one message.

// bundles reports whether a batch's messages still wait for company.
func (b *batch) bundles() bool {
	return b.span.Count == 1 && b.age == 0 && b.fault == nil && b.hopLimit == 0 && b.routes.unknotted()
}

// bundle adds a message to the one that waits for a neighbour.
func (b *batch) bundle(to int, m *wire.Latents) {
	if b.waiting == nil {
		b.waiting = make([]*wire.Latents, len(b.links))
	}
	i := slices.Index(b.routes.neighbours, to)
	if earlier := b.waiting[i]; earlier != nil {
		m.Parcels = append(earlier.Parcels, m.Parcels...)
	}
	b.waiting[i] = m
}

// release sends the bundles that are whole, or may wait no longer.
func (b *batch) release(send func(to int, m *wire.Latents)) {
	for i, m := range b.waiting {
		if m != nil && (!b.bundles() || b.complete() || b.have.Covers(b.routes.feed(i))) {
			b.waiting[i], m.Have = nil, b.have.Clone()
			send(b.routes.neighbours[i], m)
		}
	}
}

// unknotted reports whether no link's bundle waits, by way of others, for itself.
// That holds on a whole grid and on a tree, and not on a ring.
func (r *Routes) unknotted() bool {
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
