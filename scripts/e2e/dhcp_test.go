//go:build linux && netns

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"patchwork/p2p/netnstest"
	"patchwork/sink/report"
)

// Every daemon and every sink command runs in a namespace, so no mDNS leaves them.
func TestDevicesOnDHCPFindEachOtherAndAreFoundAgain(t *testing.T) {
	rows := "a_x,b_x,c_x,side\n"
	for i := range 200 {
		x := float64(i%2*10) + float64(i*37%100)/50
		rows += fmt.Sprintf("%g,%g,%g,%d\n", x, -x, 2*x, i%2)
	}
	hosts := netnstest.New(t, 4).Hosts
	m := newMesh(t, "--data", textFile(t, rows), "--label", "side", "--topology", "complete", "--port", "31000",
		"--hosts", textFile(t, "name,address\na,dhcp\nb,dhcp\nc,dhcp\n"))
	for slot := range 3 {
		m.daemons[slot] = hosts[slot].Command(filepath.Join(bin, "patchworkd"), m.folder().KitDir(slot))
		if err := m.daemons[slot].Start(); err != nil {
			t.Fatal(err)
		}
	}
	laptop := func(args ...string) (string, error) {
		output, err := hosts[3].Command(filepath.Join(bin, "patchwork"), args...).Output()
		return string(output), err
	}
	linked := func() bool {
		output, err := laptop("sink", "status", m.dir, "--format", "jsonl")
		return err == nil && !slices.ContainsFunc(jsonLines[report.Node](t, output), func(n report.Node) bool {
			return !n.Reachable || len(n.Neighbours) < 2
		})
	}
	await(t, "all have found each other", linked)
	if _, err := laptop("train", m.dir, "--effort", "0.2"); err != nil {
		t.Fatal(err)
	}

	hosts[1].Move()
	await(t, "all three are heard after b's new lease", func() bool {
		_, _ = laptop("sink", "replay", m.dir)
		output, _ := laptop("sink", "collect", m.dir, "--per-node", "--format", "jsonl")
		return strings.Count(output, `"heard":["a","b","c"]`) == 3*int(m.folder().Manifest.Rows.Test)
	})
}
