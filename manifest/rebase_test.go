package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestRebase(t *testing.T) {
	base, operator := newMesh()
	seed := func(m *Manifest) { m.Seed = 7 }
	move := func(m *Manifest) { m.Nodes[1].At.X = 9 }
	readOnly := func(m *Manifest) { m.Sinks[1].ReadOnly = true }
	describe := func(m *Manifest) string {
		return fmt.Sprint(m.Everyone(), m.Nodes[0].Neighbours, m.StoreMB, m.Seed, m.Nodes[1].At.X, len(m.Retired))
	}
	for name, c := range map[string]struct {
		ours, theirs []change
		want, lost   string
	}{
		"different settings": {
			[]change{setStore(9), move}, []change{seed, revokeSink("drone")},
			"[n00 n01 n02 n03 home] [n01 n02] 9 7 9 1", "",
		},
		"one setting": {
			[]change{setStore(9)}, []change{setStore(8)},
			"[n00 n01 n02 n03 home drone] [n01 n02] 8 1 0 0", "the change to store_mb",
		},
		"we add": {
			[]change{addNode("mast", 5000), addSink("van")}, []change{addSink("bike")},
			"[n00 n01 n02 n03 mast home drone bike van] [n01 n02 mast] 256 1 0 0", "",
		},
		"both add a node": {
			[]change{addNode("mast", 5000)}, []change{addNode("well", 5000)},
			"[n00 n01 n02 n03 well home drone] [n01 n02 well] 256 1 0 1", `the new node "mast"`,
		},
		"both add one name": {
			[]change{addSink("van")}, []change{addSink("van")},
			"[n00 n01 n02 n03 home drone van] [n01 n02] 256 1 0 1", `the new sink "van"`,
		},
		"we revoke the key that they replace": {
			[]change{revokeNode(1)}, []change{replaceNode(1)},
			"[n00 n01 n02 n03 home drone] [n01 n02] 256 1 0 1", "",
		},
		"we replace the key that they revoke": {
			[]change{replaceNode(1)}, []change{revokeNode(1), move},
			"[n00 n01 n02 n03 home drone] [n01 n02] 256 1 9 1", "",
		},
		"both replace": {
			[]change{replaceNode(1)}, []change{replaceNode(1)},
			"[n00 n01 n02 n03 home drone] [n01 n02] 256 1 0 2", `the new key of "n01"`,
		},
		"we edit the sink that they revoke": {
			[]change{readOnly}, []change{revokeSink("drone")},
			"[n00 n01 n02 n03 home] [n01 n02] 256 1 0 1", "",
		},
		"the sum is invalid": {
			[]change{addNode("mast", 5000)}, []change{func(m *Manifest) { check(m.Nodes[1].SetAddress("", 5000)) }},
			"[n00 n01 n02 n03 home drone] [n01 n02] 256 1 0 1", "both have the address",
		},
	} {
		ours, theirs := after(base, operator, c.ours...), after(base, operator, c.theirs...)
		draft, lost := Rebase(base, ours, theirs)
		joined := must(draft.Signed(operator, theirs, ours))
		if got := describe(joined); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		if got := strings.Join(lost, ""); !strings.Contains(got, c.lost) || (c.lost == "" && got != "") {
			t.Errorf("%s: lost %q, want %q", name, lost, c.lost)
		}
		for _, parent := range []*Manifest{ours, theirs} {
			if !joined.Follows(parent) || must(parent.Merge(joined)).ID() != joined.ID() {
				t.Errorf("%s: a node that holds %s would not take the result", name, parent.ID())
			}
		}
	}
}
