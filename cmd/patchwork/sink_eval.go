package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"patchwork/sink"
	"patchwork/sink/eval"
	"patchwork/sink/report"
)

func evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval DIR",
		Short: "Score a mesh split by rows, and say how much of it the score covers",
		Long: `Eval has each node score the model on its own validation rows, and merges the
results. A score that leaves a node out tends to flatter, so eval always says who
is missing, what share of the rows and which classes went unscored, and the range
in which the whole mesh's score can lie.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	withValues := cmd.Flags().Bool("shapley", false,
		"also work out each node's Shapley value, which has each train for a moment")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		evaluation, err := eval.Evaluate(cmd.Context(), s)
		var values []float64
		if err == nil && *withValues {
			values, err = eval.Shapley(cmd.Context(), s, evaluation)
		}
		switch {
		case err != nil:
		case *asJSON:
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(report.NewEval(evaluation, values))
		default:
			_, err = fmt.Fprint(cmd.OutOrStdout(), report.NewEval(evaluation, values))
		}
		return err
	})
	return cmd
}
