//go:build unix

package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/sink/report"
)

// background starts patchwork, and returns its lines and a function that interrupts it.
func background(t *testing.T, args ...string) (lines *bufio.Scanner, interrupt func() error) {
	t.Helper()
	cmd := exec.Command(filepath.Join(bin, "patchwork"), args...)
	stdout, err := cmd.StdoutPipe()
	sinktest.Must(t, err)
	sinktest.Must(t, cmd.Start())
	watchdog := time.AfterFunc(3*patience, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() {
		watchdog.Stop()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return bufio.NewScanner(stdout), func() error {
		sinktest.Must(t, cmd.Process.Signal(os.Interrupt))
		return cmd.Wait()
	}
}

func TestADroneWorksFromItsOwnKit(t *testing.T) {
	const live = 1_780_000_000_000 // 2026-05-28 20:26:40 UTC
	mesh := sinktest.New(t, sinktest.Table(t, []string{"=no", "yes"}, sinktest.Sensors(1, 1, 1, 1)), kit.Plan{})
	sinktest.Must(t, mesh.AddSink("drone", true))
	kit := mesh.SinkDir("drone")
	mesh.Start().Train().Stop(0, 1, 2)
	mesh.Stock(0, live, 60_000, 3, 1)
	mesh.Start(0).Replay(0, 100)
	export := func(flags ...string) []report.Answer {
		return jsonLines[report.Answer](t,
			run(t, append([]string{"sink", "export", kit, "--format", "jsonl"}, flags...)...))
	}
	if rows := export(); len(rows) > 0 {
		t.Fatalf("export dialled, and has %d rows", len(rows))
	}

	route := filepath.Join(t.TempDir(), "route.csv")
	sinktest.Must(t, os.WriteFile(route, []byte("x,y\n-1,1\n2,1\n"), 0o600))
	out := run(t, "sink", "fly", kit, "--range", "0.75", "--route", route, "--json")
	if !strings.Contains(out, `"samples":100,"drained":["d"],"cut":[],"silent":["c"],"missed":["a","b"]`) {
		t.Errorf("a flight along the lower row: %s", out)
	}
	run(t, "sink", "fly", kit, "--range", "0.75")
	if out := run(t, "sink", "impact", kit, "--json"); strings.Count(out, `"joins":2`) != 2 {
		t.Errorf("each dead node would join two islands: %s", out)
	}

	// Follow prints an answer when it is new, and again when another island improves it.
	mesh.Stop(3)
	mesh.Replay(100, 1)
	lines, interrupt := background(t, "sink", "collect", kit, "--follow", "--format", "jsonl")
	next := func(heard int) {
		t.Helper()
		if !lines.Scan() {
			t.Fatal("collect --follow ended")
		}
		row := jsonLines[report.Answer](t, lines.Text())[0]
		if row.Sample != sinktest.Rows+100 || len(row.Heard) != heard {
			t.Fatalf("%s, want %d heard", lines.Text(), heard)
		}
	}
	next(1)
	mesh.Stop(0)
	mesh.Start(3).Replay(100, 1)
	next(2)
	sinktest.Must(t, interrupt())

	mesh.Stop(3)
	for flags, want := range map[string]int{
		"": 104, "--from 4010 --to 4019": 10, "--to 4000 --per-node": 2,
		"--since 2026-05-28T20:27:00Z": 2, "--until 2026-05-28T22:27:40+02:00": 1, "--since 1s": 0,
	} {
		if rows := export(strings.Fields(flags)...); len(rows) != want {
			t.Errorf("export %s: %d rows, want %d", flags, len(rows), want)
		}
	}
	csv := run(t, "sink", "export", kit, "--format", "csv")
	if !strings.Contains(csv, ",'=no,") || strings.Contains(csv, ",=no") {
		t.Errorf("a label could start a formula:\n%.200s", csv)
	}
	refuse(t, "ends before it starts", "sink", "export", kit, "--from", "9", "--to", "8")
	refuse(t, "--since", "sink", "export", kit, "--since", "soon")
	refuse(t, "--range", "sink", "fly", kit, "--range", "-1")
	refuse(t, "no node answers", "sink", "fly", kit, "--range", "1")
}
