package main

import (
	"strings"

	"github.com/spf13/cobra"

	"patchwork/sink"
)

func syncCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sync DIR",
		Short: "Bring an old copy of the operator's folder up to date from the mesh",
		Long: `Sync fetches the manifest from the nodes in reach. Changes that DIR has signed and the
mesh lacks are signed again on top of it. An edit that is not yet signed stays in
mesh.toml. Where both sides changed one thing, the mesh's change stands, and sync says so.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := withOperator(cmd, args[0], func(s *sink.Sink, silence error) error {
				if silence != nil {
					return silence
				}
				return syncFolder(cmd, s)
			})
			return err
		},
	}
}

func syncFolder(cmd *cobra.Command, s *sink.Sink) error {
	folder, previous := s.Folder, s.Folder.Manifest
	synced, err := folder.Sync()
	if err != nil {
		return err
	}
	cmd.PrintErrf("%s is up to date, at version %d.\n", folder.Dir, folder.Manifest.Version)
	if len(synced.Lost) > 0 {
		cmd.PrintErrf("These could not be kept, and %s has the manifest as it was:\n  %s\n",
			synced.Backup, strings.Join(synced.Lost, "\n  "))
	}
	if synced.Signed {
		err = announce(cmd, s, previous)
	}
	if synced.Edited {
		cmd.PrintErrf("Your edit is still in mesh.toml. Next: patchwork sign %s\n", folder.Dir)
	}
	return err
}
