package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"patchwork/lab"
	"patchwork/topology"
)

func labRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Train one method and score it at several fault rates",
		Long: `Run trains a mesh once for each seed and scores it at every rate. It prints a
row for each rate, with means and standard deviations over the seeds.

avg is the mean accuracy (or R²) of the nodes that the sink hears, and sink that
of the answer it fuses from them. rand, best and worst pick one node, and count
a guess for a node that is not heard.`,
		Example: `  patchwork lab run
  patchwork lab run --data mnist --method mvfl --gossip 4 --topology complete --seeds 3
  patchwork lab run --data rooms.csv --label People --fault device --rates 0,0.25,0.5 --json`,
		Args: exactArgs(),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	data, graph, method := addDataFlags(cmd), addGraphFlags(cmd), addMethodFlags(cmd)
	var setup lab.Setup
	flags.IntVar(&setup.Epochs, "epochs", 0,
		"`N` passes over the data (default: 100; for relay, by the size of the data)")
	flags.Float64Var(&setup.Effort, "effort", 0, "multiply the training by `FACTOR` (default 1)")
	flags.StringSliceVar(&setup.Without, "without", nil, "relay: leave out `IDEAS`: "+strings.Join(lab.Ideas, ", "))
	faults := addTrialFlags(cmd)
	seeds := flags.Int("seeds", 1, "train `N` times")
	flags.Uint64Var(&setup.Seed, "seed", 1, "start the seeds at `N`")
	asJSON := flags.Bool("json", false, "print a line of JSON for each rate")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		plan, err := graph.plan(*method)
		if err != nil {
			return err
		}
		setup.Method, setup.Nodes, setup.Topology, setup.Edges = plan.Method, plan.Nodes, plan.Topology, plan.Edges
		trials, err := faults.trials(cmd)
		if err != nil {
			return err
		}
		set, err := data.load(*method)
		if err != nil {
			return err
		}
		results, err := lab.Run(cmd.Context(), set, setup, *seeds, trials, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return printResults(cmd.OutOrStdout(), results, *asJSON)
	}
	return cmd
}

const drawsUsage = "draw faults at least `N` times for each rate (default: 20000, fewer beyond 16 nodes)"

// trialFlags say what fails while a model is scored.
type trialFlags struct {
	kind, trace string
	rates       []float64
	draws       int
}

func addTrialFlags(cmd *cobra.Command) *trialFlags {
	t := new(trialFlags)
	choiceFlag(cmd, &t.kind, "fault", "what fails in the test", topology.FaultKinds(), "link")
	cmd.Flags().Float64SliceVar(&t.rates, "rates", []float64{0, .3, .5}, "the `SHARES` that fail")
	cmd.Flag("rates").DefValue = "0,0.3,0.5"
	cmd.Flags().StringVar(&t.trace, "trace", "",
		"`FILE` of outages to play instead, with the columns node, to, first and last")
	cmd.Flags().IntVar(&t.draws, "draws", 0, drawsUsage)
	return t
}

func (t *trialFlags) trials(cmd *cobra.Command) (trials []lab.Trial, err error) {
	if t.trace == "" && t.kind != "trace" {
		for _, rate := range t.rates {
			fault := topology.Fault{Kind: cmp.Or(t.kind, "link"), Rate: rate}
			trials = append(trials, lab.Trial{Fault: fault, Draws: t.draws})
		}
		return trials, nil
	}
	if t.trace == "" || cmp.Or(t.kind, "trace") != "trace" || cmd.Flags().Changed("rates") {
		return nil, errors.New("a trace says what fails and when: give --trace FILE, with no --rates or other --fault")
	}
	file, err := os.Open(t.trace)
	if err != nil {
		return nil, fmt.Errorf("%w: give --trace a CSV file of outages", err)
	}
	defer func() { _ = file.Close() }() // It was only read.
	trace, err := lab.ParseTrace(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.trace, err)
	}
	return []lab.Trial{{Fault: topology.Fault{Kind: "trace", Trace: trace}, Draws: t.draws}}, nil
}

// printResults prints a line of JSON for each result, or a table of scores and then one of costs.
func printResults(w io.Writer, results []lab.Result, asJSON bool) error {
	if !asJSON {
		first := slices.Index(lab.Metrics, lab.Parameters)
		scores, costs := lab.Tabulate(results, lab.Metrics[:first]...), lab.Tabulate(results, lab.Metrics[first:]...)
		texts := [][]byte{scores.Text(), costs.Text()}
		if horizons := lab.TabulateHorizons(results); len(horizons.Rows) > 0 {
			texts = slices.Insert(texts, 1, horizons.Text())
		}
		_, err := w.Write(bytes.Join(texts, []byte("\n")))
		return err
	}
	for _, result := range results {
		if err := json.NewEncoder(w).Encode(result); err != nil {
			return err
		}
	}
	return nil
}
