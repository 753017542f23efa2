//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// These benchmarks are sequences of commands, so run them with -benchtime 1x.

// timed reports one command's time and peak memory, and returns the time.
func timed(b *testing.B, name string, args ...string) time.Duration {
	return timedProgram(b, name, "patchwork", args...)
}

func timedProgram(b *testing.B, name, program string, args ...string) (took time.Duration) {
	if !b.Run(name, func(b *testing.B) {
		var errs bytes.Buffer
		// A child of this process would inherit its peak, so GNU time stands between.
		peakFile := filepath.Join(b.TempDir(), "peak")
		cmd := exec.Command("time", append([]string{"-f", "%M", "-o", peakFile, filepath.Join(bin, program)},
			args...)...)
		cmd.Stderr = &errs
		start := time.Now()
		if err := cmd.Run(); err != nil {
			b.Fatalf("%v\n%s", err, &errs)
		}
		took = time.Since(start)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(took.Seconds(), "s")
		peak, _ := os.ReadFile(peakFile)
		kB, err := strconv.ParseFloat(strings.TrimSpace(string(peak)), 64)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(kB/1024, "peak-MB")
	}) {
		b.FailNow()
	}
	return took
}

// figures reports named figures that belong together.
func figures(b *testing.B, name string, byUnit map[string]float64) {
	b.Run(name, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		for unit, value := range byUnit {
			b.ReportMetric(value, unit)
		}
	})
}

// cost is what a mesh's daemons have used so far: the sum, or the most of any one.
type cost struct{ cpu, peakMB, residentMB, sent, busiest float64 }

func (m *mesh) cost() (c cost) {
	for _, daemon := range m.daemons {
		p := process.Process{Pid: int32(daemon.Process.Pid)}
		times, err := p.Times()
		if err != nil {
			m.t.Fatal(err)
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
		megabytes := func(field string) float64 {
			_, rest, _ := strings.Cut(string(status), field)
			kB, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
			return kB / 1024
		}
		c.cpu += times.User + times.System
		c.peakMB = max(c.peakMB, megabytes("VmHWM:"))
		c.residentMB = max(c.residentMB, megabytes("VmRSS:"))
	}
	for _, node := range m.status() {
		c.sent, c.busiest = c.sent+float64(node.BytesSent), max(c.busiest, float64(node.BytesSent))
	}
	return c
}

// BenchmarkCommands times each command on small, usual and tenfold inputs.
func BenchmarkCommands(b *testing.B) {
	for _, count := range []int{6_000, 60_000, 600_000} {
		b.Run(fmt.Sprint("images=", count), func(b *testing.B) { everyCommand(b, "--data", madeImages(b, count)) })
	}
	for _, rows := range []int{2_000, 20_000, 200_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			everyCommand(b, "--data", madeTable(b, rows), "--label", "state")
		})
	}
}

func everyCommand(b *testing.B, data ...string) {
	m := &mesh{t: b, dir: filepath.Join(b.TempDir(), "mesh"), daemons: map[int]*exec.Cmd{}}
	b.Cleanup(func() { run(b, "down", m.dir) })
	onMesh := func(name string, words ...string) {
		at := slices.Index(words, "DIR")
		timed(b, name, slices.Replace(words, at, at+1, m.dir)...)
	}
	onMesh("init", append([]string{"init", "DIR", "--port", "0"}, data...)...)
	onMesh("kit", "kit", "DIR", "n05", "-o", "-")
	timedProgram(b, "check", "patchworkd", "--check", m.folder().KitDir(5))
	onMesh("up", "up", "DIR")
	onMesh("train", "train", "DIR")
	onMesh("status", "sink", "status", "DIR")
	onMesh("replay", "sink", "replay", "DIR")
	onMesh("collect", "sink", "collect", "DIR", "--format", "jsonl")
	onMesh("query", "sink", "query", "DIR", fmt.Sprint(m.folder().Manifest.Rows.Train))
	onMesh("export-csv", "sink", "export", "DIR", "--format", "csv")
	onMesh("export-per-node", "sink", "export", "DIR", "--format", "jsonl", "--per-node")
	onMesh("impact", "sink", "impact", "DIR")
	onMesh("sink-add", "sink", "add", "DIR", "drone")
	timed(b, "fly", "sink", "fly", m.folder().SinkDir("drone"), "--range", "0.75")
	onMesh("node-replace", "node", "replace", "DIR", "n05")
	onMesh("down", "down", "DIR")
}

// BenchmarkLab times one seed of the lab at its usual rates, on small and usual inputs.
func BenchmarkLab(b *testing.B) {
	for _, size := range []int{1, 10} {
		timed(b, fmt.Sprint("images=", 6000*size), "lab", "run", "--seeds", "1", "--data", madeImages(b, 6000*size))
		timed(b, fmt.Sprint("rows=", 2000*size), "lab", "run", "--seeds", "1", "--data", madeTable(b, 2000*size),
			"--label", "state")
	}
}

// BenchmarkEffort gives what longer training costs and buys. BenchmarkScale has the default, 1.
func BenchmarkEffort(b *testing.B) {
	for _, effort := range []string{"0.25", "4"} {
		b.Run("--effort "+effort, func(b *testing.B) { meshCost(b, nil, []string{"--effort", effort}) })
	}
}

// BenchmarkScale gives the cost of training and serving MNIST on a grid of real daemons.
func BenchmarkScale(b *testing.B) {
	for _, flags := range []string{"--nodes 16", "--nodes 16 --trainers 16", "--nodes 49", "--nodes 196"} {
		b.Run(flags, func(b *testing.B) { meshCost(b, strings.Fields(flags), nil) })
	}
}

// BenchmarkBaselines gives the same for one epoch of the paper's methods. Each
// further epoch sends as much again.
func BenchmarkBaselines(b *testing.B) {
	for _, flags := range []string{"--method vfl", "--method mvfl", "--method mvfl --gossip 4"} {
		b.Run(flags, func(b *testing.B) { meshCost(b, strings.Fields(flags), []string{"--epochs", "1"}) })
	}
}

func meshCost(b *testing.B, flags, trainFlags []string) {
	m := newMesh(b, append(mnist(b), flags...)...).start()
	started := m.cost()
	timed(b, "train", append([]string{"train", m.dir}, trainFlags...)...)
	trained := m.cost()
	figures(b, "training", map[string]float64{
		"cpu-s": trained.cpu - started.cpu, "peak-MB": trained.peakMB, "busiest-MB": trained.busiest / 1e6,
		"mean-MB": trained.sent / 1e6 / float64(len(m.daemons)),
	})
	took := timed(b, "replay", "sink", "replay", m.dir)
	served, mesh := m.cost(), m.folder().Manifest
	timed(b, "collect", "sink", "collect", m.dir, "--format", "jsonl")
	truth, _ := m.folder().Truth()
	right := 0.0
	for _, answer := range m.collect() {
		if *answer.Label == mesh.Scene.Target.Format(truth[answer.Sample-mesh.Rows.Train]) {
			right++
		}
	}
	samples := float64(mesh.Rows.Test)
	figures(b, "serving", map[string]float64{
		"samples/s": samples / took.Seconds(), "accuracy": right / samples, "resident-MB": m.cost().residentMB,
		"B/link/sample":      (served.sent - trained.sent) / samples / float64(2*len(mesh.Graph().Edges())),
		"cpu-µs/node/sample": 1e6 * (served.cpu - trained.cpu) / samples / float64(len(m.daemons)),
	})
}
