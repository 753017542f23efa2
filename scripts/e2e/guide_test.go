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
		for _, dir := range []string{"rehearsal", "live", "month"} {
			_, _, _ = try("down", filepath.Join(shell.Dir, dir))
		}
	})
	output, err := shell.CombinedOutput()
	t.Logf("%s", output)
	if err != nil || script == "" {
		t.Fatal("the guide failed:", err)
	}
	for claim, pattern := range map[string]string{
		"the rehearsal scores well":        `macro-F1 (1|0\.9)`,
		"recorded readings are exported":   `time,light\n\d{4}-\S+Z,\d+\n`,
		"week 2 alone is scored":           `before their labels: balanced accuracy (1|0\.9)\S+ on 16[89] rows`,
		"swapped labels are noticed":       `contradicts the old one on (100|9\d)%`,
		"the first model is back":          `from run 1, is in use on 2 of 2 nodes`,
		"the new class is learned in time": `\nparty +56 +0\.(4[5-9]|50)`,
		"old exported answers are pruned":  `Dropped 3\d\d samples`,
	} {
		if !regexp.MustCompile(pattern).Match(output) {
			t.Error("the output does not show that", claim)
		}
	}
}
