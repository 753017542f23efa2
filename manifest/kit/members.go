package kit

import (
	"fmt"
	"slices"

	"patchwork/dataset"
	"patchwork/manifest"
)

// Newcomer is a device that joins the mesh. Only Name is required. In a slot
// that exists, whatever else is left out stays as it was.
type Newcomer struct {
	// Host's Address defaults to the draft port on loopback if that is where the
	// mesh runs, else to DHCP, and At to the first free place on the grid.
	Host
	// Neighbours defaults to every member in a complete mesh, else the nearest.
	Neighbours []string
	// Data has the mesh's rows and labels, with this node's readings. A new slot
	// sees the columns that Data assigns to Name, and without Data sees nothing.
	// A slot that exists needs Data only if its old kit is gone.
	Data *dataset.Set
	// Inputs, if any, replace the sources of its live readings.
	Inputs []string
}

// AddNode signs the version in which a newcomer has a new slot, or its old
// one if its name was revoked, and writes its kit. It returns the slot.
func (f *Folder) AddNode(n Newcomer) (int, error) {
	err := f.amend(func(draft *manifest.Manifest) (*newKit, error) {
		slot, known := draft.Slot(n.Name)
		if known && draft.Members().Has(slot) {
			return nil, fmt.Errorf(`%q is already a node, with the kit %s: `+
				`choose another name, or give it a new key with "patchwork node replace"`, n.Name, f.KitDir(slot))
		}
		if !known {
			slot = len(draft.Nodes)
			if err := appendNode(draft, n); err != nil {
				return nil, err
			}
		}
		return f.admit(draft, slot, n)
	})
	slot, _ := f.Manifest.Slot(n.Name)
	return slot, err
}

// ReplaceNode signs the version in which a node has a new key, and writes it a
// kit with the same data and no store. The old kit moves to DIR/retired; a
// daemon that still runs from it should be stopped. It returns the slot.
func (f *Folder) ReplaceNode(n Newcomer) (int, error) {
	err := f.amend(func(draft *manifest.Manifest) (*newKit, error) {
		slot, known := draft.Slot(n.Name)
		if !known {
			return nil, unknown(draft, n.Name)
		}
		return f.admit(draft, slot, n)
	})
	slot, _ := f.Manifest.Slot(n.Name)
	return slot, err
}

// Revoke signs the version that shuts out a node or a sink. Its kit stays.
func (f *Folder) Revoke(name string) error {
	return f.amend(func(draft *manifest.Manifest) (*newKit, error) {
		slot, isNode := draft.Slot(name)
		sink := slices.IndexFunc(draft.Sinks, func(s manifest.Sink) bool { return s.Name == name })
		switch {
		case isNode && draft.Nodes[slot].Revoked:
			return nil, fmt.Errorf(`%q is already revoked: "patchwork node add" brings it back`, name)
		case isNode:
			draft.Nodes[slot].Revoked = true
		case sink < 0:
			return nil, unknown(draft, name)
		default:
			draft.Sinks = slices.Delete(draft.Sinks, sink, sink+1)
		}
		return nil, nil
	})
}

// AddSink signs the version that lets in a new sink, and writes its kit in
// [Folder.SinkDir], with only its key and the manifest.
func (f *Folder) AddSink(name string, readOnly bool) error {
	return f.amend(func(draft *manifest.Manifest) (*newKit, error) {
		if slices.ContainsFunc(draft.CurrentSinks(), func(s manifest.Sink) bool { return s.Name == name }) {
			return nil, fmt.Errorf(`%q is already a sink: choose another name, or first "patchwork node revoke" it`,
				name)
		}
		key := newKey()
		draft.Sinks = append(draft.Sinks, manifest.Sink{Name: name, Key: manifest.Key(public(key)), ReadOnly: readOnly})
		return &newKit{key: key}, nil
	})
}

func unknown(m *manifest.Manifest, name string) error {
	return fmt.Errorf("nothing in the mesh is named %q: use one of %q", name, m.Everyone())
}

// admit gives a slot of a draft to a newcomer, under a new key.
func (f *Folder) admit(draft *manifest.Manifest, slot int, n Newcomer) (*newKit, error) {
	kit := &newKit{key: newKey()}
	node := &draft.Nodes[slot]
	node.Key, node.Revoked = manifest.Key(public(kit.key)), false
	if n.At != nil {
		node.At = *n.At
	}
	if n.Neighbours != nil {
		relink(draft, slot, n.Neighbours)
	}
	if n.Address != "" {
		if err := node.SetAddress(n.Address, node.Port()); err != nil {
			return nil, err
		}
	}
	if len(n.Inputs) > 0 {
		if draft.Live == nil {
			return nil, manifest.ErrNotLive
		}
		if err := node.SetSources(slot, n.Inputs); err != nil {
			return nil, err
		}
	}
	kit.writeData = func(dir string) error { return f.provision(dir, draft, slot, n.Data) }
	return kit, nil
}
