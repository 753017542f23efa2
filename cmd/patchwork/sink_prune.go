package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"patchwork/gossip/wire"
	"patchwork/internal/plural"
	"patchwork/manifest/kit"
	"patchwork/sink/collection"
)

func pruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune DIR",
		Short: "Drop old live answers that have been exported, so that the sink's file stops growing",
		Long: `Prune drops the live samples from before a time. It spares any whose latest answer has
not been printed as CSV or JSON by "sink collect" or "sink export". The file keeps
its size, and later answers take the freed space. Eval cannot score what is dropped.`,
		Example: `  patchwork sink collect mesh --new --format jsonl >> answers.jsonl
  patchwork sink prune mesh --before 168h`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	before := cmd.Flags().String("before", "720h", "drop samples from before this `TIME`, or of over this age")
	unexported := cmd.Flags().Bool("unexported", false, "also drop answers that were never exported")
	asJSON := cmd.Flags().Bool("json", false, "print the outcome as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := kit.OpenFolder(args[0])
		if err != nil {
			return err
		}
		end, err := sampleAt("--before", *before, 0)
		if err != nil {
			return err
		}
		pruned, err := collection.Open(folder).Prune(wire.FirstDated, min(end, wire.FirstUndated), *unexported)
		if err != nil {
			return err
		}
		if pruned.Spared > 0 {
			cmd.PrintErrf("Spared %s, not yet exported by: patchwork sink export %s --format csv\n",
				plural.Of(pruned.Spared, "sample"), folder.Dir)
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(pruned)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Dropped %s.\n", plural.Of(pruned.Dropped, "sample"))
		return err
	}
	return cmd
}
