package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"patchwork/dataset"
	"patchwork/dataset/sample"
	"patchwork/dataset/table"
	_ "patchwork/dataset/table/xlsx" // The operator's files may be workbooks.
	"patchwork/learner/models"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

// dataFlags say what to learn from.
type dataFlags struct {
	dataset.Options
	stride int
}

func addDataFlags(cmd *cobra.Command) *dataFlags {
	d, flags := new(dataFlags), cmd.Flags()
	flags.StringVar(&d.Path, "data", "", "`PATH` of images or tables (default: the embedded MNIST sample)")
	flags.StringVar(&d.Test, "test", "", "`FILE` of test rows, if they are kept apart")
	flags.StringVar(&d.Label, "label", "", "the `COLUMN` to predict")
	flags.StringArrayVar(&d.Predict, "predict", nil,
		"with no labels: forecast the columns that fit a `GLOB`, and stand in for them; repeatable")
	flags.DurationSliceVar(&d.Horizons, "horizon", nil,
		"with --predict: forecast these `DURATIONS` ahead, as 15m,1h (default: one window)")
	flags.Lookup("horizon").DefValue = ""
	flags.StringArrayVar(&d.Nodes, "node", nil,
		"a node and its columns, as `NAME=COLUMN,GLOB`; repeatable (default: by name prefix)")
	flags.StringArrayVar(&d.Ignore, "ignore", nil, "a `COLUMN` or glob to leave out; repeatable")
	flags.StringVar(&d.Time, "time", "", "the `COLUMN` that orders the rows in time, or several, as DATE,TIME")
	flags.StringArrayVar(&d.Missing, "missing", nil,
		"a `[COLUMN=]CODE` that stands for no reading, in files and live; none stops the search for codes; repeatable")
	flags.StringArrayVar(&d.Zone, "zone", nil,
		"the `[FILE=]ZONE` of times that name none, in files and live, as Europe/Berlin or +08:00; repeatable")
	orders := []string{string(table.DayFirst), string(table.MonthFirst)}
	choiceFlag(cmd, &d.Dates, "dates", "how to read 01/02/2024", orders, "as the other dates show")
	marks := []string{string(table.DecimalPoint), string(table.DecimalComma)}
	choiceFlag(cmd, &d.Decimal, "decimal", "the mark before decimals", marks, "as the other numbers show")
	flags.StringVar(&d.Sheet, "sheet", "", "the `NAME` of the sheet to read, in a workbook that has several")
	choiceFlag(cmd, &d.Task, "task", "what the label is", []string{"classes", "value"}, "inferred")
	flags.Func("window", "a sample is all the values in a window of this `DURATION` (default: the table's step, or 1s)",
		func(text string) (err error) {
			d.Window, err = time.ParseDuration(text)
			if err != nil || d.Window <= 0 {
				return errors.New("give a length above 0, such as 500ms, 5s or 1h")
			}
			return nil
		})
	flags.Func("lookback", "an encoder also sees its last `N` windows (default: chosen on validation rows); "+
		"split by rows, the label is forecast from each station's last N rows",
		func(text string) error {
			count, err := strconv.Atoi(text)
			if err != nil {
				return errors.New("give a number of windows, such as 8")
			}
			d.Lookback = &count
			return nil
		})
	flags.IntVar(&d.stride, "stride", 0, "split by rows: start a --lookback every `N` rows (default 1)")
	return d
}

// given reports whether any flag describes data of the user's own.
func (d *dataFlags) given() bool { return d.Path+d.Test+d.Task != "" || d.AboutTables() }

// load reads the data, or the embedded sample if none is named.
func (d *dataFlags) load(method manifest.Method) (*dataset.Set, error) {
	looksBack := d.Lookback != nil && *d.Lookback != 0
	byStation := looksBack && method.Traits().OwnRows
	switch {
	case d.stride != 0 && !byStation:
		return nil, errors.New("--stride needs both --lookback and --split rows")
	case byStation && (d.Path == "" || d.Window != 0):
		return nil, errors.New("split by rows, --lookback needs --data, a folder with a table for each station, " +
			"and no --window")
	case byStation:
		return dataset.LoadStations(d.Options, dataset.Window{Steps: *d.Lookback, Stride: d.stride})
	case d.Path != "":
		return dataset.Load(d.Options)
	case d.given() || looksBack || (d.Window != 0 && !d.Live):
		return nil, errors.New("--test, --label, --node and the other flags for tables describe your own files: " +
			"name those with --data")
	}
	set := sample.Load()
	zone, err := d.SceneZone()
	set.Scene.Zone = zone
	return set, err
}

