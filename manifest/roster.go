package manifest

import (
	"crypto/ed25519"
	"slices"

	"patchwork/dataset"
	"patchwork/topology"
)

// Roster is the part of a manifest that says who belongs to the mesh.
//
// Sinks and Nodes may list a key that was retired elsewhere. Only [Roster.Role],
// [Roster.Members] and [Roster.CurrentSinks] say who is admitted.
type Roster struct {
	Operator Key    `toml:"operator" comment:"The only key that may sign this file or start training."`
	Sinks    []Sink `toml:"sinks,omitempty" comment:"The visitors that may collect answers."`
	Nodes    []Node `toml:"nodes" comment:"A node's place in this list is its slot, which is permanent."`

	Retired []Retirement `toml:"retired,omitempty" comment:"Keys that were revoked or replaced. They never return."`
	// RetiredElsewhere has the retirements that were attached after signing, which
	// the manifest's own signature therefore leaves out.
	RetiredElsewhere []Retirement `toml:"retired_elsewhere,omitempty" comment:"Keys that another version retired."`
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
func (r *Roster) Role(key ed25519.PublicKey) Role {
	if r.Operator.Is(key) {
		return Operator
	}
	if _, ok := r.SlotOfKey(key); ok {
		return Member
	}
	i := slices.IndexFunc(r.Sinks, func(s Sink) bool { return s.Key.Is(key) })
	switch {
	case i < 0 || r.overruled(Key(key)):
		return Stranger
	case r.Sinks[i].ReadOnly:
		return Reader
	}
	return Writer
}

// Slot returns the slot of the node with that name, revoked or not.
func (r *Roster) Slot(name string) (int, bool) {
	slot := slices.IndexFunc(r.Nodes, func(n Node) bool { return n.Name == name })
	return slot, slot >= 0
}

// SlotOfKey returns the slot of the member with that key.
func (r *Roster) SlotOfKey(key ed25519.PublicKey) (int, bool) {
	slot := slices.IndexFunc(r.Nodes, func(n Node) bool { return n.Key.Is(key) && r.admits(n) })
	return slot, slot >= 0
}

func (r *Roster) admits(node Node) bool { return !node.Revoked && !r.overruled(node.Key) }

// CurrentSinks returns the sinks that are admitted.
func (r *Roster) CurrentSinks() []Sink {
	return slices.DeleteFunc(slices.Clone(r.Sinks), func(s Sink) bool { return r.overruled(s.Key) })
}

// keyHolder is a node or a sink.
type keyHolder struct {
	name    string
	key     Key
	revoked bool
}

// keyHolders returns every sink and node that the manifest lists, admitted or not.
func (r *Roster) keyHolders() []keyHolder {
	var holders []keyHolder
	for _, sink := range r.Sinks {
		holders = append(holders, keyHolder{name: sink.Name, key: sink.Key})
	}
	for _, node := range r.Nodes {
		holders = append(holders, keyHolder{name: node.Name, key: node.Key, revoked: node.Revoked})
	}
	return holders
}

// Names returns the names of the given slots, in order. It skips slots that
// this version does not know, and never returns nil.
func (r *Roster) Names(slots topology.Set) []string {
	names := make([]string, 0, slots.Len())
	for slot := range slots.All() {
		if slot < len(r.Nodes) {
			names = append(names, r.Nodes[slot].Name)
		}
	}
	return names
}

// Everyone returns the names of the members, then of the sinks.
func (r *Roster) Everyone() []string {
	names := r.Names(r.Members())
	for _, sink := range r.CurrentSinks() {
		names = append(names, sink.Name)
	}
	return names
}

// Members returns the slots that are not revoked.
func (r *Roster) Members() topology.Set {
	var members topology.Set
	for slot, node := range r.Nodes {
		if r.admits(node) {
			members.Add(slot)
		}
	}
	return members
}

// Positions returns where each slot stands.
func (r *Roster) Positions() []topology.Point {
	positions := make([]topology.Point, len(r.Nodes))
	for slot, node := range r.Nodes {
		positions[slot] = node.At
	}
	return positions
}

// Views returns what each slot sees.
func (r *Roster) Views() []dataset.View {
	views := make([]dataset.View, len(r.Nodes))
	for slot, node := range r.Nodes {
		views[slot] = node.View
	}
	return views
}

// Graph returns the links between members. A revoked slot has none.
func (r *Roster) Graph() topology.Graph {
	members := make(map[string]int, len(r.Nodes))
	for slot := range r.Members().All() {
		members[r.Nodes[slot].Name] = slot
	}
	var edges []topology.Edge
	for _, slot := range members {
		for _, name := range r.Nodes[slot].Neighbours {
			if other, ok := members[name]; ok {
				edges = append(edges, topology.Edge{slot, other})
			}
		}
	}
	graph, _ := topology.FromEdges(len(r.Nodes), edges) // a valid manifest has no bad edge
	return graph
}
