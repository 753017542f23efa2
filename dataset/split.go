package dataset

import (
	"fmt"
	"strconv"

	"patchwork/learner"
	"patchwork/topology"
)

// defaultPatches is the node count that an image is cut for unless told.
const defaultPatches = 16

// Whole returns the view that sees everything.
func (s *Set) Whole() View {
	if image := s.Scene.Image; image != nil {
		return View{Patch: &Patch{Width: image.Width, Height: image.Height}}
	}
	return View{Columns: s.Train.columns}
}

// Split deals the scene over nodes, so that each feature has one owner, and
// returns their names and views by slot. Zero nodes means the default: 16
// patches of an image, and for a table the nodes that [Options.Nodes] or the
// columns' names give.
func (s *Set) Split(nodes int) (names []string, views []View, err error) {
	if nodes < 0 {
		return nil, nil, fmt.Errorf("cannot split data over %d nodes: give `nodes` a positive number", nodes)
	}
	if s.Declared() {
		return s.declared.split(nodes)
	}
	if s.Scene.Image == nil {
		groups, err := s.groupColumns(nodes)
		for _, group := range groups {
			names, views = append(names, group.name), append(views, View{Columns: group.columns})
		}
		return names, views, err
	}
	if nodes == 0 {
		nodes = defaultPatches
	}
	views, err = patches(*s.Scene.Image, nodes)
	if err != nil {
		return nil, nil, err
	}
	return Names(nodes), views, nil
}

// Names returns n00, n01 and so on, padded so that they sort in slot order.
func Names(nodes int) []string {
	digits := max(2, len(strconv.Itoa(nodes-1)))
	names := make([]string, nodes)
	for slot := range names {
		names[slot] = fmt.Sprintf("n%0*d", digits, slot)
	}
	return names
}

// patches tiles an image in the rows and columns that the nodes stand in. A
// short last row has wider patches, so that no pixel goes unseen.
func patches(image learner.Shape, nodes int) ([]View, error) {
	rows, columns := topology.Shape(min(nodes, image.Height*image.Width+1))
	if rows > image.Height || columns > image.Width {
		return nil, fmt.Errorf("a %dx%d image cannot be cut into patches for %d nodes: lower `nodes` to %d or fewer",
			image.Width, image.Height, nodes, min(image.Width, image.Height)*min(image.Width, image.Height))
	}
	views := make([]View, nodes)
	for slot := range views {
		row, column := slot/columns, slot%columns
		across := min(columns, nodes-row*columns)
		x, y := column*image.Width/across, row*image.Height/rows
		right, bottom := (column+1)*image.Width/across, (row+1)*image.Height/rows
		views[slot].Patch = &Patch{X: x, Y: y, Width: right - x, Height: bottom - y}
	}
	return views, nil
}
