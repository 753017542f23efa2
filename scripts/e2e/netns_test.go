//go:build netns

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"patchwork/p2p/netnstest"
	"patchwork/sink/report"
)

// lan is four daemons in a square, 0 1 over 2 3, and their sink, each on a machine
// of its own. Node 3 has no fixed address.
type lan struct {
	*netnstest.Network
	t    *testing.T
	mesh *mesh
	// played counts the test rows used so far.
	played int
}

func newLAN(t *testing.T) *lan {
	l := &lan{Network: netnstest.New(t, 5), t: t}
	hosts := filepath.Join(t.TempDir(), "hosts.csv")
	text := fmt.Sprintf("name,address,x,y\ng0,%s:21000,0,0\ng1,%s:21000,1,0\ng2,%s:21000,0,1\ng3,dhcp:21000,1,1\n",
		l.Hosts[0].IP(), l.Hosts[1].IP(), l.Hosts[2].IP())
	if err := os.WriteFile(hosts, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	l.mesh = newGauges(t, 4, 1000, "--hosts", hosts)
	for slot := range 4 {
		l.start(slot)
	}
	l.awaitLinks(2, 2, 2, 2)
	return l
}

func (l *lan) start(slot int) {
	l.mesh.launch(slot, l.Hosts[slot].Command(filepath.Join(bin, "patchworkd"), l.mesh.folder().KitDir(slot)).Args...)
}

// run runs patchwork on the sink's machine.
func (l *lan) run(args ...string) string {
	l.t.Helper()
	var stderr bytes.Buffer
	cmd := l.Hosts[4].Command(filepath.Join(bin, "patchwork"), append(args, l.mesh.dir)...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		l.t.Logf("patchwork %v: %v\n%s", args, err, &stderr)
	}
	return string(stdout)
}

// await waits until the nodes' status holds.
func (l *lan) await(what string, holds func(slot int, nodes []report.Node) bool) {
	l.t.Helper()
	await(l.t, what, func() bool {
		nodes := jsonLines[report.Status](l.t, l.run("sink", "status", "--json"))[0].Nodes
		return holds(0, nodes) && holds(1, nodes) && holds(2, nodes) && holds(3, nodes)
	})
}

// awaitLinks waits until each node hears so many neighbours. One that hears none is out of the sink's reach too.
func (l *lan) awaitLinks(want ...int) {
	l.t.Helper()
	l.await(fmt.Sprint("the nodes hear ", want), func(slot int, nodes []report.Node) bool {
		return len(nodes[slot].Neighbours) == want[slot] && nodes[slot].Reachable == (want[slot] > 0)
	})
}

func (l *lan) awaitRun(run uint64) {
	l.t.Helper()
	l.await(fmt.Sprint("all hold one head of run ", run), func(slot int, nodes []report.Node) bool {
		return nodes[slot].Run >= run && nodes[slot].Model == nodes[0].Model
	})
}

func (l *lan) train() *lan {
	l.run("train")
	l.awaitRun(1)
	return l
}

// play replays new rows.
func (l *lan) play() {
	l.run("sink", "replay", "--from", strconv.Itoa(l.played), "--count", "50")
	l.played += 50
}

// awaitHeard waits until so many nodes have each answered the last rows from so many.
func (l *lan) awaitHeard(nodes, heard int) {
	l.t.Helper()
	var answers []report.Answer
	await(l.t, fmt.Sprintf("%d nodes have heard %d", nodes, heard), func() bool {
		answers = jsonLines[report.Answer](l.t, l.run("sink", "collect", "--per-node", "--format", "jsonl"))
		answers = slices.DeleteFunc(answers, func(a report.Answer) bool {
			return a.Sample < int64(gaugeTrainingRows+l.played-50) || len(a.Heard) != heard
		})
		return len(answers) == 50*nodes
	})
	expectLevels(l.t, answers, heard)
}

func TestLANIslandsTrainApartAndCompleteEachOtherWhenThePartitionHeals(t *testing.T) {
	l := newLAN(t)
	l.Partition(l.Hosts[:2], l.Hosts[2:4])
	l.awaitLinks(1, 1, 1, 1)
	l.run("train")
	l.play()
	l.awaitHeard(4, 2)

	l.Heal()
	l.awaitRun(2)
	l.awaitHeard(4, 4)
}

func TestLANLatentsGoRoundALinkThatWorksOneWay(t *testing.T) {
	l := newLAN(t).train()
	l.Block(l.Hosts[0], l.Hosts[1])
	l.play()
	l.awaitHeard(4, 4)
	l.awaitLinks(1, 1, 2, 2)

	l.Heal()
	l.awaitLinks(2, 2, 2, 2)
}

// The loss spares the sink, so that it is the daemons that are tested.
func TestLANTrainsAndAnswersUnderPacketLoss(t *testing.T) {
	l := newLAN(t)
	l.LoseAmong(l.Hosts[:4], 30)
	l.run("train", "--epochs", "20")
	l.awaitRun(1)
	l.play()
	l.awaitHeard(4, 4)
}

func TestLANGoesOnWithoutANodeThatDiesSilently(t *testing.T) {
	l := newLAN(t).train()
	l.Hosts[1].Unplug()
	l.mesh.kill(1)
	l.awaitLinks(1, 0, 2, 1)
	l.play()
	l.awaitHeard(3, 3)

	l.Heal()
	l.start(1)
	l.awaitHeard(4, 3)
	l.play()
	l.awaitHeard(4, 4)
}

func TestLANFindsANodeAtItsNewAddress(t *testing.T) {
	l := newLAN(t).train()
	l.Hosts[3].Move()
	l.play()
	l.awaitLinks(2, 2, 2, 2)
	l.play()
	l.awaitHeard(4, 4)
}
