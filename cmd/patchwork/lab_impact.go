package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"patchwork/lab/impact"
	"patchwork/manifest"
	"patchwork/manifest/kit"
)

func labImpactCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "impact",
		Short: "Repeat the second paper's study: what a failing node costs",
		Long: `Impact trains a few nodes that hold different rows, and takes one away.
It writes each report as NAME.csv, NAME.md and NAME.png, and every round's
figures as rounds.csv. Finished runs are kept, so the same command resumes.

  timing        the score with and without its rows, by when it is available
  participants  the score on its own rows, by the number of nodes
  shapley       each node's Shapley values, beside the cost of losing it

--json prints a line for each aggregation and timing. Without --out it runs only
that study, and writes no files.`,
		Example: `  patchwork lab impact --skew manual --quick
  patchwork lab impact --data covtype.csv --label Cover_Type --skew base --model tabtransformer
  patchwork lab impact --data stations --label power --lookback 16 --model tcn --only timing`,
		Args: exactArgs(),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	data := addDataFlags(cmd)
	var options impact.Options
	flags.IntVar(&options.Nodes, "nodes", kit.DefaultSilos, "deal the rows over `N` nodes")
	addSiloFlags(cmd, &options.Method)
	flags.StringSliceVar(&options.Aggregates, "aggregate", nil,
		"`NAMES` out of "+strings.Join(manifest.Aggregates, ", ")+" (default fedavg,rehearse)")
	flags.StringSliceVar(&options.Only, "only", nil, "run only these `STUDIES`")
	flags.IntSliceVar(&options.Participants, "participants", nil,
		"the `COUNTS` of nodes that the participants study compares (default 4,6,8)")
	cmd.Flag("participants").DefValue = "[]"
	flags.IntVar(&options.Seeds, "seeds", 0, "deal and train `N` times (default 3)")
	flags.IntVar(&options.Rows, "rows", 0, "keep `N` training rows, and the same share of test rows (default: all)")
	flags.IntVar(&options.Epochs, "epochs", 0, "`N` passes over the data in all 30 rounds (default: 150 for fedavg)")
	flags.Float64Var(&options.Rate, "learning-rate", 0, "Adam's `RATE` under fedavg (default 0.0001)")
	flags.BoolVar(&options.Quick, "quick", false, "short for --rows 3000 --epochs 30 --learning-rate 0.001 --seeds 1")
	flags.StringVar(&options.Out, "out", "impact", "`DIR` for the reports and the finished runs")
	flags.BoolVar(&options.Fresh, "fresh", false, "run again what has been run before")
	asJSON := flags.Bool("json", false, "print a line of JSON for each aggregation and timing")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *asJSON && len(options.Only) > 0 && !slices.Contains(options.Only, impact.ByTiming) {
			return errors.New("--json prints the timing study: add it to --only")
		}
		if *asJSON && !flags.Changed("out") {
			options.Out, options.Only = "", []string{impact.ByTiming}
		}
		set, err := data.load(manifest.Method{Split: "rows"})
		if err != nil {
			return err
		}
		options.Progress = cmd.ErrOrStderr()
		study, err := impact.Run(cmd.Context(), set, options)
		if err != nil {
			return err
		}
		if *asJSON {
			for _, result := range study.Results() {
				err = errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(result))
			}
			return err
		}
		for _, report := range study.Reports() {
			if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n\n%s\n", report.Title, report.Table.Text()); err != nil {
				return err
			}
		}
		cmd.PrintErrf("Wrote the tables and plots in %s.\n", options.Out)
		return nil
	}
	return cmd
}
