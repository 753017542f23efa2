package gossip

import (
	"errors"
	"maps"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// maxRefused caps the memory of items that were fetched and found wanting.
	maxRefused = 256
	// MaxItems caps the catalogue. Only batches of labels can be numerous enough to reach it.
	MaxItems = 16 << 10
	// maxUnsignedOrder is the highest run of an unsigned order that a store may hold. No operator has given more
	// orders than that, so a higher one was forged, and obeying it could leave no number for the next.
	maxUnsignedOrder = 1 << 32
)

// catalogue holds the best item under each key. A node offers only what it holds and has vetted, so a bad item gets no
// further than its author's neighbours.
type catalogue struct {
	self int
	Membership
	store Store
	// vet judges a body.
	vet func(entry *wire.Entry, body []byte) error
	// limiter is the protocol if it implements [Limiter], and otherwise nil.
	limiter Limiter

	held map[wire.Key]*wire.Entry
	// order is the body of the order that is held.
	order wire.Order
	// routed has the kinds that do not go to every node.
	routed map[wire.Kind]route
	// digest is the XOR of the digests of the items that every node should hold.
	digest uint32
	// refused has the items that failed vetting. Its key is the hash of the whole entry, so that a false entry
	// cannot bar a good body.
	refused map[wire.Hash]bool

	// trouble is why the store refuses items, or nil. Meanwhile the node fetches only manifests, and reports itself as
	// unfit. It asks the store again at retryAt.
	trouble error
	retryAt Ticks
}

// route says which neighbours are offered the items of a kind, apart from each item's owner.
type route struct {
	// The keepers are offered this node's own item. The onward neighbours are offered every node's.
	keepers, onward topology.Set
}

// canKeep reports whether the store is likely to take an item. It takes a manifest even when its disk is full.
func (c *catalogue) canKeep(entry *wire.Entry) bool {
	return c.trouble == nil || entry.Kind == wire.KindManifest
}

// retryStore asks a store that has refused an item whether it still would, if it is time to. It reports whether the
// trouble has just ended.
func (c *catalogue) retryStore(now Ticks) bool {
	if c.trouble == nil || now < c.retryAt {
		return false
	}
	c.trouble, c.retryAt = c.store.Refusal(), now+RetryAfter
	return c.trouble == nil
}

// entries lists the catalogue by key.
func (c *catalogue) entries() []*wire.Entry {
	return slices.SortedFunc(maps.Values(c.held), compareKeys)
}

func compareKeys(a, b *wire.Entry) int { return a.Key().Compare(b.Key()) }

// improves reports whether an entry is within the limits, and better than the one that is held.
func (c *catalogue) improves(entry *wire.Entry) bool {
	if entry == nil || !entry.Plausible(len(c.Graph)) {
		return false
	}
	held := c.held[entry.Key()]
	hasRoom := held != nil || entry.Kind != wire.KindLabels || len(c.held) < MaxItems
	return hasRoom && entry.Beats(held, c.Members)
}

// maxSize returns the most bytes that a new item of a kind may have.
func (c *catalogue) maxSize(kind wire.Kind) int {
	switch {
	case kind <= wire.KindOrder:
		return wire.MaxOffer
	case c.limiter != nil:
		return c.limiter.MaxSize(kind)
	}
	return wire.MaxItem
}

// wanted reports whether an entry would improve the catalogue, and has not been refused before.
func (c *catalogue) wanted(entry *wire.Entry) bool {
	if !c.improves(entry) || entry.Size > c.maxSize(entry.Kind) {
		return false
	}
	return len(c.refused) == 0 || !c.refused[wire.HashOf(wire.Marshal(entry))]
}

// verify checks an entry's signature.
func (c *catalogue) verify(entry *wire.Entry) error {
	if c.Keys == nil {
		return nil
	}
	return c.Keys.Verify(entry)
}

// spreads reports whether other nodes would take an item that is held. They would not take one that was stored before
// items were signed, or the labels of a sink that has since been revoked.
func (c *catalogue) spreads(entry *wire.Entry) bool {
	if c.Keys == nil || entry.Kind == wire.KindManifest {
		return true
	}
	return entry.Signature != nil && len(c.Keys.Signers(entry)) > 0
}

