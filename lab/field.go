package lab

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// field passes one span's latents among relay's nodes, through the same [gossip.Spread] that daemons use. Faults come
// without warning, so every node routes as if the whole mesh worked, and only repairs make up for them.
type field struct {
	graph  topology.Graph
	routes []*gossip.Routes
	hops   int

	// spreads has what reached each node, or nil for one that is down. ticks is how long that took.
	spreads []*gossip.Spread
	ticks   int
	mail    []letter
}

type letter struct {
	from, to int
	latents  *wire.Latents
}

func newField(graph topology.Graph, hops int) *field {
	f := &field{graph: graph, hops: hops, spreads: make([]*gossip.Spread, len(graph))}
	for slot := range graph {
		f.routes = append(f.routes, gossip.NewRoutes(graph, slot, func(int, int) bool { return true }))
	}
	return f
}

// spread gives each node that is up its own parcel, and runs until no node has more to send. Unless toTheEnd is set, it
// stops as soon as no node has more to learn. It can tell that only if the draw's links keep their state.
func (f *field) spread(parcels []wire.Parcel, draw topology.Draw, toTheEnd bool) (c cost) {
	for slot := range f.spreads {
		f.spreads[slot] = nil
		if draw.Up(slot) {
			f.spreads[slot] = gossip.NewSpread(wire.Span{}, f.routes[slot], f.hops)
			f.spreads[slot].Add(parcels[slot])
		}
	}
	busy := func(s *gossip.Spread) bool { return s != nil && !s.Idle() }
	for f.ticks = 0; ; f.ticks++ {
		for arrived := true; arrived; {
			before := c.rounds
			arrived = f.exchange(draw, &c)
			if !toTheEnd && c.rounds > before && f.complete(draw) {
				return c
			}
		}
		if !slices.ContainsFunc(f.spreads, busy) {
			return c
		}
		for _, spread := range f.spreads {
			if spread != nil {
				spread.Tick()
			}
		}
	}
}

// exchange sends what is due and delivers what the links let through. It reports whether anything arrived.
func (f *field) exchange(draw topology.Draw, c *cost) bool {
	f.mail = f.mail[:0]
	for from, spread := range f.spreads {
		if spread == nil {
			continue
		}
		spread.Flush(func(to int, latents *wire.Latents) {
			c.messages++
			for _, parcel := range latents.Parcels {
				c.bytes += len(parcel.Data)
			}
			if draw.Link(f.ticks, from, to) {
				f.mail = append(f.mail, letter{from, to, latents})
			}
		})
	}
	news := false
	for _, l := range f.mail {
		receiver := f.spreads[l.to]
		had := len(receiver.Parcels())
		receiver.Receive(l.from, l.latents)
		news = news || len(receiver.Parcels()) > had
	}
	if news {
		c.rounds++
	}
	return len(f.mail) > 0
}

// complete reports whether no working link could carry a parcel that its receiver lacks.
func (f *field) complete(draw topology.Draw) bool {
	for from, neighbours := range f.graph {
		for _, to := range neighbours {
			if draw.Link(f.ticks, from, to) && !f.spreads[to].Have().Covers(f.spreads[from].Have()) {
				return false
			}
		}
	}
	return true
}
