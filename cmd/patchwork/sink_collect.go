package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"patchwork/dataset/table"
	"patchwork/internal/plural"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/sink/report"
)

// quietCollecting is how long a visit runs before it shows its progress.
const quietCollecting = 2 * time.Second

func collectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "collect DIR",
		Short: "Pull what is new from the nodes in reach, and print all that the sink holds",
		Long: `Collect prints a row for each sample: the sink's answer, fused from every island
that it has visited. Where DIR has the test labels, the score goes to stderr.

With --new it prints only the answers that no earlier --new has, or that have changed.
With --follow it runs until stopped, and prints only each new or improved answer.
If no node answers, or a transfer fails, it prints what it holds and exits with 1.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	format, whose := addFormatFlags(cmd), addPerNodeFlag(cmd)
	following := cmd.Flags().Bool("follow", false, "keep collecting from whichever nodes answer")
	onlyNew := addNewFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("follow", "new")
	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		if _, err := report.NewWriter(nil, format()); err != nil { // The visit may be long, so check first.
			return err
		}
		if *following {
			return follow(cmd, s, format(), whose())
		}
		shortfall, err := visit(cmd, s)
		if err != nil {
			return err
		}
		score, err := printAnswers(cmd, s.Folder, collection.Query{}, format(), whose(), *onlyNew)
		switch {
		case err != nil:
			return err
		case score.Samples > 0:
			cmd.PrintErrln(score)
		case *onlyNew:
			cmd.PrintErrln("Nothing is new.")
		case shortfall == nil:
			cmd.PrintErrln(`The nodes in reach have no answers yet: ` +
				`give them readings, or run "patchwork sink replay DIR".`)
		}
		return shortfall
	})
	return cmd
}

func addNewFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("new", false, "print only what has come or changed since the last --new")
}

func addPerNodeFlag(cmd *cobra.Command) func() report.Whose {
	perNode := cmd.Flags().Bool("per-node", false, "print each node's own answers instead of the fused ones")
	return func() report.Whose {
		if *perNode {
			return report.Own
		}
		return report.Fused
	}
}

// visit pulls what is new. If it could not bring all that the nodes in reach have, it says
// why in shortfall, and what the sink holds is still worth printing. After an error it is not.
func visit(cmd *cobra.Command, s *sink.Sink) (shortfall, err error) {
	survey, shortfall := s.Refresh(cmd.Context(), s.Folder.Manifest.Members())
	if shortfall == nil {
		meter, start := meter{out: cmd.ErrOrStderr()}, time.Now()
		haul, err := s.Collect(cmd.Context(), survey, func(progress sink.Progress) {
			switch {
			case time.Since(start) < quietCollecting:
			case progress.Records < 1:
				meter.show("Collecting answers", progress.Records)
			case progress.Head > 0:
				meter.show("Fetching the model", progress.Head)
			}
		})
		meter.clear()
		printLosses(cmd, survey.Manifest, haul)
		if err != nil {
			return nil, err
		}
		shortfall = haul.Err(survey)
	}
	last, err := s.Collection.Last()
	switch {
	case err != nil || cmd.Context().Err() != nil:
		return nil, cmp.Or(err, cmd.Context().Err())
	case last == 0 && shortfall == nil && survey.Trained().Len() == 0:
		return nil, sink.ErrNotTrained
	case last == 0:
		return nil, shortfall
	case survey.Reached.Len() == 0:
		return fmt.Errorf("that is only what was collected before, because %w", shortfall), nil
	}
	return shortfall, nil
}

// printLosses tells of all that a visit could not bring.
func printLosses(cmd *cobra.Command, m *manifest.Manifest, haul sink.Haul) {
	for slot, node := range m.Nodes {
		name := table.Printable(node.Name)
		if haul.Restored.Has(slot) {
			cmd.PrintErrf("The store of %s has been restored from an earlier copy. "+
				"Any later answers that no sink or neighbour had are lost.\n", name)
		}
		if gap, found := haul.Gaps[slot]; found {
			cmd.PrintErrf("Gap: the store of %s filled up and dropped answers that this sink had not seen, "+
				"all before sample %d. Collect more often, or raise store_mb.\n", name, gap.Before)
		}
		if count := haul.Malformed[slot]; count > 0 {
			cmd.PrintErrf("Skipped %s from %s.\n", plural.Of(count, "malformed record"), name)
		}
		if err := haul.Cut[slot]; err != nil {
			cmd.PrintErrf("The transfer from %s was cut short, and resumes next time: %s\n",
				name, table.Printable(err.Error()))
		}
	}
}

// printAnswers prints what the folder's collection holds, and returns its score. Once all is written, it marks the
// samples as delivered if only new ones were asked for, and as exported if the fused answers went to a program.
func printAnswers(
	cmd *cobra.Command, folder *kit.Folder, query collection.Query, format string, whose report.Whose, onlyNew bool,
) (*report.Score, error) {
	score, err := report.NewScore(folder)
	if err != nil {
		return nil, err
	}
	answers, err := report.NewAnswers(cmd.OutOrStdout(), format, folder.Manifest, whose)
	if err != nil {
		return nil, err
	}
	query.Own = whose&report.Own != 0
	var delivered collection.Mark
	var marks []collection.Mark
	if onlyNew {
		delivered = collection.Delivered
		if query.Own {
			delivered = collection.DeliveredOwn
		}
		marks = append(marks, delivered)
	}
	if whose == report.Fused && format != report.Table {
		marks = append(marks, collection.Exported)
	}
	pass, err := collection.Open(folder).Begin(query, delivered)
	if err != nil {
		return nil, err
	}
	for sample, err := range pass.Samples() {
		if err == nil {
			score.Add(sample)
			err = answers.Print(sample)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := answers.Flush(); err != nil {
		return nil, err
	}
	// A folder that cannot be written can still be exported. Without its mark, an answer is only kept for longer.
	if err := pass.Mark(marks...); err != nil && onlyNew {
		return nil, err
	}
	return score, nil
}