// graphFlags say how many nodes there are and who neighbours whom.
type graphFlags struct {
	nodes           int
	topology, edges string
}

func addGraphFlags(cmd *cobra.Command) *graphFlags {
	g := new(graphFlags)
	cmd.Flags().IntVar(&g.nodes, "nodes", 0,
		"`N` nodes (default: 16 for images; for tables, as the columns group; 4 with --split rows)")
	choiceFlag(cmd, &g.topology, "topology", "who neighbours whom", topology.Kinds(),
		"grid, or complete with --split rows")
	cmd.Flags().StringVar(&g.edges, "edges", "", "`FILE` of your own links, two nodes a line, by name or number")
	return g
}

// plan returns a plan with the graph's part and the method filled in.
func (g *graphFlags) plan(method manifest.Method) (plan kit.Plan, err error) {
	plan = kit.Plan{Nodes: g.nodes, Topology: g.topology, Method: method}
	if g.edges != "" {
		plan.Edges, err = kit.ReadEdges(g.edges)
	}
	return plan, err
}

// addMethodFlags returns the method as given. What is left out stays zero, for
// Method.Resolve to fill in.
func addMethodFlags(cmd *cobra.Command) *manifest.Method {
	m, flags := new(manifest.Method), cmd.Flags()
	choiceFlag(cmd, &m.Name, "method", "how the mesh learns", manifest.MethodNames, manifest.MethodNames[0])
	choiceFlag(cmd, &m.Split, "split", "what the nodes hold different parts of", manifest.Splits, manifest.Splits[0])
	flags.IntVar(&m.Latent, "latent", 0, "`WIDTH` of a node's latent (default: by method and node count)")
	flags.IntVar(&m.Hidden, "hidden", 0, "`WIDTH` of the head (default: by method)")
	flags.IntVar(&m.Trainers, "trainers", 0, "relay: `N` nodes train the head together (default: by data and link)")
	flags.IntVar(&m.Hops, "hops", 0, "relay: pass a latent on for at most `N` hops (default: no limit)")
	flags.IntVar(&m.Gossip, "gossip", 0,
		"mvfl, dmvfl, mags: `N` rounds of averaging predictions (default: 4 for mags, else none)")
	choiceFlag(cmd, &m.Rule, "rule", "how --gossip averages", manifest.Rules, manifest.Rules[0])
	flags.IntVar(&m.Depth, "depth", 0, "dmvfl: `N` further exchanges of latents (default 2)")
	choiceFlag(cmd, &m.TrainFault, "train-fault", "what fails at --train-rate",
		manifest.TrainFaults, manifest.TrainFaults[0])
	flags.Float64Var(&m.TrainRate, "train-rate", 0,
		"all but relay: the `SHARE` that fails in training (default: 0.3 for mags, else none)")
	choiceFlag(cmd, &m.Aggregate, "aggregate", "rows: how the nodes learn together",
		manifest.Aggregates, manifest.Aggregates[0])
	addSiloFlags(cmd, m)

	// Zero means the default, so mags would silently overrule an explicit one.
	cmd.PreRunE = func(*cobra.Command, []string) error {
		noGossip := flags.Changed("gossip") && m.Gossip == 0
		noFaults := flags.Changed("train-rate") && m.TrainRate == 0
		if m.Name == "mags" && (noGossip || noFaults) {
			return errors.New("mags is mvfl with train-time faults and gossip: to do without either, use --method mvfl")
		}
		return nil
	}
	return m
}

// addSiloFlags adds the flags that shape a mesh split by rows, whatever its aggregation.
func addSiloFlags(cmd *cobra.Command, m *manifest.Method) {
	cmd.Flags().StringVar(&m.Model, "model", "", "rows: the net, by `NAME`: "+models.Names+" (default mlp)")
	choiceFlag(cmd, &m.Skew, "skew", "rows: how unevenly they are dealt", manifest.Skews,
		"none, or stations with --lookback")
}

// choiceFlag adds a flag that lists and completes its choices. It stays empty
// unless given, so that its default lives in the package that applies it.
func choiceFlag(cmd *cobra.Command, value *string, name, usage string, choices []string, byDefault string) {
	usage = fmt.Sprintf("%s: %s (default %s)", usage, strings.Join(choices, ", "), byDefault)
	cmd.Flags().StringVar(value, name, "", usage)
	complete := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}
