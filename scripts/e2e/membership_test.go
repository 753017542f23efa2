//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"patchwork/sink/report"
)

func TestMembersComeAndGo(t *testing.T) {
	m := newMesh(t, "--nodes", "4").start().train()
	model := m.status()[0].Model

	// The replacement has an empty store, and contributes with no training.
	old := m.daemons[1]
	delete(m.daemons, 1)
	run(t, "node", "replace", m.dir, "n01")
	if old.Wait() == nil {
		t.Error("the replaced daemon ended without a word")
	}
	expect(t, m.start().play(0, 200), 4, .85)
	if now := m.status()[1].Model; now != model {
		t.Errorf("the replacement has model %s, want %s", now, model)
	}

	// The neighbours of a revoked node cut it off.
	run(t, "node", "revoke", m.dir, "n03")
	m.kill(3)
	expect(t, m.play(200, 200), 3, .7)
	if m.count(func(n report.Node) bool { return slices.Contains(n.Neighbours, "n03") }) > 0 {
		t.Error("a revoked node is still linked")
	}

	run(t, "node", "add", m.dir, "n03")
	run(t, "node", "add", m.dir, "mast")
	expect(t, m.start().play(400, 200), 4, .85)
	if own := m.collect("--per-node"); own[len(own)-1].Node != "mast" || len(own[len(own)-1].Heard) != 4 {
		t.Errorf("the last own answer is %+v, want that of mast from four nodes", own[len(own)-1])
	}
}

func TestAManifestSpreadsFromOneNode(t *testing.T) {
	m := newMesh(t, "--nodes", "4").start(0)
	// Kits in the field are out of the operator's hands.
	away := t.TempDir()
	if err := os.CopyFS(away, os.DirFS(m.folder().KitDir(1))); err != nil {
		t.Fatal(err)
	}
	run(t, "sink", "add", m.dir, "drone", "--read-only")
	m.launch(1, filepath.Join(bin, "patchworkd"), away)

	// A read-only sink carries nothing, so only n00 can have told n01 to let it in.
	drone := m.folder().SinkDir("drone")
	await(t, "n01 admits the new sink", func() bool {
		stdout, _, _ := try("sink", "status", drone, "--json")
		return jsonLines[report.Status](t, stdout)[0].Nodes[1].Reachable
	})
	m.train()
	refuse(t, "read-only", "sink", "replay", drone)
	refuse(t, "only the operator", "train", drone)

	run(t, "node", "revoke", m.dir, "drone")
	refuse(t, "refuses this sink's key", "sink", "status", drone)
}

func TestAMeshWithNoDataGainsASensor(t *testing.T) {
	m := newMesh(t, "--node", "hall=light", "--classes", "a,b", "--input", "stdin")
	porch := freeAddress(t)
	run(t, "node", "add", m.dir, "porch", "--node", "porch=temp,wind", "--input", "http://"+porch)
	m.start().dated()
	post(t, porch, time.Now().Unix(), "wind,temp\n3,21")
	if node := m.status()[1]; node.Name != "porch" || node.Readings != 1 || len(node.Neighbours) != 1 {
		t.Errorf("the newcomer is %+v, with %+v", node, node.Live)
	}
}
