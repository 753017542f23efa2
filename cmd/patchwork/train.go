package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"patchwork/dataset/table"
	"patchwork/gossip/wire"
	"patchwork/internal/plural"
	"patchwork/sink"
	"patchwork/sink/report"
)

func trainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train DIR",
		Short: "Make the mesh learn, and watch until every node in reach has the model",
		Long: `Train orders a run and shows its progress. The daemons do the work, so closing
train stops nothing, and running it again picks the watching back up. The mesh
answers with its current model until a better one is ready. The exit status is 1
if a node in reach ends without a new model.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	var order wire.Order
	cmd.Flags().IntVar(&order.Epochs, "epochs", 0, "`N` passes over the data (default: by method)")
	cmd.Flags().Float64Var(&order.Effort, "effort", 0, "multiply the default work by `FACTOR`, for a better model")
	asJSON := cmd.Flags().Bool("json", false, "print the outcome as JSON")

	cmd.RunE = withSink(sink.OpenAsOperator, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		zeroEpochs := cmd.Flags().Changed("epochs") && order.Epochs == 0
		zeroEffort := cmd.Flags().Changed("effort") && order.Effort == 0
		if zeroEpochs || zeroEffort {
			return errors.New("--epochs and --effort must be above 0: leave them out for the defaults")
		}
		outcome, err := train(cmd.Context(), s, order, cmd.ErrOrStderr())
		switch {
		case errors.Is(err, context.Canceled):
			return errors.New("stopped watching; the mesh trains on")
		case err != nil:
			return err
		case *asJSON:
			cmd.PrintErr(outcome.Warnings())
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(outcome)
		default:
			_, err = fmt.Fprint(cmd.OutOrStdout(), outcome)
		}
		return cmp.Or(err, outcome.failure)
	})
	return cmd
}

var phaseNames = map[wire.Phase]string{
	wire.Fitting:   "Preparing each node",
	wire.Gathering: "Spreading what they learned",
	wire.Training:  "Training together",
	wire.Waiting:   "Agreeing on the model",
}

// trainOutcome says what a run made, and who took part.
type trainOutcome struct {
	Run     uint64  `json:"run"`
	Seconds float64 `json:"seconds"`
	// trainedModel is the model that most nodes hold. OtherModels are those of islands that
	// trained apart from them.
	trainedModel
	OtherModels []trainedModel `json:"other_models,omitempty"`
	// Missing are the members that no model has learned from.
	Missing []string `json:"missing"`
	// TrainScore is of the model that most nodes hold. It is nil if that has no validation rows.
	*report.TrainScore

	failure error
}

type trainedModel struct {
	Model    string   `json:"model"`
	Holders  []string `json:"holders"`
	TookPart []string `json:"took_part"`
	Trainers []string `json:"trainers"`
}

func train(ctx context.Context, s *sink.Sink, order wire.Order, progress io.Writer) (trainOutcome, error) {
	meter, start := meter{out: progress}, time.Now()
	defer meter.clear()
	trained, err := s.Train(ctx, order, func(stage sink.Stage) { meter.show(phaseNames[stage.Phase], stage.Done) })
	if err != nil {
		return trainOutcome{}, err
	}
	m := s.Folder.Manifest
	var models []trainedModel
	missing := m.Members()
	for _, model := range trained.Models {
		models = append(models, trainedModel{
			Model: model.Hash.String(), Holders: m.Names(model.Holders),
			TookPart: m.Names(model.Covers), Trainers: m.Names(model.Trainers),
		})
		missing = missing.Minus(model.Covers)
		for slot := range model.Holders.All() {
			if m.Nodes[slot].Blind() {
				missing.Remove(slot)
			}
		}
	}
	score, err := report.ScoreModel(ctx, s, trained.Models[0])
	if err != nil {
		err = fmt.Errorf("the model is trained, but its score could not be had: %w", err)
	}
	return trainOutcome{
		Run: trained.Run, Seconds: time.Since(start).Seconds(), trainedModel: models[0], OtherModels: models[1:],
		Missing: m.Names(missing), TrainScore: score, failure: cmp.Or(trained.Failure, err),
	}, nil
}

func (o trainOutcome) String() string {
	text := fmt.Sprintf("Run %d took %.1f s, and %s %s its model.\nLearned from: %s\nTrained by:   %s\n",
		o.Run, o.Seconds, plural.Of(len(o.Holders), "node"), plural.Pick(len(o.Holders), "holds", "hold"),
		listNames(o.TookPart), listNames(o.Trainers))
	if len(o.OtherModels) > 0 {
		text = fmt.Sprintf("Run %d took %.1f s, and made %d different models, because the nodes are not all linked.\n",
			o.Run, o.Seconds, 1+len(o.OtherModels))
		for _, model := range append([]trainedModel{o.trainedModel}, o.OtherModels...) {
			text += fmt.Sprintf("Model %s is held by %s, and learned from %s.\n",
				model.Model, listNames(model.Holders), listNames(model.TookPart))
		}
	}
	if len(o.Missing) > 0 {
		text += fmt.Sprintf("Missing:      %s\n", listNames(o.Missing))
	}
	return text + o.Describe()
}

func listNames(names []string) string {
	return cmp.Or(table.Printable(strings.Join(names, " ")), "none")
}
