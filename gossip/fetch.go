package gossip

import (
	"cmp"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// ChunkSize keeps one message's time on a 250 kbit/s radio under the silence
	// after which a neighbour counts as dead.
	ChunkSize = 64 << 10
	// maxFetching keeps the pipe full without holding many half items in memory.
	maxFetching = 4
	// A chunk is asked for again after fetchPatience, and a holder is given up
	// after fetchTries. Its next offer brings it back.
	fetchPatience = 3 * Second
	fetchTries    = 3
	// introductions is how long after its start a node waits for unheard neighbours.
	introductions = 2 * Second
)

// fetch pulls one item from one holder at a time, a chunk at a time. The
// receiver sets the pace, so an item crosses into a node once and no queue grows.
type fetch struct {
	entry   *wire.Entry
	holders topology.Set
	body    []byte
	// from is the holder that was last asked, if active.
	active bool
	from   int
	asked  Ticks
	tries  int
}

func (c *catalogue) findFetch(k wire.Key) (int, bool) {
	return slices.BinarySearchFunc(c.fetches, k, func(f *fetch, k wire.Key) int { return f.entry.Key().Compare(k) })
}

func (n *Node) fetching() bool { return len(n.catalogue.fetches) > 0 }

// caughtUp reports whether the node has all that its neighbours have. One that
// has just started gives them a moment to say what that is, or it would set out
// alone on work that they have done.
func (n *Node) caughtUp() bool {
	return !n.fetching() && (n.now >= introductions || !slices.ContainsFunc(n.neighbours, func(nb *neighbour) bool { return !nb.met }))
}

func (n *Node) receiveOffer(from int, entry *wire.Entry) {
	if n.now < n.retryStore || !n.wanted(entry) {
		return
	}
	c := &n.catalogue
	if held := c.held[entry.Key()]; held != nil && held.Body == entry.Body {
		if body, err := n.Body(held); err == nil && n.adopt(entry, body, func(slot int) bool { return slot == from }) == nil {
			return
		}
	}
	i, found := c.findFetch(entry.Key())
	switch {
	case !found:
		c.fetches = slices.Insert(c.fetches, i, &fetch{entry: entry})
	case entry.Beats(c.fetches[i].entry, n.Members):
		c.fetches[i] = &fetch{entry: entry}
	case c.fetches[i].entry.Beats(entry, n.Members):
		return
	}
	c.fetches[i].holders.Add(from)
}

// startFetches asks for the most urgent items. The manifest and labels come
// before all else, so that no node acts on an order without them.
func (n *Node) startFetches() {
	c := &n.catalogue
	c.fetches = slices.DeleteFunc(c.fetches, func(f *fetch) bool { return f.holders.Len() == 0 })
	active := 0
	for _, f := range c.fetches {
		if f.active {
			active++
		}
	}
	for _, f := range c.fetches {
		if active >= maxFetching || f.entry.Kind > wire.KindLabels && c.fetches[0].entry.Kind <= wire.KindLabels {
			return
		}
		if !f.active {
			f.active, f.tries, f.from = true, 0, n.pickHolder(f)
			active++
			n.ask(f)
		}
	}
}

// pickHolder spreads the load: it spares the crew if it can, takes the holder that this
// node has asked for least, and among equals differs from item to item and node to node.
func (n *Node) pickHolder(f *fetch) int {
	holders := f.holders
	if others := holders.Minus(n.catalogue.crew); others.Len() > 0 {
		holders = others
	}
	lot := func(slot int) uint64 { return wire.Scramble(uint64(n.Self), uint64(slot), f.entry.Digest()) }
	holder := slices.MinFunc(slices.Collect(holders.All()), func(a, b int) int {
		return cmp.Or(cmp.Compare(n.neighbour(a).pulled, n.neighbour(b).pulled), cmp.Compare(lot(a), lot(b)))
	})
	n.neighbour(holder).pulled += int64(f.entry.Size)
	return holder
}

func (n *Node) ask(f *fetch) {
	f.asked = n.now
	n.send(f.from, &wire.Message{Want: &wire.Want{Body: f.entry.Body, Offset: len(f.body), Size: n.Chunk}})
}

func (f *fetch) giveUpHolder() {
	f.holders.Remove(f.from)
	f.active = false
}

func (n *Node) tickFetches() {
	if !n.fetching() {
		return
	}
	links := n.links()
	for _, f := range n.catalogue.fetches {
		f.holders = f.holders.Intersect(links)
		switch {
		case !f.active:
		case !links.Has(f.from) || f.tries == fetchTries:
			f.giveUpHolder()
		case n.now-f.asked >= fetchPatience<<f.tries:
			f.tries++
			n.ask(f)
		}
	}
}

func (n *Node) receiveWant(from int, want *wire.Want) {
	if want.Offset < 0 || want.Size <= 0 {
		return
	}
	// A body that cannot be read goes back empty, and the asker tries elsewhere.
	data, _ := n.Store.Read(want.Body, want.Offset, min(want.Size, n.Chunk))
	n.send(from, &wire.Message{Chunk: &wire.Chunk{Body: want.Body, Offset: want.Offset, Data: data}})
}

func (n *Node) receiveChunk(chunk *wire.Chunk) {
	i := slices.IndexFunc(n.catalogue.fetches, func(f *fetch) bool {
		return f.active && f.entry.Body == chunk.Body && len(f.body) == chunk.Offset
	})
	if i < 0 {
		return
	}
	f := n.catalogue.fetches[i]
	switch {
	case len(chunk.Data) == 0:
		f.giveUpHolder()
		return
	case len(f.body) == 0:
		f.body = slices.Clip(chunk.Data)
	default:
		// Growing by what has arrived bounds what a false size can cost.
		f.body = append(slices.Grow(f.body, min(f.entry.Size-len(f.body), 16*len(f.body))), chunk.Data...)
	}
	if len(f.body) < f.entry.Size {
		f.tries = 0
		n.ask(f)
		return
	}
	if err := n.adopt(f.entry, f.body, f.holders.Has); err != nil {
		n.Log.Warn("could not keep an item", "kind", f.entry.Kind, "slot", f.entry.Slot, "from", f.from, "cause", err)
		f.body = nil
		f.giveUpHolder()
	}
}
