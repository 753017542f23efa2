package gossip

import "patchwork/gossip/wire"

// Lend returns a blob to send in place of a body.
func (m *Mesh) Lend(body []byte) wire.Blob { return wire.Blob{Size: len(body), Data: body} }

// Fetch calls done with the body of a blob that a neighbour has sent.
func (m *Mesh) Fetch(_ int, blob wire.Blob, done func(body []byte)) { done(blob.Data) }

// Hop returns how long a message with a payload of so many bytes may take on the island's worst link.
func (m *Mesh) Hop(int) Ticks { return 0 }

// Crossing returns how long a latent may take to cross the island.
func (m *Mesh) Crossing() Ticks { return 0 }
