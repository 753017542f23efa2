//go:build unix

package e2e

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"patchwork/sink/report"
)

func TestSixteenDaemonsLearnLoseHalfAndStillAnswer(t *testing.T) {
	m := newMesh(t).start()
	refuse(t, "not trained", "sink", "query", m.dir, "13400")
	refuse(t, "not trained", "sink", "replay", m.dir)

	m.train()
	expect(t, m.play(0, 500), 16, .9)
	status := m.status()
	for slot, node := range status {
		if node.Model != status[0].Model || !node.Trained {
			t.Errorf("%s has model %q, and n00 has %q", node.Name, node.Model, status[0].Model)
		}
		if want := m.folder().Manifest.Graph()[slot]; len(node.Neighbours) != len(want) {
			t.Errorf("%s hears %v, want slots %v", node.Name, node.Neighbours, want)
		}
	}

	// Each survivor of a checkerboard is alone. Only the sink hears eight.
	m.kill(0, 2, 5, 7, 8, 10, 13, 15)
	expect(t, m.play(500, 500), 8, .8)
	for _, own := range m.collect("--per-node") {
		if own.Sample >= 13900 && len(own.Heard) != 1 {
			t.Fatalf("%s, alone, heard %v", own.Node, own.Heard)
		}
	}

	m.start()
	expect(t, m.play(1000, 500), 16, .9)
	if after := m.status()[0]; after.Model != status[0].Model || after.Run != 1 {
		t.Errorf("n00 came back with model %s of run %d, want %s of run 1", after.Model, after.Run, status[0].Model)
	}

	rows, err := csv.NewReader(strings.NewReader(run(t, "sink", "query", m.dir, "13400", "--format", "csv"))).ReadAll()
	if err != nil || len(rows) != 1+1+16 || rows[1][2] != "7" || rows[2][1] != "n00" {
		t.Errorf("query gave %q, %v; want a header, the fused 7 and sixteen nodes' answers", rows, err)
	}

	daemon := m.daemons[3]
	delete(m.daemons, 3)
	if err := daemon.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := daemon.Wait(); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	m := newMesh(t, "--nodes", "2")
	folder := m.folder()
	refuse(t, "no node answers", "train", m.dir)
	refuse(t, "not empty", "init", m.dir)

	busy, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(folder.Manifest.Nodes[1].Port()))
	if err != nil {
		t.Fatal(err)
	}
	refuse(t, "in use", "daemon", folder.KitDir(1))
	refuse(t, "in use", "up", m.dir)
	_ = busy.Close()

	m.start(0)
	refuse(t, "another daemon", "daemon", folder.KitDir(0))
	refuse(t, "give 1 to 2000", "sink", "replay", m.dir, "--count", "2001")

	path := filepath.Join(folder.KitDir(1), "mesh.toml")
	text, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, bytes.Replace(text, []byte("store_mb"), []byte("store_md"), 1), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	refuse(t, "store_md", "daemon", folder.KitDir(1))
}

func TestUpAndDown(t *testing.T) {
	m := newMesh(t, "--nodes", "4")
	t.Cleanup(func() { run(t, "down", m.dir) })
	run(t, "up", m.dir)
	if linked := m.count(func(n report.Node) bool { return len(n.Neighbours) == 2 }); linked != 4 {
		t.Errorf("up returned with %d of 4 nodes linked", linked)
	}
	run(t, "down", m.dir)
	refuse(t, "no node answers", "sink", "status", m.dir)
}

// demo starts a small demo whose temporary files go to a folder of their own.
func demo(t *testing.T, flags ...string) (cmd *exec.Cmd, lines *bufio.Scanner, checkTidy func()) {
	tmp := t.TempDir()
	if flags == nil {
		flags = []string{"--nodes", "4", "--epochs", "2"}
	}
	cmd = exec.Command(filepath.Join(bin, "patchwork"), append([]string{"demo"}, flags...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+tmp)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	return cmd, bufio.NewScanner(out), func() {
		if left, _ := os.ReadDir(tmp); len(left) > 0 {
			t.Errorf("the demo left %v", left)
		}
		all, _ := process.Processes()
		for _, p := range all {
			if line, _ := p.Cmdline(); strings.Contains(line, tmp) {
				t.Errorf("the demo left %q running", line)
			}
		}
	}
}

func TestTheDemoTellsTheStoryAndTidiesUp(t *testing.T) {
	cmd, lines, checkTidy := demo(t)
	var text string
	for lines.Scan() {
		text += lines.Text() + "\n"
	}
	err := cmd.Wait()
	if err != nil || strings.Count(text, "4 of 4 alive") != 2 || !strings.Contains(text, "2 of 4 alive") ||
		!strings.Contains(text, "░") {
		t.Errorf("%v\n%s", err, text)
	}
	checkTidy()
}

func TestTheWeatherDemoStandsInForTheDeadAndCatchesTheLiar(t *testing.T) {
	cmd, lines, checkTidy := demo(t, "--story", "weather", "--nodes", "6")
	var text string
	for lines.Scan() {
		text += lines.Text() + "\n"
	}
	err := cmd.Wait()
	if err != nil || strings.Count(text, "Stand-ins were off by 0.") != 2 || strings.Contains(text, "was wrong") ||
		!strings.Contains(text, "marked s03 as suspect") {
		t.Errorf("%v\n%s", err, text)
	}
	checkTidy()
}

func TestTheDeadComeBackOnTheDemosPage(t *testing.T) {
	t.Parallel()
	cmd, lines, checkTidy := demo(t, "--web", "--nodes", "4", "--epochs", "2")
	lines.Scan()
	url := regexp.MustCompile(`http://\S+`).FindString(lines.Text())
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "Your turn") {
		t.Log(lines.Text())
	}
	await(t, "the page has all four alive", func() bool {
		_, state := fetch("GET", strings.Replace(url, "?", "state?", 1), "")
		return strings.Count(state, `"alive":true`) == 4
	})
	_ = cmd.Process.Signal(os.Interrupt)
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
	checkTidy()
}

func TestAnInterruptedDemoTidiesUp(t *testing.T) {
	cmd, lines, checkTidy := demo(t)
	for lines.Scan() {
		if strings.Contains(lines.Text(), "Training") {
			_ = cmd.Process.Signal(os.Interrupt)
		}
	}
	if cmd.Wait() == nil {
		t.Error("the demo ran to its end")
	}
	checkTidy()
}
