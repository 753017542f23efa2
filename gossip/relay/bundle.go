package relay

import (
	"slices"

	"patchwork/gossip/wire"
)

// A live sample's parcels are a few bytes each, and what it costs is the count of
// messages. So until its first tick, a lone sample waits on each link for all
// that the trees will bring to that link, and crosses it in one message.

// bundles reports whether a batch's messages still wait for company.
func (b *batch) bundles() bool {
	return b.span.Count == 1 && b.age == 0 && b.fault == nil && b.hopLimit == 0 && b.routes.Unknotted()
}

// bundle adds a message to the one that waits for a neighbour.
func (b *batch) bundle(to int, m *wire.Latents) {
	if b.waiting == nil {
		b.waiting = make([]*wire.Latents, len(b.routes.Neighbours()))
	}
	i := slices.Index(b.routes.Neighbours(), to)
	if earlier := b.waiting[i]; earlier != nil {
		m.Parcels = append(earlier.Parcels, m.Parcels...)
	}
	b.waiting[i] = m
}

// release sends the bundles that are whole, or may wait no longer.
func (b *batch) release(send func(to int, m *wire.Latents)) {
	for i, m := range b.waiting {
		if m != nil && (!b.bundles() || b.complete() || b.Have().Covers(b.routes.Feed(i))) {
			b.waiting[i], m.Have = nil, b.Have().Clone()
			send(b.routes.Neighbours()[i], m)
		}
	}
}
