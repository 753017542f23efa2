package main

import "github.com/spf13/cobra"

func labCommand() *cobra.Command {
	cmd := group("lab", "Train and score whole meshes in one process")
	cmd.Long = `The lab runs the daemons' own methods with every node in one process, to measure
them under faults and to repeat the papers' studies. The same seed gives the
same figures on any number of cores.`
	cmd.AddCommand(labRunCommand(), labPaperCommand(), labImpactCommand())
	return cmd
}
