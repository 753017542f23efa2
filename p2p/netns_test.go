//go:build netns

package p2p

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"patchwork/p2p/netnstest"
)

var longOutage = flag.Duration("outage", 35*time.Second, "length of the long partition")

const (
	roleVariable = "P2P_TEST_ROLE"
	firstPort    = 7000
)

// role is what a child process does inside its namespace: run the nodes in
// Slots or, given none, call every node.
type role struct {
	Graph [][]int
	Nodes []Peer
	Slots []int
	MDNS  bool
}

// TestChild is not a test but the body of those processes. Its nodes stand in
// for gossip: they send heartbeats, reset silent links, and print each change
// in whom they hear. It ends when its parent does.
func TestChild(t *testing.T) {
	var r role
	if json.Unmarshal([]byte(os.Getenv(roleVariable)), &r) != nil {
		t.Skip("run by other tests")
	}
	if r.Slots == nil {
		v := visit(t, sinkKey)
		v.MDNS = r.MDNS
		var calls sync.WaitGroup
		for _, node := range r.Nodes {
			calls.Go(func() { checkEcho(t, v, node) })
		}
		calls.Wait()
		return
	}
	m := &mesh{graph: r.Graph, nodes: r.Nodes}
	for _, slot := range r.Slots {
		addr := fmt.Sprintf("/ip4/0.0.0.0/tcp/%d", firstPort+slot)
		config := Config{Key: keyOf(slot), Listen: []string{addr}, Members: m.members(slot), Serve: echo, MDNS: r.MDNS}
		go beat(t.Context(), slot, listen(t, config))
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func beat(ctx context.Context, slot int, h *Host) {
	const period, silentBeats = 200 * time.Millisecond, 10
	silence := make(map[int]int)
	hearing := make(map[int]bool)
	for ticks := time.Tick(period); ctx.Err() == nil; {
		select {
		case p := <-h.Packets():
			silence[p.From] = 0
			if p.Data == nil && !p.Up {
				delete(silence, p.From)
			}
			if hears := p.Data != nil; hears != hearing[p.From] {
				hearing[p.From] = hears
				fmt.Println(slot, p.From, hears)
			}
		case <-ticks:
			for neighbour := range silence {
				h.Send(neighbour, []byte("beat"))
				silence[neighbour]++
				if silence[neighbour] > silentBeats {
					h.Reset(neighbour)
				}
			}
		}
	}
}

// field is a mesh spread over namespaces, and what its nodes have printed.
type field struct {
	*netnstest.Network
	t    *testing.T
	role role

	mu    sync.Mutex
	hears map[[2]int]bool
}

func newField(t *testing.T, hosts int, graph [][]int) *field {
	t.Parallel()
	return &field{
		Network: netnstest.New(t, hosts), t: t, hears: make(map[[2]int]bool),
		role: role{Graph: graph, Nodes: planMesh(t, graph).nodes},
	}
}

// list puts a host's present address in the manifest, for these slots.
func (f *field) list(host int, slots ...int) {
	for _, slot := range slots {
		f.role.Nodes[slot].Addrs = []string{fmt.Sprintf("/ip4/%s/tcp/%d", f.Hosts[host].IP(), firstPort+slot)}
	}
}

func (f *field) child(host int, slots []int) *exec.Cmd {
	r := f.role
	r.Slots = slots
	encoded, err := json.Marshal(r)
	must(f.t, err)
	command := f.Hosts[host].Command(os.Args[0], "-test.run=^TestChild$")
	command.Env = append(os.Environ(), roleVariable+"="+string(encoded))
	return command
}

func (f *field) run(host int, slots ...int) *os.Process {
	command := f.child(host, slots)
	command.Stderr = os.Stderr
	_, err := command.StdinPipe()
	must(f.t, err)
	output, err := command.StdoutPipe()
	must(f.t, err)
	must(f.t, command.Start())
	f.t.Cleanup(func() { _ = command.Wait() })
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			var (
				edge  [2]int
				hears bool
			)
			if _, err := fmt.Sscan(lines.Text(), &edge[0], &edge[1], &hears); err != nil {
				fmt.Fprintln(os.Stderr, lines.Text())
				continue
			}
			f.mu.Lock()
			f.hears[edge] = hears
			if !hears {
				delete(f.hears, edge)
			}
			f.mu.Unlock()
		}
	}()
	return command.Process
}

