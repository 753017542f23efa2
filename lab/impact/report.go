package impact

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"

	"patchwork/lab/sweep"
	"patchwork/learner/silo"
)

// final is the round whose scores the tables give.
const final = silo.Stages - 1

// curve picks one of an outcome's scores.
type curve func(Outcome) []float64

func onAll(o Outcome) []float64     { return o.All }
func onPresent(o Outcome) []float64 { return o.Present }
func onMissing(o Outcome) []float64 { return o.Missing }

// score sums up some runs' scores after a round.
func (s *Study) score(runs []Settings, on curve, round int) sweep.Stat {
	values := make([]float64, len(runs))
	for i, run := range runs {
		values[i] = on(s.outcomes[run])[round]
	}
	return sweep.Summarise(values)
}

func (s *Study) series(name string, runs []Settings, on curve) sweep.Series {
	series := sweep.Series{Name: name}
	for round := range silo.Stages {
		mean := sweep.Stat{Mean: s.score(runs, on, round).Mean}
		series.Points = append(series.Points, sweep.Point{X: float64(round + 1), Stat: mean})
	}
	return series
}

// Result is the final scores of one aggregation and timing.
type Result struct {
	Aggregate             string
	Timing                Timing
	All, Present, Missing sweep.Stat
	Constant              float64
}

// MarshalJSON gives one flat object, with each score's standard deviation under its name and "_sd".
func (r Result) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `{"aggregate":%q,"timing":%q,"score":%v,"score_present":%v,"score_missing":%v,`+
		`"score_sd":%v,"score_present_sd":%v,"score_missing_sd":%v,"score_constant":%v,"seeds":%d}`,
		r.Aggregate, r.Timing, r.All.Mean, r.Present.Mean, r.Missing.Mean,
		r.All.SD, r.Present.SD, r.Missing.SD, r.Constant, r.All.Seeds), nil
}

// Results has one for each aggregation and timing, if ByTiming was run.
func (s *Study) Results() (results []Result) {
	if !s.has(ByTiming) {
		return nil
	}
	for _, aggregate := range s.Aggregates {
		for _, timing := range Timings {
			runs := s.seeds(aggregate, s.Nodes, timing, 0)
			results = append(results, Result{
				Aggregate: aggregate,
				Timing:    timing,
				All:       s.score(runs, onAll, final),
				Present:   s.score(runs, onPresent, final),
				Missing:   s.score(runs, onMissing, final),
				Constant:  s.outcomes[runs[0]].Constant,
			})
		}
	}
	return results
}

// Report is one table, and the plot that goes with it.
type Report struct {
	Name, Title string
	Table       sweep.Table
	Figure      sweep.Figure
}

// Reports returns those of the studies that were run.
func (s *Study) Reports() (reports []Report) {
	if s.has(ByTiming) {
		reports = append(reports, s.evaluation(), s.timing())
	}
	if s.has(ByParticipants) {
		reports = append(reports, s.participants())
	}
	if s.has(ByShapley) {
		reports = append(reports, s.shapley())
	}
	return reports
}

func (s *Study) curves(aggregate string) sweep.Panel {
	return sweep.Panel{Title: aggregate, X: "round", Y: s.metric, Curves: true}
}

func (s *Study) evaluation() Report {
	r := Report{Name: "evaluation", Title: "RQ1: the score with and without the participant that left after round 2"}
	r.Table.Header = []string{"aggregate", "all rows", "rows of those present", "optimism"}
	for _, aggregate := range s.Aggregates {
		runs, panel := s.seeds(aggregate, s.Nodes, Start, 0), s.curves(aggregate)
		optimism := s.score(runs, func(o Outcome) []float64 { return []float64{o.Present[final] - o.All[final]} }, 0)
		all, present := s.score(runs, onAll, final), s.score(runs, onPresent, final)
		r.Table.Add(aggregate, all.String(), present.String(), optimism.String())
		panel.Series = []sweep.Series{
			s.series("all rows", runs, onAll),
			s.series("rows of those present", runs, onPresent),
		}
		r.Figure.Panels = append(r.Figure.Panels, panel)
	}
	return r
}

func (s *Study) timing() Report {
	r := Report{Name: "timing", Title: "RQ2: the score on all rows, by when participant 0 is available"}
	r.Table.Header = []string{
		"aggregate", "timing", "all rows", "rows of those present", "the missing one's rows", "a constant",
	}
	for _, result := range s.Results() {
		r.Table.Add(result.Aggregate, string(result.Timing),
			result.All.String(), result.Present.String(), result.Missing.String(), decimal(result.Constant))
	}
	for _, aggregate := range s.Aggregates {
		panel := s.curves(aggregate)
		for _, timing := range Timings {
			panel.Series = append(panel.Series, s.series(string(timing), s.seeds(aggregate, s.Nodes, timing, 0), onAll))
		}
		r.Figure.Panels = append(r.Figure.Panels, panel)
	}
	return r
}

