package main

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"patchwork/dataset/table"
	"patchwork/gossip/wire"
	"patchwork/manifest/kit"
	"patchwork/sink/collection"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export DIR",
		Short: "Print what the sink holds, without dialling",
		Long: `Export prints the rows of "patchwork sink collect", and works with the mesh switched off.

A live sample is the start of its window in Unix milliseconds, so it can be chosen by time:
a date with an optional time of day, in UTC unless it names a zone, or an age such as 90m.`,
		Example: `  patchwork sink export mesh --format csv > answers.csv
  patchwork sink export mesh --from 60000 --to 60099 --per-node
  patchwork sink export mesh --since "2026-05-01 06:00" --until 1h --format jsonl`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	format, whose, flags := addFormatFlags(cmd), addPerNodeFlag(cmd), cmd.Flags()
	onlyNew := addNewFlag(cmd)
	from := flags.Int64("from", 0, "the first `SAMPLE`")
	to := flags.Int64("to", 0, "the last `SAMPLE` (default: no end)")
	since := flags.String("since", "", "only live samples from this `TIME` on")
	until := flags.String("until", "", "only live samples before this `TIME`")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := kit.OpenFolder(args[0])
		if err != nil {
			return err
		}
		if *from < 0 || *to < 0 {
			return errors.New(`--from and --to cannot be negative: ` +
				`give numbers from the first column of "patchwork sink export"`)
		}
		query := collection.Query{From: *from, To: math.MaxInt64}
		if flags.Changed("to") {
			query.To = min(*to, math.MaxInt64-1) + 1
		}
		if *since+*until != "" {
			first, sinceErr := sampleAt("--since", *since, 0)
			end, untilErr := sampleAt("--until", *until, math.MaxInt64)
			if err := errors.Join(sinceErr, untilErr); err != nil {
				return err
			}
			query.From, query.To = max(query.From, first, wire.FirstDated), min(query.To, end, wire.FirstUndated)
		}
		if query.From >= query.To {
			return errors.New("the range ends before it starts: check --from, --to, --since and --until")
		}
		score, err := printAnswers(cmd, folder, query, format(), whose(), *onlyNew)
		if err == nil && score.Samples == 0 && *onlyNew {
			cmd.PrintErrln("Nothing is new.")
		} else if err == nil && score.Samples == 0 {
			cmd.PrintErrln(`The sink holds no such answers: ` +
				`collect some with "patchwork sink collect DIR" or "patchwork sink fly DIR".`)
		} else if err == nil {
			cmd.PrintErrln(score)
		}
		return err
	}
	return cmd
}

// sampleAt returns the live sample that a flag's time or age stands for.
func sampleAt(flag, text string, unset int64) (int64, error) {
	if text == "" {
		return unset, nil
	}
	if age, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-age.Abs()).UnixMilli(), nil
	}
	at, err := table.Time(text)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", flag, err)
	}
	return at.UnixMilli(), nil
}
