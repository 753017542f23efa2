package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"patchwork/dataset"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

func nodeCommand() *cobra.Command {
	cmd := group("node", "Change who belongs to the mesh")
	cmd.Long = `Each command signs a new version of the manifest and gives it to the nodes in reach,
from which it spreads by gossip. With none in reach, the next sink command delivers it.`
	cmd.AddCommand(
		newcomerCommand("add", "Add a node, or bring back a revoked one", (*kit.Folder).AddNode,
			`Add writes a kit for the new node. With --data, which must hold the mesh's own rows,
it sees the columns that are assigned to NAME. In a mesh that was made with no data,
--node NAME=COLUMNS and --input say what it senses. Otherwise it only relays and answers.
A revoked name gets its old place back. The mesh folds the node in once it runs.`),
		newcomerCommand("replace", "Give a node a new key, for a new device", (*kit.Folder).ReplaceNode,
			`Replace shuts the old device out and writes a new kit with the same data and an
empty store. The new device gets its encoder and the model from its neighbours.`),
		revokeCommand(),
	)
	return cmd
}

// admitFunc gives a newcomer a slot and a kit, and returns the slot.
type admitFunc func(*kit.Folder, kit.Newcomer) (int, error)

func newcomerCommand(verb, short string, admit admitFunc, long string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               verb + " DIR NAME",
		Short:             short,
		Long:              long,
		Args:              exactArgs("DIR", "NAME"),
		ValidArgsFunction: completeDir,
	}
	var newcomer kit.Newcomer
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&newcomer.Address, "address", "",
		"its `HOST`, host:port or multiaddr, or dhcp (default: like the other nodes)")
	at := flags.Float64Slice("at", nil, "where it stands, as `X,Y` in grid spacings")
	flags.StringSliceVar(&newcomer.Neighbours, "neighbours", nil, "the `NAMES` that it links to (default: the nearest)")
	flags.StringArrayVar(&newcomer.Inputs, "input", nil,
		"in a live mesh, its readings come from `SOURCE`, as for init; repeatable")
	data := addDataFlags(cmd)
	flags.Lookup("data").Usage = "`PATH` of the mesh's data, with this node's readings"

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		newcomer.Name = args[1]
		if len(*at) == 2 {
			newcomer.At = &topology.Point{X: (*at)[0], Y: (*at)[1]}
		} else if flags.Changed("at") {
			return fmt.Errorf("--at takes two numbers, such as 4,0, and got %d", len(*at))
		}
		var slot int
		folder, err := amend(cmd, args[0], func(f *kit.Folder) (err error) {
			newcomer.Data, err = newcomersData(data, f.Manifest)
			if err != nil {
				return err
			}
			slot, err = admit(f, newcomer)
			return err
		})
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(),
			"The kit is %s. Start it with patchworkd, or on this machine with: patchwork up %s\n",
			folder.KitDir(slot), folder.Dir)
		return err
	}
	return cmd
}

// newcomersData reads a newcomer's rows, or in a mesh that was made with none,
// declares its columns. With no flags for either, it returns nil.
func newcomersData(data *dataFlags, m *manifest.Manifest) (*dataset.Set, error) {
	switch {
	case !data.given():
		return nil, nil
	case data.Path != "" || m.Rows.Train > 0:
		if m.Scene.Zone != "" { // A later --zone overrules it.
			data.Zone = append([]string{m.Scene.Zone}, data.Zone...)
		}
		if m.Scene.Values > 0 {
			data.Window = m.Scene.Window()
		}
		if f := m.Scene.Forecast; f != nil && len(data.Predict) == 0 {
			data.Predict = f.Columns
		}
		return data.load(m.Method)
	}
	// Only the views of a declared set are used, so any target will do.
	return dataset.Declare(dataset.Declaration{Nodes: data.Nodes, Missing: data.Missing, Task: "value"})
}

func revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "revoke DIR NAME",
		Short:             "Shut out the key of a node or a sink for good, open connections included",
		Args:              exactArgs("DIR", "NAME"),
		ValidArgsFunction: completeDirThenName,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := amend(cmd, args[0], func(f *kit.Folder) error { return f.Revoke(args[1]) })
			return err
		},
	}
}
