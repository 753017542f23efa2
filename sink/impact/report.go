package impact

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"patchwork/gossip/wire"
	"patchwork/internal/plural"
	"patchwork/manifest"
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
	// FusedRange is the range of Fused. It comes from the Episodes that the validation rows fall into.
	FusedRange Range `json:"fused_range"`
	Episodes   int   `json:"episodes"`
	// Balanced is Fused with every class counting the same. It is for classes only, and leaves out the Unscored ones,
	// which have no validation row.
	Balanced      *float64 `json:"balanced,omitempty"`
	BalancedRange *Range   `json:"balanced_range,omitempty"`
	Unscored      []string `json:"unscored,omitempty"`
	// Nodes has the broken first, in the order in which to repair them, then the rest by value.
	Nodes []Node `json:"nodes"`
}

// Node is one node's line of a report.
type Node struct {
	Name    string  `json:"name"`
	Alive   bool    `json:"alive"`
	Shapley float64 `json:"shapley"`
	// Sensor is the code of the warning for which a living node's readings count as missing.
	Sensor string `json:"sensor,omitempty"`
	// Own is what to expect of a living node's own answers, from what reaches it.
	Own *float64 `json:"own,omitempty"`
	// Repair is nil for a living node whose sensor works.
	*Repair
}

// Repair is what mending one node, and no other, would bring.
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
	// A node whose sensor is at fault still passes on the latents of the others.
	var faulty topology.Set
	for slot := range alive.All() {
		if sensorFault(v.Reports[slot].Health, m.Live) != "" {
			faulty.Add(slot)
		}
	}
	own := func(slot int, up, faulty topology.Set) float64 {
		return s.score(reach(graph, up, slot, m.Method.Hops).Minus(faulty))
	}
	meanOwn := func(up, faulty topology.Set) (mean float64) {
		for _, island := range graph.Islands(up) {
			var score float64
			for i, slot := range slices.Collect(island.Intersect(alive).All()) {
				if i == 0 || m.Method.Hops > 0 { // with no limit, all on an island hear the same
					score = own(slot, up, faulty)
				}
				mean += score / float64(alive.Len())
			}
		}
		return mean
	}
	r := &Report{Metric: "accuracy", Rows: len(s.targets), Model: s.model.Hash.String()}
	heard := alive.Minus(faulty)
	r.Blind, r.Whole, r.Fused, r.Own = s.score(nil), s.score(m.Members()), s.score(heard), meanOwn(alive, faulty)
	s.addRanges(r, heard, m.Scene.Target.Classes)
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
			node.Own, node.Sensor = new(own(slot, alive, faulty)), sensorFault(v.Reports[slot].Health, m.Live)
		}
		if !heard.Has(slot) {
			mended := topology.SetOf(slot)
			revived := alive.Union(mended)
			node.Repair = &Repair{
				Gain: s.score(heard.Union(mended)) - r.Fused, OwnGain: meanOwn(revived, faulty.Minus(mended)) - r.Own,
				Restores: []string{},
			}
			if !node.Alive {
				node.Restores = m.Names(topology.SetOf(graph[slot]...).Intersect(alive))
				node.Joins = len(islands) + 1 - len(graph.Islands(revived))
			}
		}
		r.Nodes = append(r.Nodes, node)
	}
	slices.SortStableFunc(r.Nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(b.urgency(), a.urgency()), cmp.Compare(b.Shapley, a.Shapley))
	})
	return r, nil
}

// addRanges adds the range of the report's fused score, and for classes the balanced score.
func (s *Study) addRanges(r *Report, heard topology.Set, classes []string) {
	fused := s.expect(heard, false)
	r.FusedRange, r.Episodes = fused.Range, fused.episodes
	if len(classes) == 0 {
		return
	}
	balanced, support := s.expect(heard, true), s.support()
	r.Balanced, r.BalancedRange = &balanced.score, &balanced.Range
	for class, name := range classes {
		if support[float32(class)] == 0 {
			r.Unscored = append(r.Unscored, name)
		}
	}
}

// sensorFault returns the code of the warning that says why a node's readings count as missing, or the empty string.
// A node can also warn of one column alone, so the age of its last reading decides whether it is silent.
func sensorFault(health wire.Health, live *manifest.Live) string {
	age, hasRead := health.ReadingAge()
	for _, warning := range health.Warnings {
		switch warning.Code {
		case wire.WarnStuck, wire.WarnOutOfRange:
			return warning.Code
		case wire.WarnNoReadings:
			if live == nil || !hasRead || age.Milliseconds() > live.HoldMS+2*live.WindowMS {
				return warning.Code
			}
		}
	}
	return ""
}

// urgency ranks the nodes by what repairing them brings.
func (n Node) urgency() float64 {
	if n.Repair == nil {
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
	if n.Repair == nil {
		return []string{n.Name, "up", fmt.Sprintf(plain, n.Shapley), fmt.Sprintf(plain, *n.Own), "", "", "", ""}
	}
	state, own := "down", ""
	if n.Alive {
		state, own = n.Sensor, fmt.Sprintf(plain, *n.Own)
	}
	return []string{
		n.Name, state, fmt.Sprintf(plain, n.Shapley), own,
		fmt.Sprintf(signed, n.Gain), fmt.Sprintf(signed, n.OwnGain),
		strconv.Itoa(n.Joins), strings.Join(n.Restores, " "),
	}
}

// String sums the report up in a few sentences.
func (r *Report) String() string {
	metric := map[string]string{"accuracy": "accuracy", "r2": "R²"}[r.Metric]
	text := fmt.Sprintf("Expected %s at the sink: %.3f to %.3f, and %.3f on %d validation rows in %s.",
		metric, r.FusedRange.Low, r.FusedRange.High, r.Fused, r.Rows, plural.Of(r.Episodes, "episode"))
	if r.Balanced != nil {
		text += fmt.Sprintf("\nWith every class counting the same: %.3f to %.3f, and %.3f on those rows.",
			r.BalancedRange.Low, r.BalancedRange.High, *r.Balanced)
	}
	if len(r.Unscored) > 0 {
		text += fmt.Sprintf("\nNo validation row has the classes %q, so these scores say nothing of them.", r.Unscored)
	}
	text += fmt.Sprintf("\nThe average survivor gives %.3f, the whole mesh %.3f, and a blind guess %.3f.",
		r.Own, r.Whole, r.Blind)
	if first := r.Nodes[0]; first.Repair != nil {
		text += fmt.Sprintf("\nRepair %q first: %+.4f at the sink and %+.4f at a survivor.",
			first.Name, first.Gain, first.OwnGain)
	}
	return text
}
