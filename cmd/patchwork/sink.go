package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/report"
)

func sinkCommand() *cobra.Command {
	cmd := group("sink", "Visit the mesh: see how it is, and collect its answers")
	cmd.Long = `A sink is a visitor with a key. DIR is the operator's folder, or a sink's own kit.
Several sink commands may run on one folder at once.`
	cmd.AddCommand(
		statusCommand(),
		replayCommand(),
		collectCommand(),
		queryCommand(),
		evalCommand(),
		labelCommand(),
		clockCommand(),
		flyCommand(),
		exportCommand(),
		pruneCommand(),
		dashboardCommand(),
		impactCommand(),
		sinkAddCommand(),
	)
	return cmd
}

// withSink opens the folder that the first argument names, and hands on the other arguments.
func withSink(
	open func(*kit.Folder) (*sink.Sink, error), run func(*cobra.Command, *sink.Sink, []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		folder, err := kit.OpenFolder(args[0])
		if err != nil {
			return err
		}
		s, err := open(folder)
		if err != nil {
			return err
		}
		err = run(cmd, s, args[1:])
		if stale := folder.Stale(); stale != nil {
			cmd.PrintErrln("Warning:", stale)
		}
		return errors.Join(err, s.Close())
	}
}

// addFormatFlags returns a function that gives the format chosen by --format or --json.
func addFormatFlags(cmd *cobra.Command) func() string {
	var format string
	choiceFlag(cmd, &format, "format", "how to print", report.Formats, report.Table)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	return func() string {
		if *asJSON || format == "json" {
			return report.JSONL
		}
		return cmp.Or(format, report.Table)
	}
}

// wantsDocument reports whether JSON was asked for as one document, and not as a line for each row.
func wantsDocument(cmd *cobra.Command, format string) bool {
	return format == report.JSONL && cmd.Flag("format").Value.String() != report.JSONL
}
