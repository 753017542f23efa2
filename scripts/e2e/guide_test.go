//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheFieldGuideRunsAsWritten(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile("../../docs/field-guide.md")
	if err != nil {
		t.Fatal(err)
	}
	script := ""
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(guide, -1) {
		script += string(block[1])
	}
	shell := exec.Command("sh", "-eux", "-c", script)
	shell.Dir, shell.Env = t.TempDir(), append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
	t.Cleanup(func() {
		for _, dir := range []string{"rehearsal", "live"} {
			_, _, _ = try("down", filepath.Join(shell.Dir, dir))
		}
	})
	output, err := shell.CombinedOutput()
	t.Logf("%s", output)
	if err != nil || script == "" {
		t.Fatal("the guide failed:", err)
	}
	if !regexp.MustCompile(`macro-F1 (1|0\.9)`).Match(output) {
		t.Error("the rehearsal scored badly")
	}
}
