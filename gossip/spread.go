package gossip

import (
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// Spread is one node's grow-only set of parcels for one span, and its part in bringing that set to every node.
//
// A spread is in one of three stages. One from [NewSpread] is always flooding. One from [NewBundled] starts in the
// cheaper stages, which use only the island's spanning tree and send no acknowledgements (spread_tree.go):
//
//	bundling    --every awaited parcel has come-->                    forwarding
//	bundling    --the wait has run out, or a neighbour is flooding--> flooding
//	forwarding  --a neighbour is flooding-->                          flooding
//
// Flooding uses every link and repairs what is lost (spread_flood.go).
type Spread struct {
	span     wire.Span
	stage    stage
	routes   *Routes
	hopLimit int
	// step is the ticks in which a message crosses a link and is acted on. Every wait is a multiple of it.
	step int

	have    topology.Set
	parcels []wire.Parcel
	// fresh indexes the parcels that have come since the last Flush.
	fresh []int
	// links has one entry for each neighbour, in the order of routes.neighbours.
	links []spreadLink
	// quiet counts the ticks since the last new parcel.
	quiet int

	// awaited are the nodes whose parcels a bundle waits for, and wait is how many more ticks it may wait for them.
	awaited topology.Set
	wait    int

	// lossy is whether some link is known to have lost one message and carried another.
	lossy bool
	// level has the neighbours that are known to hold the whole set. The next Flush sends it as [wire.Latents.Level].
	level topology.Set
}

type stage int

const (
	flooding stage = iota
	bundling
	forwarding
)

// spreadLink is what a spread knows of one neighbour.
type spreadLink struct {
	// known are the parcels that the neighbour has, and pushed those that it has been sent.
	known, pushed topology.Set
	// assumed is whether known rests only on the assumption that stored parcels once reached the neighbour.
	assumed bool
	// sent and heard count the messages in each direction while flooding.
	sent, heard int
	// uninformed is whether the neighbour has yet to be told what this node now has.
	uninformed bool
	// repairs counts the repairs sent on the link since the set last grew.
	repairs int
	// due is what the next Flush sends besides fresh parcels.
	due dueSend
}

type dueSend int

const (
	nothingDue      dueSend = iota
	announcementDue         // the set's slots
	repairDue               // the set's slots, and every parcel that the neighbour is not known to have
)

// NewSpread returns an empty set that floods. A hopLimit of zero means none.
func NewSpread(span wire.Span, routes *Routes, hopLimit int) *Spread {
	s := &Spread{span: span, routes: routes, hopLimit: hopLimit, links: make([]spreadLink, len(routes.neighbours))}
	s.Pace(0)
	return s
}

// Pace sets the spread's waits for links that a message takes hop ticks to cross. Larger meshes have deeper trees and
// busier nodes, so their waits are longer on any link.
func (s *Spread) Pace(hop Ticks) { s.step = 1 + len(s.routes.graph)/32 + int(hop)*3/2 }

// Reroute has the spread go on over other routes.
func (s *Spread) Reroute(routes *Routes) {
	if routes == s.routes {
		return
	}
	links := make([]spreadLink, len(routes.neighbours))
	for i, slot := range routes.neighbours {
		if link := s.link(slot); link != nil {
			links[i] = *link
		}
	}
	s.routes, s.links = routes, links
}

// Have returns the slots whose parcels are in the set.
func (s *Spread) Have() topology.Set { return s.have }

// Parcels returns the set, in order of arrival.
func (s *Spread) Parcels() []wire.Parcel { return s.parcels }

// Parcel returns the parcel of a slot that is in the set.
func (s *Spread) Parcel(slot int) wire.Parcel { return s.parcels[s.index(slot)] }

func (s *Spread) index(slot int) int {
	return slices.IndexFunc(s.parcels, func(p wire.Parcel) bool { return p.Slot == slot })
}

func (s *Spread) link(slot int) *spreadLink {
	i, found := slices.BinarySearch(s.routes.neighbours, slot)
	if !found {
		return nil
	}
	return &s.links[i]
}

// Add puts a parcel in the set, in place of any that its slot has there. The next Flush passes it on.
func (s *Spread) Add(parcel wire.Parcel) {
	at := len(s.parcels)
	if s.have.Has(parcel.Slot) {
		at = s.index(parcel.Slot)
		s.parcels[at] = parcel
		for i := range s.links {
			s.links[i].known.Remove(parcel.Slot)
			s.links[i].pushed.Remove(parcel.Slot)
		}
	} else {
		s.have.Add(parcel.Slot)
		s.parcels = append(s.parcels, parcel)
	}
	s.fresh = append(s.fresh, at)
	s.quiet, s.level = 0, nil
}

// Restore adds parcels that were spread before. A neighbour is sent them only if it says that it lacks them.
func (s *Spread) Restore(parcels []wire.Parcel) {
	for _, parcel := range parcels {
		if !s.have.Has(parcel.Slot) {
			s.have.Add(parcel.Slot)
			s.parcels = append(s.parcels, parcel)
		}
	}
	for i := range s.links {
		s.links[i].known, s.links[i].assumed = s.have.Clone(), true
	}
	if s.stage == bundling {
		s.stage = forwarding
	}
}

// Forget takes out the parcels that have gone out of date.
func (s *Spread) Forget(outdated func(wire.Parcel) bool) {
	s.parcels = slices.DeleteFunc(s.parcels, outdated)
	s.have, s.fresh = wire.Record{Parcels: s.parcels}.Slots(), s.fresh[:0]
	for i := range s.links {
		link := &s.links[i]
		link.known, link.pushed = link.known.Intersect(s.have), link.pushed.Intersect(s.have)
	}
}

// Tick tells the set that one tick has passed.
func (s *Spread) Tick() {
	s.quiet++
	s.tickBundles()
	if s.stage == flooding {
		s.tickRepairs()
	}
}

// QuietSteps returns for how many whole steps no parcel has come. After four, the repairs have brought all they will.
func (s *Spread) QuietSteps() int { return max(0, s.quiet-1) / s.step }

// Touch starts the count of quiet ticks afresh.
func (s *Spread) Touch() { s.quiet = 0 }

// Idle reports whether the set will send nothing more unless something arrives.
func (s *Spread) Idle() bool {
	if s.stage == bundling || len(s.fresh) > 0 {
		return false
	}
	if s.stage == forwarding {
		return true
	}
	for i, link := range s.links {
		if link.uninformed || link.due == repairDue || s.owes(i) {
			return false
		}
	}
	return true
}
