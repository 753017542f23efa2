package manifest

import (
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// change is an edit of a draft.
type change func(draft *Manifest)

func setStore(mb int) change     { return func(m *Manifest) { m.StoreMB = mb } }
func revokeNode(slot int) change { return func(m *Manifest) { m.Nodes[slot].Revoked = true } }

func replaceNode(slot int) change {
	return func(m *Manifest) {
		m.Nodes[slot].Key, _ = newKey()
		m.Nodes[slot].Revoked = false
	}
}

func addNode(name string, port int) change {
	return func(m *Manifest) {
		node := Node{Name: name, Neighbours: []string{"n00"}}
		node.Key, _ = newKey()
		check(node.SetAddress("", port))
		m.Nodes = append(m.Nodes, node)
		m.Nodes[0].Neighbours = append(m.Nodes[0].Neighbours, name)
	}
}

func addSink(name string) change {
	return func(m *Manifest) {
		key, _ := newKey()
		m.Sinks = append(m.Sinks, Sink{Name: name, Key: key})
	}
}

func revokeSink(name string) change {
	return func(m *Manifest) { m.Sinks = slices.DeleteFunc(m.Sinks, func(s Sink) bool { return s.Name == name }) }
}

// after signs one version for each change, and returns the last.
func after(m *Manifest, operator ed25519.PrivateKey, changes ...change) *Manifest {
	for _, change := range changes {
		draft := m.Draft()
		change(draft)
		m = must(draft.Signed(operator, m))
	}
	return m
}

// afterInFormat1 is after as format 1 signed: with no history, and no list of retired keys.
func afterInFormat1(m *Manifest, operator ed25519.PrivateKey, changes ...change) *Manifest {
	for _, change := range changes {
		m = m.Draft()
		change(m)
		m.Format = 1
		m.Version++
		m.Signature = ed25519.Sign(operator, m.signedBytes())
	}
	return must(Parse(m.Marshal()))
}

func TestEveryKeyThatLeavesIsListed(t *testing.T) {
	first, operator := newMesh()
	m := after(first, operator, revokeSink("drone"), replaceNode(1), revokeNode(2), replaceNode(2), setStore(1))
	var got []string
	for _, r := range m.Retirements() {
		got = append(got, fmt.Sprint(r.Name, " ", r.Version, " ", first.Role(r.Key.Public()) != Stranger))
	}
	if want := []string{"drone 2 true", "n01 3 true", "n02 4 true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	forgetful := after(m, operator, func(draft *Manifest) { *draft = *first.Draft() })
	for _, r := range m.Retirements() {
		if forgetful.Role(r.Key.Public()) != Stranger {
			t.Errorf("an old text that was signed again admits %s", r.Name)
		}
	}
}

// Any folder may sign on top of any version, and a node may see any of the results in any order.
func TestForksConvergeAndNoRetiredKeyReturns(t *testing.T) {
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 0))
		first, operator := newMesh()
		all := []*Manifest{first}
		for i := range 7 {
			parent, name := all[rng.IntN(len(all))], fmt.Sprint("new", i)
			changes := []change{
				setStore(i + 1), setStore(i + 1), revokeSink("drone"), addSink(name),
				revokeNode(1 + rng.IntN(3)), replaceNode(rng.IntN(4)), addNode(name, 5000+i),
			}
			child := after(parent, operator, changes[rng.IntN(len(changes))])
			if child.Rank() <= parent.Rank() || !child.Follows(parent) || parent.Follows(child) {
				t.Fatalf("seed %d: %s does not succeed %s", seed, child.ID(), parent.ID())
			}
			all = append(all, child)
		}

		ends := map[string]bool{}
		for range 4 {
			rng.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			held := all[0]
			for i, seen := range all {
				next := must(Parse(must(held.Merge(seen)).Marshal()))
				if next.Rank() < max(held.Rank(), seen.Rank()) {
					t.Fatalf("seed %d: a merger ranks below one of its parts, so gossip would drop it", seed)
				}
				held = next
				for _, earlier := range all[:i+1] {
					for _, r := range earlier.Retired {
						if held.Role(r.Key.Public()) != Stranger {
							t.Fatalf("seed %d: %s returned", seed, r.Name)
						}
					}
				}
			}
			ends[held.ID()] = true
		}
		if len(ends) != 1 {
			t.Errorf("seed %d: the order decided among %v", seed, ends)
		}
	}
}

func TestAKeyRetiredElsewhereHasNoPlace(t *testing.T) {
	first, operator := newMesh()
	m := first.WithRetirementsOf(after(first, operator, revokeNode(1), revokeSink("drone")))
	if got := fmt.Sprint(m.Everyone(), m.Graph()); got != "[n00 n02 n03 home] [[2] [] [0 3] [2]]" {
		t.Errorf("got %s", got)
	}
	next := after(m, operator, setStore(1))
	if len(next.Retired) != 2 || len(next.RetiredElsewhere) != 0 || !next.Nodes[1].Revoked || len(next.Sinks) != 1 {
		t.Errorf("the next version does not make the retirements its own:\n%s", next.Marshal())
	}
}

func TestForksThatRevokeEveryNodeBetweenThemAreObeyed(t *testing.T) {
	first, operator := newMesh()
	one := after(first, operator, revokeNode(0), revokeNode(1))
	other := after(first, operator, revokeNode(2), revokeNode(3))
	if members := must(Parse(must(one.Merge(other)).Marshal())).Members(); members.Len() > 0 {
		t.Errorf("%v are still members", members)
	}
}

func TestMoreChangesOfMembershipBeatAHigherVersion(t *testing.T) {
	first, operator := newMesh()
	replaced := after(first, operator, replaceNode(1))
	edited := after(first, operator, setStore(1), setStore(2), setStore(3))
	if must(edited.Merge(replaced)).ID() != replaced.ID() {
		t.Error("an old folder's edits shut out the replacement device")
	}
}

func TestAForkFromBeforeARevocationInFormat1Loses(t *testing.T) {
	first, operator := newMesh()
	backup := afterInFormat1(first, operator, setStore(1))
	revoked := afterInFormat1(backup, operator, revokeSink("drone"))
	fork := after(backup, operator, setStore(2), addSink("x"), addNode("y", 5000))
	for _, m := range []*Manifest{revoked, after(revoked, operator, setStore(3))} {
		if !m.Follows(backup) || m.Follows(fork) || fork.Follows(m) || must(fork.Merge(m)).ID() != m.ID() {
			t.Errorf("%s does not beat the fork", m.ID())
		}
	}
}

func TestOnlyTheOperatorRetiresAKey(t *testing.T) {
	first, operator := newMesh()
	genuine := after(first, operator, revokeSink("drone")).Retired[0]
	forged := genuine
	forged.Key = first.Nodes[0].Key
	for _, attached := range [][]Retirement{{forged}, {genuine, genuine}} {
		m := *first
		m.RetiredElsewhere = attached
		_, err := Parse(m.Marshal())
		wantError(t, err, "repeated or not the operator's")
	}
}

func TestAnotherOperatorsManifestIsRefused(t *testing.T) {
	m, _ := newMesh()
	other, _ := newMesh()
	_, err := m.ParseRelated(other.Marshal())
	wantError(t, err, "not signed by this mesh's operator")
}
