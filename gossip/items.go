package gossip

import (
	"fmt"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// Held returns the entry that the node holds for a kind and slot, or nil.
func (n *Node) Held(kind wire.Kind, slot int) *wire.Entry {
	return n.catalogue.held[wire.Key{Kind: kind, Slot: slot}]
}

// Entries lists the catalogue by key.
func (n *Node) Entries() []*wire.Entry { return n.catalogue.entries() }

// Body reads a whole item. Jobs may call it.
func (n *Node) Body(entry *wire.Entry) ([]byte, error) {
	return n.catalogue.store.Read(entry.Body, 0, entry.Size)
}

// Train orders a run in a mesh that has no keyring. With one, the order must be signed and given to [Node.Accept].
func (n *Node) Train(order wire.Order) error {
	body := wire.Marshal(order)
	entry := wire.Entry{Kind: wire.KindOrder, Version: order.Run, Body: wire.HashOf(body), Size: len(body)}
	return n.Accept(wire.Item{Entry: entry, Body: body})
}

// Publish adds an item of this node's making to the catalogue, unless a better one is held. It completes the entry with
// the body's hash and size, and signs it.
func (n *Node) Publish(entry wire.Entry, body []byte) error {
	entry.Body, entry.Size = wire.HashOf(body), len(body)
	if n.catalogue.Keys != nil && entry.Kind != wire.KindManifest {
		entry.SignAsNode(n.key, n.self, n.catalogue.epoch())
	}
	return n.Accept(wire.Item{Entry: entry, Body: body})
}

// Accept adds a finished item, such as one that a sink has brought, unless a better one is held.
func (n *Node) Accept(item wire.Item) error {
	c, entry := &n.catalogue, &item.Entry
	if !entry.Plausible(len(c.Graph)) {
		return fmt.Errorf("an item of %d bytes, version %d, is outside the limits", entry.Size, entry.Version)
	}
	if limit := c.maxSize(entry.Kind); entry.Size > limit {
		return fmt.Errorf("an item has %d bytes, and the limit for its kind is %d", entry.Size, limit)
	}
	if err := c.verify(entry); err != nil {
		return err
	}
	if !entry.Beats(c.held[entry.Key()], c.Members) {
		return nil
	}
	if !c.improves(entry) {
		return fmt.Errorf("the mesh holds %d batches of labels, which is the limit", MaxItems)
	}
	return n.adopt(entry, item.Body, nil)
}

// adopt keeps an item, tells the method and the host, and offers it to the neighbours that are not known to hold it.
func (n *Node) adopt(entry *wire.Entry, body []byte, holders topology.Set) error {
	if !n.catalogue.improves(entry) {
		return nil // A better one came while this one was being fetched.
	}
	if err := n.catalogue.keep(entry, body, n.now); err != nil {
		n.log.Warn("could not keep an item", "kind", entry.Kind, "slot", entry.Slot, "cause", err)
		return err
	}
	n.protocol.Adopted(entry, body)
	n.out.Adopted = append(n.out.Adopted, entry)
	for _, l := range n.links {
		if l.live() && !holders.Has(l.slot) && n.catalogue.concerns(l.slot, entry) {
			l.sync.offers = append(l.sync.offers, entry)
		}
	}
	return nil
}

// restoreItems fills the catalogue from the store.
func (n *Node) restoreItems() {
	c := &n.catalogue
	for _, entry := range slices.SortedFunc(slices.Values(c.store.Entries()), compareKeys) {
		body, err := c.restore(entry)
		if err != nil {
			n.log.Warn("ignoring a stored item", "kind", entry.Kind, "slot", entry.Slot, "cause", err)
		} else if body != nil {
			n.protocol.Adopted(entry, body)
		}
	}
	for _, entry := range c.entries() {
		if c.needsOwnSignature(entry) {
			n.signStored(*entry)
		}
	}
	n.started = true
}

// signStored signs an item from before signatures. The earliest epoch leaves its rank as it was.
func (n *Node) signStored(entry wire.Entry) {
	body, err := n.Body(&entry)
	if err == nil {
		entry.SignAsNode(n.key, n.self, 0)
		err = n.catalogue.keep(&entry, body, n.now)
	}
	if err != nil {
		n.log.Warn("cannot sign a stored item", "kind", entry.Kind, "cause", err)
	}
}
