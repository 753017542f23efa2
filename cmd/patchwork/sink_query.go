package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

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
			return fmt.Errorf(`%q is not a sample: give a number from the first column of "patchwork sink collect"`, args[0])
		}
		if err := visit(cmd, s); err != nil {
			return err
		}
		query := collection.Query{From: sample, To: sample + 1}
		for _, err := range s.Collection.Samples(query) {
			if err == nil {
				_, err = printAnswers(cmd, s.Folder, query, format(), report.Both)
			}
			return err
		}
		rows := s.Folder.Manifest.Rows
		switch row := sample - rows.Train; {
		case row >= 0 && row < rows.Test:
			return fmt.Errorf(`no node in reach has answered sample %d: play it with "patchwork sink replay DIR --from %d --count 1"`, sample, row)
		case row < 0 && rows.Test > 0:
			return fmt.Errorf("sample %d is a training row: the test rows are samples %d to %d", sample, rows.Train, rows.Train+rows.Test-1)
		}
		return fmt.Errorf(`no node in reach has answered sample %d: "patchwork sink collect" lists those that have an answer`, sample)
	})
	return cmd
}
