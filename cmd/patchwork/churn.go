package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"patchwork/internal/fleet"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

func churnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "churn DIR",
		Short: "Kill and restart DIR's daemons at random",
		Long: `Churn draws anew, at each step, which of DIR's daemons are down. It kills those
with SIGKILL, or freezes them with SIGSTOP, and revives the rest. The same seed
gives the same draws. At the end, also on Ctrl-C, all are left running.`,
		Example:           "  patchwork churn mesh --rate 0.3 --for 5m --freeze 0.5",
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	churn, flags := fleet.Churn{Fault: topology.Fault{Kind: "device"}}, cmd.Flags()
	flags.Float64Var(&churn.Fault.Rate, "rate", 0.3, "the `SHARE` of daemons that are down, on average")
	flags.Float64Var(&churn.Freeze, "freeze", 0, "the `SHARE` of failures that are freezes, not kills")
	flags.DurationVar(&churn.Length, "for", time.Minute, "how long to go on")
	flags.DurationVar(&churn.Step, "every", 5*time.Second, "the time between draws")
	flags.Uint64Var(&churn.Fault.Seed, "seed", 1, "`N` seeds the draws")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !(churn.Freeze >= 0 && churn.Freeze <= 1) {
			return errors.New("--freeze is a share: use 0 to 1, such as 0.5")
		}
		if min(churn.Length, churn.Step) <= 0 {
			return errors.New("--for and --every must be above zero: use times such as 5m and 2s")
		}
		folder, err := kit.OpenFolder(args[0])
		if err != nil {
			return err
		}
		m := folder.Manifest
		return fleet.Fleet{Folder: folder}.Churn(cmd.Context(), churn, func(step int64, killed, frozen topology.Set) {
			_, _ = fmt.Fprintf(cmd.OutOrStdout(), "step %d: killed %v, frozen %v\n",
				step+1, m.Names(killed), m.Names(frozen))
		})
	}
	return cmd
}
