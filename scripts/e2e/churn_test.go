//go:build unix

package e2e

import (
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"patchwork/daemon"
	"patchwork/daemon/store"
	"patchwork/gossip/wire"
	"patchwork/manifest/kit"
	"patchwork/p2p"
	"patchwork/sink"
	"patchwork/sink/report"
	"patchwork/topology"
)

const gaugeTrainingRows = 600

// gaugeLevel is the truth in the gauges' scene, which each of them sees through its own noise.
func gaugeLevel(sample int64) int { return rand.New(rand.NewPCG(uint64(sample), 0)).IntN(3) }

// newGauges returns a grid of nodes g0, g1, ... that trains in a moment.
func newGauges(t testing.TB, nodes, testRows int, flags ...string) *mesh {
	t.Helper()
	dir, rng, header := t.TempDir(), rand.New(rand.NewPCG(1, 1)), "level"
	for slot := range nodes {
		header += fmt.Sprintf(",g%d", slot)
		flags = append(flags, "--node", fmt.Sprintf("g%[1]d=g%[1]d", slot))
	}
	write := func(name string, first, rows int) string {
		text := []byte(header)
		for sample := first; sample < first+rows; sample++ {
			level := gaugeLevel(int64(sample))
			text = fmt.Appendf(text, "\nL%d", level)
			for range nodes {
				text = fmt.Appendf(text, ",%.3f", float64(level)+0.3*rng.NormFloat64())
			}
		}
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return newMesh(t, append(flags, "--topology", "grid", "--label", "level",
		"--data", write("train.csv", 0, gaugeTrainingRows), "--test",
		write("test.csv", gaugeTrainingRows, testRows))...)
}

// expectLevels checks answers about the gauges: each heard so many nodes, and most are right.
func expectLevels(t testing.TB, answers []report.Answer, heard int) {
	t.Helper()
	right := 0
	for _, answer := range answers {
		if len(answer.Heard) != heard {
			t.Fatalf("sample %d heard %v, want %d nodes", answer.Sample, answer.Heard, heard)
		}
		if *answer.Label == fmt.Sprint("L", gaugeLevel(answer.Sample)) {
			right++
		}
	}
	if len(answers) == 0 || right < len(answers)*8/10 {
		t.Errorf("%d of %d answers are right", right, len(answers))
	}
}

func (m *mesh) signal(slot int, signal syscall.Signal) {
	m.t.Helper()
	if err := m.daemons[slot].Process.Signal(signal); err != nil {
		m.t.Fatal(err)
	}
}

// visitor returns the folder's sink, for tests that need more than the command line prints.
func (m *mesh) visitor() *sink.Sink {
	m.t.Helper()
	s, err := sink.Open(m.folder())
	if err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { _ = s.Close() })
	return s
}

// ask returns one node's status, or nil if it does not answer.
func (m *mesh) ask(s *sink.Sink, slot int) *wire.StatusReply {
	return s.Survey(m.t.Context(), topology.SetOf(slot)).Status[slot]
}

func (m *mesh) awaitHears(s *sink.Sink, slot, neighbour int, want bool) {
	m.t.Helper()
	await(m.t, fmt.Sprintf("it is %t that node %d hears node %d", want, slot, neighbour), func() bool {
		status := m.ask(s, slot)
		return status != nil && status.Node.Report.Links.Has(neighbour) == want
	})
}

// awaitOneHead waits until all members are idle under one head that covers them all.
func (m *mesh) awaitOneHead(s *sink.Sink) {
	m.t.Helper()
	members := s.Folder.Manifest.Members()
	await(m.t, "all hold one head", func() bool {
		v := s.Survey(m.t.Context(), members)
		for slot := range members.All() {
			if !v.Reached.Equal(members) {
				return false
			}
			p := v.Status[slot].Node.Progress
			if p.Phase != wire.Idle || !p.Covers.Covers(members) || p.Model != v.Status[0].Node.Progress.Model {
				return false
			}
		}
		return true
	})
}

func (m *mesh) storeDir(slot int) string {
	return filepath.Join(m.folder().KitDir(slot), daemon.StoreDir)
}

