//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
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

func TestInitSaysWhatALinkWillCarry(t *testing.T) {
	t.Parallel()
	live := []string{"--node=a=level", "--node=b=level", "--node=c=level", "--classes=no,yes", "--input=stdin"}
	for want, flags := range map[string][]string{
		"about 31.1 MB a day":           live,
		"about 650.5 kB a day":          append(slices.Clone(live), "--window=1m"),
		"idle link carries about 135.0": {"--nodes=2"},
	} {
		out := run(t, append([]string{"init", t.TempDir(), "--port=0"}, flags...)...)
		if !strings.Contains(out, want) {
			t.Errorf("init printed %q, want %q", out, want)
		}
	}
}
