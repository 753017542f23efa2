package gossip

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"patchwork/topology"
)

// maxRefused caps the memory of items that were fetched and found wanting.
const maxRefused = 256

// catalogue is the set of items that a node holds, and those it is fetching.
// A node offers only what it holds and has vetted, so a bad item gets no
// further than its author's neighbours.
type catalogue struct {
	held    map[key]*Entry
	digest  uint64
	fetches []*fetch // sorted by key
	// refused goes by the whole entry, or a false one would bar a good body.
	refused map[Hash]bool
	order   Order
	// loaded is whether the items of the store have all been taken in.
	loaded bool
	// uphill are the neighbours to which routed items go on.
	uphill topology.Set
	// crew are the nodes that the order is likely to have send weights.
	crew topology.Set
}

// Order is the operator's order to train.
type Order struct {
	Run uint64 `cbor:"1,keyasint"`
	// Epochs and Effort are zero for the method's defaults.
	Epochs int     `cbor:"2,keyasint,omitempty"`
	Effort float64 `cbor:"3,keyasint,omitempty"`
}

// Limits of an order.
const (
	MaxEpochs = 100_000
	MaxEffort = 1000
)

// Validate checks the order's limits.
func (o Order) Validate() error {
	if o.Epochs < 0 || o.Epochs > MaxEpochs {
		return fmt.Errorf("%d epochs: give a number from 1 to %d", o.Epochs, MaxEpochs)
	}
	if !(o.Effort >= 0 && o.Effort <= MaxEffort) {
		return fmt.Errorf("effort %g: give a number above 0 and at most %d", o.Effort, MaxEffort)
	}
	return nil
}

// Train orders a run. Giving the same order to many nodes is harmless.
func (n *Node) Train(order Order) error {
	return n.Publish(Entry{Kind: KindOrder, Version: order.Run, Run: order.Run}, Marshal(order))
}

func (n *Node) order() Order { return n.catalogue.order }

// Held returns the entry that the node holds for a kind and slot, or nil.
func (n *Node) Held(kind Kind, slot int) *Entry { return n.catalogue.held[key{kind, slot}] }

// Entries lists the catalogue by kind and slot.
func (n *Node) Entries() []*Entry {
	return slices.SortedFunc(maps.Values(n.catalogue.held), func(a, b *Entry) int { return a.key().compare(b.key()) })
}

// Body reads a whole item. Jobs may call it.
func (n *Node) Body(entry *Entry) ([]byte, error) { return n.Store.Read(entry.Body, 0, entry.Size) }

// Publish adds an item to the mesh's catalogue, unless a better one is held. It
// fills in the entry's Body and Size.
func (n *Node) Publish(entry Entry, body []byte) error {
	entry.Body, entry.Size = HashOf(body), len(body)
	if !entry.plausible(len(n.Graph)) {
		return fmt.Errorf("an item of %d bytes, version %d, is outside the limits", entry.Size, entry.Version)
	}
	if !entry.Beats(n.catalogue.held[entry.key()], n.Members) {
		return nil
	}
	if entry.Kind == KindHead && entry.Signature == nil && n.Sign != nil {
		entry.Author = n.Self
		entry.Signature = n.Sign(entry.Signed())
	}
	return n.adopt(&entry, body, func(int) bool { return false })
}

// NextVersion returns a version that beats this node's own item of a kind.
func (n *Node) NextVersion(kind Kind) uint64 {
	if held := n.Held(kind, n.Self); held != nil {
		return held.Version + 1
	}
	return 1
}

func (n *Node) loadCatalogue() {
	n.catalogue = catalogue{held: map[key]*Entry{}, refused: map[Hash]bool{}}
	entries := n.Store.Entries()
	slices.SortFunc(entries, func(a, b *Entry) int { return a.key().compare(b.key()) })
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
func (n *Node) wanted(entry *Entry) bool {
	return entry != nil && entry.plausible(len(n.Graph)) && entry.Beats(n.catalogue.held[entry.key()], n.Members) &&
		(len(n.catalogue.refused) == 0 || !n.catalogue.refused[HashOf(Marshal(entry))])
}

func (n *Node) vet(entry *Entry, body []byte) error {
	switch entry.Kind {
	case KindManifest, KindLabels:
		if n.Vet == nil {
			return nil
		}
		return n.Vet(entry, body)
	case KindOrder:
		order, err := Unmarshal[Order](body)
		if err != nil || order.Run != entry.Version {
			return errors.New("malformed order")
		}
		return order.Validate()
	default:
		return n.method.vet(entry, body)
	}
}

// adopt vets and stores an item, and offers it to the neighbours that are not
// known to have it.
func (n *Node) adopt(entry *Entry, body []byte, has func(slot int) bool) error {
	if len(body) != entry.Size {
		return ErrDamaged
	}
	if err := n.vet(entry, body); err != nil {
		if HashOf(body) != entry.Body {
			return ErrDamaged
		}
		if len(n.catalogue.refused) >= maxRefused {
			clear(n.catalogue.refused)
		}
		n.catalogue.refused[HashOf(Marshal(entry))] = true
		return err
	}
	err := n.Store.Keep(entry, body)
	if err != nil {
		if !errors.Is(err, ErrDamaged) {
			n.trouble, n.retryStore, n.catalogue.fetches = err, n.now+retryAfter, nil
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

func (n *Node) hold(entry *Entry, body []byte) {
	c := &n.catalogue
	for _, e := range []*Entry{c.held[entry.key()], entry} {
		if e != nil && !n.routed(e) {
			c.digest ^= e.digest()
		}
	}
	c.held[entry.key()] = entry
	if i, found := c.findFetch(entry.key()); found && !c.fetches[i].entry.Beats(entry, n.Members) {
		c.fetches = slices.Delete(c.fetches, i, i+1)
	}
	if entry.Kind == KindOrder {
		c.order, _ = Unmarshal[Order](body) // vetted
	}
	n.method.adopted(entry, body)
}
