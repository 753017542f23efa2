//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"patchwork/dataset/sample"
	"patchwork/manifest/kit"
	"patchwork/sink/report"
)

// patience bounds every wait. It is long because it is reached only on failure.
const patience = 2 * time.Minute

// bin is the folder of the binaries under test.
var bin string

func TestMain(m *testing.M) {
	var err error
	bin, err = os.MkdirTemp("", "patchwork-e2e-")
	if err == nil {
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", bin, "patchwork/cmd/...")
		build.Stderr = os.Stderr
		err = build.Run()
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "cannot build the binaries:", err)
	}
	_ = os.RemoveAll(bin)
	os.Exit(code)
}

// try runs patchwork, and returns what it printed.
func try(args ...string) (stdout, stderr string, err error) {
	var out, errs bytes.Buffer
	cmd := exec.Command(filepath.Join(bin, "patchwork"), args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	err = cmd.Run()
	return out.String(), errs.String(), err
}

// run runs patchwork, which must succeed, and returns its stdout.
func run(t testing.TB, args ...string) string {
	t.Helper()
	stdout, stderr, err := try(args...)
	if err != nil {
		t.Fatalf("patchwork %s: %v\n%s", strings.Join(args, " "), err, stderr)
	}
	return stdout
}

// refuse runs patchwork, which must fail with a message that has the given words.
func refuse(t testing.TB, words string, args ...string) {
	t.Helper()
	if _, stderr, err := try(args...); err == nil || !strings.Contains(stderr, words) {
		t.Errorf("patchwork %s: got %v and %q, want a failure that says %q", strings.Join(args, " "), err, stderr,
			words)
	}
}

// await polls until a condition holds.
func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func jsonLines[T any](t testing.TB, text string) []T {
	t.Helper()
	var rows []T
	for line := range strings.Lines(text) {
		var row T
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		rows = append(rows, row)
	}
	return rows
}

// mesh is a folder that init made, and the daemons that a test started from it.
type mesh struct {
	t       testing.TB
	dir     string
	daemons map[int]*exec.Cmd
}

// newMesh runs init on free ports. With no --data the mesh has the embedded sample.
func newMesh(t testing.TB, flags ...string) *mesh {
	t.Helper()
	m := &mesh{t: t, dir: filepath.Join(t.TempDir(), "mesh"), daemons: map[int]*exec.Cmd{}}
	run(t, append([]string{"init", m.dir, "--port", "0"}, flags...)...)
	t.Cleanup(func() {
		for slot := range m.daemons {
			m.kill(slot)
		}
		logs, _ := filepath.Glob(filepath.Join(m.dir, "*.log"))
		for _, path := range logs {
			if text, _ := os.ReadFile(path); t.Failed() {
				t.Logf("%s ends:\n%s", filepath.Base(path), text[max(0, len(text)-1500):])
			}
		}
	})
	return m
}

func (m *mesh) folder() *kit.Folder {
	m.t.Helper()
	folder, err := kit.OpenFolder(m.dir)
	if err != nil {
		m.t.Fatal(err)
	}
	return folder
}

// start starts the slots' daemons, or with none all members that are not
// running, and waits until every running one answers.
func (m *mesh) start(slots ...int) *mesh {
	m.t.Helper()
	folder := m.folder()
	if len(slots) == 0 {
		for slot := range folder.Manifest.Members().All() {
			slots = append(slots, slot)
		}
	}
	for _, slot := range slots {
		if m.daemons[slot] == nil {
			m.launch(slot, filepath.Join(bin, "patchworkd"), folder.KitDir(slot))
		}
	}
	await(m.t, "all daemons answer", func() bool {
		return m.count(func(node report.Node) bool { return node.Reachable }) >= len(m.daemons)
	})
	return m
}

// launch starts any command as a slot's daemon.
func (m *mesh) launch(slot int, command ...string) {
	m.t.Helper()
	log, err := os.OpenFile(filepath.Join(m.dir, strconv.Itoa(slot)+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		m.t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		m.t.Fatal(err)
	}
	m.daemons[slot] = cmd
}

// kill sends SIGKILL, and waits for the end.
func (m *mesh) kill(slots ...int) {
	for _, slot := range slots {
		_ = m.daemons[slot].Process.Kill()
		_ = m.daemons[slot].Wait()
		delete(m.daemons, slot)
	}
}

// status returns a line for each member, even if none answers.
func (m *mesh) status() []report.Node {
	m.t.Helper()
	stdout, stderr, _ := try("sink", "status", m.dir, "--json")
	rows := jsonLines[report.Status](m.t, stdout)
	if len(rows) != 1 {
		m.t.Fatalf("sink status printed %q and %q", stdout, stderr)
	}
	return rows[0].Nodes
}

func (m *mesh) count(is func(report.Node) bool) (count int) {
	m.t.Helper()
	for _, node := range m.status() {
		if is(node) {
			count++
		}
	}
	return count
}

// train trains briefly, unless flags say otherwise.
func (m *mesh) train(flags ...string) *mesh {
	m.t.Helper()
	if len(flags) == 0 {
		flags = []string{"--effort", "0.2"}
	}
	run(m.t, append([]string{"train", m.dir}, flags...)...)
	return m
}

// collect returns the sink's rows.
func (m *mesh) collect(flags ...string) []report.Answer {
	m.t.Helper()
	return jsonLines[report.Answer](m.t, run(m.t,
		append([]string{"sink", "collect", m.dir, "--format", "jsonl"}, flags...)...))
}

// play replays test rows, and returns the sink's answer to each.
func (m *mesh) play(from, count int) []report.Answer {
	m.t.Helper()
	run(m.t, "sink", "replay", m.dir, "--from", strconv.Itoa(from), "--count", strconv.Itoa(count))
	first := m.folder().Manifest.Rows.Train + int64(from)
	var answers []report.Answer
	for _, answer := range m.collect() {
		if answer.Sample >= first && answer.Sample < first+int64(count) {
			answers = append(answers, answer)
		}
	}
	if len(answers) != count {
		m.t.Fatalf("%d answers to %d rows", len(answers), count)
	}
	return answers
}

// expect checks answers to the embedded sample: each heard so many nodes, and
// together they reach an accuracy.
func expect(t testing.TB, answers []report.Answer, heard int, accuracy float64) {
	t.Helper()
	set, right := sample.Load(), 0
	for _, answer := range answers {
		if len(answer.Heard) != heard {
			t.Fatalf("sample %d heard %v, want %d nodes", answer.Sample, answer.Heard, heard)
		}
		if *answer.Label == set.Scene.Target.Format(set.Test.Targets[answer.Sample-int64(set.Train.Len())]) {
			right++
		}
	}
	if got := float64(right) / float64(len(answers)); !(got >= accuracy) {
		t.Errorf("accuracy %.3f with %d nodes heard, want at least %g", got, heard, accuracy)
	}
}
