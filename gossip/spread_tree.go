package gossip

import (
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// A live sample's parcels are a few bytes each, so what it costs is the number of packets. Along a spanning tree it
// needs only one packet in each direction of each link. A node sends its bundle on a link once it has the parcels of
// all the nodes on its own side, so bundles gather toward the centre and then flow back out.

// NewBundled returns an empty set for one live sample. Its bundles wait for the awaited nodes, for as long as their
// parcels should need to cross the island.
func NewBundled(span wire.Span, routes *Routes, awaited topology.Set, hop, crossing Ticks) *Spread {
	s := NewSpread(span, routes, 0)
	s.Pace(hop)
	// The first tick may come at any moment, so it takes two steps to be sure of one.
	s.stage, s.awaited, s.wait = bundling, awaited, 2*s.step+int(crossing)*3/2
	return s
}

// Bundling reports whether the set still holds parcels back, so that they can leave in one bundle.
func (s *Spread) Bundling() bool { return s.stage == bundling }

// InTime reports whether a parcel that comes now is within the time that bundles wait. It can be true after the bundles
// have left, since they would have waited had they expected the parcel.
func (s *Spread) InTime() bool { return s.stage != flooding && s.wait > 0 }

// Flooding reports whether the set uses every link, and not just the spanning tree.
func (s *Spread) Flooding() bool { return s.stage == flooding }

// ReceiveBundle unites a neighbour's bundle with the set.
func (s *Spread) ReceiveBundle(from int, parcels []wire.Parcel) {
	link := s.link(from)
	for _, parcel := range parcels {
		if !s.have.Has(parcel.Slot) {
			s.Add(parcel)
		}
		link.known.Add(parcel.Slot)
	}
}

func (s *Spread) tickBundles() {
	s.wait--
	if s.wait <= 0 && s.stage == bundling {
		s.Flood()
	}
}

// FlushBundles sends the bundles that are ready. It does nothing while the set is flooding.
func (s *Spread) FlushBundles(send func(to int, parcels []wire.Parcel)) {
	if s.stage == flooding {
		return
	}
	tree := s.routes.Tree()
	var missing topology.Set
	if s.stage == bundling {
		missing = s.awaited.Intersect(s.routes.Island).Minus(s.have)
	}
	for to := range tree.Neighbours.All() {
		if !tree.beyond[to].Covers(missing) {
			continue
		}
		var bundle []wire.Parcel
		link := s.link(to)
		for _, parcel := range s.parcels {
			bundle = s.pack(bundle, parcel, link)
		}
		if len(bundle) > 0 {
			send(to, bundle)
		}
	}
	s.fresh = s.fresh[:0]
	if missing.Len() == 0 {
		s.stage = forwarding
	}
}

// Flood gives up on the spanning tree. The node announces what it has on every link, and repairs follow from there.
// Bundles were never acknowledged, so what they carried may be sent again.
func (s *Spread) Flood() {
	if s.stage == flooding {
		return
	}
	s.stage, s.quiet = flooding, s.step-1
	for i := range s.links {
		link := &s.links[i]
		link.pushed, link.uninformed = nil, !link.assumed
	}
}
