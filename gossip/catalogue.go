package gossip

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// maxRefused caps the memory of items that were fetched and found wanting.
const maxRefused = 256

// catalogue is the set of items that a node holds, and those it is fetching.
// A node offers only what it holds and has vetted, so a bad item gets no
// further than its author's neighbours.
type catalogue struct {
	held    map[wire.Key]*wire.Entry
	digest  uint64
	fetches []*fetch // sorted by key
	// refused goes by the whole entry, or a false one would bar a good body.
	refused map[wire.Hash]bool
	order   wire.Order
	// loaded is whether the items of the store have all been taken in.
	loaded bool
	routed map[wire.Kind]topology.Set
	// crew are the nodes that the order is likely to have send weights.
	crew topology.Set
}

// Train orders a run. Giving the same order to many nodes is harmless.
func (n *Node) Train(order wire.Order) error {
	return n.Publish(wire.Entry{Kind: wire.KindOrder, Version: order.Run, Run: order.Run}, wire.Marshal(order))
}

func (n *Node) order() wire.Order { return n.catalogue.order }

// Held returns the entry that the node holds for a kind and slot, or nil.
func (n *Node) Held(kind wire.Kind, slot int) *wire.Entry {
	return n.catalogue.held[wire.Key{Kind: kind, Slot: slot}]
}

// Entries lists the catalogue by kind and slot.
func (n *Node) Entries() []*wire.Entry {
	return slices.SortedFunc(maps.Values(n.catalogue.held), func(a, b *wire.Entry) int { return a.Key().Compare(b.Key()) })
}

// Body reads a whole item. Jobs may call it.
func (n *Node) Body(entry *wire.Entry) ([]byte, error) {
	return n.Store.Read(entry.Body, 0, entry.Size)
}

// Publish adds an item to the mesh's catalogue, unless a better one is held. It
// fills in the entry's Body and Size.
func (n *Node) Publish(entry wire.Entry, body []byte) error {
	entry.Body, entry.Size = wire.HashOf(body), len(body)
	if !entry.Plausible(len(n.Graph)) {
		return fmt.Errorf("an item of %d bytes, version %d, is outside the limits", entry.Size, entry.Version)
	}
	if !entry.Beats(n.catalogue.held[entry.Key()], n.Members) {
		return nil
	}
	if entry.Kind == wire.KindHead && entry.Signature == nil && n.Sign != nil {
		entry.Author = n.Self
		entry.Signature = n.Sign(entry.Signed())
	}
	return n.adopt(&entry, body, func(int) bool { return false })
}

// NextVersion returns a version that beats this node's own item of a kind.
func (n *Node) NextVersion(kind wire.Kind) uint64 {
	if held := n.Held(kind, n.Self); held != nil {
		return held.Version + 1
	}
	return 1
}

func (n *Node) loadCatalogue() {
	entries := n.Store.Entries()
	slices.SortFunc(entries, func(a, b *wire.Entry) int { return a.Key().Compare(b.Key()) })
	for _, entry := range entries {
		if !n.wanted(entry) {
			continue
		}
		body, err := n.Body(entry)
		if err == nil {
			err = n.vet(entry, body)
		}
		if err != nil {
			n.Log.Warn("ignoring a stored item", "kind", entry.Kind, "slot", entry.Slot, "cause", err)
			continue
		}
		n.hold(entry, body)
	}
	n.catalogue.loaded = true
}

// wanted reports whether an entry is better than what the node holds.
func (n *Node) wanted(entry *wire.Entry) bool {
	return entry != nil && entry.Plausible(len(n.Graph)) && entry.Beats(n.catalogue.held[entry.Key()], n.Members) &&
		(len(n.catalogue.refused) == 0 || !n.catalogue.refused[wire.HashOf(wire.Marshal(entry))])
}

func (n *Node) vet(entry *wire.Entry, body []byte) error {
	switch entry.Kind {
	case wire.KindManifest, wire.KindLabels:
		if n.Vet == nil {
			return nil
		}
		return n.Vet(entry, body)
	case wire.KindOrder:
		order, err := wire.Unmarshal[wire.Order](body)
		if err != nil || order.Run != entry.Version {
			return errors.New("malformed order")
		}
		return order.Validate()
	default:
		return n.method.Vet(entry, body)
	}
}

// adopt vets and stores an item, and offers it to the neighbours that are not
// known to have it.
func (n *Node) adopt(entry *wire.Entry, body []byte, has func(slot int) bool) error {
	if len(body) != entry.Size {
		return ErrDamaged
	}
	if err := n.vet(entry, body); err != nil {
		if wire.HashOf(body) != entry.Body {
			return ErrDamaged
		}
		if len(n.catalogue.refused) >= maxRefused {
			clear(n.catalogue.refused)
		}
		n.catalogue.refused[wire.HashOf(wire.Marshal(entry))] = true
		return err
	}
	err := n.Store.Keep(entry, body)
	if err != nil {
		if !errors.Is(err, ErrDamaged) {
			n.trouble, n.retryStore, n.catalogue.fetches = err, n.now+RetryAfter, nil
		}
		return err
	}
	n.trouble, n.retryStore = nil, 0
	n.hold(entry, body)
	n.out.Adopted = append(n.out.Adopted, entry)
	for _, nb := range n.neighbours {
		if nb.live && !has(nb.slot) && n.concerns(nb.slot, entry) {
			nb.offers = append(nb.offers, entry)
		}
	}
	return nil
}

func (n *Node) hold(entry *wire.Entry, body []byte) {
	c := &n.catalogue
	for _, e := range []*wire.Entry{c.held[entry.Key()], entry} {
		if e != nil && !n.routed(e) {
			c.digest ^= e.Digest()
		}
	}
	c.held[entry.Key()] = entry
	if i, found := c.findFetch(entry.Key()); found && !c.fetches[i].entry.Beats(entry, n.Members) {
		c.fetches = slices.Delete(c.fetches, i, i+1)
	}
	if entry.Kind == wire.KindOrder {
		c.order, _ = wire.Unmarshal[wire.Order](body) // vetted
	}
	n.method.Adopted(entry, body)
}

func (n *Node) routed(entry *wire.Entry) bool {
	_, routed := n.catalogue.routed[entry.Kind]
	return routed
}

func (n *Node) concerns(to int, entry *wire.Entry) bool {
	return !n.routed(entry) || entry.Slot == n.Self || entry.Slot == to || n.catalogue.routed[entry.Kind].Has(to)
}

func (n *Node) offers(to int) []*wire.Entry {
	return slices.DeleteFunc(n.Entries(), func(entry *wire.Entry) bool { return !n.concerns(to, entry) })
}

func (n *Node) recent() []wire.Holding {
	if lister, ok := n.method.(interface{ Recent() []wire.Holding }); ok {
		return lister.Recent()
	}
	return nil
}
