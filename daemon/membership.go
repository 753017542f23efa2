package daemon

import (
	"crypto/ed25519"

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
		members.Nodes[slot] = p2p.Peer{Key: ed25519.PublicKey(m.Nodes[slot].Key), Addrs: m.Nodes[slot].Addrs}
	}
	members.Visitors = append(members.Visitors, ed25519.PublicKey(m.Operator))
	for _, sink := range m.CurrentSinks() {
		members.Visitors = append(members.Visitors, ed25519.PublicKey(sink.Key))
	}
	return members
}

// boot starts a node from the store, under the manifest in force. A change of
// manifest is one more reboot, which the mesh takes in its stride.
func (d *daemon) boot() {
	if d.rebooted != nil {
		close(d.rebooted)
	}
	d.rebooted = make(chan struct{})
	m := d.manifest.Load()
	d.store.Lost() // the new node starts from what is left
	d.node = gossip.New(gossip.Config{
		Self: d.kit.Slot, Graph: m.Graph(), Positions: m.Positions(), Members: m.Members(),
		Method: kit.Protocol(m), Data: liveData{kitData{d.kit, m}, d}, Store: watchedStore{d.store, d.feed},
		Sign: func(message []byte) []byte { return ed25519.Sign(d.kit.Key, message) },
		Vet:  d.vet, Log: d.log,
	})
	d.feed.Follow(m, d.node)
	d.node.SetHealth(d.health())
	for _, w := range d.waiters {
		close(w.done)
	}
	d.waiters, d.replays = nil, nil
	for slot := range d.up.All() {
		d.node.LinkUp(slot)
	}
	d.followManifest() // a power cut may have come between storing a manifest and installing it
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
		_, err := labels.Decode(body, d.manifest.Load().Scene.Target.Task())
		return err
	}
	return d.vetManifest(entry, body)
}
