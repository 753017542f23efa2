package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"patchwork/manifest/kit"
)

func kitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kit DIR NAME",
		Short: "Pack one node's or sink's kit for its device",
		Long: `Kit packs a device's key, the manifest and its own data as a tar.gz, without its
store or its log. The archive holds a private key: carry it as you would a password.`,
		Example: `  patchwork kit mesh n03
  patchwork kit mesh n03 -o - | ssh pi3 tar xz`,
		Args:              exactArgs("DIR", "NAME"),
		ValidArgsFunction: completeDirThenName,
	}
	output := cmd.Flags().StringP("output", "o", "",
		"the `FILE` to write, or - for standard output (default NAME.tar.gz)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := kit.OpenFolder(args[0])
		if err != nil {
			return err
		}
		if err := folder.Repair(); err != nil {
			return err
		}
		if *output == "-" {
			return folder.Pack(cmd.OutOrStdout(), args[1])
		}
		path := cmp.Or(*output, kit.FolderName(args[1])+".tar.gz")
		if info, err := os.Stat(path); err == nil {
			if !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not an ordinary file: give -o the name of one, or -", path)
			}
			if err := os.Chmod(path, 0o600); err != nil { // the archive, with its key, inherits the mode
				return err
			}
		}
		archive, packer := io.Pipe()
		var packing errgroup.Group
		packing.Go(func() error {
			err := folder.Pack(packer, args[1])
			packer.CloseWithError(err)
			return err
		})
		err = atomic.WriteFile(path, archive)
		archive.CloseWithError(err) // so that Pack fails with the same cause
		if err := cmp.Or(packing.Wait(), err); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
		return err
	}
	return cmd
}

// completeDirThenName completes DIR to folders, and NAME to its nodes and sinks.
func completeDirThenName(
	cmd *cobra.Command, args []string, typed string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 1 {
		if folder, err := kit.OpenFolder(args[0]); err == nil {
			return folder.Manifest.Everyone(), cobra.ShellCompDirectiveNoFileComp
		}
	}
	return completeDir(cmd, args, typed)
}
