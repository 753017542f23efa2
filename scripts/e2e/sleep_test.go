//go:build unix

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// wake runs a node's daemon once, with the given text on its stdin.
func (m *mesh) wake(slot int, stdin string) error {
	ctx, cancel := context.WithTimeout(m.t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(bin, "patchworkd"), "--once", m.folder().KitDir(slot))
	cmd.Stdin = strings.NewReader(stdin)
	if log, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("slot %d: %w: %s", slot, err, log)
	}
	return nil
}

func TestNodesThatNeverReadTogetherAreFusedWhenTheyMeet(t *testing.T) {
	t.Parallel()
	m := newMesh(t, "--data", sides(t), "--label", "side", "--node", "a=a_x", "--node", "b=b_x",
		"--ignore", "c_x", "--ignore", "d_x", "--input", "stdin").start().train("--effort", "1")
	m.kill(0, 1)

	second := time.Now().Unix() - 60
	for slot := range 2 {
		if err := m.wake(slot, fmt.Sprintf("%d,1\n%d,11\n", second, second+1)); err != nil {
			t.Fatal(err)
		}
	}
	var meeting errgroup.Group
	for slot := range 2 {
		meeting.Go(func() error { return m.wake(slot, "") })
	}
	if err := meeting.Wait(); err != nil {
		t.Fatal(err)
	}

	for slot := range 2 {
		m.start(slot)
		if err := os.RemoveAll(filepath.Join(m.dir, "collected.db")); err != nil {
			t.Fatal(err)
		}
		answers := m.collect("--per-node")
		for i, a := range answers {
			if a.Sample != 1000*(second+int64(i)) || len(a.Heard) != 2 || *a.Label != fmt.Sprint(i) {
				t.Errorf("slot %d answered %s for %d, and heard %v", slot, *a.Label, a.Sample, a.Heard)
			}
		}
		if len(answers) != 2 {
			t.Errorf("slot %d has %d answers", slot, len(answers))
		}
		m.kill(slot)
	}
}

func TestAWakeRunsItsSensorOnceAndFailsIfThatGivesNothing(t *testing.T) {
	t.Parallel()
	runs := filepath.Join(t.TempDir(), "runs")
	m := newMesh(t, "--node", "a=x", "--node", "b=x", "--task", "value",
		"--input", fmt.Sprintf(`a=command:sh -c "echo 5 | tee -a %s"`, runs), "--input", "b=command:false")
	failed := make(chan error)
	go func() { failed <- m.wake(1, "") }()
	if err := m.wake(0, ""); err != nil {
		t.Error(err)
	}
	if err := <-failed; err == nil || !strings.Contains(err.Error(), "gave no reading") {
		t.Errorf("a wake with a broken sensor gave %v", err)
	}
	if text, err := os.ReadFile(runs); string(text) != "5\n" {
		t.Errorf("the sensor printed %q (%v)", text, err)
	}
}
