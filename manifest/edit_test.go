package manifest

import "testing"

func TestEditsThatAreRefused(t *testing.T) {
	first, operator := newMesh()
	m := after(first, operator, revokeSink("drone"), revokeNode(3))
	for want, change := range map[string]change{
		`"drone" was revoked for good`: func(draft *Manifest) { draft.Sinks = first.Sinks },
		`"n03" was revoked for good`:   func(draft *Manifest) { draft.Nodes[3].Revoked = false },
		"cannot change by hand":        replaceNode(0),
		"slots are permanent":          addNode("mast", 5000),
		"signed_labels":                func(draft *Manifest) { draft.SignedLabels = true },
		"link-local":                   func(draft *Manifest) { draft.Nodes[0].Addrs = []string{"/ip6/fe80::1/tcp/1"} },
	} {
		draft := m.Draft()
		change(draft)
		wantError(t, m.CheckEdit(draft), want)
	}
	draft := m.Draft()
	draft.Scene.Zone = "+02:00"
	check(m.CheckEdit(draft))
}

func TestAddressesThatNobodyDialsAreRefused(t *testing.T) {
	for _, address := range []string{"fe80::1", "[fe80::1]:9", "fe80::1%eth0", "/ip6/fe80::1/tcp/9"} {
		wantError(t, new(Node).SetAddress(address, 1), "link-local", "fd00::5")
	}
	wantError(t, new(Node).SetAddress("224.0.0.1", 1), "multicast")
	for _, address := range []string{"169.254.0.7", "fd00::5", "pi.local"} {
		check(new(Node).SetAddress(address, 1))
	}
}
