package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"patchwork/lab"
	"patchwork/manifest"
)

func labPaperCommand() *cobra.Command {
	var studies strings.Builder
	for _, study := range lab.Studies() {
		fmt.Fprintf(&studies, "\n  %-13s %s", study.Name, study.Title)
	}
	cmd := &cobra.Command{
		Use:   "paper",
		Short: "Repeat the first paper's study, as tables and plots",
		Long: `Paper repeats the study in "Fault-Tolerant Vertical Federated Learning on Dynamic
Networks", with relay and mags beside its methods. For each study it writes
NAME.csv, NAME.md and NAME.png. Finished runs are kept, so the same command
resumes an interrupted sweep. At full size all of it takes days: start with
--quick, or choose with --only:
` + studies.String(),
		Example: `  patchwork lab paper --quick
  patchwork lab paper --data mnist --only table1 --seeds 3`,
		Args: exactArgs(),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	data := addDataFlags(cmd)
	var options lab.PaperOptions
	flags.StringVar(&options.Out, "out", "paper", "`DIR` for the reports and the finished runs")
	flags.StringSliceVar(&options.Only, "only", nil, "run only these `STUDIES`")
	flags.StringSliceVar(&options.Methods, "methods", nil,
		"run only these `METHODS`: "+strings.Join(manifest.MethodNames, ", "))
	flags.BoolVar(&options.Quick, "quick", false,
		"fewer rows, epochs, draws and seeds: the shapes of the results, in minutes")
	flags.IntVar(&options.Seeds, "seeds", 0, "train each model `N` times (default 16)")
	flags.IntVar(&options.Epochs, "epochs", 0, "`N` passes over the data for vfl, mvfl and dmvfl (default 100)")
	flags.Float64SliceVar(&options.Rates, "rates", nil, "the `SHARES` that fail (default 0,0.1,0.2,0.3,0.4,0.5)")
	cmd.Flag("rates").DefValue = ""
	flags.IntVar(&options.Draws, "draws", 0, drawsUsage)
	flags.BoolVar(&options.Fresh, "fresh", false, "run again what has been run before")
	asJSON := flags.Bool("json", false, "print a line of JSON for each result")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		set, err := data.load(manifest.Method{})
		if err != nil {
			return err
		}
		options.Progress = cmd.ErrOrStderr()
		reports, err := lab.Paper(cmd.Context(), set, options)
		if err != nil {
			return err
		}
		for _, report := range reports {
			if *asJSON {
				err = printResults(cmd.OutOrStdout(), report.Results, true)
			} else {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n\n%s\n", report.Study.Title, report.Table().Text())
			}
			if err != nil {
				return err
			}
		}
		cmd.PrintErrf("Wrote the tables and plots in %s.\n", options.Out)
		return nil
	}
	return cmd
}
