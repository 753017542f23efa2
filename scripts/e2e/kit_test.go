//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAKitThatFailsLeavesNoFile(t *testing.T) {
	t.Parallel()
	m := newMesh(t, "--node", "hall=light", "--node", "desk=sound", "--task", "value", "--input", "stdin")
	out := t.TempDir()
	refuse(t, "porch", "kit", m.dir, "porch", "-o", filepath.Join(out, "kit.tar.gz"))
	refuse(t, "no such file", "kit", m.dir, "hall", "-o", filepath.Join(out, "absent", "kit.tar.gz"))
	if left, err := os.ReadDir(out); err != nil || len(left) > 0 {
		t.Errorf("found %v, %v", left, err)
	}
}

func TestAKitIsPrivateEvenInPlaceOfAPublicFile(t *testing.T) {
	t.Parallel()
	m := newMesh(t, "--node", "hall=light", "--task", "value", "--input", "stdin")
	path := filepath.Join(t.TempDir(), "kit.tar.gz")
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	run(t, "kit", m.dir, "hall", "-o", path)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("found %v, %v", info, err)
	}
}
