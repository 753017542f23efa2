package kit

import (
	"errors"
	"fmt"
	"slices"

	"patchwork/dataset"
	"patchwork/manifest"
	"patchwork/topology"
)

// appendNode makes a slot with the defaults for a newcomer.
func appendNode(m *manifest.Manifest, n Newcomer) error {
	view, err := viewOf(m, n)
	if err != nil {
		return err
	}
	node := manifest.Node{Name: n.Name, At: freePlace(m), View: view}
	if n.At != nil {
		node.At = *n.At
	}
	address, port := "", 0
	for _, other := range m.Nodes {
		port = max(port, other.Port()+1)
		if !other.Local() {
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

// viewOf returns what a newcomer in a new slot sees.
func viewOf(m *manifest.Manifest, n Newcomer) (dataset.View, error) {
	ownRows := m.Method.Traits().OwnRows
	switch {
	case ownRows && n.Data != nil:
		return dataset.View{}, errors.New("this mesh's rows were all dealt by init: " +
			"leave out `data` to add a node that only answers, or make a new mesh")
	case ownRows:
		return m.Nodes[0].View, nil
	case n.Data == nil:
		return dataset.View{}, nil
	}
	names, views, err := n.Data.Split(0)
	if err != nil {
		return dataset.View{}, err
	}
	own := slices.Index(names, n.Name)
	if own < 0 {
		return dataset.View{}, fmt.Errorf("the data has no columns for %q: assign some with `node NAME=COLUMN,GLOB`",
			n.Name)
	}
	return views[own], nil
}

// freePlace returns the first grid point, row by row, near which no node stands.
func freePlace(m *manifest.Manifest) topology.Point {
	positions := m.Positions()
	low, high := topology.Bounds(positions)
	p := low
	for positions[topology.Nearest(positions, p)[0]].Distance(p) <= 0.5 {
		p.X++
		if p.X > high.X {
			p = topology.Point{X: low.X, Y: p.Y + 1}
		}
	}
	return p
}

// nearby names the members that a node at p should neighbour. They are at least
// two, so that one death does not cut it off.
func nearby(m *manifest.Manifest, p topology.Point) (names []string) {
	members := m.Members()
	for _, slot := range topology.Nearest(m.Positions(), p) {
		wanted := len(names) < 2 || m.Nodes[slot].At.Distance(p) <= 1 || m.Topology == "complete"
		if wanted && members.Has(slot) {
			names = append(names, m.Nodes[slot].Name)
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
