//go:build netns

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"patchwork/p2p/netnstest"
	"patchwork/sink/report"
)

func TestASinkNeedsNoFlagOnASlowRadio(t *testing.T) {
	const nodes = 2
	radio := netnstest.NewRadio(t, nodes+1, netnstest.Channel{Kbit: 1e6})
	hosts := filepath.Join(t.TempDir(), "hosts.csv")
	text := fmt.Sprintf("g0,%s:21000\ng1,%s:21000\n", radio.Hosts[0].IP(), radio.Hosts[1].IP())
	if err := os.WriteFile(hosts, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	mesh := newGauges(t, nodes, 20, "--hosts", hosts)
	visit := func(args ...string) (stdout, stderr string, err error) {
		var errs bytes.Buffer
		cmd := radio.Hosts[nodes].Command(filepath.Join(bin, "patchwork"), append(args, mesh.dir)...)
		cmd.Stderr = &errs
		out, err := cmd.Output()
		return string(out), errs.String(), err
	}
	succeed := func(args ...string) string {
		t.Helper()
		stdout, stderr, err := visit(args...)
		if err != nil {
			t.Fatalf("patchwork %v: %v\n%s", args, err, stderr)
		}
		return stdout
	}
	if _, stderr, _ := visit("sink", "status"); !strings.Contains(stderr, "start patchworkd") {
		t.Errorf("with no daemon running, status says %q", stderr)
	}
	for slot := range nodes {
		daemon := radio.Hosts[slot].Command(filepath.Join(bin, "patchworkd"), mesh.folder().KitDir(slot))
		mesh.launch(slot, daemon.Args...)
	}
	await(t, "the nodes are linked", func() bool {
		stdout, _, _ := visit("sink", "status")
		return strings.Count(stdout, "1 of 1") == nodes
	})
	succeed("train")

	radio.Set(netnstest.Channel{Kbit: 20, Delay: 500 * time.Millisecond, Loss: 0.02})
	succeed("sink", "replay")
	answers := jsonLines[report.Answer](t, succeed("sink", "collect", "--format", "jsonl"))
	if len(answers) != 20 {
		t.Errorf("%d answers, want 20", len(answers))
	}

	radio.Set(netnstest.Channel{Kbit: 5, Delay: 500 * time.Millisecond})
	if status := succeed("sink", "status", "--json"); strings.Count(status, `"reachable":true`) != nodes {
		t.Errorf("at 5 kbit/s the status is %s", status)
	}

	radio.Set(netnstest.Channel{Kbit: 5, Loss: 1})
	if _, stderr, err := visit("sink", "status"); err == nil || !strings.Contains(stderr, "out of range") {
		t.Errorf("out of range, status ends with %v and says %q", err, stderr)
	}
}
