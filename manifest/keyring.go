package manifest

import (
	"crypto/ed25519"

	"patchwork/gossip/wire"
)

// Keyring returns the keys that may sign the catalogue's items.
func (m *Manifest) Keyring() *wire.Keyring {
	retirements := m.Retirements()
	keys := &wire.Keyring{
		Operator: m.Operator.Public(), Nodes: make([]ed25519.PublicKey, len(m.Nodes)),
		Retired: map[int][]ed25519.PublicKey{}, Epoch: uint64(len(retirements)), NodeLabels: !m.SignedLabels,
	}
	for slot := range m.Members().All() {
		keys.Nodes[slot] = m.Nodes[slot].Key.Public()
	}
	for _, sink := range m.CurrentSinks() {
		if !sink.ReadOnly {
			keys.Writers = append(keys.Writers, sink.Key.Public())
		}
	}
	for _, retirement := range retirements {
		if slot, isNode := m.Slot(retirement.Name); isNode {
			keys.Retired[slot] = append(keys.Retired[slot], retirement.Key.Public())
		}
	}
	return keys
}
