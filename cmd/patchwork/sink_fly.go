package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"patchwork/internal/plural"
	"patchwork/manifest"
	"patchwork/sink"
	"patchwork/sink/flight"
	"patchwork/sink/report"
)

func flyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fly DIR --range R",
		Short: "Fly a simulated drone over the daemons, and collect in passing",
		Long: `The drone dials only the nodes in range, and drops each link on leaving. Its time is
simulated: a pass carries what fits into the seconds in range, newest first, and the
next resumes there. Distances are in grid spacings.

The default sweep passes every node and hovers until it is drained. "patchwork sink
export" then prints what was collected.`,
		Example: `  patchwork sink fly mesh --range 0.75
  patchwork sink fly mesh --range 0.75 --hover 0 --speed 2 --loss 0.3
  patchwork sink fly mesh --range 1.5 --route waypoints.csv`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	var plan flight.Plan
	flags := cmd.Flags()
	flags.Float64Var(&plan.Range, "range", 0, "the radio reaches `R` grid spacings")
	flags.Float64Var(&plan.Speed, "speed", flight.DefaultSpeed, "grid `SPACINGS` a second")
	flags.Float64Var(&plan.Bandwidth, "bandwidth", flight.DefaultBandwidth, "`BYTES` a second that the radio carries")
	flags.Float64Var(&plan.Loss, "loss", 0, "the `SHARE` of messages that are lost")
	flags.Uint64Var(&plan.Seed, "seed", 1, "`N` seeds the losses")
	flags.Float64Var(&plan.Hover, "hover", 0,
		"wait up to `SECONDS` at each waypoint for transfers to end (default: no limit, or 0 with --route)")
	route := flags.String("route", "", "`FILE` of waypoints, an x and a y on each line (default: a sweep)")
	asJSON := flags.Bool("json", false, "print the outcome as JSON")
	cobra.CheckErr(cmd.MarkFlagRequired("range"))

	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) (err error) {
		sweep := flight.NewPlan(s.Folder.Manifest, plan.Range)
		plan.Route = sweep.Route
		if *route != "" {
			plan.Route, err = flight.ReadRoute(*route)
			if err != nil {
				return err
			}
		} else if !flags.Changed("hover") {
			plan.Hover = sweep.Hover
		}
		meter := meter{out: cmd.ErrOrStderr()}
		log, err := flight.Fly(cmd.Context(), s, plan, func(log flight.Log) { meter.show("Flying", log.Done) })
		meter.clear()
		printLosses(cmd, s.Folder.Manifest, log.Haul)
		if err != nil {
			return err
		}
		if log.Head > 0 && log.Head < 1 {
			cmd.PrintErrf("The sink has %.1f%% of the model, and the next flight goes on with it.\n", 100*log.Head)
		}
		return printFlight(cmd, s.Folder.Manifest, log, *asJSON)
	})
	return cmd
}

func printFlight(cmd *cobra.Command, m *manifest.Manifest, log flight.Log, asJSON bool) error {
	silent, missed := log.Dialled.Minus(log.Reached), m.Members().Minus(log.Dialled)
	if asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
			Seconds float64  `json:"seconds"`
			Bytes   int64    `json:"bytes"`
			Samples int64    `json:"samples"`
			Drained []string `json:"drained"`
			Cut     []string `json:"cut"`
			Silent  []string `json:"silent"`
			Missed  []string `json:"missed"`
		}{
			log.Seconds, log.Bytes, log.Samples(),
			m.Names(log.Drained), m.Names(log.Reached.Minus(log.Drained)), m.Names(silent), m.Names(missed),
		})
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(),
		"In %.0f simulated seconds the drone moved %s, with news of %s.\n"+
			"Of %s it drained %d; %d %s cut short, %d silent and %d never called.\n",
		log.Seconds, report.Size(log.Bytes), plural.Of(log.Samples(), "sample"),
		plural.Of(m.Members().Len(), "node"), log.Drained.Len(),
		len(log.Cut), plural.Pick(len(log.Cut), "was", "were"), silent.Len(), missed.Len())
	return err
}
