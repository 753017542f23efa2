package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"patchwork/internal/fleet"
	"patchwork/internal/plural"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink"
)

func signCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sign DIR",
		Short: "Check and sign a mesh.toml that was edited by hand",
		Long: `Sign validates DIR/mesh.toml, signs it as the next version and gives it to the nodes
in reach. A live mesh may gain classes, and its nodes may gain or lose columns; write
new ones last. Sign refuses a change that would orphan stored data or models, such as
to slots or the latent width. With no edit it delivers the present version.`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := amend(cmd, args[0], (*kit.Folder).Sign)
			return err
		},
	}
}

// amend signs a change to dir's manifest and announces it. It first asks the nodes
// in reach for theirs, so that an old copy of the folder does not undo later changes.
func amend(cmd *cobra.Command, dir string, change func(*kit.Folder) error) (*kit.Folder, error) {
	return withOperator(cmd, dir, func(s *sink.Sink, _ error) error {
		previous := s.Folder.Manifest
		if err := change(s.Folder); err != nil {
			return err
		}
		return announce(cmd, s, previous)
	})
}

// withOperator opens the operator's folder, exchanges manifests with the nodes in
// reach and calls run. If no node answered, silence says why.
func withOperator(cmd *cobra.Command, dir string, run func(s *sink.Sink, silence error) error) (*kit.Folder, error) {
	folder, err := kit.OpenOperator(dir)
	if err != nil {
		return nil, err
	}
	s, err := sink.OpenAsOperator(folder)
	if err != nil {
		return nil, err
	}
	defer func() { _ = s.Close() }()
	opened := folder.Manifest
	_, silence := s.Refresh(cmd.Context(), opened.Members())
	if err := cmd.Context().Err(); err != nil {
		return nil, err
	}
	if m := folder.Manifest; folder.Stale() == nil && m.Revision() != opened.Revision() {
		cmd.PrintErrf("%s was out of date, at version %d. It now has the mesh's version %d.\n",
			dir, opened.Version, m.Version)
	}
	return folder, run(s, silence)
}

// announce gives the folder's manifest to the nodes in reach. It stops the daemons
// that were started here with a key that the manifest retires, to free their ports.
func announce(cmd *cobra.Command, s *sink.Sink, previous *manifest.Manifest) error {
	holding, err := s.Announce(cmd.Context(), previous)
	m := s.Folder.Manifest
	members := m.Members().Len()
	switch {
	case err != nil:
		err = fmt.Errorf("the change is signed, but not delivered: %w", err)
	case holding.Len() == 0:
		cmd.PrintErrf("Version %d is signed, but no node is in reach. "+
			"Running nodes keep the old one until a sink command from %s reaches one.\n", m.Version, s.Folder.Dir)
	case holding.Len() < members:
		cmd.PrintErrf("Version %d is signed, and %d of %d nodes %s it. The rest get it by gossip.\n",
			m.Version, holding.Len(), members, plural.Pick(holding.Len(), "has", "have"))
	default:
		cmd.PrintErrf("Version %d is signed, and %d of %s it.\n",
			m.Version, members, plural.Of(members, "node")+plural.Pick(members, " has", " have"))
	}
	for _, sink := range previous.CurrentSinks() {
		if !sink.ReadOnly && m.Role(sink.Key.Public()) == manifest.Stranger {
			cmd.PrintErrf("Any labels that %q gave no longer count. "+
				"Give those that you trust again with: patchwork sink label %s FILE\n", sink.Name, s.Folder.Dir)
		}
	}
	return errors.Join(err, fleet.Fleet{Folder: s.Folder}.Stop(m.ShutOutSince(previous)))
}
