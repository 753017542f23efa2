//go:build netns

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"patchwork/p2p/netnstest"
	"patchwork/sink/report"
)

func TestACloneIsRefusedAndStatusNamesItsAddress(t *testing.T) {
	network := netnstest.New(t, 3)
	original, neighbour, clone := network.Hosts[0], network.Hosts[1], network.Hosts[2]
	hosts := filepath.Join(t.TempDir(), "hosts.csv")
	text := "g0," + original.IP() + ":21000\ng1," + neighbour.IP() + ":21000\n"
	if err := os.WriteFile(hosts, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	mesh := newGauges(t, 2, 20, "--hosts", hosts)
	copied := filepath.Join(t.TempDir(), "kit")
	if err := os.CopyFS(copied, os.DirFS(mesh.folder().KitDir(0))); err != nil {
		t.Fatal(err)
	}
	if out, err := clone.Command("chmod", "-R", "go-rwx", copied).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	// The clone starts first, so only its address tells against it.
	daemon := filepath.Join(bin, "patchworkd")
	mesh.launch(2, clone.Command(daemon, copied).Args...)
	mesh.launch(1, neighbour.Command(daemon, mesh.folder().KitDir(1)).Args...)
	awaitStatus := func(what string, holds func(cloned, witness report.Node) bool) {
		await(t, what, func() bool {
			out, _ := neighbour.Command(filepath.Join(bin, "patchwork"), "sink", "status", mesh.dir, "--json").Output()
			nodes := jsonLines[report.Status](t, string(out))[0].Nodes
			return holds(nodes[0], nodes[1])
		})
	}
	awaitStatus("the clone is linked", func(_, witness report.Node) bool { return len(witness.Neighbours) == 1 })
	mesh.launch(0, original.Command(daemon, mesh.folder().KitDir(0)).Args...)
	awaitStatus("the original is linked and the clone is named", func(cloned, witness report.Node) bool {
		named := strings.Contains(fmt.Sprint(witness.Warnings), clone.IP()+" is refused")
		return cloned.Reachable && len(cloned.Neighbours) == 1 && named
	})
}
