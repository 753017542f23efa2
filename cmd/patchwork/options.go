package main

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"patchwork/internal/option"
)

// asFlags spells the options that a library's message names as the flags that set them.
func asFlags(cmd *cobra.Command, text string) string {
	return option.AsFlags(text, func(name string) bool { return hasFlag(cmd.Root(), name) })
}

// withFolder puts the folder that a command was given in place of DIR, in the commands that a message advises.
func withFolder(cmd *cobra.Command, text string) string {
	usage := strings.Fields(cmd.Use)
	if len(usage) < 2 || usage[1] != "DIR" || cmd.Flags().NArg() == 0 {
		return text
	}
	return option.WithFolder(text, cmd.Flags().Arg(0))
}

// hasFlag reports whether a command, or any command under it, has the named flag.
func hasFlag(cmd *cobra.Command, name string) bool {
	return cmd.Flag(name) != nil || slices.ContainsFunc(cmd.Commands(), func(verb *cobra.Command) bool {
		return hasFlag(verb, name)
	})
}

// A flagWriter is a command's standard output, with [asFlags] applied to each write.
type flagWriter struct{ cmd *cobra.Command }

func (w flagWriter) Write(text []byte) (int, error) {
	if _, err := io.WriteString(w.cmd.OutOrStdout(), asFlags(w.cmd, string(text))); err != nil {
		return 0, err
	}
	return len(text), nil
}
