package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"patchwork/internal/plural"
	"patchwork/sink"
)

func clockCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "clock DIR",
		Short: "Set the mesh's time from this machine's clock",
		Long: `Any visit dates a mesh that is undated. Clock is for one whose devices agree on a
wrong time: it overrules them until they have all been off at once.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
		RunE: withSink(sink.Open, func(cmd *cobra.Command, s *sink.Sink, _ []string) error {
			took, err := s.SetTime(cmd.Context())
			if err != nil {
				return err
			}
			m := s.Folder.Manifest
			text := fmt.Sprintf("%s took this machine's time, and will pass it on.\n", plural.Of(took.Len(), "node"))
			if missed := m.Members().Minus(took); missed.Len() > 0 {
				text += fmt.Sprintf("Not reached: %s.\n", strings.Join(m.Names(missed), ", "))
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		}),
	}
}
