package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"patchwork/daemon"
)

// The archive is a live mesh of two nodes that the first release made, labelled and trained. It holds two answers that
// no sink has collected.
const (
	releasedMesh       = "testdata/first-release.tar.gz"
	releasedBusySecond = 1799092567
)

// unpackReleased returns that mesh on free ports, and the addresses of its nodes' inputs.
func unpackReleased(t *testing.T) (m *mesh, inputs []string) {
	m = newMesh(t, "--node", "placeholder=level", "--task", "value", "--input", "stdin")
	if err := errors.Join(os.RemoveAll(m.dir), os.Mkdir(m.dir, 0o700)); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("tar", "-xzf", releasedMesh, "-C", m.dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	freePort := func() string { return strings.TrimPrefix(freeAddress(t), "127.0.0.1:") }
	inputs = []string{freeAddress(t), freeAddress(t)}
	ports := strings.NewReplacer(
		"tcp/24701", "tcp/"+freePort(), "tcp/24702", "tcp/"+freePort(),
		"127.0.0.1:24711", inputs[0], "127.0.0.1:24712", inputs[1],
	)
	path := filepath.Join(m.dir, "mesh.toml")
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(ports.Replace(string(text))), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, "sign", m.dir)
	return m, inputs
}

func TestAMeshOfTheFirstReleaseKeepsItsAnswersModelAndLabelsThroughWipes(t *testing.T) {
	t.Parallel()
	m, inputs := unpackReleased(t)
	m.start()
	busy, empty := m.answerAt(releasedBusySecond, 2), m.answerAt(releasedBusySecond+1, 2)
	if *busy.Label != "busy" || *empty.Label != "empty" {
		t.Errorf("the stored answers are %s and %s", *busy.Label, *empty.Label)
	}

	// Once each node has been wiped in turn, all that the mesh holds has passed the checks of signatures.
	model := m.status()[0].Model
	for slot := range 2 {
		m.kill(slot)
		if err := os.RemoveAll(filepath.Join(m.folder().KitDir(slot), daemon.StoreDir)); err != nil {
			t.Fatal(err)
		}
		m.start().awaitOneHead(m.visitor())
		await(t, "the node has the old items on its disk", func() bool {
			items, _ := filepath.Glob(filepath.Join(m.folder().KitDir(slot), daemon.StoreDir, "items", "[134]-*.item"))
			return len(items) == 4 // The labels, the head and two tables.
		})
	}
	if got := m.status()[0].Model; got != model {
		t.Errorf("the mesh holds the model %s, want %s", got, model)
	}

	m.train()
	run(t, "sink", "clock", m.dir)
	now := time.Now().Unix()
	m.dated()
	for _, input := range inputs {
		post(t, input, now, "103")
	}
	if answer := m.answerAt(now, 2); *answer.Label != "busy" || answer.Model == model {
		t.Errorf("after training again, the model %s says %s", answer.Model, *answer.Label)
	}
}
