package main

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"patchwork/gossip/wire"
	"patchwork/internal/plural"
	"patchwork/sink"
)

func labelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "label DIR FILE",
		Short: "Tell the mesh what was true and when, for the next training",
		Long: `FILE is a table with the columns time and label, or from, to and label. Times with
no zone are in the mesh's zone, which is UTC by default. The labels spread by gossip,
and overrule earlier ones for the same time. An empty label withdraws one.
"patchwork train" then learns from them.`,
		Example: `  from,to,label
  2025-03-01 08:00+01:00,2025-03-01 12:00+01:00,busy
  2025-03-01 12:00+01:00,2025-03-01 13:00+01:00,empty`,
		Args: exactArgs("DIR", "FILE"),
	}
	asJSON := cmd.Flags().Bool("json", false, "print the outcome as JSON")
	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, args []string) error {
		ranges, err := sink.ReadLabels(args[0], s.Folder.Manifest)
		if err != nil {
			return err
		}
		given, err := s.Label(cmd.Context(), ranges)
		if err != nil {
			return err
		}
		outcome := struct {
			Ranges   int      `json:"ranges"`
			From     string   `json:"from"`
			To       string   `json:"to"`
			Readings int      `json:"readings"`
			Holders  []string `json:"holders"`
		}{
			len(ranges), wire.FormatSample(ranges[0].From), wire.FormatSample(ranges[len(ranges)-1].To),
			given.Readings, s.Folder.Manifest.Names(given.Holders),
		}
		if given.Readings == 0 {
			cmd.PrintErrln("No recorded reading falls under these labels. " +
				"Check the zone of their times, and write one out if need be, as in 14:30+01:00.")
		}
		if *asJSON {
			return cmp.Or(json.NewEncoder(cmd.OutOrStdout()).Encode(outcome), given.Failure)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(),
			"%s %s the labels: %s from %s to %s, covering %s.\n"+
				"Next: patchwork train %s\n",
			plural.Of(len(outcome.Holders), "node"), plural.Pick(len(outcome.Holders), "holds", "hold"),
			plural.Of(outcome.Ranges, "range"), outcome.From, outcome.To,
			plural.Of(outcome.Readings, "recorded reading"), s.Folder.Dir)
		return cmp.Or(err, given.Failure)
	})
	return cmd
}