func (s *Study) participants() Report {
	r := Report{Name: "participants", Title: "RQ3: the score on participant 0's own rows"}
	r.Table.Header = []string{"aggregate", "participants", "it stays", "it leaves after round 2"}
	for _, aggregate := range s.Aggregates {
		panel := sweep.Panel{Title: aggregate, X: "participants", Y: s.metric}
		panel.Series = []sweep.Series{{Name: "it stays"}, {Name: "it leaves after round 2"}}
		for _, nodes := range s.Participants {
			row := []string{aggregate, strconv.Itoa(nodes)}
			for i, timing := range []Timing{Baseline, Start} {
				score := s.score(s.seeds(aggregate, nodes, timing, 0), onMissing, final)
				row = append(row, score.String())
				panel.Series[i].Points = append(panel.Series[i].Points, sweep.Point{X: float64(nodes), Stat: score})
			}
			r.Table.Add(row...)
		}
		r.Figure.Panels = append(r.Figure.Panels, panel)
	}
	return r
}

// Worth sets a node's Shapley values beside what losing it costs.
type Worth struct {
	Rows int
	// Early sums its values in the rounds before it would fail, and Whole in all.
	Early, Whole float64
	// Cost is the fall in the final score on all rows when it leaves after those rounds.
	Cost float64
}

// Worths returns each node's worth under one seed, counted from 0. ByShapley must have been run.
func (s *Study) Worths(aggregate string, seed int) []Worth {
	baseline, worths := s.outcomes[s.seeds(aggregate, s.Nodes, Baseline, 0)[seed]], make([]Worth, s.Nodes)
	for slot := range worths {
		w := &worths[slot]
		without := s.outcomes[s.seeds(aggregate, s.Nodes, Start, slot)[seed]]
		w.Rows, w.Cost = baseline.Rows[slot], baseline.All[final]-without.All[final]
		for round, values := range baseline.Values {
			w.Whole += values[slot]
			if round < phase {
				w.Early += values[slot]
			}
		}
	}
	return worths
}

// shapley keeps seeds apart, since each deals the nodes other rows, and plots the first.
func (s *Study) shapley() Report {
	r := Report{Name: "shapley", Title: "RQ4: Shapley values beside the cost of losing each participant"}
	r.Table.Header = []string{
		"aggregate", "seed", "participant", "rows", "value, rounds 1-2", "value, all rounds", "cost of losing it",
	}
	for _, aggregate := range s.Aggregates {
		panel := sweep.Panel{Title: aggregate + ", seed 1", X: "participant (training rows)", Y: s.metric}
		var early, whole, costs []float64
		for seed := range s.Seeds {
			for slot, w := range s.Worths(aggregate, seed) {
				r.Table.Add(aggregate, strconv.Itoa(seed+1), strconv.Itoa(slot), strconv.Itoa(w.Rows),
					decimal(w.Early), decimal(w.Whole), decimal(w.Cost))
				early, whole, costs = append(early, w.Early), append(whole, w.Whole), append(costs, w.Cost)
				if seed == 0 {
					panel.Categories = append(panel.Categories, fmt.Sprintf("%d (%d)", slot, w.Rows))
				}
			}
		}
		r.Table.Add(aggregate, "all", "correlation with cost", "",
			decimal(stat.Correlation(early, costs, nil)), decimal(stat.Correlation(whole, costs, nil)), "")
		for i, column := range [][]float64{early, whole, costs} {
			series := sweep.Series{Name: r.Table.Header[4+i]}
			for slot, value := range column[:s.Nodes] {
				series.Points = append(series.Points, sweep.Point{X: float64(slot), Stat: sweep.Stat{Mean: value}})
			}
			panel.Series = append(panel.Series, series)
		}
		r.Figure.Panels = append(r.Figure.Panels, panel)
	}
	return r
}

func decimal(v float64) string { return strconv.FormatFloat(v, 'f', 3, 64) }

// rounds has every run's figures after every round.
func (s *Study) rounds() sweep.Table {
	table := sweep.Table{Header: []string{
		"aggregate", "participants", "seed", "timing", "missing",
		"round", "score", "score_present", "score_missing", "shapley",
	}}
	byName := func(a, b Settings) int { return cmp.Compare(a.String(), b.String()) }
	for _, run := range slices.SortedFunc(maps.Keys(s.outcomes), byName) {
		o := s.outcomes[run]
		for round := range silo.Stages {
			var values []byte
			if round < len(o.Values) {
				values, _ = json.Marshal(o.Values[round]) // The values are finite, so this cannot fail.
			}
			table.Add(run.Method.Aggregate, strconv.Itoa(run.Nodes), fmt.Sprint(run.Seed), string(run.Timing),
				strconv.Itoa(run.Missing), strconv.Itoa(round+1),
				fmt.Sprint(o.All[round]), fmt.Sprint(o.Present[round]), fmt.Sprint(o.Missing[round]), string(values))
		}
	}
	return table
}

func (s *Study) save() error {
	if s.Out == "" {
		return nil
	}
	for _, r := range s.Reports() {
		r.Figure.Title = r.Title
		if err := sweep.SaveReport(filepath.Join(s.Out, r.Name), r.Table, r.Table.Markdown(), r.Figure); err != nil {
			return err
		}
	}
	return sweep.Save(filepath.Join(s.Out, "rounds.csv"), s.rounds().CSV())
}
