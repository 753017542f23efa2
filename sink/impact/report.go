package impact

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"patchwork/sink"
	"patchwork/topology"
)

// Report is what the nodes are worth today. Its scores are in the unit that Metric names.
type Report struct {
	// Metric is "accuracy" or "r2", and Rows how many validation rows it rests on.
	Metric string `json:"metric"`
	Rows   int    `json:"rows"`
	Model  string `json:"model"`
	// Blind is the score of the best constant guess, and Whole that with every member heard.
	Blind float64 `json:"blind"`
	Whole float64 `json:"whole"`
	// Fused is what to expect of a sink that visits every survivor, and Own of a survivor, on average.
	Fused float64 `json:"fused"`
	Own   float64 `json:"own"`
	// Nodes has the dead first, in the order in which to repair them, then the living by value.
	Nodes []Node `json:"nodes"`
}

// Node is one node's line of a report.
type Node struct {
	Name    string  `json:"name"`
	Alive   bool    `json:"alive"`
	Shapley float64 `json:"shapley"`
	// Own is what to expect of a living node's own answers, from what reaches it.
	Own *float64 `json:"own,omitempty"`
	// Repair is nil for the living.
	*Repair
}

// Repair is what reviving one node, and no other, would bring.
type Repair struct {
	// Gain is the rise in the report's Fused. OwnGain is that in its Own, over today's
	// survivors, to whom the node may also bring each other's latents.
	Gain    float64 `json:"gain"`
	OwnGain float64 `json:"own_gain"`
	// Restores are the survivors to which it would link, and Joins how many islands they are on.
	Restores []string `json:"restores"`
	Joins    int      `json:"joins"`
}

// Report works out the impact for the mesh as a survey found it.
func (s *Study) Report(ctx context.Context, v sink.Survey) (*Report, error) {
	m, alive, graph := v.Manifest, v.Alive(), v.Graph()
	values, err := s.shapley(ctx, m.Members())
	if err != nil {
		return nil, err
	}
	own := func(slot int, up topology.Set) float64 { return s.score(reach(graph, up, slot, m.Method.Hops)) }
	meanOwn := func(up topology.Set) (mean float64) {
		for _, island := range graph.Islands(up) {
			var score float64
			for i, slot := range slices.Collect(island.Intersect(alive).All()) {
				if i == 0 || m.Method.Hops > 0 { // with no limit, all on an island hear the same
					score = own(slot, up)
				}
				mean += score / float64(alive.Len())
			}
		}
		return mean
	}
	r := &Report{Metric: "accuracy", Rows: len(s.targets), Model: s.model.Hash.String()}
	r.Blind, r.Whole, r.Fused, r.Own = s.score(nil), s.score(m.Members()), s.score(alive), meanOwn(alive)
	if s.model.Head.Task().Numeric() {
		r.Metric, r.Blind = "r2", 0 // by definition, whatever the rounding
	}
	islands := graph.Islands(alive)
	for slot := range m.Members().All() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		node := Node{Name: m.Nodes[slot].Name, Alive: alive.Has(slot), Shapley: values[slot]}
		if node.Alive {
			node.Own = new(own(slot, alive))
		} else {
			revived := alive.Union(topology.SetOf(slot))
			node.Repair = &Repair{
				Gain: s.score(revived) - r.Fused, OwnGain: meanOwn(revived) - r.Own,
				Restores: m.Names(topology.SetOf(graph[slot]...).Intersect(alive)),
				Joins:    len(islands) + 1 - len(graph.Islands(revived)),
			}
		}
		r.Nodes = append(r.Nodes, node)
	}
	slices.SortStableFunc(r.Nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(b.urgency(), a.urgency()), cmp.Compare(b.Shapley, a.Shapley))
	})
	return r, nil
}

// urgency ranks the nodes by what repairing them brings.
func (n Node) urgency() float64 {
	if n.Alive {
		return math.Inf(-1)
	}
	return n.Gain + n.OwnGain
}

// reach returns the nodes whose latents get to a slot, within so many hops. Zero is no limit.
func reach(graph topology.Graph, up topology.Set, slot, hops int) topology.Set {
	reached, edge := topology.SetOf(slot), []int{slot}
	for range cmp.Or(hops, len(graph)) {
		var next []int
		for _, from := range edge {
			for _, to := range graph[from] {
				if up.Has(to) && !reached.Has(to) {
					reached.Add(to)
					next = append(next, to)
				}
			}
		}
		edge = next
	}
	return reached
}

// Header goes with the cells of the nodes.
var Header = []string{"node", "state", "shapley", "own", "gain", "own_gain", "joins", "restores"}

// Cells implements report.Row.
func (n Node) Cells(forPeople bool) []string {
	plain, signed := "%g", "%g"
	if forPeople {
		plain, signed = "%.4f", "%+.4f"
	}
	if n.Alive {
		return []string{n.Name, "up", fmt.Sprintf(plain, n.Shapley), fmt.Sprintf(plain, *n.Own), "", "", "", ""}
	}
	return []string{
		n.Name, "down", fmt.Sprintf(plain, n.Shapley), "",
		fmt.Sprintf(signed, n.Gain), fmt.Sprintf(signed, n.OwnGain),
		strconv.Itoa(n.Joins), strings.Join(n.Restores, " "),
	}
}

// String sums the report up in a few sentences.
func (r *Report) String() string {
	metric := map[string]string{"accuracy": "accuracy", "r2": "R²"}[r.Metric]
	text := fmt.Sprintf("Expected %s, from %d validation rows: %.4f at the sink and %.4f at a survivor, "+
		"on average. The whole mesh gives %.4f, and a blind guess %.4f.",
		metric, r.Rows, r.Fused, r.Own, r.Whole, r.Blind)
	if first := r.Nodes[0]; !first.Alive {
		text += fmt.Sprintf("\nRepair %q first: %+.4f at the sink and %+.4f at a survivor.",
			first.Name, first.Gain, first.OwnGain)
	}
	return text
}
