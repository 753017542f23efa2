package flight

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"patchwork/dataset/table"
	"patchwork/topology"
)

const (
	// laneReach is how far to its side a lane passes a node, as a share of the range.
	// At 0.7 even that node is in range for 0.7 of the longest possible pass.
	laneReach = 0.7
	// maxRunUp is how far outside the field a sweep starts and ends.
	maxRunUp = 0.5
	// maxCoordinate keeps a waypoint where distances still have their precision.
	maxCoordinate = 1e6
)

// Sweep returns a route that goes to and fro over the nodes in as few lanes as the
// range allows. It has a waypoint abreast of each node, well within range of it.
func Sweep(nodes []topology.Point, radioRange float64) []topology.Point {
	left := slices.SortedFunc(slices.Values(nodes), func(a, b topology.Point) int { return cmp.Compare(a.Y, b.Y) })
	low, high := topology.Bounds(nodes)
	runUp := min(radioRange, maxRunUp)
	var route []topology.Point
	for eastward := true; len(left) > 0; eastward = !eastward {
		count := 1
		for count < len(left) && left[count].Y-left[0].Y <= 2*laneReach*radioRange {
			count++
		}
		y := (left[0].Y + left[count-1].Y) / 2
		lane := []topology.Point{{X: low.X - runUp, Y: y}, {X: high.X + runUp, Y: y}}
		for _, node := range left[:count] {
			lane = append(lane, topology.Point{X: node.X, Y: y})
		}
		slices.SortFunc(lane, func(a, b topology.Point) int { return cmp.Compare(a.X, b.X) })
		if !eastward {
			slices.Reverse(lane)
		}
		route, left = append(route, slices.Compact(lane)...), left[count:]
	}
	return route
}

// ReadRoute reads waypoints from a file with the columns x and y.
func ReadRoute(path string) ([]topology.Point, error) {
	t, err := table.ReadList(path, "x", "y")
	if err != nil {
		return nil, err
	}
	var axes [2][]float64
	for i, name := range []string{"x", "y"} {
		column, found := t.Column(name)
		if !found || t.Len() == 0 {
			return nil, fmt.Errorf("%s has no waypoints: give an x and a y on each line", path)
		}
		axes[i], err = t.Numbers(column)
		if err != nil {
			return nil, err
		}
	}
	route := make([]topology.Point, t.Len())
	for row := range route {
		route[row] = topology.Point{X: axes[0][row], Y: axes[1][row]}
		if !(math.Abs(route[row].X) <= maxCoordinate && math.Abs(route[row].Y) <= maxCoordinate) {
			return nil, t.Errorf(row, "a waypoint needs an x and a y, each within %d grid spacings of the origin",
				int(maxCoordinate))
		}
	}
	return route, nil
}
