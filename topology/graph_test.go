package topology

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func build(t *testing.T, kind string, nodes int, seed uint64) (Graph, []Point) {
	t.Helper()
	g, points, err := Build(kind, nodes, seed)
	if err != nil {
		t.Fatalf("%s of %d: %v", kind, nodes, err)
	}
	return g, points
}

func TestShape(t *testing.T) {
	for nodes, want := range map[int][2]int{
		1: {1, 1}, 2: {1, 2}, 3: {2, 2}, 7: {2, 4}, 8: {2, 4},
		12: {3, 4}, 16: {4, 4}, 18: {3, 6}, 22: {4, 6}, 196: {14, 14},
	} {
		if rows, columns := Shape(nodes); [2]int{rows, columns} != want {
			t.Errorf("Shape(%d) = %dx%d, want %v", nodes, rows, columns, want)
		}
	}
	for nodes := 3; nodes <= MaxNodes; nodes++ {
		if rows, columns := Shape(nodes); rows < 2 || rows*columns < nodes || (rows-1)*columns >= nodes {
			t.Errorf("Shape(%d) = %dx%d", nodes, rows, columns)
		}
	}
}

func TestEveryGraphIsConnectedSymmetricAndRepeatable(t *testing.T) {
	for _, kind := range Kinds() {
		for _, nodes := range []int{1, 2, 3, 4, 5, 7, 12, 16, 49, 196} {
			g, points := build(t, kind, nodes, 3)
			if len(g) != nodes || len(points) != nodes || len(g.Islands(Full(nodes))) != 1 {
				t.Errorf("%s of %d is not one island: %v", kind, nodes, g)
			}
			if rebuilt, err := FromEdges(nodes, g.Edges()); err != nil || !reflect.DeepEqual(g, rebuilt) {
				t.Errorf("%s of %d is not symmetric and sorted: %v, %v", kind, nodes, g, err)
			}
			if again, _ := build(t, kind, nodes, 3); !reflect.DeepEqual(g, again) {
				t.Errorf("%s of %d differs for one seed", kind, nodes)
			}
		}
	}
}

func TestEdgeCounts(t *testing.T) {
	for _, c := range []struct {
		kind         string
		nodes, edges int
	}{
		{"grid", 16, 24}, {"grid", 7, 8}, {"complete", 16, 120},
		{"ring", 3, 3}, {"ring", 4, 4}, {"ring", 196, 196}, {"preferential", 49, 94},
	} {
		if g, _ := build(t, c.kind, c.nodes, 1); len(g.Edges()) != c.edges {
			t.Errorf("%s of %d has %d edges, want %d", c.kind, c.nodes, len(g.Edges()), c.edges)
		}
	}
}

func TestGridGoesRowByRow(t *testing.T) {
	g, points := build(t, "grid", 12, 0)
	if !slices.Equal(g[6], []int{2, 5, 7, 10}) || points[6] != (Point{2, 1}) || g.Linked(3, 4) || !g.Linked(3, 7) {
		t.Errorf("got %v at %v", g, points)
	}
}

func TestIslands(t *testing.T) {
	g, _ := build(t, "grid", 9, 0)
	if got := fmt.Sprint(g.Islands(SetOf(0, 2, 3, 5, 7, 40))); got != "[[0 3] [2 5] [7]]" {
		t.Errorf("got %s", got)
	}
}

func TestBadGraphsAreRefused(t *testing.T) {
	_, _, unknown := Build("torus", 4, 0)
	_, _, empty := Build("grid", 0, 0)
	_, outside := FromEdges(3, []Edge{{0, 3}})
	_, loop := FromEdges(3, []Edge{{1, 1}})
	for want, err := range map[string]error{
		"one of grid": unknown, "use 1 to": empty, "0 to 2": outside, "itself": loop,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
