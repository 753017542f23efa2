package gossip

import (
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// repairTries is how often a node turns to a live neighbour that never announces
// a latent, each time after twice the wait.
const repairTries = 3

// Spread is one node's grow-only set of parcels for one span.
//
// A new parcel goes at once along its source's shortest-path tree, so on a sound
// mesh it reaches each node exactly once. When parcels stop coming the node
// announces what it has, and a little later pushes to each neighbour whatever
// that neighbour has not announced. Silence means that it lacks it, so latents
// also cross links that work in one direction only.
//
// A link that is steadily up or down gains nothing from a second copy, so it
// carries each parcel once, until a gap in somebody's messages shows otherwise.
type Spread struct {
	span     wire.Span
	routes   *Routes
	hopLimit int

	have    topology.Set
	parcels []wire.Parcel
	// fresh indexes the parcels that have not gone down their trees yet.
	fresh []int
	links []spreadLink
	// quiet counts the ticks since the last new parcel.
	quiet int
	// lossy is whether some link is known to have lost one message and carried another.
	lossy bool
	// level is the Level of the messages that wait for Flush.
	level topology.Set
}

type spreadLink struct {
	// known is what the neighbour has announced, and pushed what it has been sent.
	known, pushed topology.Set
	// guessed is whether known only assumes that a stored span once reached it.
	guessed bool
	// sent and heard count the messages each way.
	sent, heard int
	// untold is whether it needs to hear what this node has.
	untold bool
	tries  int
	// announce and repair are sends that wait for Flush.
	announce, repair bool
}

// NewSpread returns an empty set. A hopLimit of zero means none.
func NewSpread(span wire.Span, routes *Routes, hopLimit int) *Spread {
	return &Spread{span: span, routes: routes, hopLimit: hopLimit, links: make([]spreadLink, len(routes.neighbours))}
}

// Have returns the slots whose parcels are in the set.
func (s *Spread) Have() topology.Set { return s.have }

// Parcels returns the set, in order of arrival.
func (s *Spread) Parcels() []wire.Parcel { return s.parcels }

// Add puts a parcel in the set, in place of any that the slot has there.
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

func (s *Spread) index(slot int) int {
	for i := range s.parcels {
		if s.parcels[i].Slot == slot {
			return i
		}
	}
	return -1
}

// Restore fills the set with parcels that were spread before, and so are owed to nobody.
func (s *Spread) Restore(record wire.Record) {
	s.parcels, s.have = append(s.parcels, record.Parcels...), record.Slots()
	for i := range s.links {
		s.links[i].known, s.links[i].guessed = s.have.Clone(), true
	}
}

// Forget takes out parcels that have gone out of date.
func (s *Spread) Forget(outdated func(wire.Parcel) bool) {
	s.parcels = slices.DeleteFunc(s.parcels, outdated)
	s.have, s.fresh = wire.Record{Parcels: s.parcels}.Slots(), s.fresh[:0]
	for i := range s.links {
		link := &s.links[i]
		link.known, link.pushed = link.known.Intersect(s.have), link.pushed.Intersect(s.have)
	}
}

func (s *Spread) link(slot int) *spreadLink {
	if i, found := slices.BinarySearch(s.routes.neighbours, slot); found {
		return &s.links[i]
	}
	return nil
}

// Receive unites a neighbour's message with the set.
func (s *Spread) Receive(from int, m *wire.Latents) {
	for _, parcel := range m.Parcels {
		if !s.have.Has(parcel.Slot) || s.hopLimit > 0 && parcel.Hops < s.parcels[s.index(parcel.Slot)].Hops {
			s.Add(parcel)
		}
	}
	link := s.link(from)
	if link.heard == 0 {
		link.known, link.guessed = nil, false // Its own word replaces hearsay and guesses.
	}
	link.known.Merge(m.Have)
	link.untold = link.untold || len(m.Parcels) > 0
	for slot := range m.Level.All() {
		if other := s.link(slot); other != nil && other.heard == 0 {
			other.known.Merge(m.Have)
		}
	}
	if !s.lossy && (m.Lossy || m.Earlier > link.heard) {
		s.lossy = true
		for i := range s.links {
			s.links[i].untold, s.links[i].tries = true, 0
		}
	}
	link.heard = m.Earlier + 1
}

// Supply pushes a neighbour all that it says it lacks.
func (s *Spread) Supply(to int, has topology.Set) {
	link := s.link(to)
	*link = spreadLink{known: has.Clone(), sent: link.sent, heard: link.heard, repair: true}
	s.quiet = 0
}

// Step is the ticks of quiet after which the trees are taken to have
// delivered all that they will. Larger meshes have deeper trees.
func (s *Spread) Step() int { return 1 + len(s.routes.graph)/32 }

// Tick tells the set that one tick has passed.
func (s *Spread) Tick() {
	s.quiet++
	complete := s.have.Covers(s.routes.Island)
	for i := range s.links {
		if s.quiet == 2*s.Step() && s.unheard(i) {
			s.vouch()
			break
		}
	}
	for i := range s.links {
		link := &s.links[i]
		link.announce = link.untold && (complete || s.quiet >= s.Step())
		// What neighbours are known to lack goes first, and may make a push into silence needless.
		if s.quiet >= 3*s.Step()<<link.tries && s.owes(i) && (s.quiet >= 4*s.Step() || !s.unheard(i)) {
			link.repair, link.announce = true, true
			link.tries++
			if s.lossy {
				link.pushed = nil
			}
		}
	}
}

// unheard reports whether the i-th neighbour seems alive and has said nothing, and
// a common neighbour could speak for it.
func (s *Spread) unheard(i int) bool {
	r, slot := s.routes, s.routes.neighbours[i]
	return s.links[i].heard == 0 && r.works(r.self, slot) &&
		slices.ContainsFunc(r.graph[slot], func(common int) bool { return r.graph.Linked(r.self, common) })
}

// vouch has the node tell each neighbour which of their common neighbours need
// nothing, since where one link is silent others will be. That spares a dense graph
// a push of the whole set on each of them.
func (s *Spread) vouch() {
	for i, slot := range s.routes.neighbours {
		if !s.links[i].guessed && s.links[i].known.Covers(s.have) {
			s.level.Add(slot)
		}
	}
	for i, slot := range s.routes.neighbours {
		s.links[i].untold = s.links[i].untold || slices.ContainsFunc(s.routes.graph[slot], s.level.Has)
	}
}

// owes reports whether the i-th neighbour still has a repair coming. One that
// seems dead gets a single push, in case it can hear without being heard.
func (s *Spread) owes(i int) bool {
	link := &s.links[i]
	if link.known.Covers(s.have) || link.tries >= repairTries {
		return false
	}
	return link.tries == 0 || s.routes.works(s.routes.self, s.routes.neighbours[i])
}

// Idle reports whether the set will send nothing more unless something arrives.
func (s *Spread) Idle() bool {
	for i, link := range s.links {
		if link.untold || link.repair || s.owes(i) {
			return false
		}
	}
	return len(s.fresh) == 0
}

// Flush sends what is due.
func (s *Spread) Flush(send func(to int, m *wire.Latents)) {
	var have topology.Set
	parcels := make([]wire.Parcel, 0, 16) // spares each message the garbage of a growing slice
	for i, to := range s.routes.neighbours {
		link := &s.links[i]
		if len(s.fresh) > 0 {
			link.untold, link.tries = true, 0
		}
		parcels = parcels[:0]
		if link.repair {
			parcels = slices.Grow(parcels, len(s.parcels))
			for _, parcel := range s.parcels {
				parcels = s.pack(parcels, parcel, link)
			}
		} else {
			for _, at := range s.fresh {
				if s.routes.Feed(i).Has(s.parcels[at].Slot) {
					parcels = s.pack(parcels, s.parcels[at], link)
				}
			}
		}
		if len(parcels) > 0 || link.announce {
			if have == nil {
				have = s.have.Clone()
			}
			send(to, &wire.Latents{Span: s.span, Have: have, Parcels: append([]wire.Parcel(nil), parcels...), Earlier: link.sent, Lossy: s.lossy, Level: s.level})
			link.untold = false
			link.sent++
		}
		link.announce, link.repair = false, false
	}
	s.fresh, s.level = s.fresh[:0], nil
}

func (s *Spread) pack(parcels []wire.Parcel, parcel wire.Parcel, link *spreadLink) []wire.Parcel {
	if link.known.Has(parcel.Slot) || link.pushed.Has(parcel.Slot) || s.hopLimit > 0 && parcel.Hops >= s.hopLimit {
		return parcels
	}
	parcel.Hops++
	link.pushed.Add(parcel.Slot)
	return append(parcels, parcel)
}

// Parcel returns the parcel of a slot that the set has.
func (s *Spread) Parcel(slot int) wire.Parcel { return s.parcels[s.index(slot)] }

// Quiet returns the ticks since the last new parcel.
func (s *Spread) Quiet() int { return s.quiet }

// Touch starts the count of quiet ticks afresh.
func (s *Spread) Touch() { s.quiet = 0 }

// Fresh reports whether parcels have been added since the last Flush.
func (s *Spread) Fresh() bool { return len(s.fresh) > 0 }

// Reroute replaces the routes.
func (s *Spread) Reroute(routes *Routes) { s.routes = routes }

// Unconfirmed returns the neighbours that are not known to have the whole set.
func (s *Spread) Unconfirmed() (slots topology.Set) {
	for i, link := range s.links {
		if !link.known.Covers(s.have) {
			slots.Add(s.routes.neighbours[i])
		}
	}
	return slots
}
