package main

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"patchwork/dataset/table"
	"patchwork/sink"
	"patchwork/sink/report"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status DIR",
		Short: "Show how each node is",
		Long: `Status asks every node at once. A node that is out of reach is shown as its
island last heard from it. The exit status is 0 if any node answers.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	format := addFormatFlags(cmd)
	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		survey, silence := s.Refresh(cmd.Context(), s.Folder.Manifest.Members())
		status := report.NewStatus(survey)
		if wantsDocument(cmd, format()) {
			return cmp.Or(json.NewEncoder(cmd.OutOrStdout()).Encode(status), silence)
		}
		w, err := report.NewWriter(cmd.OutOrStdout(), format(), status.Header()...)
		if err != nil {
			return err
		}
		for _, node := range status.Nodes {
			err = cmp.Or(err, w.Write(node))
		}
		err = cmp.Or(err, w.Flush())
		if status.MeshIsOff(time.Now()) {
			cmd.PrintErrln(`The mesh's time is over a minute from this machine's: if this one is right, run "patchwork sink clock DIR".`)
		}
		for _, node := range status.Nodes {
			for _, warning := range node.Warnings {
				cmd.PrintErrf("%s: %s\n", table.Printable(node.Name), table.Printable(warning.Cause))
			}
		}
		return cmp.Or(err, silence)
	})
	return cmd
}
