//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAKitThatFailsLeavesNoFile(t *testing.T) {
	t.Parallel()
	m, out := newMesh(t, "--node", "hall=light", "--node", "desk=sound", "--task", "value", "--input", "stdin"), t.TempDir()
	refuse(t, "porch", "kit", m.dir, "porch", "-o", filepath.Join(out, "kit.tar.gz"))
	refuse(t, "no such file", "kit", m.dir, "hall", "-o", filepath.Join(out, "absent", "kit.tar.gz"))
	if left, err := os.ReadDir(out); err != nil || len(left) > 0 {
		t.Errorf("found %v, %v", left, err)
	}
}
