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
	"patchwork/sink"
)

func trainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train DIR",
		Short: "Make the mesh learn, and watch until every node in reach has the model",
		Long: `Train orders a run and shows its progress. The daemons do the work, so closing
train stops nothing, and running it again picks the watching back up. The mesh
answers with its current model until a better one is ready.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	var order wire.Order
	cmd.Flags().IntVar(&order.Epochs, "epochs", 0, "`N` passes over the data (default: by method)")
	cmd.Flags().Float64Var(&order.Effort, "effort", 0, "multiply the default work by `FACTOR`, for a better model")
	asJSON := cmd.Flags().Bool("json", false, "print the outcome as JSON")

	cmd.RunE = withSink(sink.OpenAsOperator, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		if cmd.Flags().Changed("epochs") && order.Epochs == 0 || cmd.Flags().Changed("effort") && order.Effort == 0 {
			return errors.New("--epochs and --effort must be above 0: leave them out for the defaults")
		}
		outcome, err := train(cmd.Context(), s, order, cmd.ErrOrStderr())
		switch {
		case errors.Is(err, context.Canceled):
			return errors.New("stopped watching; the mesh trains on")
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(cmd.OutOrStdout()).Encode(outcome)
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), outcome)
		return err
	})
	return cmd
}

var phaseNames = map[wire.Phase]string{
	wire.Fitting:   "Preparing each node",
	wire.Gathering: "Spreading what they learned",
	wire.Training:  "Training together",
	wire.Waiting:   "Agreeing on the model",
}

// trainOutcome says who took part in a run.
type trainOutcome struct {
	Run      uint64   `json:"run"`
	Seconds  float64  `json:"seconds"`
	Holders  []string `json:"holders"`
	TookPart []string `json:"took_part"`
	Trainers []string `json:"trainers"`
	Missing  []string `json:"missing"`
}

func train(ctx context.Context, s *sink.Sink, order wire.Order, progress io.Writer) (trainOutcome, error) {
	meter, start := meter{out: progress}, time.Now()
	defer meter.clear()
	trained, err := s.Train(ctx, order, func(stage sink.Stage) { meter.show(phaseNames[stage.Phase], stage.Done) })
	m := s.Folder.Manifest
	missing := m.Members().Minus(trained.Covers)
	for slot := range missing.Intersect(trained.Holders).All() {
		if m.Nodes[slot].Blind() {
			missing.Remove(slot)
		}
	}
	return trainOutcome{
		Run: trained.Run, Seconds: time.Since(start).Seconds(), Holders: m.Names(trained.Holders),
		TookPart: m.Names(trained.Covers), Trainers: m.Names(trained.Trainers), Missing: m.Names(missing),
	}, err
}

func (o trainOutcome) String() string {
	list := func(names []string) string { return cmp.Or(table.Printable(strings.Join(names, " ")), "none") }
	text := fmt.Sprintf("Run %d took %.1f s, and %d nodes hold its model.\nLearned from: %s\nTrained by:   %s\n",
		o.Run, o.Seconds, len(o.Holders), list(o.TookPart), list(o.Trainers))
	if len(o.Missing) > 0 {
		text += fmt.Sprintf("Missing:      %s\n", list(o.Missing))
	}
	return text
}
