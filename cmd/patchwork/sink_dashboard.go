package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"patchwork/manifest/kit"
	"patchwork/sink/dashboard"
)

// tokenVariable is not a flag, since other users of a machine can see those.
const tokenVariable = "PATCHWORK_DASHBOARD_TOKEN"

func dashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard DIR",
		Short: "Serve a live page of the mesh: its map, its answers and the drone",
		Long: `Dashboard collects until stopped, and prints the address of its page. For a mesh that
"patchwork up" started, the page can kill and revive nodes. It can also label a stretch
of time and train. Programs get the answers as JSON from /answers.

The address holds a token, which is new each time unless ` + tokenVariable + `
sets it. Whoever has it can see the page. The switches work only from this machine.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	address := cmd.Flags().String("listen", dashboard.DefaultAddress,
		"`HOST:PORT` of the page; port 0 takes a free one")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := kit.OpenFolder(args[0])
		if err != nil {
			return err
		}
		board, err := dashboard.Listen(folder, *address)
		if err != nil {
			return err
		}
		if token := os.Getenv(tokenVariable); token != "" {
			if err := board.SetToken(token); err != nil {
				return fmt.Errorf("%s: %w", tokenVariable, err)
			}
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), board.URL()); err != nil {
			return err
		}
		cmd.PrintErrln("Serving the dashboard. Stop with Ctrl-C.")
		return board.Serve(cmd.Context())
	}
	return cmd
}
