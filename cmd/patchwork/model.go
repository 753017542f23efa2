package main

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"patchwork/internal/plural"
	"patchwork/sink"
	"patchwork/sink/report"
)

func modelCommand() *cobra.Command {
	cmd := group("model", "List the mesh's models, or go back to an earlier one")
	cmd.AddCommand(modelListCommand(), modelUseCommand())
	return cmd
}

func modelListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list DIR",
		Short: "List the models that the sink and the nodes in reach still have",
		Long: `List prints a model for each run. Its score is from that run's validation rows and
labels, so a model that learned wrong labels can score well.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	format := addFormatFlags(cmd)
	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		history, err := s.History(cmd.Context())
		if err != nil {
			return err
		}
		models := report.NewModels(history)
		if wantsDocument(cmd, format()) {
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(map[string][]report.Model{"models": models})
		} else {
			err = report.Print(cmd.OutOrStdout(), format(), report.ModelHeader, models)
		}
		if silence := history.Survey.Err(); err == nil && silence != nil {
			return fmt.Errorf("those are only the models that were collected before, because %w", silence)
		}
		return err
	})
	return cmd
}

func modelUseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "use DIR MODEL",
		Short: "Make the whole mesh go back to an earlier model, until the next train",
		Long: `Use signs a model from "patchwork model list" with the operator's key, and gives it to
the nodes in reach. They pass it on, and it outranks every model trained so far.
The labels stay as they are, so correct any wrong ones before you train again.`,
		Args:              exactArgs("DIR", "MODEL"),
		ValidArgsFunction: completeDir,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the outcome as JSON")
	cmd.RunE = withSink(sink.OpenAsOperator, func(cmd *cobra.Command, s *sink.Sink, args []string) error {
		result, err := s.UseModel(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		m := s.Folder.Manifest
		outcome := struct {
			Model   string   `json:"model"`
			Run     uint64   `json:"run"`
			Holders []string `json:"holders"`
			Unheard []string `json:"unheard"`
		}{result.Model.Model.String(), result.Model.Run, m.Names(result.Holders), m.Names(result.Unheard)}
		if len(outcome.Unheard) > 0 {
			cmd.PrintErrf("This model cannot read %s. The next train brings them back.\n", listNames(outcome.Unheard))
		}
		if *asJSON {
			return cmp.Or(json.NewEncoder(cmd.OutOrStdout()).Encode(outcome), result.Failure)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Model %s, from run %d, is in use on %d of %s.\n",
			outcome.Model, outcome.Run, len(outcome.Holders), plural.Of(m.Members().Len(), "node"))
		return cmp.Or(err, result.Failure)
	})
	return cmd
}
