package manifest

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// revisionBytes is how much of a signature a revision quotes. Only the operator
// makes signatures, so it need only make an accident unlikely, and every byte is
// repeated in the history of all later versions.
const revisionBytes = 6

// Revision names one signed manifest, as in "3-9f2c41d07a55". Two copies of the
// operator's folder can each sign a version 3, but their revisions differ.
func (m *Manifest) Revision() string {
	return fmt.Sprintf("%d-%x", m.Version, []byte(m.Signature[:min(revisionBytes, len(m.Signature))]))
}

// ID is equal for two manifests that have the same revision and retire the same
// keys. It is the revision itself unless some key was retired elsewhere.
func (m *Manifest) ID() string {
	if len(m.RetiredElsewhere) == 0 {
		return m.Revision()
	}
	var keys []string
	for _, r := range m.RetiredElsewhere {
		keys = append(keys, string(r.Key))
	}
	slices.Sort(keys)
	sum := sha256.Sum256([]byte(strings.Join(keys, "")))
	return fmt.Sprintf("%s+%x", m.Revision(), sum[:revisionBytes])
}

// Follows reports whether m is the revision of other, or was made from it. If
// neither of two manifests follows the other, they are rivals.
//
// A manifest of format 1 has no history, so one that is older than the origin of
// m is taken for its ancestor.
func (m *Manifest) Follows(other *Manifest) bool {
	revision := other.Revision()
	predatesHistory := len(other.History) == 0 && other.Version < m.origin()
	return revision == m.Revision() || slices.Contains(m.History, revision) || predatesHistory
}

// origin returns the version at which the history starts. That is 1, or the last
// version that the mesh had in format 1.
func (m *Manifest) origin() uint64 {
	if len(m.History) == 0 {
		return m.Version
	}
	number, _, _ := strings.Cut(m.History[0], "-")
	version, _ := strconv.ParseUint(number, 10, 64) // Only Signed writes the history.
	return version
}

// The layout of a rank. Its parts are added, so one that overflows its bits blurs
// the order of rivals, but never ranks a manifest below its ancestor.
const (
	changesShift = 20
	originShift  = 38
	maxOrigin    = 1000 // keeps a rank below 2^48
)

// Rank orders the manifests of one mesh. It rises with each version, and with
// each retirement that is attached.
//
// Of two rivals, the one with the later origin ranks higher, because format 1
// kept no list of the keys that were revoked between the two origins. Next comes
// the one with more changes of membership, so that the fewest devices lose their
// place, and then the one with the higher version.
func (m *Manifest) Rank() uint64 {
	var changes uint64
	if len(m.History) > 0 {
		// A retired key was both issued and withdrawn, so it counts twice.
		changes = uint64(len(m.Nodes) + len(m.Sinks) + 2*len(m.Retired))
	}
	retirements := uint64(len(m.Retired) + len(m.RetiredElsewhere))
	return min(m.origin(), maxOrigin)<<originShift + changes<<changesShift + m.Version + retirements
}

// Merge returns what the holder of m must obey once it has also seen other: the
// higher in rank of the two, with the retirements of both. So the same manifests
// give the same result in any order, and a retired key never returns.
//
// Rivals of equal rank are ordered by the SHA-256 of their text, as gossip orders
// two items of one version.
func (m *Manifest) Merge(other *Manifest) (*Manifest, error) {
	if err := m.CheckSameMesh(other); err != nil {
		return nil, err
	}
	ours, theirs := m.WithRetirementsOf(other), other.WithRetirementsOf(m)
	if ours.Revision() == theirs.Revision() {
		return ours, nil
	}
	order := cmp.Compare(theirs.Rank(), ours.Rank())
	if order == 0 {
		ourSum, theirSum := sha256.Sum256(ours.Marshal()), sha256.Sum256(theirs.Marshal())
		order = bytes.Compare(theirSum[:], ourSum[:])
	}
	if order > 0 {
		return theirs, nil
	}
	return ours, nil
}

// MergeAs merges m with another manifest of its mesh, and also returns what the node with a given key must then obey.
// That is the merger, unless it comes from a rival that has never heard of the node. Such a rival does not revoke it:
// the node keeps its own manifest, and rejoins once the operator has joined the two.
func (m *Manifest) MergeAs(key ed25519.PublicKey, other *Manifest) (merged, obeyed *Manifest) {
	merged, _ = m.Merge(other) // They are of one mesh.
	if merged.Role(key) != Member && !merged.Follows(m) {
		return merged, m.WithRetirementsOf(merged)
	}
	return merged, merged
}

// CheckSameMesh fails unless other describes the same mesh and names the same operator.
func (m *Manifest) CheckSameMesh(other *Manifest) error {
	switch {
	case other.Mesh != m.Mesh:
		return fmt.Errorf("the manifest is of mesh %s, not %s: use this mesh's own folder", other.Mesh, m.Mesh)
	case !other.Operator.Is(m.Operator.Public()):
		return errors.New("the manifest is not signed by this mesh's operator: sign it in the folder that init made")
	}
	return nil
}

// ParseRelated is [Parse] for a manifest that must be of the same mesh as m.
func (m *Manifest) ParseRelated(text []byte) (*Manifest, error) {
	other, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if err := m.CheckSameMesh(other); err != nil {
		return nil, err
	}
	return other, nil
}

// descendFrom gives a manifest the version and the history that follow its parents'.
func (m *Manifest) descendFrom(parents []*Manifest) {
	m.Version, m.History = 1, nil
	// The latest origin comes first, or the child could rank below a parent.
	byOrigin := func(a, b *Manifest) int { return cmp.Compare(b.origin(), a.origin()) }
	for _, parent := range slices.SortedStableFunc(slices.Values(parents), byOrigin) {
		m.Version = max(m.Version, parent.Version+1)
		for _, revision := range append(slices.Clip(parent.History), parent.Revision()) {
			if !slices.Contains(m.History, revision) {
				m.History = append(m.History, revision)
			}
		}
	}
}
