//go:build netns

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"patchwork/p2p/netnstest"
	"patchwork/sink/report"
)

// radioMesh is a grid of live daemons and their sink, each on a radio.
type radioMesh struct {
	*mesh
	radio   *netnstest.Radio
	window  time.Duration
	sensors []io.Writer
	chance  *rand.Rand
}

var radioStates = []string{"empty", "busy"}

// newRadioMesh starts all daemons at once, with no setting for the link.
func newRadioMesh(t testing.TB, nodes int, window time.Duration, channel netnstest.Channel) *radioMesh {
	m := &radioMesh{
		radio:   netnstest.NewRadio(t, nodes+1, channel),
		window:  window,
		sensors: make([]io.Writer, nodes),
		chance:  rand.New(rand.NewPCG(1, 2)),
	}
	var hosts, past strings.Builder
	past.WriteString("time,state")
	for slot := range nodes {
		fmt.Fprintf(&hosts, "n%d,%s\n", slot, m.radio.Hosts[slot].IP())
		fmt.Fprintf(&past, ",n%d_heat,n%[1]d_gas", slot)
	}
	for row := range 1000 {
		state := m.chance.IntN(len(radioStates))
		fmt.Fprintf(&past, "\n%d,%s", 1_700_000_040+row*int(window.Seconds()), radioStates[state])
		for range nodes {
			past.WriteString("," + m.reading(state))
		}
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"hosts.csv": hosts.String(), "past.csv": past.String()} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	m.mesh = newMesh(t, "--data", filepath.Join(dir, "past.csv"), "--label", "state", "--port", "21000",
		"--hosts", filepath.Join(dir, "hosts.csv"), "--window", window.String(),
		"--late", "1h", "--input", "stdin")
	for slot := range nodes {
		m.startNode(slot)
	}
	return m
}

func (m *radioMesh) startNode(slot int) {
	log, err := os.Create(m.answerLog(slot))
	if err != nil {
		m.t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	daemon := m.radio.Hosts[slot].Command(filepath.Join(bin, "patchworkd"), "--log", "debug", m.folder().KitDir(slot))
	daemon.Stderr = log
	sensor, err := daemon.StdinPipe()
	if err != nil {
		m.t.Fatal(err)
	}
	if err := daemon.Start(); err != nil {
		m.t.Fatal(err)
	}
	m.daemons[slot] = daemon
	m.sensors[slot] = sensor
}

// reading is noisy enough that one node alone is sometimes wrong.
func (m *radioMesh) reading(state int) string {
	level := float64(state)
	return fmt.Sprintf("%.2f,%.0f", 20+level+0.5*m.chance.NormFloat64(), 400+100*level+50*m.chance.NormFloat64())
}

// sense gives every node a reading in each of the next windows, and returns the
// true state of each sample.
func (m *radioMesh) sense(windows int) map[int64]string {
	truth := make(map[int64]string)
	for range windows {
		start := time.Now().Truncate(m.window).Add(m.window)
		time.Sleep(time.Until(start))
		state := m.chance.IntN(len(radioStates))
		truth[start.UnixMilli()] = radioStates[state]
		for _, sensor := range m.sensors {
			// Each reading carries its time, so that a loaded machine cannot move it.
			if _, err := fmt.Fprintf(sensor, "%d,%s\n", start.Unix(), m.reading(state)); err != nil {
				m.t.Fatal(err)
			}
		}
	}
	return truth
}

// visit runs patchwork on the sink's radio.
func (m *radioMesh) visit(args ...string) (stdout string, err error) {
	var stderr bytes.Buffer
	command := m.radio.Hosts[len(m.sensors)].Command(filepath.Join(bin, "patchwork"), append(args, m.dir)...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("patchwork %v: %w\n%s", args, err, &stderr)
	}
	return string(output), err
}

func (m *radioMesh) awaitNodes(what string, holds func(node, first report.Node) bool) {
	m.t.Helper()
	await(m.t, what, func() bool {
		stdout, _ := m.visit("sink", "status", "--json")
		nodes := jsonLines[report.Status](m.t, stdout)[0].Nodes
		return !slices.ContainsFunc(nodes, func(node report.Node) bool { return !holds(node, nodes[0]) })
	})
}

// trainOnAir trains the mesh from the sink's radio.
func (m *radioMesh) trainOnAir() {
	m.t.Helper()
	if _, err := m.visit("train"); err != nil {
		m.t.Fatal(err)
	}
}

func TestAMeshTrainsSensesAndIsCollectedOverASlowLossyRadio(t *testing.T) {
	const nodes = 4
	m := newRadioMesh(t, nodes, time.Second, netnstest.Channel{Kbit: 50, Delay: 200 * time.Millisecond, Loss: 0.03})
	m.awaitNodes("all are linked", func(node, _ report.Node) bool { return len(node.Neighbours) == 2 })

	began, before := time.Now(), m.radio.Sent()
	m.trainOnAir()
	m.awaitNodes("all hold one model", func(node, first report.Node) bool {
		return node.Trained && node.Model == first.Model
	})
	t.Logf("training took %v and %d bytes", time.Since(began), m.radio.Sent()-before)

	const samples = 20
	truth := m.sense(samples)
	var answers []report.Answer
	await(t, "each node has answered each sample from all four", func() bool {
		stdout, _ := m.visit("sink", "collect", "--per-node", "--format", "jsonl")
		answers = slices.DeleteFunc(jsonLines[report.Answer](t, stdout), func(answer report.Answer) bool {
			return truth[answer.Sample] == "" || len(answer.Heard) != nodes
		})
		return len(answers) == samples*nodes
	})
	wrong := slices.DeleteFunc(answers, func(a report.Answer) bool { return *a.Label == truth[a.Sample] })
	if len(wrong) > samples*nodes/10 {
		t.Errorf("%d of %d answers are wrong", len(wrong), samples*nodes)
	}
}
