package topology

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"gonum.org/v1/gonum/graph/graphs/gen"
	"gonum.org/v1/gonum/graph/simple"
)

const (
	// radioRange is a geometric graph's starting range. It gives an inner node
	// about seven neighbours. With much less, few fields are connected, and more
	// makes the graph denser than a real field.
	radioRange = 1.5
	// attachments is how many links each newcomer to a preferential graph
	// makes. With one the graph is a tree, which any death splits, and with more
	// the hubs matter less.
	attachments = 2
)

// Kinds lists the graphs that Build makes.
func Kinds() []string { return []string{"grid", "complete", "ring", "geometric", "preferential"} }

// Build returns a connected graph of the given kind, and where its nodes
// stand. The seed matters only to the geometric and preferential kinds.
func Build(kind string, nodes int, seed uint64) (Graph, []Point, error) {
	if err := checkNodes(nodes); err != nil {
		return nil, nil, err
	}
	switch kind {
	case "grid":
		points := GridPoints(nodes)
		return within(points, 1), points, nil
	case "complete":
		points := GridPoints(nodes)
		return within(points, math.Inf(1)), points, nil
	case "ring":
		points := circlePoints(nodes)
		return within(points, 1.1), points, nil // Nodes that are not adjacent are at least √2 apart.
	case "geometric":
		points := randomPoints(nodes, seed)
		return Geometric(points), points, nil
	case "preferential":
		g, err := preferential(nodes, seed)
		return g, GridPoints(nodes), err
	}
	return nil, nil, fmt.Errorf("unknown topology %q: use one of %s", kind, strings.Join(Kinds(), ", "))
}

// Shape returns the grid that holds the nodes, row by row. It is the squarest
// grid that they fill. If that would be over twice as wide as it is tall, it is
// a squarer one whose last row is short.
func Shape(nodes int) (rows, columns int) {
	if nodes <= 2 {
		return 1, nodes
	}
	side := max(2, int(math.Sqrt(float64(nodes))))
	for rows = side; 2*rows*rows >= nodes; rows-- {
		if nodes%rows == 0 {
			return rows, nodes / rows
		}
	}
	return side, (nodes + side - 1) / side
}

// GridPoints places each slot at its column and row in Shape's grid.
func GridPoints(nodes int) []Point {
	_, columns := Shape(nodes)
	points := make([]Point, nodes)
	for slot := range points {
		points[slot] = Point{float64(slot % columns), float64(slot / columns)}
	}
	return points
}

// circlePoints places the slots on a circle, one spacing apart.
func circlePoints(nodes int) []Point {
	if nodes <= 2 {
		return GridPoints(nodes)
	}
	step := 2 * math.Pi / float64(nodes)
	radius := 0.5 / math.Sin(step/2)
	points := make([]Point, nodes)
	for slot := range points {
		sin, cos := math.Sincos(step * float64(slot))
		points[slot] = rounded(radius*(1+sin), radius*(1-cos))
	}
	return points
}

// randomPoints scatters the slots over a square, at a density of one for each unit of area.
func randomPoints(nodes int, seed uint64) []Point {
	rng := rand.New(rand.NewPCG(seed, 0))
	side := math.Sqrt(float64(nodes))
	points := make([]Point, nodes)
	for slot := range points {
		points[slot] = rounded(side*rng.Float64(), side*rng.Float64())
	}
	return points
}

// rounded keeps two decimals, because people read positions in the manifest.
func rounded(x, y float64) Point { return Point{math.Round(x*100) / 100, math.Round(y*100) / 100} }

// within links every two points that are at most reach apart.
func within(points []Point, reach float64) Graph {
	g := make(Graph, len(points))
	for a, p := range points {
		for b, q := range points {
			if a != b && p.Distance(q) <= reach {
				g[a] = append(g[a], b)
			}
		}
	}
	return g
}

// Geometric links the points that are in radio range, and widens the range
// until the graph is connected. There must be points, and all must be finite.
func Geometric(points []Point) Graph {
	for reach := radioRange; ; reach *= 1.05 {
		if g := within(points, reach); len(g.Islands(Full(len(g)))) == 1 {
			return g
		}
	}
}

// preferential grows a Barabási–Albert graph.
func preferential(nodes int, seed uint64) (Graph, error) {
	grown := simple.NewUndirectedGraph()
	if err := gen.PreferentialAttachment(grown, nodes, min(attachments, nodes-1), rand.NewPCG(seed, 0)); err != nil {
		return nil, err
	}
	var edges []Edge
	for it := grown.Edges(); it.Next(); {
		edges = append(edges, Edge{int(it.Edge().From().ID()), int(it.Edge().To().ID())})
	}
	return FromEdges(nodes, edges)
}