// expectStored looks into the store of a daemon that is down, where no neighbour can have refilled it.
func (m *mesh) expectStored(slot int, spans ...wire.Span) {
	m.t.Helper()
	s, err := store.Open(m.storeDir(slot), int64(m.folder().Manifest.StoreMB)<<20, m.folder().Manifest.Shape())
	if err != nil {
		m.t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	for _, span := range spans {
		if record, _ := s.Record(span); !record.Answers.HeardAt(0).Has(slot) {
			m.t.Fatalf("node %d acknowledged %+v, and its store has %+v (%v)", slot, span, record.Answers.Heard,
				s.Trouble())
		}
	}
}

func TestAFrozenDaemonIsLeftOutAndThenReadmitted(t *testing.T) {
	m := newGauges(t, 4, 100).start().train()
	s := m.visitor()
	m.signal(1, syscall.SIGSTOP)
	m.awaitHears(s, 0, 1, false)
	if _, err := s.Replay(t.Context(), sink.Replay{Count: 50}, func(int, int) {}); err != nil {
		t.Fatal(err)
	}

	m.signal(1, syscall.SIGCONT)
	m.awaitHears(s, 0, 1, true)
	expectLevels(t, m.play(50, 50), 4)
	await(t, "the node has answered what it slept through", func() bool {
		return len(m.collect("--per-node")) == 4*100
	})
	expectLevels(t, m.collect()[:50], 3)
}

func TestTrainingEndsWhileDaemonsAreKilled(t *testing.T) {
	m := newGauges(t, 6, 100).start()
	s := m.visitor()
	m.kill(5)
	train := exec.CommandContext(t.Context(), filepath.Join(bin, "patchwork"), "train", m.dir, "--epochs", "600")
	if err := train.Start(); err != nil {
		t.Fatal(err)
	}
	victim := 0
	await(t, "a node trains the head", func() bool {
		victim = (victim + 1) % 5
		status := m.ask(s, victim)
		return status != nil && (status.Node.Progress.Phase == wire.Training || status.Node.Progress.Run > 0)
	})
	m.kill(victim)
	if err := train.Wait(); err != nil {
		t.Fatalf("train: %v", err)
	}

	m.start().awaitOneHead(s)
	expectLevels(t, m.play(0, 100), 6)
}

func TestJunkOnTheWireHarmsNobody(t *testing.T) {
	m := newGauges(t, 4, 100).start().train()
	m.kill(3)
	kit, err := kit.Open(m.folder().KitDir(3))
	if err != nil {
		t.Fatal(err)
	}
	random := rand.NewChaCha8([32]byte{})
	rng := rand.New(random)

	// From a stranger, at the port.
	conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(kit.Manifest.Nodes[1].Port()))
	if err != nil {
		t.Fatal(err)
	}
	noise := make([]byte, 64<<10)
	_, _ = random.Read(noise)
	_, _ = conn.Write(noise) // the daemon may hang up at any byte
	_ = conn.Close()

	// From a member, on a link: well-formed messages with a few bytes changed.
	members := p2p.Members{Neighbours: []int{1}}
	for _, node := range kit.Manifest.Nodes {
		members.Nodes = append(members.Nodes, p2p.Peer{Key: ed25519.PublicKey(node.Key), Addrs: node.Addrs})
	}
	host, err := p2p.Listen(p2p.Config{Key: kit.Key, Listen: kit.Manifest.Nodes[3].ListenAddrs(), Members: members})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = host.Close() }()
	last := wire.Hash{1}
	for packet := range host.Packets() {
		greeted, finished := false, false
		for data := packet.Data; len(data) > 0; {
			message, rest, err := wire.DecodeFirst(data)
			if err != nil {
				t.Fatal(err)
			}
			greeted = greeted || message.Hello != nil
			finished = finished || (message.Chunk != nil && message.Chunk.Body == last)
			data = rest
		}
		if packet.Up {
			host.Send(1, noise)
			host.Send(1, wire.Marshal(&wire.Message{Beat: &wire.Beat{Probe: true}}))
		} else if finished {
			break
		} else if greeted {
			for range 500 {
				junk := append([]byte(nil), packet.Data...)
				for range 3 {
					junk[rng.IntN(len(junk))] = byte(rng.Uint32())
				}
				host.Send(1, junk)
			}
			// The answer to this shows that everything before it has been read.
			host.Send(1, wire.Marshal(&wire.Message{Want: &wire.Want{Body: last, Size: 1}}))
		}
	}
	_ = host.Close()

	m.start().awaitOneHead(m.visitor())
	expectLevels(t, m.play(0, 100), 4)
}

func TestAnAcknowledgedReplaySurvivesAKillOfEveryDaemon(t *testing.T) {
	m := newGauges(t, 4, 100).start().train()
	run(t, "sink", "replay", m.dir)
	m.kill(0, 1, 2, 3)
	for slot := range 4 {
		m.expectStored(slot, wire.Span{First: gaugeTrainingRows, Count: 100})
	}
}

