// Package impact repeats a published study of what one failing node costs a mesh split by rows. The study asks four
// research questions: how the failure biases the score that the others see (RQ1), how its timing affects the model
// (RQ2), what the missing node loses on its own rows (RQ3), and whether Shapley values predict the cost (RQ4). The
// study calls a node a participant, and so do the options and reports that follow it.
//
// The package owns the experiments and their reports. It trains through [lab.Federation], and opens no socket.
package impact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/lab"
	"patchwork/lab/sweep"
	"patchwork/learner/silo"
	"patchwork/manifest"
	"patchwork/manifest/kit"
)

// The studies. The first answers RQ1 and RQ2, the second RQ3, and the third RQ4.
const (
	ByTiming       = "timing"
	ByParticipants = "participants"
	ByShapley      = "shapley"
)

// Studies lists them in the order of reports.
var Studies = []string{ByTiming, ByParticipants, ByShapley}

const (
	// defaultSeeds is the fewest that give a useful standard deviation. Each one more repeats every run.
	defaultSeeds = 3
	// A quick study has a fifth of the epochs, so FedAvg needs larger steps to get as far.
	quickRows, quickEpochs, quickRate = 3000, 30, 1e-3
)

// Options size a study. Zero fields mean the published recipe.
type Options struct {
	// Method gives the model and the skew.
	Method     manifest.Method
	Aggregates []string
	Nodes      int
	// Participants are the numbers of nodes that ByParticipants compares.
	Participants []int
	Only         []string
	Seeds        int
	// Rows caps the training rows, and thins the test rows alike. Epochs counts
	// all passes over them, and Rate is FedAvg's learning rate.
	Rows, Epochs int
	Rate         float64
	Quick        bool

	// Out is the folder for reports and finished runs. Empty means write nothing.
	Out      string
	Fresh    bool
	Progress io.Writer
}

// Study is the finished runs.
type Study struct {
	Options
	// metric names the score.
	metric   string
	data     string
	outcomes map[Settings]Outcome
}

// Run runs the studies that the options name, and writes their tables and plots.
func Run(ctx context.Context, set *dataset.Set, options Options) (*Study, error) {
	s := &Study{Options: options, metric: set.Scene.Target.Task().Metric().Name, outcomes: map[Settings]Outcome{}}
	if err := s.resolve(set); err != nil {
		return nil, err
	}
	set, err := thin(set, s.Rows)
	if err != nil {
		return nil, err
	}
	s.data = lab.Fingerprint(set)
	var jobs []sweep.Job[Settings, Outcome]
	for _, settings := range s.runs() {
		// Laying out each mesh now shows a mistake before anything has run.
		if settings.Timing == Baseline {
			if _, err := settings.lay(set); err != nil {
				return nil, err
			}
		}
		jobs = append(jobs, sweep.Job[Settings, Outcome]{
			Name: settings.String(), Settings: settings,
			Run: func(ctx context.Context, progress func(float64)) (Outcome, error) {
				return settings.run(ctx, set, progress)
			},
		})
	}
	cache := sweep.Options{Fresh: s.Fresh, Progress: s.Progress}
	if s.Out != "" {
		cache.Cache = filepath.Join(s.Out, "runs")
	}
	records, err := sweep.Run(ctx, cache, jobs)
	if err != nil {
		return nil, err
	}
	for i, record := range records {
		o := record.Result
		if min(len(o.All), len(o.Present), len(o.Missing)) != silo.Stages || len(o.Rows) != record.Settings.Nodes {
			return nil, fmt.Errorf("the kept result of %s is damaged: run with `fresh`", jobs[i].Name)
		}
		s.outcomes[jobs[i].Settings] = record.Result
	}
	return s, s.save()
}

