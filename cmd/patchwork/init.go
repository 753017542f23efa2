package main

import (
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"patchwork/dataset"
	"patchwork/internal/plural"
	"patchwork/manifest/kit"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Make a mesh: its manifest, its keys and a kit for each node",
		Long: `Init writes DIR/mesh.toml, the keys, and a kit for each node in DIR/nodes. A kit
holds only that node's patch or columns, and the training labels. DIR must be
new or empty.`,
		Example: `  patchwork init mesh
  patchwork init mesh --data mnist --nodes 49 --topology complete
  patchwork init rooms --data rooms.csv --label People --node 'door=S1_*' --node 'desk=S2_*' --hosts hosts.csv
  patchwork init air --data air.csv --predict '*' --horizon 1h,6h
  patchwork init new --node hall=temp,light --node desk=sound --classes empty,busy \
    --input 'mqtt://localhost/sensors/{node}'`,
		Args:              exactArgs("DIR"),
		ValidArgsFunction: completeDir,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	data, graph, method := addDataFlags(cmd), addGraphFlags(cmd), addMethodFlags(cmd)
	live := addLiveFlags(cmd)
	hosts := flags.String("hosts", "", "`FILE` of real devices, with the columns name, address, x and y")
	port := flags.Int("port", kit.DefaultPort, "node i listens on `PORT`+i; 0 takes free ports")
	seed := flags.Uint64("seed", 1, "`N` seeds training and random topologies")
	storeMB := flags.Int("store-mb", kit.DefaultStoreMB, "each node keeps at most `N` MB of predictions")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		plan, err := graph.plan(*method)
		if err != nil {
			return err
		}
		plan.Port, plan.Seed, plan.StoreMB = *port, *seed, *storeMB
		plan.Wiring = live.Wiring
		plan.Wiring.Window = data.Window
		if *hosts != "" {
			plan.Hosts, err = kit.ReadHosts(*hosts)
			if err != nil {
				return err
			}
		}
		// The data is most of the heap and holds no pointers, so collecting often costs
		// little, while the default would let garbage grow to its size.
		debug.SetGCPercent(10)
		set, err := live.load(data, *method)
		if err != nil {
			return err
		}
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		folder, err := kit.Init(args[0], set, plan)
		if err != nil {
			return err
		}
		return describeMesh(flagWriter{cmd}, folder, set)
	}
	return cmd
}

// describeMesh tells what init understood and made, and what to do next.
func describeMesh(out io.Writer, folder *kit.Folder, set *dataset.Set) error {
	m := folder.Manifest
	if err := kit.Describe(out, m, set); err != nil {
		return err
	}
	if m.Live != nil {
		if err := describeLive(out, m); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(out, "\nWrote %s: %s, %s (%s), learning by %s.\n%s%s\n",
		folder.Dir, plural.Of(len(m.Nodes), "node"), plural.Of(len(m.Graph().Edges()), "link"),
		m.Topology, m.Method, describeTraffic(m), nextStep(folder))
	return err
}

func nextStep(folder *kit.Folder) string {
	for _, node := range folder.Manifest.Nodes {
		if !node.Local() {
			return fmt.Sprintf("Next, pack a kit for each device: patchwork kit %s NAME", folder.Dir)
		}
	}
	if m := folder.Manifest; m.Rows.Train == 0 && m.Scene.Forecast != nil {
		return fmt.Sprintf("Next: patchwork up %s, and send readings. The mesh trains itself after %d windows.",
			folder.Dir, m.ForecastTask().MinRows())
	}
	if folder.Manifest.Rows.Train == 0 {
		return fmt.Sprintf("Next: patchwork up %[1]s, send readings, "+
			"then patchwork sink label %[1]s FILE && patchwork train %[1]s", folder.Dir)
	}
	return fmt.Sprintf("Next: patchwork up %[1]s && patchwork train %[1]s", folder.Dir)
}