// settle waits until exactly this many directions of links carry messages.
func (f *field) settle(directions int) {
	f.t.Helper()
	eventually(f.t, fmt.Sprint(directions, " directions heard"), func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return len(f.hears) == directions
	})
}

// forget drops what a killed node last printed.
func (f *field) forget(slot int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.hears, func(edge [2]int, _ bool) bool { return edge[0] == slot })
}

func linkedPair(t *testing.T) (*field, *os.Process) {
	f := newField(t, 2, complete(2))
	f.list(0, 0)
	f.list(1, 1)
	f.run(0, 0)
	second := f.run(1, 1)
	f.settle(2)
	return f, second
}

// libp2p's default limits allow one address 8 connections, and a new one every
// five seconds.
func TestSixteenNodesBehindOneAddressFlap(t *testing.T) {
	star := graphOf(17, func(a, b int) bool { return (a == 0) != (b == 0) })
	f := newField(t, 2, star)
	f.list(0, 0) // the sixteen are not listed, so the hub only ever accepts
	f.run(0, 0)
	f.run(1, star[0]...)
	for range 4 {
		f.settle(32)
		f.Partition(f.Hosts[:1], f.Hosts[1:])
		f.settle(0)
		f.Heal()
	}
	f.settle(32)
}

func TestShortAndLongPartitionsHeal(t *testing.T) {
	for _, outage := range []time.Duration{5 * time.Second, *longOutage} {
		t.Run(outage.String(), func(t *testing.T) {
			f, _ := linkedPair(t)
			f.Partition(f.Hosts[:1], f.Hosts[1:])
			over := time.After(outage)
			f.settle(0)
			<-over
			f.Heal()
			healed := time.Now()
			f.settle(2)
			t.Logf("linked again after %v", time.Since(healed))
		})
	}
}

func TestOneWayLossHeals(t *testing.T) {
	f, _ := linkedPair(t)
	f.Block(f.Hosts[0], f.Hosts[1])
	f.settle(0)
	f.Heal()
	f.settle(2)
}

func TestLinksFormUnderPacketLoss(t *testing.T) {
	f := newField(t, 2, complete(2))
	f.Lose(30)
	f.list(0, 0)
	f.list(1, 1)
	f.run(0, 0)
	f.run(1, 1)
	f.settle(2)
}

func TestSilentDeathAndReturn(t *testing.T) {
	f, second := linkedPair(t)
	f.Hosts[1].Unplug()
	must(t, second.Kill())
	f.forget(1)
	f.settle(0)
	f.Heal()
	f.run(1, 1)
	f.settle(2)
}

func TestNeighbourChangesAddress(t *testing.T) {
	f, _ := linkedPair(t)
	f.Hosts[1].Unplug()
	f.Hosts[1].Move()
	f.settle(0)
	f.Heal()
	f.settle(2)
}

func TestMDNSFindsNodesWhereverTheyMove(t *testing.T) {
	f := newField(t, 4, complete(3))
	f.role.MDNS = true
	f.list(0, 0) // soon to be stale; the others have no address at all
	f.Hosts[0].Move()
	for slot := range 3 {
		f.run(slot, slot)
	}
	for range 2 {
		f.settle(6)
		if output, err := f.child(3, nil).CombinedOutput(); err != nil {
			t.Fatalf("visitor: %v\n%s", err, output)
		}
		for _, host := range f.Hosts[:3] {
			host.Unplug()
			host.Move()
		}
		f.settle(0)
		f.Heal()
	}
}

func TestMDNSTellsNodesApart(t *testing.T) {
	const nodes = 6
	f := newField(t, nodes+1, complete(nodes))
	f.role.MDNS = true
	for slot := range nodes {
		f.run(slot, slot)
	}
	f.settle(nodes * (nodes - 1))
	if output, err := f.child(nodes, nil).CombinedOutput(); err != nil {
		t.Fatalf("visitor: %v\n%s", err, output)
	}
}
