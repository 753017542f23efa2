//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"patchwork/manifest/kit"
	"patchwork/sink"
)

// newTrio makes a mesh of three nodes with no data, and with these sinks.
func newTrio(t *testing.T, sinks ...string) *mesh {
	m := newMesh(t, "--node=a=level", "--node=b=level", "--node=c=level", "--classes=empty,busy", "--input=stdin")
	for _, name := range sinks {
		run(t, "sink", "add", m.dir, name)
	}
	return m
}

func copyFolder(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	return copied
}

func editManifest(t *testing.T, dir, old, edited string) {
	t.Helper()
	path := filepath.Join(dir, "mesh.toml")
	text, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, []byte(strings.Replace(string(text), old, edited, 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// obeyed returns the ID of the manifest at each node that answers a folder's key. It carries no manifest.
func obeyed(t testing.TB, dir string) (ids []string) {
	t.Helper()
	folder, err := kit.OpenFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	s, err := sink.Open(folder)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	survey := s.Survey(t.Context(), folder.Manifest.Members())
	for slot := range survey.Reached.All() {
		ids = append(ids, survey.Status[slot].ManifestID)
	}
	return ids
}

// launchFrom starts the nodes a, b, c and so on, each from its kit in the given copy of the operator's folder.
func (m *mesh) launchFrom(dirs ...string) {
	for slot, dir := range dirs {
		m.launch(slot, filepath.Join(bin, "patchworkd"), filepath.Join(dir, "nodes", string(rune('a'+slot))))
	}
}

func (m *mesh) awaitOneManifest(nodes int) {
	m.t.Helper()
	await(m.t, "all obey one manifest", func() bool {
		ids := obeyed(m.t, m.dir)
		return len(ids) == nodes && len(slices.Compact(ids)) == 1
	})
}

func expectSaid(t *testing.T, words string, args ...string) {
	t.Helper()
	if _, stderr, err := try(args...); err != nil || !strings.Contains(stderr, words) {
		t.Fatalf("patchwork %s: got %v and %q, want %q", strings.Join(args, " "), err, stderr, words)
	}
}

func TestAStaleFolderIsToldSoAndCatchesUp(t *testing.T) {
	t.Parallel()
	m := newTrio(t, "drone").start()
	backup := copyFolder(t, m.dir)
	expectSaid(t, "3 of 3 nodes have it.\nAny labels that \"drone\" gave", "node", "revoke", m.dir, "drone")

	editManifest(t, backup, "store_mb = 256", "store_mb = 100")
	refuse(t, "patchwork sync", "sign", backup)
	expectSaid(t, "Your edit is still in mesh.toml", "sync", backup)
	expectSaid(t, "Version 4 is signed, and 3 of 3", "sign", backup)
	refuse(t, "revoked", "sink", "status", filepath.Join(backup, "sinks", "drone"))

	expectSaid(t, "was out of date", "sink", "add", m.dir, "van")
	if got := m.folder().Manifest; got.Version != 5 || got.StoreMB != 100 {
		t.Errorf("the first folder has version %d and store_mb %d", got.Version, got.StoreMB)
	}
}

func TestNodesThatSawDifferentForksAgreeAndKeepEveryRevocation(t *testing.T) {
	t.Parallel()
	m := newTrio(t, "drone", "van")
	backup := copyFolder(t, m.dir)
	drone, van := copyFolder(t, m.folder().SinkDir("drone")), copyFolder(t, m.folder().SinkDir("van"))
	run(t, "node", "revoke", m.dir, "drone")
	run(t, "node", "revoke", backup, "van")
	editManifest(t, backup, "store_mb = 256", "store_mb = 100")
	run(t, "sign", backup)

	// Node c has only ever seen the backup's versions, of which the last is the highest.
	start := func() {
		m.launchFrom(m.dir, m.dir, backup)
		m.awaitOneManifest(3)
		for _, dir := range []string{drone, van} {
			if ids := obeyed(t, dir); len(ids) > 0 {
				t.Errorf("%d nodes admit a revoked sink", len(ids))
			}
		}
	}
	start()
	m.kill(0, 1, 2)
	start()

	expectSaid(t, "out of date", "sink", "status", m.dir)
	refuse(t, "patchwork sync", "sink", "add", m.dir, "bike")
	expectSaid(t, "3 of 3 nodes have it", "sync", m.dir)
	if got := m.folder().Manifest; got.StoreMB != 100 || len(got.Sinks) != 1 || len(got.Retired) != 2 {
		t.Errorf("the folder ends with\n%s", got.Marshal())
	}
}

func TestTwoManifestsOfOneVersionConverge(t *testing.T) {
	t.Parallel()
	m := newTrio(t)
	dirs := []string{m.dir, copyFolder(t, m.dir), copyFolder(t, m.dir)}
	for i, dir := range dirs {
		editManifest(t, dir, "store_mb = 256", fmt.Sprint("store_mb = ", 100+i))
		run(t, "sign", dir)
	}
	m.launchFrom(dirs...)
	m.awaitOneManifest(3)
}

func TestANodeThatOnlyTheLosingForkListsRejoinsAfterSync(t *testing.T) {
	t.Parallel()
	m := newTrio(t, "drone", "van")
	other := copyFolder(t, m.dir)
	run(t, "node", "add", m.dir, "d", "--address", freeAddress(t), "--neighbours", "a")
	run(t, "node", "revoke", other, "drone")
	run(t, "node", "revoke", other, "van")

	m.launchFrom(m.dir, other, other, m.dir)
	await(t, "a, b and c obey the fork that lacks d, and d still runs", func() bool {
		ids := obeyed(t, m.dir)
		return len(ids) == 4 && ids[0] == ids[1] && ids[1] == ids[2] && ids[2] != ids[3]
	})
	run(t, "sync", m.dir)
	m.awaitOneManifest(4)
	await(t, "d has its link again", func() bool { return len(m.status()[3].Neighbours) == 1 })
}
