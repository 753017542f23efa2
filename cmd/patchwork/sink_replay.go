package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/spf13/cobra"

	"patchwork/dataset/table"
	"patchwork/internal/plural"
	"patchwork/sink"
	"patchwork/topology"
)

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay DIR",
		Short: "Make every live node play its own slice of the test rows",
		Long: `Replay returns when the nodes' answers are settled and stored. "patchwork sink
collect" then fetches them. Test row i is the sample that follows the training rows by i.`,
		Example: `  patchwork sink replay mesh --count 1000
  patchwork sink replay mesh --from 1000 --fault link --rate 0.5`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	var replay sink.Replay
	var fault topology.Fault
	flags := cmd.Flags()
	flags.IntVar(&replay.From, "from", 0, "the first test `ROW`")
	flags.IntVar(&replay.Count, "count", 0, "`N` rows (default: all the rest)")
	choiceFlag(cmd, &fault.Kind, "fault", "cut directed links at --rate, redrawn every 32 samples",
		[]string{"link"}, "none")
	flags.Float64Var(&fault.Rate, "rate", 0, "the `SHARE` of links that --fault cuts")
	flags.Uint64Var(&fault.Seed, "seed", 0, "`N` seeds the cuts (default: new ones each time)")
	cmd.MarkFlagsRequiredTogether("fault", "rate")
	asJSON := flags.Bool("json", false, "print the outcome as JSON")

	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		switch {
		case flags.Changed("count") && replay.Count == 0:
			return errors.New("--count must be above 0: leave it out to play all the rest")
		case fault.Kind != "" && fault.Kind != "link":
			return fmt.Errorf("unknown --fault %q: use link, and for device faults kill daemons", fault.Kind)
		case fault.Kind != "":
			fault.Seed, replay.Fault = cmp.Or(fault.Seed, rand.Uint64()), &fault
			if err := fault.Validate(len(s.Folder.Manifest.Nodes)); err != nil {
				return err
			}
		}
		meter := meter{out: cmd.ErrOrStderr()}
		done, err := s.Replay(cmd.Context(), replay, func(rows, of int) {
			if rows < of {
				meter.show("Replaying", float64(rows)/float64(of))
			}
		})
		meter.clear()
		if err != nil {
			return err
		}
		if done.Dropped != nil {
			cmd.PrintErrln("Not every node played to the end:", table.Printable(done.Dropped.Error()))
		}
		if done.Unagreed {
			cmd.PrintErrln("Some neighbours still hold different latents, so their answers may yet improve.")
		}
		m := s.Folder.Manifest
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
				First   int64    `json:"first"`
				Count   int      `json:"count"`
				Players []string `json:"players"`
			}{done.First, done.Count, m.Names(done.Players)})
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%d of %s played samples %d to %d.\n",
			done.Players.Len(), plural.Of(m.Members().Len(), "node"), done.First, done.First+int64(done.Count)-1)
		return err
	})
	return cmd
}
