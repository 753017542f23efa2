package main

import (
	"cmp"
	"encoding/json"

	"github.com/spf13/cobra"

	"patchwork/sink"
	"patchwork/sink/impact"
	"patchwork/sink/report"
)

func impactCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "impact DIR",
		Short: "Show what each node is worth, and which dead one to repair first",
		Long: `Impact runs the head on the validation rows, which one node hands over for all, with
nodes left out. Scores are accuracy, or R² for a numeric target. A node whose sensor
is silent, stuck or out of range counts as broken, though it still passes latents on.

  shapley   the node's share of what the whole mesh scores above a blind guess
  own       what to expect of its own answers, on today's island
  gain      what reviving it adds to the sink's fused answers
  own_gain  what that adds to a survivor's own, counting the links that it restores`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	format := addFormatFlags(cmd)
	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		_, err := report.NewWriter(nil, format()) // The visit may be long, so check first.
		if err := cmp.Or(err, impact.Supported(s.Folder.Manifest)); err != nil {
			return err
		}
		survey, err := s.Refresh(cmd.Context(), s.Folder.Manifest.Members())
		if err != nil {
			return err
		}
		study, err := impact.Fetch(cmd.Context(), s, survey)
		if err != nil {
			return err
		}
		found, err := study.Report(cmd.Context(), survey)
		if err != nil {
			return err
		}
		if wantsDocument(cmd, format()) {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(found)
		}
		err = report.Print(cmd.OutOrStdout(), format(), impact.Header, found.Nodes)
		cmd.PrintErrln(found)
		return err
	})
	return cmd
}
