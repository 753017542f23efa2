package manifest

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"slices"

	"patchwork/topology"
)

// Retirement is the operator's statement that a key was revoked or replaced.
//
// It has a signature of its own, so it can be attached to any manifest of the
// mesh. That is how a revocation outlives a manifest that was signed in ignorance
// of it, by an old copy of the operator's folder.
type Retirement struct {
	// Name is the node or the sink that had the key.
	Name string `toml:"name"`
	Key  Key    `toml:"key"`
	// Version is the version of the manifest that recorded the retirement.
	Version   uint64    `toml:"version"`
	Signature Signature `toml:"signature"`
}

func (r Retirement) signedBytes(mesh string) []byte {
	return fmt.Appendf(nil, "patchwork retirement\x00%q %q %x %d", mesh, r.Name, []byte(r.Key), r.Version)
}

// Retirements returns every key that is known to have been revoked or replaced.
func (r *Roster) Retirements() []Retirement { return slices.Concat(r.Retired, r.RetiredElsewhere) }

// RetirementOf returns the retirement of a key, if it has one.
func (r *Roster) RetirementOf(key ed25519.PublicKey) (Retirement, bool) {
	for _, list := range [][]Retirement{r.Retired, r.RetiredElsewhere} {
		for _, retired := range list {
			if retired.Key.Is(key) {
				return retired, true
			}
		}
	}
	return Retirement{}, false
}

// WithRetirementsOf returns m with the retirements that only other knows. Both
// must be of one mesh. The result needs no new signature.
func (m *Manifest) WithRetirementsOf(other *Manifest) *Manifest {
	added := retirementsOutside(other.Retirements(), m.Retirements())
	if len(added) == 0 {
		return m
	}
	next := *m
	next.RetiredElsewhere = slices.Concat(m.RetiredElsewhere, added)
	slices.SortFunc(next.RetiredElsewhere, func(a, b Retirement) int { return bytes.Compare(a.Key, b.Key) })
	return &next
}

// retirementsOutside returns the first retirement in list of each key that known lacks.
func retirementsOutside(list, known []Retirement) []Retirement {
	seen := make(map[string]bool, len(known))
	for _, r := range known {
		seen[string(r.Key)] = true
	}
	var outside []Retirement
	for _, r := range list {
		if !seen[string(r.Key)] {
			seen[string(r.Key)] = true
			outside = append(outside, r)
		}
	}
	return outside
}

// overruled reports whether a key that the manifest may list as current was
// retired elsewhere. [Manifest.Signed] leaves no key of Retired listed so.
func (r *Roster) overruled(key Key) bool {
	return slices.ContainsFunc(r.RetiredElsewhere,
		func(retired Retirement) bool { return bytes.Equal(retired.Key, key) })
}

// ShutOutSince returns the slots whose keys were members' under previous, and are no longer.
func (r *Roster) ShutOutSince(previous *Manifest) topology.Set {
	var slots topology.Set
	for slot := range previous.Members().All() {
		if r.Role(previous.Nodes[slot].Key.Public()) == Stranger {
			slots.Add(slot)
		}
	}
	return slots
}

// verifyRetiredElsewhere checks the retirements that the manifest's own signature
// does not cover. It refuses a repeated key, which would raise the manifest's rank.
func (m *Manifest) verifyRetiredElsewhere() error {
	distinct := len(retirementsOutside(m.RetiredElsewhere, m.Retired)) == len(m.RetiredElsewhere)
	for _, r := range m.RetiredElsewhere {
		if !distinct || !ed25519.Verify(m.Operator.Public(), r.signedBytes(m.Mesh), r.Signature) {
			return fmt.Errorf("the retirement of %q is repeated or not the operator's: undo the change", r.Name)
		}
	}
	return nil
}

// retire completes the list of retired keys of a version that is about to be
// signed, and shuts out whoever holds one. The list takes in the parents' lists,
// and every key of a parent's that the parent or the new version does not admit.
func (m *Manifest) retire(operator ed25519.PrivateKey, parents []*Manifest) {
	var inherited []Retirement
	fresh := m.Retired
	for _, parent := range parents {
		inherited = append(inherited, parent.Retirements()...)
		for _, holder := range parent.keyHolders() {
			if m.Role(holder.key.Public()) == Stranger || holder.revoked {
				fresh = append(slices.Clip(fresh), Retirement{Name: holder.name, Key: holder.key})
			}
		}
	}
	m.Retired = retirementsOutside(inherited, nil)
	m.RetiredElsewhere = nil
	for _, r := range retirementsOutside(fresh, inherited) {
		r.Version = m.Version
		r.Signature = ed25519.Sign(operator, r.signedBytes(m.Mesh))
		m.Retired = append(m.Retired, r)
	}

	isRetired := func(key Key) bool {
		_, retired := m.RetirementOf(key.Public())
		return retired
	}
	m.Sinks = slices.DeleteFunc(slices.Clone(m.Sinks), func(s Sink) bool { return isRetired(s.Key) })
	m.Nodes = slices.Clone(m.Nodes)
	for slot, node := range m.Nodes {
		m.Nodes[slot].Revoked = node.Revoked || isRetired(node.Key)
	}
}
