package gossip

import (
	"cmp"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// More downloads at once would keep more links busy, and hold more memory.
const (
	// maxFetching caps the items that a node downloads at once, and the half-fetched ones that it keeps while nobody
	// in reach has them.
	maxFetching = 4
	// No further download starts while the items being downloaded add up to more than fetchingBytes.
	fetchingBytes = 8 << 20
)

// fetch is an item that a neighbour has offered and this node lacks.
type fetch struct {
	entry *wire.Entry
	// source is the neighbour that has offered a manifest, and zero for other items. A manifest's signature is in its
	// body, so its offer may be false. Each neighbour's is therefore fetched apart, and none can hold up a revocation.
	source int
	// holders are the neighbours that have offered it.
	holders topology.Set
	// download is nil while the fetch waits. partial is then what earlier downloads brought.
	download *download
	partial  []byte
}

// fetcher decides which items to download, and from whom. Any item but a manifest crosses into a node
// once.
type fetcher struct {
	catalogue *catalogue
	downloads *downloads
	// fetched is given each body that has come whole, and the neighbours that are known to have it.
	fetched func(entry *wire.Entry, body []byte, holders topology.Set) error

	// fetches is sorted by key, which is also by urgency.
	fetches []*fetch
	// spared are busy nodes, from which an item is fetched only if no other neighbour has it.
	spared topology.Set
}

// busy reports whether a neighbour has an item that this node lacks.
func (fs *fetcher) busy() bool {
	return slices.ContainsFunc(fs.fetches, func(f *fetch) bool { return f.holders.Len() > 0 })
}

// unfetched returns the bytes that are still to come.
func (fs *fetcher) unfetched() (bytes int) {
	for _, f := range fs.fetches {
		switch {
		case f.download != nil:
			bytes += f.entry.Size - len(f.download.body)
		case f.holders.Len() > 0:
			bytes += f.entry.Size - len(f.partial)
		}
	}
	return bytes
}

// offer notes that a neighbour has an item. It checks the signature first, so no false entry displaces a true one.
func (fs *fetcher) offer(from int, entry *wire.Entry) {
	c := fs.catalogue
	if !c.wanted(entry) || !c.canKeep(entry) {
		return
	}
	offered := &fetch{entry: entry, holders: topology.SetOf(from)}
	if entry.Kind == wire.KindManifest {
		offered.source = from
	}
	i, found := slices.BinarySearchFunc(fs.fetches, offered, func(a, b *fetch) int {
		return cmp.Or(compareKeys(a.entry, b.entry), cmp.Compare(a.source, b.source))
	})
	if found && !entry.Beats(fs.fetches[i].entry, c.Members) {
		known := fs.fetches[i]
		if !known.entry.Beats(entry, c.Members) {
			known.holders.Add(from)
			return
		}
		if known.holders.Len() > 0 {
			return
		}
	}
	if c.verify(entry) != nil {
		return
	}
	if found {
		fs.downloads.cancel(fs.fetches[i].download)
		fs.fetches = slices.Delete(fs.fetches, i, i+1)
	}
	fs.fetches = slices.Insert(fs.fetches, i, offered)
}

// advance drops the fetches that are of no more use, and starts the most urgent of the others.
func (fs *fetcher) advance(ls links) {
	if len(fs.fetches) == 0 {
		return
	}
	fs.prune(ls.live())
	active, bytes := 0, 0
	for _, f := range fs.fetches {
		if f.download != nil {
			active++
			bytes += f.entry.Size
		}
	}
	// The manifest, the labels and the order come one kind after another, and before all else. So no node acts on an
	// order without its labels, and every other item can be checked against the order.
	lastKind := wire.KindPart
	for _, f := range fs.fetches {
		tooMuch := bytes > fetchingBytes && f.entry.Kind != wire.KindManifest
		if active >= maxFetching || tooMuch || f.entry.Kind > lastKind {
			return
		}
		if f.holders.Len() == 0 {
			continue
		}
		if f.entry.Kind <= wire.KindOrder {
			lastKind = f.entry.Kind
		}
		if !f.entry.FitsOrder(fs.catalogue.order.Run) {
			f.holders = nil
		} else if f.download == nil {
			fs.start(f, fs.pickHolder(f, ls))
			active++
			bytes += f.entry.Size
		}
	}
}

// prune drops the fetches that would no longer improve the catalogue, and those with no holder and nothing to resume.
func (fs *fetcher) prune(live topology.Set) {
	parked := 0
	fs.fetches = slices.DeleteFunc(fs.fetches, func(f *fetch) bool {
		c := fs.catalogue
		if !c.improves(f.entry) || !c.canKeep(f.entry) {
			fs.downloads.cancel(f.download)
			return true
		}
		if !live.Covers(f.holders) {
			f.holders = f.holders.Intersect(live)
		}
		if f.holders.Len() > 0 || f.download != nil {
			return false
		}
		if len(f.partial) > 0 {
			parked++
		}
		return len(f.partial) == 0 || parked > maxFetching
	})
}

// pickHolder spreads the load. It takes the holder whose link would be done soonest with all that has been asked of
// it. Among equals the choice differs from item to item and from node to node.
func (fs *fetcher) pickHolder(f *fetch, ls links) *link {
	holders := f.holders
	if others := holders.Minus(fs.spared); others.Len() > 0 {
		holders = others
	}
	load := func(slot int) float64 {
		l := ls.to(slot)
		return float64(l.window.fetched+int64(f.entry.Size)) / float64(cmp.Or(slower(0, l.measured.Rate), FastRate))
	}
	lot := func(slot int) uint64 {
		return wire.Scramble(uint64(fs.catalogue.self), uint64(slot), uint64(f.entry.Digest()))
	}
	return ls.to(slices.MinFunc(slices.Collect(holders.All()), func(a, b int) int {
		return cmp.Or(cmp.Compare(load(a), load(b)), cmp.Compare(lot(a), lot(b)))
	}))
}

// start downloads what is missing of an item. If the holder fails, the next one carries on from there.
func (fs *fetcher) start(f *fetch, holder *link) {
	holder.window.fetched += int64(f.entry.Size)
	d := &download{from: holder.slot, hash: f.entry.Body, size: f.entry.Size, body: f.partial}
	d.done = func(whole bool) {
		f.download, f.partial = nil, nil
		if !whole {
			f.partial = d.body
		} else if fs.fetched(f.entry, d.body, f.holders) == nil {
			f.holders = nil
			return
		}
		f.holders.Remove(holder.slot)
		holder.sync.noteGap()
	}
	f.download = d
	fs.downloads.start(d)
}
