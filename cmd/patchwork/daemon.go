package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"patchwork/daemon"
	"patchwork/internal/fleet"
)

func daemonCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "daemon KIT",
		Short: "Run one node in the foreground, as patchworkd does",
		Long: `Daemon runs the node whose kit is the folder KIT, such as mesh/nodes/n00, until it
is stopped. It logs to stderr, and resumes from its store when started again.`,
		Args:              exactArgs("KIT"),
		ValidArgsFunction: completeDir,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, err := fleet.UntilStopped(cmd.Context())
			if err != nil {
				return err
			}
			return daemon.Run(ctx, args[0], slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
}