func TestADaemonThatRestartedInMidReplayPlaysTheRowsBeforeItAcknowledgesThem(t *testing.T) {
	m := newGauges(t, 2, 100).start().train()
	folder := m.folder()
	visitor, err := p2p.NewVisitor(folder.Key)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = visitor.Close() }()
	node := folder.Manifest.Nodes[0]
	again := wire.Marshal(wire.Request{Replay: &wire.Replay{Count: 100, Players: topology.SetOf(0), Again: true}})
	await(t, "the node acknowledges", func() bool {
		data, _ := visitor.Call(t.Context(), p2p.Peer{Key: ed25519.PublicKey(node.Key), Addrs: node.Addrs}, again)
		reply, _ := wire.Unmarshal[wire.Reply](data)
		return reply.Replayed != nil && reply.Replayed.Settled
	})
	m.kill(0)
	m.expectStored(0, wire.Span{First: gaugeTrainingRows, Count: 100})
}

func TestADamagedOrEmptyStoreIsRefilledByTheNeighbours(t *testing.T) {
	m := newGauges(t, 4, 150).start().train()
	s := m.visitor()
	run(t, "sink", "replay", m.dir, "--count", "50")
	spoil := func(pattern string) {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if err := os.WriteFile(path, []byte(strings.Repeat("rot", 5000)), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}

	m.kill(1, 2)
	spoil(filepath.Join(m.storeDir(1), "records.db"))
	spoil(filepath.Join(m.storeDir(1), "items", "*"))
	if err := os.RemoveAll(m.storeDir(2)); err != nil {
		t.Fatal(err)
	}
	m.start().awaitOneHead(s)
	if node := m.status()[1]; node.Run != 1 || len(node.Warnings) != 1 || node.Warnings[0].Code != wire.WarnStore {
		t.Errorf("the node has the head of run %d and the warnings %v, want run 1 and a word about its store", node.Run,
			node.Warnings)
	}
	expectLevels(t, m.play(50, 50), 4)
	await(t, "the refilled nodes have answered the old samples", func() bool {
		return len(m.collect("--per-node")) == 4*100
	})

	// A running daemon finds out when it next reads an item, as it must in order to train.
	spoil(filepath.Join(m.storeDir(3), "items", "*"))
	m.train().awaitOneHead(s)
	expectLevels(t, m.play(100, 50), 4)
}

// reportSeconds gives the mean and the worst of some delays, in place of the time of a loop.
func reportSeconds(b *testing.B, trial func() time.Duration) {
	var sum, worst time.Duration
	for b.Loop() {
		took := trial()
		sum, worst = sum+took, max(worst, took)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(sum.Seconds()/float64(b.N), "mean-s")
	b.ReportMetric(worst.Seconds(), "worst-s")
}

// BenchmarkRestart times a killed daemon from when it listens again until every
// node has stored an answer that its reading went into.
func BenchmarkRestart(b *testing.B) {
	m := newGauges(b, 9, 1000).start().train()
	s, row := m.visitor(), 0
	address := "127.0.0.1:" + strconv.Itoa(s.Folder.Manifest.Nodes[4].Port())
	reportSeconds(b, func() time.Duration {
		m.kill(4)
		m.awaitHears(s, 1, 4, false)
		m.launch(4, filepath.Join(bin, "patchworkd"), s.Folder.KitDir(4))
		listening := time.Now()
		await(b, "the daemon listens", func() bool {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				listening = time.Now() // the last time that it did not, which errs on the slow side
			}
			return err == nil && conn.Close() == nil
		})
		if _, err := s.Replay(b.Context(), sink.Replay{From: row, Count: 1}, func(int, int) {}); err != nil {
			b.Fatal(err)
		}
		took := time.Since(listening)
		for _, answer := range m.collect("--per-node") {
			if len(answer.Heard) != 9 {
				b.Fatalf("%s heard %v", answer.Node, answer.Heard)
			}
		}
		row++
		return took
	})
}

// BenchmarkSilence times how long a daemon takes to give up a neighbour that has
// frozen with its sockets open.
func BenchmarkSilence(b *testing.B) {
	m := newGauges(b, 4, 10).start()
	s := m.visitor()
	reportSeconds(b, func() time.Duration {
		m.awaitHears(s, 0, 1, true)
		m.signal(1, syscall.SIGSTOP)
		defer m.signal(1, syscall.SIGCONT)
		frozen := time.Now()
		m.awaitHears(s, 0, 1, false)
		return time.Since(frozen)
	})
}