// resolve fills in the defaults, and checks the options that laying out a mesh does not check.
func (o *Options) resolve(set *dataset.Set) error {
	if o.Quick {
		o.Epochs, o.Rate, o.Seeds = cmp.Or(o.Epochs, quickEpochs), cmp.Or(o.Rate, quickRate), cmp.Or(o.Seeds, 1)
		o.Rows = cmp.Or(o.Rows, quickRows)
	}
	o.Method.Split, o.Nodes, o.Seeds = "rows", cmp.Or(o.Nodes, kit.DefaultSilos), cmp.Or(o.Seeds, defaultSeeds)
	if len(o.Aggregates) == 0 {
		o.Aggregates = []string{silo.FedAvg, silo.Rehearse}
	}
	if len(o.Participants) == 0 {
		o.Participants = []int{4, 6, 8}
	}
	if len(o.Only) == 0 {
		o.Only = Studies
	}
	for _, name := range o.Only {
		if !slices.Contains(Studies, name) {
			return fmt.Errorf("unknown study %q: give `only` some of %s", name, strings.Join(Studies, ", "))
		}
	}
	switch {
	case min(o.Nodes, slices.Min(o.Participants)) < 2:
		return errors.New("someone must be left when a node fails: give `nodes` and `participants` of 2 or more")
	case o.Seeds < 1 || o.Seeds > lab.MaxSeeds:
		return fmt.Errorf("`seeds %d` is out of range: use 1 to %d", o.Seeds, lab.MaxSeeds)
	case o.Rows < 0:
		return fmt.Errorf("`rows %d`: give a positive number", o.Rows)
	case !(o.Rate >= 0 && o.Rate <= 1):
		return fmt.Errorf("`learning-rate %g`: give a number above 0 and at most 1", o.Rate)
	case !slices.ContainsFunc(set.Test.Targets, func(t float32) bool { return !math.IsNaN(float64(t)) }):
		return errors.New("the lab needs labelled rows to test on: give more data, or `test`")
	}
	return wire.Order{Epochs: o.Epochs}.Validate()
}

// thin keeps about so many training rows, and the same share of the test rows.
func thin(set *dataset.Set, rows int) (*dataset.Set, error) {
	if rows == 0 {
		return set, nil
	}
	set, _, err := set.Partition(1, "", 0) // This fixes which rows are test rows.
	if err != nil || rows >= set.Train.Len() {
		return set, err
	}
	testRows := int(int64(set.Test.Len())*int64(rows)/int64(set.Train.Len())) + 1
	return set.Thin(spaced(set.Train.Len(), rows), spaced(set.Test.Len(), testRows)), nil
}

func (s *Study) has(study string) bool { return slices.Contains(s.Only, study) }

// seeds returns one experiment's runs, one for each seed.
func (s *Study) seeds(aggregate string, nodes int, timing Timing, missing int) []Settings {
	runs := make([]Settings, s.Seeds)
	for i := range runs {
		runs[i] = Settings{
			Data: s.data, Method: s.Method, Nodes: nodes, Epochs: s.Epochs, Seed: uint64(i + 1),
			Timing: timing, Missing: missing,
			Values: timing == Baseline && nodes == s.Nodes && s.has(ByShapley),
		}
		runs[i].Method.Aggregate = aggregate
		if aggregate == silo.FedAvg {
			runs[i].Rate = s.Rate
		}
	}
	return runs
}

// runs lists all that the studies need. Some come twice, and the sweep runs those once.
func (s *Study) runs() (runs []Settings) {
	for _, aggregate := range s.Aggregates {
		add := func(study string, nodes int, timing Timing, missing int) {
			if s.has(study) {
				runs = append(runs, s.seeds(aggregate, nodes, timing, missing)...)
			}
		}
		for _, timing := range Timings {
			add(ByTiming, s.Nodes, timing, 0)
		}
		for _, nodes := range s.Participants {
			add(ByParticipants, nodes, Baseline, 0)
			add(ByParticipants, nodes, Start, 0)
		}
		add(ByShapley, s.Nodes, Baseline, 0)
		for missing := range s.Nodes {
			add(ByShapley, s.Nodes, Start, missing)
		}
	}
	return runs
}
