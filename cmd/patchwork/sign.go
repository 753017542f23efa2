package main

import (
	"github.com/spf13/cobra"

	"patchwork/manifest/kit"
)

func signCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sign DIR",
		Short: "Check and sign a mesh.toml that was edited by hand",
		Long: `Sign validates DIR/mesh.toml, signs it as the next version and gives it to the nodes
in reach. It refuses a change that would orphan stored data or models, such as to
slots, views or the latent width.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
		RunE: func(cmd *cobra.Command, args []string) error {
			folder, previous, err := kit.Sign(args[0])
			if err != nil {
				return err
			}
			return announce(cmd, folder, previous)
		},
	}
}
