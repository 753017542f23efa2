package kit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"patchwork/manifest"

	"patchwork/dataset"
	"patchwork/topology"
)

// Newcomer is a device that joins the mesh. Only Name is required. In a slot
// that exists, whatever else is left out stays as it was.
type Newcomer struct {
	// Host's Address defaults to the next port on loopback if that is where the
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
func (f *Folder) AddNode(n Newcomer) (slot int, err error) {
	err = f.amend(func(next *manifest.Manifest) (*newKit, error) {
		var known bool
		if slot, known = next.Slot(n.Name); known && next.Members().Has(slot) {
			return nil, fmt.Errorf(`%q is already a node: choose another name, or give it a new key with "patchwork node replace"`, n.Name)
		}
		if !known {
			slot = len(next.Nodes)
			if err := appendNode(next, n); err != nil {
				return nil, err
			}
		}
		return f.admit(next, slot, n)
	})
	return slot, err
}

// ReplaceNode signs the version in which a node has a new key, and writes it a
// kit with the same data and no store. The old kit moves to DIR/retired; a
// daemon that still runs from it should be stopped. It returns the slot.
func (f *Folder) ReplaceNode(n Newcomer) (slot int, err error) {
	err = f.amend(func(next *manifest.Manifest) (*newKit, error) {
		var known bool
		if slot, known = next.Slot(n.Name); !known {
			return nil, unknown(next, n.Name)
		}
		return f.admit(next, slot, n)
	})
	return slot, err
}

// Revoke signs the version that shuts out a node or a sink. Its kit stays.
func (f *Folder) Revoke(name string) error {
	return f.amend(func(next *manifest.Manifest) (*newKit, error) {
		slot, isNode := next.Slot(name)
		sink := slices.IndexFunc(next.Sinks, func(s manifest.Sink) bool { return s.Name == name })
		switch {
		case isNode && next.Nodes[slot].Revoked:
			return nil, fmt.Errorf(`%q is already revoked: "patchwork node add" brings it back`, name)
		case isNode:
			next.Nodes[slot].Revoked = true
		case sink < 0:
			return nil, unknown(next, name)
		default:
			next.Sinks = slices.Delete(next.Sinks, sink, sink+1)
		}
		return nil, nil
	})
}

// AddSink signs the version that lets in a new sink, and writes its kit in
// [Folder.SinkDir], with only its key and the manifest.
func (f *Folder) AddSink(name string, readOnly bool) error {
	return f.amend(func(next *manifest.Manifest) (*newKit, error) {
		key := newKey()
		next.Sinks = append(next.Sinks, manifest.Sink{Name: name, Key: manifest.Key(public(key)), ReadOnly: readOnly})
		return &newKit{key: key}, nil
	})
}

func unknown(m *manifest.Manifest, name string) error {
	return fmt.Errorf("nothing in the mesh is named %q: use one of %q", name, m.Everyone())
}

// appendNode makes a slot with the defaults for a newcomer.
func appendNode(m *manifest.Manifest, n Newcomer) error {
	node := manifest.Node{Name: n.Name, At: freePlace(m)}
	if n.At != nil {
		node.At = *n.At
	}
	if n.Data != nil && m.Pool != nil {
		return errors.New("this mesh's rows were all dealt by init: leave out --data to add a node that only answers, or make a new mesh")
	}
	if m.Pool != nil {
		node.View = m.Nodes[0].View
	}
	if n.Data != nil {
		names, views, err := n.Data.Split(0)
		if err != nil {
			return err
		}
		own := slices.Index(names, n.Name)
		if own < 0 {
			return fmt.Errorf("the data has no columns for %q: assign some with --node NAME=COLUMN,GLOB", n.Name)
		}
		node.View = views[own]
	}
	address, port := "", 0
	for _, other := range m.Nodes {
		if port = max(port, other.Port()+1); !other.Local() {
			address = manifest.DHCP
		}
	}
	if err := node.SetAddress(address, port); err != nil {
		return err
	}
	neighbours := nearby(m, node.At)
	m.Nodes = append(m.Nodes, node)
	relink(m, len(m.Nodes)-1, neighbours)
	return nil
}

// freePlace returns the first place in the field's rows where no node stands.
func freePlace(m *manifest.Manifest) topology.Point {
	positions := m.Positions()
	low, high := topology.Bounds(positions)
	for p := low; ; {
		if positions[topology.Nearest(positions, p)[0]].Distance(p) > 0.5 {
			return p
		}
		if p.X++; p.X > high.X {
			p = topology.Point{X: low.X, Y: p.Y + 1}
		}
	}
}

// nearby names the members that a node at p should neighbour: at least two, so
// that one death does not cut it off.
func nearby(m *manifest.Manifest, p topology.Point) (names []string) {
	for _, slot := range topology.Nearest(m.Positions(), p) {
		if node := m.Nodes[slot]; m.Members().Has(slot) && (len(names) < 2 || node.At.Distance(p) <= 1 || m.Topology == "complete") {
			names = append(names, node.Name)
		}
	}
	return names
}

// relink gives a slot exactly these neighbours, and lists it with each of them.
func relink(m *manifest.Manifest, slot int, neighbours []string) {
	name := m.Nodes[slot].Name
	for i := range m.Nodes {
		other := &m.Nodes[i]
		other.Neighbours = slices.DeleteFunc(other.Neighbours, func(s string) bool { return s == name })
		if slices.Contains(neighbours, other.Name) {
			other.Neighbours = append(other.Neighbours, name)
		}
	}
	m.Nodes[slot].Neighbours = slices.Clone(neighbours)
}

// admit gives a slot of next to a newcomer, under a new key.
func (f *Folder) admit(next *manifest.Manifest, slot int, n Newcomer) (*newKit, error) {
	kit, node := &newKit{key: newKey()}, &next.Nodes[slot]
	node.Key, node.Revoked = manifest.Key(public(kit.key)), false
	if n.At != nil {
		node.At = *n.At
	}
	if n.Neighbours != nil {
		relink(next, slot, n.Neighbours)
	}
	if n.Address != "" {
		if err := node.SetAddress(n.Address, node.Port()); err != nil {
			return nil, err
		}
	}
	if len(n.Inputs) > 0 {
		if next.Live == nil {
			return nil, manifest.ErrNotLive
		}
		if err := node.SetSources(slot, n.Inputs); err != nil {
			return nil, err
		}
	}
	kit.writeData = func(dir string) error { return f.provision(dir, next, slot, n.Data) }
	return kit, nil
}

// provision writes a slot's data file in dir: cut from set if there is one,
// else only the labels for a blind node, else a copy of the old kit's.
func (f *Folder) provision(dir string, m *manifest.Manifest, slot int, set *dataset.Set) error {
	node, fresh := m.Nodes[slot], kitData(m, filepath.Join(dir, dataFile), slot)
	if fresh.empty() {
		return nil
	}
	if set == nil && !node.Blind() {
		old := kitData(m, filepath.Join(f.kitDir(nodesDir, node.Name), dataFile), slot)
		old.fix = "put it back, or give --data to cut it anew"
		if err := old.check(); err != nil {
			return err
		}
		content, err := os.ReadFile(old.path)
		if err != nil {
			return err
		}
		return writeFile(fresh.path, content)
	}
	labels, err := f.labels().targets()
	if err != nil {
		return err
	}
	if labels = labels[:m.Rows.Train]; set == nil {
		return fresh.write(labels, nil)
	}
	var dealt *Dealt
	if m.Pool != nil {
		if dealt, err = redeal(m, set); err == nil {
			set = dealt.Set
		}
	}
	if err := cmp.Or(err, matches(m, set, labels, node.View)); err != nil {
		return fmt.Errorf("%w: give the files and flags that the mesh was made from", err)
	}
	return cutData(m, dir, slot, set, dealt)
}

// matches checks that a set's rows are the mesh's own samples, as far as the
// labels can tell, and that it has what a view sees.
func matches(m *manifest.Manifest, set *dataset.Set, labels []float32, view dataset.View) error {
	same := func(a, b float32) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }
	switch rows := rowsOf(set); {
	case rows != m.Rows:
		return fmt.Errorf("the data has %d training and %d test rows, and the mesh %d and %d", rows.Train, rows.Test, m.Rows.Train, m.Rows.Test)
	case !slices.EqualFunc(set.Train.Targets, labels, same):
		return errors.New("the data's labels are not the mesh's, row for row")
	case view.Patch != nil && manifest.Digest(dataset.Scene{Image: set.Scene.Image}) != manifest.Digest(dataset.Scene{Image: m.Scene.Image}):
		return errors.New("the data's images are not the size of the mesh's")
	}
	for _, column := range view.Columns {
		if !slices.ContainsFunc(set.Whole().Columns, func(c dataset.Column) bool { return manifest.Digest(c) == manifest.Digest(column) }) {
			return fmt.Errorf("the data lacks the column %q, or has other categories in it", column.Name)
		}
	}
	return nil
}
