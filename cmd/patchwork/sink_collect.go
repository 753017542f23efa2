package main

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"patchwork/dataset/table"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/sink/report"
)

func collectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "collect DIR",
		Short: "Pull what is new from the nodes in reach, and print all that the sink holds",
		Long: `Collect prints a row for each sample: the sink's answer, fused from every island
that it has visited. Where DIR has the test labels, the score goes to stderr.

With --follow it runs until stopped, and prints only each new or improved answer.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	format, whose := addFormatFlags(cmd), addPerNodeFlag(cmd)
	following := cmd.Flags().Bool("follow", false, "keep collecting from whichever nodes answer")
	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		if _, err := report.NewWriter(nil, format()); err != nil { // before the visit, which may be long
			return err
		}
		if *following {
			return follow(cmd, s, format(), whose())
		}
		if err := visit(cmd, s); err != nil {
			return err
		}
		score, err := printAnswers(cmd, s.Folder, collection.Query{}, format(), whose())
		if err == nil && score.Samples == 0 {
			cmd.PrintErrln(`The nodes have no answers yet: give them readings, or run "patchwork sink replay DIR".`)
		} else if err == nil {
			cmd.PrintErrln(score)
		}
		return err
	})
	return cmd
}

func addPerNodeFlag(cmd *cobra.Command) func() report.Whose {
	perNode := cmd.Flags().Bool("per-node", false, "print each node's own answers instead of the fused ones")
	return func() report.Whose {
		if *perNode {
			return report.Own
		}
		return report.Fused
	}
}

// visit pulls what is new. A mesh that is silent or untrained is an error only
// if the sink has nothing from earlier visits.
func visit(cmd *cobra.Command, s *sink.Sink) error {
	survey, err := s.Refresh(cmd.Context(), s.Folder.Manifest.Members())
	if err == nil {
		haul, err := s.Collect(cmd.Context(), survey)
		if printLosses(cmd, survey.Manifest, haul); err != nil || survey.Trained().Len() > 0 {
			return err
		}
	}
	if err == nil {
		err = sink.ErrNotTrained
	}
	if last, lastErr := s.Collection.Last(); last == 0 || cmd.Context().Err() != nil {
		return errors.Join(err, lastErr)
	}
	cmd.PrintErrf("Showing only what was collected before, because %v.\n", err)
	return nil
}

// printLosses tells of all that a visit could not bring.
func printLosses(cmd *cobra.Command, m *manifest.Manifest, haul sink.Haul) {
	for _, slot := range slices.Sorted(maps.Keys(haul.Gaps)) {
		cmd.PrintErrf("Gap: the store of %s filled up and dropped answers that this sink had not seen, all before sample %d. Collect more often, or raise store_mb.\n",
			table.Printable(m.Nodes[slot].Name), haul.Gaps[slot].Before)
	}
	for _, slot := range slices.Sorted(maps.Keys(haul.Cut)) {
		cmd.PrintErrf("The transfer from %s was cut short, and resumes next time: %v\n", table.Printable(m.Nodes[slot].Name), haul.Cut[slot])
	}
}

// printAnswers prints what the folder's collection holds, and returns its score.
func printAnswers(cmd *cobra.Command, folder *kit.Folder, query collection.Query, format string, whose report.Whose) (*report.Score, error) {
	score, err := report.NewScore(folder)
	if err != nil {
		return nil, err
	}
	answers, err := report.NewAnswers(cmd.OutOrStdout(), format, folder.Manifest, whose)
	if err != nil {
		return nil, err
	}
	query.Own = whose&report.Own != 0
	for sample, err := range collection.Open(folder).Samples(query) {
		if err == nil {
			score.Add(sample)
			err = answers.Print(sample)
		}
		if err != nil {
			return nil, err
		}
	}
	return score, answers.Flush()
}
