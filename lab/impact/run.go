package impact

import (
	"context"
	"fmt"
	"slices"

	"patchwork/dataset"
	"patchwork/lab"
	"patchwork/learner"
	"patchwork/learner/shapley"
	"patchwork/learner/silo"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

const (
	// orders is how many orderings of the nodes a round's Shapley values are sampled from. That is all of them for four
	// nodes. More gives larger meshes steadier values, and each costs a scoring of the holdout for every node.
	orders = 24
	// The holdout has as many rows of each class as its rarest class has, within
	// these bounds. For a numeric target it has holdoutRows in all. More rows
	// give steadier values, and take longer to score.
	leastPerClass, mostPerClass = 10, 100
	holdoutRows                 = 1000
)

// Timing says when the failing node is available.
type Timing string

// The timings. Each phase lasts two of the thirty rounds.
const (
	Baseline Timing = "baseline" // it never fails
	Start    Timing = "start"
	Middle   Timing = "middle"
	End      Timing = "end"
	StartEnd Timing = "startend"
)

// Timings lists them in the order of reports.
var Timings = []Timing{Baseline, Start, Middle, End, StartEnd}

// phase is how many stages the failing node is available for at a time.
const phase = 2

func (t Timing) available(stage int) bool {
	early, late := stage < phase, stage >= silo.Stages-phase
	switch t {
	case Start:
		return early
	case Middle:
		return stage == silo.Stages/2-1 || stage == silo.Stages/2
	case End:
		return late
	case StartEnd:
		return early || late
	default:
		return true
	}
}

// Settings is all that one run depends on.
type Settings struct {
	Data   string          `json:"data"` // its lab.Fingerprint
	Method manifest.Method `json:"method"`
	Nodes  int             `json:"nodes"`
	Epochs int             `json:"epochs,omitempty"`
	Rate   float64         `json:"rate,omitempty"`
	Seed   uint64          `json:"seed"`
	Timing Timing          `json:"timing"`
	// Missing is the node that fails, or in a baseline the one whose rows are scored apart.
	Missing int `json:"missing"`
	// Values asks for Shapley values.
	Values bool `json:"values,omitempty"`
}

// Outcome has a run's scores on the test rows after each of the thirty rounds:
// macro-F1, or R². Where nodes average more often, a round is a stage.
type Outcome struct {
	// All is on everyone's rows, Missing on the missing node's, and Present on the rest.
	All     []float64 `json:"all"`
	Present []float64 `json:"present"`
	Missing []float64 `json:"missing"`
	// Constant is the score on all rows of the training rows' commonest class, or their mean.
	Constant float64 `json:"constant"`
	// Rows has each node's training rows, and Values their Shapley values in each round.
	Rows   []int       `json:"rows"`
	Values [][]float64 `json:"values,omitempty"`
}

func (s Settings) String() string {
	name := fmt.Sprintf("%s, %d nodes, seed %d, %s", s.Method.Aggregate, s.Nodes, s.Seed, s.Timing)
	if s.Timing != Baseline {
		name += fmt.Sprintf(" for node %d", s.Missing)
	}
	return name
}

func (s Settings) lay(set *dataset.Set) (*kit.Layout, error) {
	return kit.Plan{Nodes: s.Nodes, Method: s.Method, Seed: s.Seed}.Lay(set)
}

func (s Settings) run(ctx context.Context, set *dataset.Set, progress func(float64)) (Outcome, error) {
	layout, err := s.lay(set)
	if err != nil {
		return Outcome{}, err
	}
	return s.measure(ctx, layout, progress)
}

func (s Settings) measure(ctx context.Context, layout *kit.Layout, progress func(float64)) (o Outcome, err error) {
	dealt, all := layout.Dealt, topology.Full(s.Nodes)
	federation := lab.Federation{Layout: layout, Rows: dealt.Protocol(layout.Method, s.Seed)}
	federation.Present = func(stage int) topology.Set {
		if s.Timing.available(stage) {
			return all
		}
		return all.Minus(topology.SetOf(s.Missing))
	}
	recipe := &federation.Rows.Recipe
	recipe.Epochs, recipe.Rate = s.Epochs, s.Rate
	model, err := silo.NewModel(*recipe, nil)
	if err != nil {
		return o, err
	}

	own := silo.Examples{Readings: dealt.Set.Test.Readings(dealt.Set.Whole()), Targets: dealt.Set.Test.Targets}
	others := own
	for slot, rows := range dealt.Silos {
		o.Rows = append(o.Rows, len(rows.Train))
		if slot == s.Missing {
			own.Rows = rows.Test
		} else {
			others.Rows = append(others.Rows, rows.Test...)
		}
	}
	o.Constant = constantScore(dealt.Set)
	holdout := balancedHoldout(dealt)
	err = federation.Train(ctx, func(stage lab.Stage) error {
		copy(model.Weights(), stage.After)
		missing, tally := model.Tally(own), model.Tally(others)
		o.Missing, o.Present = append(o.Missing, missing.Score()), append(o.Present, tally.Score())
		tally.Merge(missing)
		o.All = append(o.All, tally.Score())
		if s.Values {
			o.Values = append(o.Values, roundValues(model, stage, holdout, s.Seed))
		}
		progress(float64(stage.Number+1) / silo.Stages)
		return nil
	})
	return o, err
}

// roundValues divides what a round gained on the holdout among the nodes.
func roundValues(model *silo.Model, stage lab.Stage, holdout silo.Examples, seed uint64) []float64 {
	worth := func(coalition topology.Set) float64 {
		copy(model.Weights(), silo.Mean(stage.Before, stage.Updates, coalition))
		return model.Tally(holdout).Score()
	}
	return shapley.Values(topology.Full(len(stage.Updates)), orders, seed+uint64(stage.Number), worth)
}

// balancedHoldout draws on every node's validation rows, which no node learns from.
func balancedHoldout(dealt *kit.Dealt) silo.Examples {
	set := dealt.Set
	byClass := make([][]int, set.Scene.Target.Task().Outputs())
	for slot, own := range dealt.Silos {
		for i, row := range own.Train {
			class := 0
			if len(byClass) > 1 {
				class = int(set.Train.Targets[row])
			}
			if dealt.Held[slot][i] {
				byClass[class] = append(byClass[class], row)
			}
		}
	}
	each := holdoutRows
	if len(byClass) > 1 {
		rarest := slices.MinFunc(byClass, func(a, b []int) int { return len(a) - len(b) })
		each = min(max(len(rarest), leastPerClass), mostPerClass)
	}
	var rows []int
	for _, class := range byClass {
		for _, i := range spaced(len(class), each) {
			rows = append(rows, class[i])
		}
	}
	part := set.Train.Pick(rows)
	all := spaced(len(rows), len(rows))
	return silo.Examples{Readings: part.Readings(set.Whole()), Targets: part.Targets, Rows: all}
}

// spaced returns up to count of the numbers below n, evenly spaced.
func spaced(n, count int) []int {
	picks := make([]int, min(n, count))
	for i := range picks {
		picks[i] = int(int64(i) * int64(n) / int64(len(picks)))
	}
	return picks
}

func constantScore(set *dataset.Set) float64 {
	task := set.Scene.Target.Task()
	guess := task.Baseline(set.Train.Targets)
	tally := learner.NewTally(task)
	for _, truth := range set.Test.Targets {
		tally.Add(truth, guess)
	}
	return tally.Score()
}
