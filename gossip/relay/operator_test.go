package relay_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/manifest"
)

// operator runs a mesh under real manifests and keys. It stands in for the operator's folders, for the sinks, and for
// the daemons' handling of manifests.
type operator struct {
	*mesh
	seed         uint64
	key          ed25519.PrivateKey
	home, drone  ed25519.PrivateKey
	keysMade     uint64
	lastLabelled uint64
	// folder is the latest manifest of the operator's own folder, and backup that of a copy which is out of date.
	folder, backup *manifest.Manifest
	// obeyed has the manifest in force at each node, and followed the last entry that it has merged with that.
	obeyed   []*manifest.Manifest
	followed []*wire.Entry
}

// newOperator restarts a mesh under its first manifest.
func newOperator(m *mesh, seed uint64) *operator {
	o := &operator{mesh: m, seed: seed, followed: make([]*wire.Entry, len(m.Nodes))}
	o.key, o.home, o.drone = o.newKey(), o.newKey(), o.newKey()
	method, err := manifest.Method{}.Resolve(len(m.Nodes))
	o.must(err)
	draft := &manifest.Manifest{Mesh: "test", Seed: 1, StoreMB: 1, Method: method}
	draft.Operator = public(o.key)
	draft.Sinks = []manifest.Sink{{Name: "home", Key: public(o.home)}, {Name: "drone", Key: public(o.drone)}}
	for slot := range m.Nodes {
		m.Configs[slot].Key = o.newKey()
		node := manifest.Node{Name: fmt.Sprint("n", slot), Key: public(m.Configs[slot].Key)}
		node.At = m.Configs[0].Positions[slot]
		for _, neighbour := range m.graph[slot] {
			node.Neighbours = append(node.Neighbours, fmt.Sprint("n", neighbour))
		}
		o.must(node.SetAddress("", 1000+slot))
		draft.Nodes = append(draft.Nodes, node)
	}
	o.folder, err = draft.Signed(o.key)
	o.must(err)
	o.backup, o.obeyed = o.folder, slices.Repeat([]*manifest.Manifest{o.folder}, len(m.Nodes))
	for slot := range m.Nodes {
		m.Crash(slot)
		m.Configs[slot].Membership = membership(o.folder)
		m.Start(slot)
	}
	m.wait(3 * second)
	return o
}

func (o *operator) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *operator) newKey() ed25519.PrivateKey {
	o.keysMade++
	seed := sha256.Sum256(fmt.Append(nil, o.seed, " ", o.keysMade))
	return ed25519.NewKeyFromSeed(seed[:])
}

func public(key ed25519.PrivateKey) manifest.Key {
	return manifest.Key(key.Public().(ed25519.PublicKey))
}

func membership(m *manifest.Manifest) gossip.Membership {
	return gossip.Membership{Graph: m.Graph(), Positions: m.Positions(), Members: m.Members(), Keys: m.Keyring()}
}

// order gives the next signed order to one node.
func (o *operator) order(slot int) uint64 {
	o.t.Helper()
	status := o.Nodes[slot].Status()
	run := max(status.Ordered, status.Progress.Run) + 1
	o.must(o.Nodes[slot].Accept(wire.SignAsSink(o.key, wire.KindOrder, run, wire.Marshal(wire.Order{Run: run}))))
	return run
}

// train trains the running nodes, which must be one island.
func (o *operator) train() *operator {
	o.t.Helper()
	o.converge(o.running(), o.order(slots(o.running())[0]))
	return o
}

// label gives one node a batch of labels from a sink. Its body is the number of rows that then have a label.
func (o *operator) label(slot int, sink ed25519.PrivateKey, rows int) (wire.Entry, error) {
	o.lastLabelled++
	item := wire.SignAsSink(sink, wire.KindLabels, o.lastLabelled, wire.Marshal([]uint64{uint64(rows), o.lastLabelled}))
	return item.Entry, o.Nodes[slot].Accept(item)
}

// sign returns the version after a manifest, with an edit made.
func (o *operator) sign(edit func(draft *manifest.Manifest), parents ...*manifest.Manifest) *manifest.Manifest {
	o.t.Helper()
	draft := parents[0].Draft()
	edit(draft)
	next, err := draft.Signed(o.key, parents...)
	o.must(err)
	return next
}

// replace signs a version in which a node has a new key, and gives the node a new device.
func (o *operator) replace(slot int) {
	key := o.newKey()
	o.folder = o.sign(func(draft *manifest.Manifest) { draft.Nodes[slot].Key = public(key) }, o.folder)
	o.Wipe(slot)
	o.Configs[slot].Key, o.Configs[slot].Membership = key, membership(o.folder)
	o.obeyed[slot], o.followed[slot] = o.folder, nil
	o.Start(slot)
	o.announce(slot, o.folder)
}

// announce has a node merge a manifest with the one that it obeys, and pass the result on.
func (o *operator) announce(slot int, theirs *manifest.Manifest) {
	o.t.Helper()
	current := o.obeyed[slot]
	merged, next := current.MergeAs(public(o.Configs[slot].Key).Public(), theirs)
	if next.ID() != current.ID() {
		o.obeyed[slot] = next
		o.Reconfigure(slot, membership(next))
	}
	o.must(o.Nodes[slot].Publish(wire.Entry{Kind: wire.KindManifest, Version: merged.Rank()}, merged.Marshal()))
	o.followed[slot] = o.Nodes[slot].Held(wire.KindManifest, 0)
}

// follow does what daemons do when a manifest reaches them by gossip.
func (o *operator) follow() {
	for slot := range o.running().All() {
		entry := o.Nodes[slot].Held(wire.KindManifest, 0)
		if entry == o.followed[slot] {
			continue
		}
		theirs := o.obeyed[slot]
		if entry != nil {
			body, err := o.Nodes[slot].Body(entry)
			o.must(err)
			theirs, err = manifest.Parse(body)
			o.must(err)
		}
		o.announce(slot, theirs)
	}
}

// awaitManifest waits until every running node obeys the folder's manifest.
func (o *operator) awaitManifest() {
	o.t.Helper()
	o.await("all obey the manifest", func() bool {
		o.follow()
		return every(o.running(), func(slot int) bool { return o.obeyed[slot].ID() == o.folder.ID() })
	})
}
