package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"patchwork/manifest/kit"
)

func sinkAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add DIR NAME",
		Short: "Make a kit for another sink, such as a drone",
		Long: `Add writes DIR/sinks/NAME, with only that sink's key and the manifest. Every sink
verb runs from it. If it is lost, "patchwork node revoke DIR NAME" shuts it out.`,
		Args:              exactArgs("DIR", "NAME"),
		ValidArgsFunction: completeDir,
	}
	readOnly := cmd.Flags().Bool("read-only", false,
		"it may collect, but not replay, label or carry anything to the nodes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := amend(cmd, args[0], func(f *kit.Folder) error { return f.AddSink(args[1], *readOnly) })
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The kit is %s.\n", folder.SinkDir(args[1]))
		}
		return err
	}
	return cmd
}
