//go:build netns && linux

package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"patchwork/manifest/kit"
)

func TestANodeWithAFullDiskObeysARevocationBeforeAndAfterARestart(t *testing.T) {
	m, card := newTrio(t, "drone", "van"), t.TempDir()
	drone, van := copyFolder(t, m.folder().SinkDir("drone")), copyFolder(t, m.folder().SinkDir("van"))
	if err := syscall.Mount("tmpfs", card, "tmpfs", 0, "size=8m"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(card, syscall.MNT_DETACH) })
	if err := os.CopyFS(card, os.DirFS(m.folder().KitDir(0))); err != nil {
		t.Fatal(err)
	}
	start := func() {
		m.launch(0, filepath.Join(bin, "patchworkd"), card)
		await(t, "the node answers", func() bool { return len(obeyed(t, m.dir)) == 1 })
	}
	start()
	await(t, "the node has set space aside", func() bool {
		info, err := os.Stat(filepath.Join(card, ".mesh.reserve1"))
		return err == nil && info.Size() > 64<<10
	})
	if os.WriteFile(filepath.Join(card, "ballast"), make([]byte, 8<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}

	expectShutOut := func(sink string) {
		t.Helper()
		if len(obeyed(t, sink)) > 0 {
			t.Error("a revoked sink gets in")
		}
		m.kill(0)
		start()
		if len(obeyed(t, sink)) > 0 {
			t.Error("a revoked sink gets in after a restart")
		}
	}

	expectSaid(t, "1 of 3 nodes has it", "node", "revoke", m.dir, "drone")
	expectShutOut(drone)

	// The second revocation comes from a neighbour.
	m.kill(0)
	run(t, "node", "revoke", m.dir, "van")
	start()
	m.launch(1, filepath.Join(bin, "patchworkd"), m.folder().KitDir(1))
	m.awaitOneManifest(2)
	await(t, "the node has saved it", func() bool {
		saved, err := kit.Open(card)
		return err == nil && saved.Manifest.ID() == m.folder().Manifest.ID()
	})
	m.kill(1)
	expectShutOut(van)
}
