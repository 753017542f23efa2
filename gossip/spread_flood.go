package gossip

import (
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// While a spread floods, a new parcel goes at once along its source's shortest-path tree. On a sound mesh it therefore
// reaches each node exactly once. The rest follows from how many steps have passed with no new parcel:
//
//	1  The node announces what it has.
//	2  If a neighbour has been silent, the node tells the others which neighbours have everything.
//	3  It pushes to each neighbour whatever that neighbour has not announced.
//	4  It does the same for silent neighbours, so latents also cross links that work in one direction only.
//
// A link that is steadily up or down gains nothing from a second copy. So a link carries each parcel once, unless a gap
// in somebody's messages shows that links come and go.
const (
	announceSteps  = 1
	levelSteps     = 2
	repairSteps    = 3
	blindPushSteps = 4
	// maxRepairs is how often a node turns to a live neighbour that never announces a parcel, each time after twice
	// the wait. More would get through worse links, and waste more on dead ones.
	maxRepairs = 3
)

// Receive unites a flooding neighbour's message with the set.
func (s *Spread) Receive(from int, m *wire.Latents) {
	s.Flood()
	for _, parcel := range m.Parcels {
		if !s.have.Has(parcel.Slot) || (s.hopLimit > 0 && parcel.Hops < s.Parcel(parcel.Slot).Hops) {
			s.Add(parcel)
		}
	}
	link := s.link(from)
	if link.heard == 0 {
		// The neighbour's first message overrides what this node had inferred about its set.
		link.known, link.assumed = nil, false
	}
	link.known.Merge(m.Have)
	link.uninformed = link.uninformed || len(m.Parcels) > 0
	for slot := range m.Level.All() {
		if other := s.link(slot); other != nil && other.heard == 0 {
			other.known.Merge(m.Have)
		}
	}
	if !s.lossy && (m.Lossy || m.Earlier > link.heard) {
		s.lossy = true
		for i := range s.links {
			s.links[i].uninformed, s.links[i].repairs = true, 0
		}
	}
	link.heard = m.Earlier + 1
}

// Resend has the set offered again to a neighbour that may have missed all that was sent to it.
func (s *Spread) Resend(to int) {
	link := s.link(to)
	if link == nil || s.stage != flooding {
		return
	}
	*link = spreadLink{known: link.known, sent: link.sent, heard: link.heard, uninformed: true}
	if link.heard == 0 {
		link.known = nil
	}
	s.quiet = min(s.quiet, announceSteps*s.step)
}

// Unconfirmed returns the neighbours that a flooding set has not heard announce all of it.
func (s *Spread) Unconfirmed() (slots topology.Set) {
	for i, link := range s.links {
		if s.stage == flooding && !link.known.Covers(s.have) {
			slots.Add(s.routes.neighbours[i])
		}
	}
	return slots
}

// tickRepairs decides what the next Flush sends on each link.
func (s *Spread) tickRepairs() {
	if s.quiet == levelSteps*s.step {
		s.shareLevel()
	}
	mayAnnounce := s.quiet >= announceSteps*s.step || s.have.Covers(s.routes.Island)
	for i := range s.links {
		link := &s.links[i]
		// A silent neighbour is served last, since a common neighbour may yet report that it needs nothing.
		mayRepair := s.quiet >= repairSteps*s.step<<link.repairs && s.owes(i) &&
			(s.quiet >= blindPushSteps*s.step || !s.silent(i))
		switch {
		case mayRepair:
			link.due = repairDue
			link.repairs++
			if s.lossy {
				link.pushed = nil
			}
		case link.uninformed && mayAnnounce:
			link.due = max(link.due, announcementDue)
		}
	}
}

// silent reports whether the i-th neighbour counts as alive, has sent nothing, and shares a neighbour with this node.
func (s *Spread) silent(i int) bool {
	r, slot := s.routes, s.routes.neighbours[i]
	return s.links[i].heard == 0 && r.works(r.self, slot) &&
		slices.ContainsFunc(r.graph[slot], func(common int) bool { return r.graph.Linked(r.self, common) })
}

// shareLevel acts if some neighbour is silent, because then other links will be silent too. It tells each neighbour
// which of their common neighbours have the whole set. That spares a dense graph a blind push on each such link.
func (s *Spread) shareLevel() {
	anySilent := false
	for i := range s.links {
		anySilent = anySilent || s.silent(i)
	}
	if !anySilent {
		return
	}
	for i, slot := range s.routes.neighbours {
		if !s.links[i].assumed && s.links[i].known.Covers(s.have) {
			s.level.Add(slot)
		}
	}
	for i, slot := range s.routes.neighbours {
		s.links[i].uninformed = s.links[i].uninformed || slices.ContainsFunc(s.routes.graph[slot], s.level.Has)
	}
}

// owes reports whether the i-th neighbour still has a repair coming. One that counts as dead gets a single push, in
// case it can hear without being heard.
func (s *Spread) owes(i int) bool {
	link := &s.links[i]
	if link.known.Covers(s.have) || link.repairs >= maxRepairs {
		return false
	}
	return link.repairs == 0 || s.routes.works(s.routes.self, s.routes.neighbours[i])
}

// Flush sends the fresh parcels, announcements and repairs that are due. It does nothing unless the set is flooding.
func (s *Spread) Flush(send func(to int, m *wire.Latents)) {
	if s.stage != flooding {
		return
	}
	var have topology.Set
	// One buffer serves every link, which spares each message the garbage of a growing slice.
	parcels := make([]wire.Parcel, 0, 16)
	for i, to := range s.routes.neighbours {
		link := &s.links[i]
		if len(s.fresh) > 0 {
			link.uninformed, link.repairs = true, 0
		}
		parcels = s.dueParcels(parcels[:0], i)
		if len(parcels) > 0 || link.due != nothingDue {
			if have == nil {
				have = s.have.Clone()
			}
			send(to, &wire.Latents{
				Span: s.span, Have: have, Parcels: append([]wire.Parcel(nil), parcels...),
				Earlier: link.sent, Lossy: s.lossy, Level: s.level,
			})
			link.uninformed = false
			link.sent++
		}
		link.due = nothingDue
	}
	s.fresh, s.level = s.fresh[:0], nil
}

// dueParcels appends the parcels that the i-th neighbour is to be sent now.
func (s *Spread) dueParcels(parcels []wire.Parcel, i int) []wire.Parcel {
	link := &s.links[i]
	if link.due == repairDue {
		for _, parcel := range s.parcels {
			parcels = s.pack(parcels, parcel, link)
		}
		return parcels
	}
	for _, at := range s.fresh {
		if s.routes.feed(i).Has(s.parcels[at].Slot) {
			parcels = s.pack(parcels, s.parcels[at], link)
		}
	}
	return parcels
}

// pack appends a parcel for a link, unless the neighbour has it, has been sent it, or is beyond the hop limit.
func (s *Spread) pack(parcels []wire.Parcel, parcel wire.Parcel, link *spreadLink) []wire.Parcel {
	if link.known.Has(parcel.Slot) || link.pushed.Has(parcel.Slot) || (s.hopLimit > 0 && parcel.Hops >= s.hopLimit) {
		return parcels
	}
	parcel.Hops++
	link.pushed.Add(parcel.Slot)
	return append(parcels, parcel)
}
