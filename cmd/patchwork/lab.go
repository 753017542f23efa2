package main

import "github.com/spf13/cobra"

func labCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Train and score whole meshes in one process",
		Long: `The lab runs the daemons' own methods with every node in one process, to measure
them under faults and to repeat the papers' studies. The same seed gives the
same figures on any number of cores.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(labRunCommand(), labPaperCommand(), labImpactCommand())
	return cmd
}
