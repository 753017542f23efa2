package kit

import (
	"os"
	"path/filepath"
	"testing"
)

// Each case has the files that a "node replace" had written when it was killed.
func TestAKilledChangeIsCompletedOrUndone(t *testing.T) {
	f := newMesh(t)
	start := copyOf(t, f.Dir)
	must(f.ReplaceNode(Newcomer{Host: Host{Name: "n01"}}))
	for name, c := range map[string]struct {
		written []string
		retired bool
		version uint64
	}{
		"while staging":      {version: 1},
		"after mesh.toml":    {written: []string{manifestFile}, version: 2},
		"after the signed":   {written: []string{manifestFile, signedFile}, version: 2},
		"in mid-swap":        {written: []string{manifestFile, signedFile}, retired: true, version: 2},
		"after one more kit": {written: []string{manifestFile, signedFile, "nodes/n00/" + manifestFile}, version: 2},
	} {
		dir := copyOf(t, start)
		check(os.CopyFS(filepath.Join(dir, stagingDir), os.DirFS(f.KitDir(1))))
		for _, file := range c.written {
			check(writeFile(filepath.Join(dir, file), f.Manifest.Marshal()))
		}
		if c.retired {
			check(move(filepath.Join(dir, nodesDir, "n01"), filepath.Join(dir, retiredDir, "n01-v1")))
		}

		rerun := must(OpenOperator(dir))
		check(rerun.Sign())
		for slot := range rerun.Manifest.Nodes {
			if m := must(Open(rerun.KitDir(slot))).Manifest; m.Version != c.version || m.ID() != rerun.Manifest.ID() {
				t.Errorf("%s: slot %d has %s, and the folder %s", name, slot, m.ID(), rerun.Manifest.ID())
			}
		}
		if exists(filepath.Join(dir, stagingDir)) ||
			exists(filepath.Join(dir, retiredDir, "n01-v1")) != (c.version == 2) {
			t.Errorf("%s: the staged or the old kit is in the wrong place", name)
		}
	}
}

func TestAnOldTextIsNoBaseForAChange(t *testing.T) {
	f := newMesh(t)
	old := f.Manifest.Marshal()
	check(f.Revoke("n01"))
	check(writeFile(filepath.Join(f.Dir, manifestFile), old))
	wantError(t, f.AddSink("drone", false), "not signed")
	wantError(t, f.Sign(), "revoked for good")
}
