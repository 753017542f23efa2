package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"patchwork/internal/fleet"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/topology"
)

func upCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up DIR",
		Short: "Start all of DIR's daemons on this machine",
		Long: `Up starts a daemon in the background for each kit in DIR that has none running,
and returns once they are linked. Each logs to daemon.log in its kit. If one
cannot start, those just started are stopped again.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long to wait for the links")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := kit.OpenFolder(args[0])
		if err != nil {
			return err
		}
		if err := folder.Repair(); err != nil {
			return err
		}
		daemons := fleet.Fleet{Folder: folder}
		local, err := daemons.Local()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		err = startLinked(ctx, daemons, local)
		if errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("the daemons were not linked in %v (%w): "+
				"see daemon.log in their kits, or raise --timeout", *timeout, err)
		}
		if err == nil {
			cmd.PrintErrf("Daemons up and linked: %d. Stop them with: patchwork down %s\n", local.Len(), folder.Dir)
		}
		return err
	}
	return cmd
}

// startLinked starts the slots' daemons and waits until they are linked.
func startLinked(ctx context.Context, daemons fleet.Fleet, slots topology.Set) error {
	visitor, err := sink.Open(daemons.Folder)
	if err != nil {
		return err
	}
	defer func() { _ = visitor.Close() }()
	return daemons.Start(ctx, slots, func(ctx context.Context) error { return visitor.AwaitLinked(ctx, slots) })
}
