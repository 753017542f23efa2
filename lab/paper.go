package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"patchwork/dataset"
	"patchwork/lab/sweep"
	"patchwork/manifest"
	"patchwork/topology"
)

// The sizes of a quick run of every study, chosen to end within ten minutes on two cores.
const (
	quickTrainRows = 12_000
	quickTestRows  = 2_000
	quickSeeds     = 2
	quickEffort    = .06
	quickDraws     = 250
)

// paperSeeds is the paper's own count.
const paperSeeds = 16

// PaperOptions choose what Paper runs. Zero sizes mean the paper's, or small ones if Quick is set.
type PaperOptions struct {
	Out      string   // the folder for reports and the cache
	Only     []string // names of Studies; none means all
	Methods  []string // none means all
	Quick    bool
	Seeds    int
	Epochs   int // of the paper's own methods; relay and mags keep their recipes
	Rates    []float64
	Draws    int
	Fresh    bool // ignore the cache
	Progress io.Writer
}

// Paper runs the chosen studies and writes NAME.csv, NAME.md and NAME.png for each. Runs that
// studies share are made once, and finished ones are kept, so it resumes if it is interrupted.
// It returns each study's results.
func Paper(ctx context.Context, set *dataset.Set, options PaperOptions) ([]Report, error) {
	studies, err := options.studies()
	if err != nil {
		return nil, err
	}
	if options.Quick {
		small := *set
		small.Train, small.Test = thin(set.Train, quickTrainRows), thin(set.Test, quickTestRows)
		set = &small
		options.Seeds, options.Draws = cmp.Or(options.Seeds, quickSeeds), cmp.Or(options.Draws, quickDraws)
	}
	options.Seeds = cmp.Or(options.Seeds, paperSeeds)
	if len(options.Rates) == 0 {
		options.Rates = paperRates
	}
	options.Rates = slices.Compact(slices.Sorted(slices.Values(options.Rates)))

	all, err := options.jobs(set, studies)
	if err != nil {
		return nil, err
	}
	cache := sweep.Options{Cache: filepath.Join(options.Out, "cache"), Fresh: options.Fresh, Progress: options.Progress}
	records, err := sweep.Run(ctx, cache, all)
	if err != nil {
		return nil, err
	}

	var reports []Report
	for _, study := range studies {
		report := Report{Study: study, figure: sweep.Figure{Title: study.Title, Columns: study.columns}}
		for _, panel := range study.panels {
			count := len(panel.setups) * options.Seeds
			report.add(panel, slices.Collect(slices.Chunk(records[:count], options.Seeds)))
			records = records[count:]
		}
		if err := report.write(options.Out); err != nil {
			return nil, fmt.Errorf("write the report on %s: %w", study.Name, err)
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// jobs lists the jobs of some studies: by study, then by panel, then by setup, then by seed.
func (o PaperOptions) jobs(set *dataset.Set, studies []*Study) (all []job, err error) {
	data := Fingerprint(set)
	for _, study := range studies {
		for _, panel := range study.panels {
			for _, setup := range panel.setups {
				some, err := jobs(set, o.experiment(data, setup, panel.fault), o.Seeds)
				if err != nil {
					return nil, fmt.Errorf("the study %s does not suit this data, so choose others with `only`: %w",
						study.Name, err)
				}
				all = append(all, some...)
			}
		}
	}
	return all, nil
}

// studies returns the chosen studies with only the chosen methods in them.
func (o PaperOptions) studies() ([]*Study, error) {
	studies := Studies()
	var names []string
	for _, study := range studies {
		names = append(names, study.Name)
	}
	if err := cmp.Or(among("only", o.Only, names), among("methods", o.Methods, manifest.MethodNames)); err != nil {
		return nil, err
	}
	chosen := func(names []string, name string) bool { return len(names) == 0 || slices.Contains(names, name) }
	for _, study := range studies {
		for i := range study.panels {
			study.panels[i].setups = slices.DeleteFunc(study.panels[i].setups, func(s Setup) bool {
				return !chosen(o.Methods, s.Method.Name)
			})
		}
		study.panels = slices.DeleteFunc(study.panels, func(p panel) bool { return len(p.setups) == 0 })
	}
	studies = slices.DeleteFunc(studies, func(s *Study) bool { return !chosen(o.Only, s.Name) || len(s.panels) == 0 })
	if len(studies) == 0 {
		return nil, errors.New("those studies have none of those methods: widen `only` or `methods`")
	}
	return studies, nil
}

// among checks that an option's values are all among its choices.
func among(option string, values, choices []string) error {
	for _, value := range values {
		if !slices.Contains(choices, value) {
			return fmt.Errorf("unknown `%s` %q: use some of %s", option, value, strings.Join(choices, ", "))
		}
	}
	return nil
}

// experiment scores a setup under a panel's kind of fault and the kinds that go with it, so that one training serves
// the panels of all of them.
func (o PaperOptions) experiment(data string, setup Setup, fault string) experiment {
	setup.Seed = 1
	if o.Quick {
		setup.Effort = quickEffort
	}
	if o.Epochs != 0 && slices.ContainsFunc(lineup, func(s Setup) bool { return s.Method.Name == setup.Method.Name }) {
		setup.Epochs, setup.Effort = o.Epochs, 0
	}
	kinds := []string{"link", "device"}
	if !slices.Contains(kinds, fault) {
		kinds = []string{"flicker", "burst", "region"}
	}
	settings := experiment{Data: data, Setup: setup}
	for _, kind := range kinds {
		for _, rate := range o.Rates {
			settings.Trials = append(settings.Trials, Trial{topology.Fault{Kind: kind, Rate: rate}, o.Draws})
		}
	}
	return settings
}

// thin keeps at most so many rows, evenly spaced.
func thin(part dataset.Part, most int) dataset.Part {
	rows := make([]int, min(most, part.Len()))
	for i := range rows {
		rows[i] = int(int64(i) * int64(part.Len()) / int64(len(rows)))
	}
	return part.Pick(rows)
}

// Report is a finished study.
type Report struct {
	Study   *Study
	Results []Result // each setup under each fault and rate, once
	figure  sweep.Figure
	runs    sweep.Table // each seed's own scores
	seen    map[string]bool
}

// add takes in a panel's records. They go by setup, and then by seed.
func (r *Report) add(p panel, setups [][]record) {
	if r.seen == nil {
		r.seen = map[string]bool{}
		r.runs.Header = []string{"method", "nodes", "topology", "fault", "rate", "seed"}
		for _, metric := range Metrics {
			r.runs.Header = append(r.runs.Header, string(metric))
		}
		r.runs.Header = append(r.runs.Header, "setup", "data", "version")
	}
	drawn := sweep.Panel{Title: p.title, X: "fault rate", Y: string(p.metric)}
	for _, records := range setups {
		line := sweep.Series{Name: records[0].Settings.Setup.Name()}
		key := fmt.Sprintf("%#v %s", records[0].Settings.Setup, p.fault)
		for trial, result := range summarise(records) {
			if result.Trial.Fault.Kind != p.fault {
				continue
			}
			if stat, ok := result.Stats[p.metric]; ok {
				line.Points = append(line.Points, sweep.Point{X: result.Trial.Fault.Rate, Stat: stat})
			}
			if !r.seen[key] {
				r.Results = append(r.Results, result)
				for _, record := range records {
					r.runs.Add(csvRow(record, trial)...)
				}
			}
		}
		r.seen[key] = true
		if len(line.Points) > 0 {
			drawn.Series = append(drawn.Series, line)
		}
	}
	r.figure.Panels = append(r.figure.Panels, drawn)
}

func csvRow(run record, trial int) []string {
	setup, fault := run.Settings.Setup, run.Settings.Trials[trial].Fault
	row := []string{
		setup.Name(), strconv.Itoa(setup.Nodes), setup.Topology,
		fault.Kind, fmt.Sprint(fault.Rate), fmt.Sprint(setup.Seed),
	}
	for _, metric := range Metrics {
		var cell string
		if value, ok := run.Result[trial][metric]; ok {
			cell = strconv.FormatFloat(value, 'g', 6, 64)
		}
		row = append(row, cell)
	}
	settings, _ := json.Marshal(setup) // It has been marshalled before, as a key of the cache.
	return append(row, string(settings), run.Settings.Data, run.Version)
}

// Table gives the means over seeds.
func (r Report) Table() sweep.Table {
	table := Tabulate(r.Results, Avg, Rand, Best, Worst, Sink, Parameters, LinkBytes)
	table.Header = slices.Insert(table.Header, 1, "nodes", "topology")
	for i, result := range r.Results {
		table.Rows[i] = slices.Insert(table.Rows[i], 1, strconv.Itoa(result.Setup.Nodes), result.Setup.Topology)
	}
	return table
}

func (r Report) write(folder string) error {
	name := r.Study.Name
	page := fmt.Appendf(nil, "# %s\n\n", r.Study.Title)
	page = fmt.Appendf(page, "Means and standard deviations over %d seeds. ", r.Results[0].Seeds)
	page = fmt.Appendf(page, "[%[1]s.csv](%[1]s.csv) has every run with its settings.\n\n", name)
	page = fmt.Appendf(page, "![%s](%s.png)\n\n%s", r.Study.Title, name, r.Table().Markdown())
	return sweep.SaveReport(filepath.Join(folder, name), r.runs, page, r.figure)
}
