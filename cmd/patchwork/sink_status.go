package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"patchwork/dataset/table"
	"patchwork/sink"
	"patchwork/sink/report"
)

// maxShownLinks keeps the links of a large mesh from pushing its nodes off the screen.
const maxShownLinks = 48

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status DIR",
		Short: "Show how each node and each link is",
		Long: `Status asks every node at once. A node that is out of reach is shown as its
island last heard from it. The exit status is 0 if any node answers.
A link has a row for each direction. Its delay is one way.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	format := addFormatFlags(cmd)
	onlyLinks := cmd.Flags().Bool("links", false, "print every link, and no nodes")
	cmd.RunE = withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
		s.AskLinks = true
		survey, silence := s.Refresh(cmd.Context(), s.Folder.Manifest.Members())
		status := report.NewStatus(survey)
		switch {
		case *onlyLinks:
			return cmp.Or(report.Print(cmd.OutOrStdout(), format(), report.LinkHeader, status.Links()), silence)
		case wantsDocument(cmd, format()):
			return cmp.Or(json.NewEncoder(cmd.OutOrStdout()).Encode(status), silence)
		}
		return cmp.Or(printStatus(cmd, format(), status), silence)
	})
	return cmd
}

func printStatus(cmd *cobra.Command, format string, status report.Status) error {
	out := cmd.OutOrStdout()
	err := report.Print(out, format, status.Header(), status.Nodes)
	if links := status.Links(); format == report.Table && len(links) > 0 {
		_, blankErr := fmt.Fprintln(out)
		shown := links[:min(len(links), maxShownLinks)]
		err = cmp.Or(err, blankErr, report.Print(out, format, report.LinkHeader, shown))
		if len(links) > maxShownLinks {
			cmd.PrintErrf("Those are the worst %d of %d links. --links prints them all.\n", maxShownLinks, len(links))
		}
	}
	if status.MeshIsOff(time.Now()) {
		cmd.PrintErrln("The mesh's time is over a minute from this machine's: " +
			`if this one is right, run "patchwork sink clock DIR".`)
	}
	for _, node := range status.Nodes {
		for _, warning := range node.Warnings {
			cause := cmp.Or(warning.Cause, warning.Code)
			cmd.PrintErrf("%s: %s\n", table.Printable(node.Name), table.Printable(asFlags(cmd, cause)))
		}
	}
	return err
}
