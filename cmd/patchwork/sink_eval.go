package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"patchwork/internal/labels"
	"patchwork/manifest"
	"patchwork/sink"
	"patchwork/sink/eval"
	"patchwork/sink/report"
)

func evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval DIR",
		Short: "Score the mesh on labels that its model has not learned",
		Long: `On a mesh split by features, eval collects what is new, and scores the answers that
were given before their labels came, by class and over time. The labels are those of
"patchwork sink label", or those of the test rows that were replayed.

On a mesh split by rows, each node scores the model on its own validation rows. A score
that leaves a node out tends to flatter, so eval says who is missing, what share of
the rows and which classes went unscored, and where the whole mesh's score can lie.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	withValues := cmd.Flags().Bool("shapley", false,
		"also work out each node's Shapley value, which has each train for a moment")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		if s.Folder.Manifest.Scene.Forecast != nil {
			return manifest.ErrNoLabels
		}
		if !s.Folder.Manifest.Method.Traits().OwnRows {
			if *withValues {
				return errors.New(`--shapley is for a mesh split by rows: use "patchwork sink impact"`)
			}
			return evalField(cmd, s, *asJSON)
		}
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

func evalField(cmd *cobra.Command, s *sink.Sink, asJSON bool) error {
	shortfall, err := visit(cmd, s)
	if err != nil {
		return err
	}
	var given labels.Set
	if s.Folder.Manifest.Live != nil {
		survey := s.Survey(cmd.Context(), s.Folder.Manifest.Members())
		if err := survey.Err(); err != nil {
			return fmt.Errorf("the nodes hold the labels, and %w", err)
		}
		given, err = s.Labels(cmd.Context(), survey)
		if err != nil {
			return err
		}
	}
	field, err := eval.ScoreField(s, given)
	switch {
	case err != nil:
	case asJSON:
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(report.NewField(field))
	default:
		_, err = fmt.Fprint(cmd.OutOrStdout(), report.NewField(field))
	}
	return cmp.Or(err, shortfall)
}
