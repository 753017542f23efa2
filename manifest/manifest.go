// Package manifest defines a mesh's one description: its schema, the checks on
// it, and the operator's signature over it.
//
// The package opens no file or socket, and imports no learning protocol. The
// folders that hold a manifest belong to package kit.
package manifest

import (
	"crypto/ed25519"
	"slices"

	"patchwork/dataset"
	"patchwork/topology"
)

// Manifest describes a mesh. It is immutable: a change is made on a
// [Manifest.Draft], and signed as a new version.
//
// A new key must be optional and zero by default, or the signatures of stored
// manifests would no longer hold.
type Manifest struct {
	Format    int       `toml:"format" comment:"The layout of this file."`
	Version   uint64    `toml:"version" comment:"Rises each time that the file is signed."`
	Mesh      string    `toml:"mesh" comment:"A random name that tells this mesh from every other."`
	Operator  Key       `toml:"operator" comment:"The only key that may sign this file or start training."`
	Signature Signature `toml:"signature" comment:"Covers the values in this file, but not comments or layout."`
	// History has the revisions that this one was made from, starting at its origin.
	History []string `toml:"history,omitempty" comment:"The versions that this one was made from."`
	// SignedLabels is false in a mesh that was made in format 1, whose nodes may
	// hold labels from before labels were signed.
	SignedLabels bool `toml:"signed_labels,omitempty" comment:"Nodes refuse labels that bear no signature."`

	Seed     uint64 `toml:"seed" comment:"Seeds all training."`
	Topology string `toml:"topology" comment:"How the neighbours below were first chosen."`
	StoreMB  int    `toml:"store_mb" comment:"The cap on each node's stored predictions. The oldest go first."`

	Method Method        `toml:"method" comment:"How the mesh learns."`
	Scene  dataset.Scene `toml:"scene" comment:"What the nodes watch together, and what they say about it."`
	Rows   Rows          `toml:"rows" comment:"The rows in each kit's data file."`
	Live   *Live         `toml:"live,omitempty" comment:"How the mesh takes readings as they happen."`
	Pool   *Pool         `toml:"pool,omitempty" comment:"What nodes that hold different rows have in common."`

	// Sinks and Nodes may list a key that was retired elsewhere. Only
	// [Manifest.Role], [Manifest.Members] and [Manifest.CurrentSinks] say who is admitted.
	Sinks []Sink `toml:"sinks,omitempty" comment:"The visitors that may collect answers."`
	Nodes []Node `toml:"nodes" comment:"A node's place in this list is its slot, which is permanent."`

	Retired []Retirement `toml:"retired,omitempty" comment:"Keys that were revoked or replaced. They never return."`
	// RetiredElsewhere has the retirements that were attached after signing, which
	// the manifest's own signature therefore leaves out.
	RetiredElsewhere []Retirement `toml:"retired_elsewhere,omitempty" comment:"Keys that another version retired."`
}

// Rows counts the samples that the mesh was given in files.
type Rows struct {
	Train int64 `toml:"train"`
	Test  int64 `toml:"test"`
}

// Node is one slot of the mesh. A revoked node keeps its slot, its neighbours
// and its view, so that it can be added again under a new key.
type Node struct {
	Name    string `toml:"name"`
	Key     Key    `toml:"key"`
	Revoked bool   `toml:"revoked,omitempty"`
	// Addrs are the multiaddrs at which others reach the node. With none, it
	// can be found only by mDNS.
	Addrs []string `toml:"addrs,omitempty"`
	// Listen overrides where the node listens; see [Node.ListenAddrs].
	Listen []string       `toml:"listen,omitempty"`
	At     topology.Point `toml:"at,inline"`
	// Neighbours are names. Two nodes are linked if either names the other.
	Neighbours []string     `toml:"neighbours"`
	View       dataset.View `toml:"view,omitempty"`
	Input      Input        `toml:"input,omitempty"`
	// Silo is nil unless the node was dealt rows of its own.
	Silo *Silo `toml:"silo,omitempty,inline"`
}

// Blind reports whether the node sees nothing, and so only relays.
func (n Node) Blind() bool { return n.View.Patch == nil && len(n.View.Columns) == 0 }

// Sink is a visitor's key.
type Sink struct {
	Name     string `toml:"name"`
	Key      Key    `toml:"key"`
	ReadOnly bool   `toml:"read_only,omitempty"`
}

