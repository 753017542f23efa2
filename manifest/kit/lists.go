package kit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"patchwork/dataset/table"
	"patchwork/manifest"
	"patchwork/topology"
)

// ReadEdges reads a Plan's Edges from a file with two nodes on each line.
func ReadEdges(path string) ([][2]string, error) {
	list, columns, err := readList(path, 2, "from", "to")
	if err != nil {
		return nil, err
	}
	edges := make([][2]string, list.Len())
	for row := range edges {
		edges[row] = [2]string{list.Cell(row, columns[0]), list.Cell(row, columns[1])}
		if edges[row][0] == "" || edges[row][1] == "" {
			return nil, list.Errorf(row, "an edge needs two nodes: write them like n00,n01")
		}
	}
	return edges, nil
}

// ReadHosts reads a Plan's Hosts from a file with the columns name, address, x
// and y. All but the name may be left out.
func ReadHosts(path string) ([]Host, error) {
	list, columns, err := readList(path, 1, "name", "address", "x", "y")
	if err != nil {
		return nil, err
	}
	xs, xErr := coordinates(list, columns[2])
	ys, yErr := coordinates(list, columns[3])
	if err := cmp.Or(xErr, yErr); err != nil {
		return nil, err
	}
	if list.Len() > topology.MaxNodes {
		return nil, fmt.Errorf("%s lists %d hosts: keep to %d", path, list.Len(), topology.MaxNodes)
	}
	hosts := make([]Host, list.Len())
	for row := range hosts {
		host := &hosts[row]
		host.Name = list.Cell(row, columns[0])
		if columns[1] >= 0 {
			host.Address = list.Cell(row, columns[1])
		}
		if row == 0 && slices.Contains([]string{"host", "hostname", "node", "device"}, table.Key(host.Name)) {
			return nil, list.Errorf(row, "this looks like a header: name the columns name, address, x and y")
		}
		var trial manifest.Node
		if err := cmp.Or(manifest.CheckName(host.Name), trial.SetAddress(host.Address, DefaultPort)); err != nil {
			return nil, list.Errorf(row, "%v", err)
		}
		switch x, y := xs[row], ys[row]; {
		case math.IsNaN(x) != math.IsNaN(y):
			return nil, list.Errorf(row, "%q has only one of x and y: give both or neither", host.Name)
		case !math.IsNaN(x):
			host.At = &topology.Point{X: x, Y: y}
		}
	}
	return hosts, nil
}

// readList reads a list that has rows, and finds the named columns in it. The
// first few are required; any other that is absent is -1. A column with
// another name is refused, since it may be one of these misspelt.
func readList(path string, required int, names ...string) (*table.Table, []int, error) {
	list, err := table.ReadList(path, names...)
	if err != nil {
		return nil, nil, err
	}
	columns, found := make([]int, len(names)), 0
	for i, name := range names {
		column, ok := list.Column(name)
		switch {
		case ok:
			found++
		case i < required:
			return nil, nil, fmt.Errorf("%s has no column %q: name its columns %q", path, name, names)
		default:
			column = -1
		}
		columns[i] = column
	}
	if found < len(names) && found < len(list.Header) {
		return nil, nil, fmt.Errorf("%s has the columns %q: name them %q, and remove any others",
			path, list.Header, names)
	}
	if list.Len() == 0 {
		return nil, nil, fmt.Errorf("%s lists nothing: give it lines with %q", path, names)
	}
	return list, columns, nil
}

// coordinates returns a column's numbers, with NaN for each that is absent.
func coordinates(list *table.Table, column int) ([]float64, error) {
	if column < 0 {
		return slices.Repeat([]float64{math.NaN()}, list.Len()), nil
	}
	return list.Numbers(column)
}
