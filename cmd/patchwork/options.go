package main

import (
	"io"
	"slices"

	"github.com/spf13/cobra"

	"patchwork/internal/option"
)

// asFlags spells the options that a library's message names as the flags that set them.
func asFlags(cmd *cobra.Command, text string) string {
	return option.AsFlags(text, func(name string) bool { return hasFlag(cmd.Root(), name) })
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
