package main

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"patchwork/manifest"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/sink/report"
)

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "query DIR SAMPLE",
		Short:             "Show one sample: the fused answer, then each node's own",
		Args:              exactArgs("DIR", "SAMPLE"),
		ValidArgsFunction: completeDir,
	}
	format := addFormatFlags(cmd)
	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, args []string) error {
		sample, err := strconv.ParseInt(args[0], 10, 63)
		if err != nil || sample < 0 {
			return fmt.Errorf(`%q is not a sample: give a number from the first column of "patchwork sink collect"`,
				args[0])
		}
		shortfall, err := visit(cmd, s)
		if err != nil {
			return err
		}
		query := collection.Query{From: sample, To: sample + 1}
		for _, err := range s.Collection.Samples(query) {
			if err == nil {
				_, err = printAnswers(cmd, s.Folder, query, format(), report.Both, false)
			}
			return cmp.Or(err, shortfall)
		}
		if shortfall != nil {
			return fmt.Errorf("the sink has no answer to sample %d, and %w", sample, shortfall)
		}
		return unanswered(s.Folder.Manifest, sample)
	})
	return cmd
}

// unanswered says how to get an answer to a sample that no node in reach has answered.
func unanswered(m *manifest.Manifest, sample int64) error {
	switch row := sample - m.Rows.Train; {
	case row >= 0 && row < m.Rows.Test:
		return fmt.Errorf(`no node in reach has answered sample %d: `+
			`play it with "patchwork sink replay DIR --from %d --count 1"`, sample, row)
	case row < 0 && m.Rows.Test > 0:
		return fmt.Errorf("sample %d is a training row: the test rows are samples %d to %d",
			sample, m.Rows.Train, m.Rows.Train+m.Rows.Test-1)
	}
	return fmt.Errorf(`no node in reach has answered sample %d: `+
		`"patchwork sink collect" lists those that have an answer`, sample)
}
