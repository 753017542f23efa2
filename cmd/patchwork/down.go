package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"patchwork/internal/fleet"
)

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down DIR",
		Short: "Stop the daemons that up started",
		Long: `Down stops the daemons that were started from DIR, and signals no other process.
They keep their models and answers.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := os.ReadDir(args[0]); err != nil {
				return fmt.Errorf(`%w: give the folder that "patchwork up" was given`, err)
			}
			stopped, err := fleet.Down(args[0])
			if err == nil {
				cmd.PrintErrf("Daemons stopped: %d.\n", stopped)
			}
			return err
		},
	}
}