// Role is what a key may do in a mesh.
type Role int

// The roles. A Writer may do all that a Reader may, and the Operator all that a Writer may.
const (
	Stranger Role = iota // unknown or revoked
	Member               // a node
	Reader               // a read-only sink
	Writer               // any other sink
	Operator             // starts training and changes the manifest
)

// Role returns what the holder of a key is to the mesh.
func (m *Manifest) Role(key ed25519.PublicKey) Role {
	if m.Operator.Is(key) {
		return Operator
	}
	if _, ok := m.SlotOfKey(key); ok {
		return Member
	}
	i := slices.IndexFunc(m.Sinks, func(s Sink) bool { return s.Key.Is(key) })
	switch {
	case i < 0 || m.overruled(Key(key)):
		return Stranger
	case m.Sinks[i].ReadOnly:
		return Reader
	}
	return Writer
}

// Slot returns the slot of the node with that name, revoked or not.
func (m *Manifest) Slot(name string) (int, bool) {
	slot := slices.IndexFunc(m.Nodes, func(n Node) bool { return n.Name == name })
	return slot, slot >= 0
}

// SlotOfKey returns the slot of the member with that key.
func (m *Manifest) SlotOfKey(key ed25519.PublicKey) (int, bool) {
	slot := slices.IndexFunc(m.Nodes, func(n Node) bool { return n.Key.Is(key) && m.admits(n) })
	return slot, slot >= 0
}

func (m *Manifest) admits(node Node) bool { return !node.Revoked && !m.overruled(node.Key) }

// CurrentSinks returns the sinks that are admitted.
func (m *Manifest) CurrentSinks() []Sink {
	return slices.DeleteFunc(slices.Clone(m.Sinks), func(s Sink) bool { return m.overruled(s.Key) })
}

// keyHolder is a node or a sink.
type keyHolder struct {
	name    string
	key     Key
	revoked bool
}

// keyHolders returns every sink and node that the manifest lists, admitted or not.
func (m *Manifest) keyHolders() []keyHolder {
	var holders []keyHolder
	for _, sink := range m.Sinks {
		holders = append(holders, keyHolder{name: sink.Name, key: sink.Key})
	}
	for _, node := range m.Nodes {
		holders = append(holders, keyHolder{name: node.Name, key: node.Key, revoked: node.Revoked})
	}
	return holders
}

// Names returns the names of the given slots, in order. It skips slots that
// this version does not know, and never returns nil.
func (m *Manifest) Names(slots topology.Set) []string {
	names := make([]string, 0, slots.Len())
	for slot := range slots.All() {
		if slot < len(m.Nodes) {
			names = append(names, m.Nodes[slot].Name)
		}
	}
	return names
}

// Everyone returns the names of the members, then of the sinks.
func (m *Manifest) Everyone() []string {
	names := m.Names(m.Members())
	for _, sink := range m.CurrentSinks() {
		names = append(names, sink.Name)
	}
	return names
}

// Members returns the slots that are not revoked.
func (m *Manifest) Members() topology.Set {
	var members topology.Set
	for slot, node := range m.Nodes {
		if m.admits(node) {
			members.Add(slot)
		}
	}
	return members
}

// Positions returns where each slot stands.
func (m *Manifest) Positions() []topology.Point {
	positions := make([]topology.Point, len(m.Nodes))
	for slot, node := range m.Nodes {
		positions[slot] = node.At
	}
	return positions
}

// Views returns what each slot sees.
func (m *Manifest) Views() []dataset.View {
	views := make([]dataset.View, len(m.Nodes))
	for slot, node := range m.Nodes {
		views[slot] = node.View
	}
	return views
}

// Graph returns the links between members. A revoked slot has none.
func (m *Manifest) Graph() topology.Graph {
	members := make(map[string]int, len(m.Nodes))
	for slot := range m.Members().All() {
		members[m.Nodes[slot].Name] = slot
	}
	var edges []topology.Edge
	for _, slot := range members {
		for _, name := range m.Nodes[slot].Neighbours {
			if other, ok := members[name]; ok {
				edges = append(edges, topology.Edge{slot, other})
			}
		}
	}
	graph, _ := topology.FromEdges(len(m.Nodes), edges) // a valid manifest has no bad edge
	return graph
}