// concerns reports whether a neighbour should be offered an item.
func (c *catalogue) concerns(to int, entry *wire.Entry) bool {
	route, routed := c.routed[entry.Kind]
	onRoute := entry.Slot == to || route.onward.Has(to) || (entry.Slot == c.self && route.keepers.Has(to))
	return c.spreads(entry) && (!routed || onRoute)
}

// digests lists the items that this node need not be offered.
func (c *catalogue) digests() []uint32 {
	var digests []uint32
	for _, entry := range c.entries() {
		if c.spreads(entry) {
			digests = append(digests, entry.Digest())
		}
	}
	return digests
}

// offers lists the items that concern a neighbour, except those with the given digests.
func (c *catalogue) offers(to int, except []uint32) []*wire.Entry {
	except = slices.Sorted(slices.Values(except))
	return slices.DeleteFunc(c.entries(), func(entry *wire.Entry) bool {
		_, listed := slices.BinarySearch(except, entry.Digest())
		return listed || !c.concerns(to, entry)
	})
}

// share returns what an entry, which may be nil, adds to the catalogue's digest.
func (c *catalogue) share(entry *wire.Entry) uint32 {
	if entry == nil {
		return 0
	}
	if _, routed := c.routed[entry.Kind]; routed || !c.spreads(entry) {
		return 0
	}
	return entry.Digest()
}

// redigest works the digest out afresh, after a change of the keys or of the routed kinds.
func (c *catalogue) redigest() {
	c.digest = 0
	for _, entry := range c.held {
		c.digest ^= c.share(entry)
	}
}

// check judges an item's body.
func (c *catalogue) check(entry *wire.Entry, body []byte) error {
	if entry.Kind != wire.KindOrder {
		return c.vet(entry, body)
	}
	order, err := wire.Unmarshal[wire.Order](body)
	if err != nil || order.Run != entry.Version {
		return errors.New("malformed order")
	}
	return order.Validate()
}

var errAheadOfOrder = errors.New("the item is for a run that the operator has not ordered")

// keep vets an item whose signature has been checked, stores it and holds it.
func (c *catalogue) keep(entry *wire.Entry, body []byte, now Ticks) error {
	if !entry.FitsOrder(c.order.Run) {
		return errAheadOfOrder
	}
	if len(body) != entry.Size {
		return ErrDamaged
	}
	if err := c.check(entry, body); err != nil {
		if wire.HashOf(body) != entry.Body {
			return ErrDamaged
		}
		if len(c.refused) >= maxRefused {
			clear(c.refused)
		}
		c.refused[wire.HashOf(wire.Marshal(entry))] = true
		return err
	}
	err := c.store.Keep(entry, body)
	switch {
	case errors.Is(err, ErrDamaged):
		return err
	case err != nil:
		c.trouble, c.retryAt = err, now+RetryAfter
		return err
	}
	c.hold(entry, body)
	return nil
}

func (c *catalogue) hold(entry *wire.Entry, body []byte) {
	c.digest ^= c.share(c.held[entry.Key()]) ^ c.share(entry)
	c.held[entry.Key()] = entry
	if entry.Kind == wire.KindOrder {
		c.order, _ = wire.Unmarshal[wire.Order](body) // It has been checked.
	}
}

// restore holds a stored item again, and returns its body. The body is nil if a better item is held.
func (c *catalogue) restore(entry *wire.Entry) ([]byte, error) {
	if !c.improves(entry) {
		return nil, nil
	}
	forged := entry.Kind == wire.KindOrder && c.Keys != nil && entry.Sink == nil && entry.Version > maxUnsignedOrder
	if forged || !entry.FitsOrder(c.order.Run) {
		return nil, errAheadOfOrder
	}
	body, err := c.store.Read(entry.Body, 0, entry.Size)
	if err != nil {
		return nil, err
	}
	if err := c.check(entry, body); err != nil {
		return nil, err
	}
	c.hold(entry, body)
	return body, nil
}

// needsOwnSignature reports whether a stored item predates signatures, and is one that this node may sign so that it
// spreads again. That is an item of its own slot, or a head whose author's key the manifest has forgotten.
func (c *catalogue) needsOwnSignature(entry *wire.Entry) bool {
	switch {
	case c.Keys == nil || entry.Kind == wire.KindManifest || entry.Kind == wire.KindOrder:
		return false
	case entry.Kind == wire.KindHead:
		return entry.Epoch == 0 && c.verify(entry) != nil
	}
	return entry.Signature == nil && entry.Slot == c.self
}
