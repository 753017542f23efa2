package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"patchwork/cmd/internal/build"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version of this build",
		Args:              exactArgs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "patchwork", build.Version())
			return err
		},
	}
}
