package p2p

import (
	"crypto/ed25519"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
)

// Peer names a node and says where to find it.
type Peer struct {
	Key ed25519.PublicKey
	// Addrs are TCP multiaddrs, such as /ip4/10.0.0.7/tcp/21000 or
	// /dns4/barn.example/tcp/21000.
	Addrs []string
}

// Members says whom a host lets in: its neighbours and the visitors. Other
// nodes are refused like any stranger.
type Members struct {
	// Nodes is indexed by slot. A revoked node has no key.
	Nodes []Peer
	// Neighbours are the slots that this host links to. A host whose own key is
	// not among Nodes links to nobody.
	Neighbours []int
	// Visitors may make requests, and do nothing else.
	Visitors []ed25519.PublicKey
}

// slotOf returns the slot that holds key, or -1.
func (m Members) slotOf(key ed25519.PublicKey) int {
	return slices.IndexFunc(m.Nodes, func(node Peer) bool { return key.Equal(node.Key) })
}

// neighbours returns the neighbours' slots, without those that have no usable key.
func (m Members) neighbours() map[peer.ID]int {
	found := make(map[peer.ID]int, len(m.Neighbours))
	for _, slot := range m.Neighbours {
		if slot < 0 || slot >= len(m.Nodes) {
			continue
		}
		if id, err := peerID(m.Nodes[slot].Key); err == nil {
			found[id] = slot
		}
	}
	return found
}

// visitors leaves out keys that no peer could hold.
func (m Members) visitors() map[peer.ID]ed25519.PublicKey {
	found := make(map[peer.ID]ed25519.PublicKey, len(m.Visitors))
	for _, key := range m.Visitors {
		if id, err := peerID(key); err == nil {
			found[id] = key
		}
	}
	return found
}

func peerID(key ed25519.PublicKey) (peer.ID, error) {
	public, err := crypto.UnmarshalEd25519PublicKey(key)
	if err != nil {
		return "", fmt.Errorf("node has no usable key; it may have been revoked: %w", err)
	}
	return peer.IDFromPublicKey(public)
}

func identity(key ed25519.PrivateKey) (crypto.PrivKey, error) {
	private, err := crypto.UnmarshalEd25519PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("unusable private key: %w", err)
	}
	return private, nil
}
