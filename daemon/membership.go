package daemon

import (
	"patchwork/daemon/live"
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/internal/labels"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/p2p"
)

// members says whom the node in a slot lets in.
func members(m *manifest.Manifest, slot int) p2p.Members {
	members := p2p.Members{Nodes: make([]p2p.Peer, len(m.Nodes)), Neighbours: m.Graph()[slot]}
	for slot := range m.Members().All() {
		members.Nodes[slot] = p2p.Peer{Key: m.Nodes[slot].Key.Public(), Addrs: m.Nodes[slot].Addrs}
	}
	members.Visitors = append(members.Visitors, m.Operator.Public())
	for _, sink := range m.CurrentSinks() {
		members.Visitors = append(members.Visitors, sink.Key.Public())
	}
	return members
}

func membership(m *manifest.Manifest) gossip.Membership {
	return gossip.Membership{Graph: m.Graph(), Positions: m.Positions(), Members: m.Members(), Keys: m.Keyring()}
}

// boot starts a node from the store, under the manifest in force. If there was a node before, its work is abandoned.
func (d *daemon) boot() {
	if d.replaced != nil {
		close(d.replaced)
	}
	d.replaced = make(chan struct{})
	d.replays.abandon()
	d.store.Lost() // This clears the flag. The new node starts from what is left, so it needs no second restart.
	m := d.manifest.Load()
	d.node = gossip.New(gossip.Config{
		Self: d.kit.Slot, Membership: membership(m), Key: d.kit.Key, Method: kit.Protocol(m),
		Data: d.data, Store: watchedStore{d.store, d.feed}, Vet: d.vet, Log: d.log,
	})
	d.follow(m)
	// The neighbours do not know that this node has forgotten what they told it, until they are linked anew.
	for slot := range d.links.up.All() {
		d.links.transport.Reset(slot)
	}
	d.followManifest() // A power cut may have come between storing a manifest and installing it.
}

// obey puts a new manifest in force. The node goes on with its work, unless the manifest is from a fork in which the
// slots are not the same.
func (d *daemon) obey(next, previous *manifest.Manifest) {
	d.links.transport.SetMembers(members(next, d.kit.Slot))
	if !next.Follows(previous) {
		d.boot()
		return
	}
	d.node.Reconfigure(membership(next), kit.Protocol(next))
	d.follow(next)
}

// follow tells the daemon's other parts of the manifest in force.
func (d *daemon) follow(m *manifest.Manifest) {
	d.links.neighbours = m.Graph()[d.kit.Slot]
	d.store.SetShape(m.Shape())
	d.feed.Follow(m, d.node)
	d.checkHealth()
}

// watchedStore shows the feed each record that the node stores.
type watchedStore struct {
	gossip.Store
	feed *live.Feed
}

func (s watchedStore) Put(record wire.Record) {
	s.Store.Put(record)
	s.feed.Stored(record)
}

// vet admits labels that fit the scene, and a manifest that this mesh's operator signed.
func (d *daemon) vet(entry *wire.Entry, body []byte) error {
	if entry.Kind == wire.KindLabels {
		_, err := labels.Decode(entry, body, d.manifest.Load().Scene.Target.Task())
		return err
	}
	return d.vetManifest(entry, body)
}
