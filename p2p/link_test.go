package p2p

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
)

func TestOnAGridOnlyNeighboursConnectAndNothingIsRelayed(t *testing.T) {
	m := linkedMesh(t, grid(4))
	for slot, h := range m.hosts {
		m.awaitOneConnectionEach(slot)
		for _, neighbour := range m.graph[slot] {
			if len(h.endpoint.ConnsToPeer(m.hosts[neighbour].endpoint.LocalPeer())) == 0 {
				t.Errorf("%d is not connected to %d", slot, neighbour)
			}
		}
	}
	totals := func() (sent, received int64) {
		for _, h := range m.hosts {
			s, r := h.Traffic()
			sent, received = sent+s, received+r
		}
		return sent, received
	}

	// Messages are large enough that a single extra send would show in the
	// bytes, and each receiver checks that it gets its own and no other.
	const size, directions = 64 << 10, 48
	message := func(from, to int) []byte { return bytes.Repeat([]byte{byte(from), byte(to)}, size/2) }
	sentBefore, receivedBefore := totals()
	for from, h := range m.hosts {
		for to := range m.hosts {
			h.Send(to, message(from, to))
		}
	}
	for slot, h := range m.hosts {
		var heard []int
		for range m.graph[slot] {
			p := next(t, h)
			heard = append(heard, p.From)
			if !bytes.Equal(p.Data, message(p.From, slot)) {
				t.Fatalf("%d got the wrong message from %d", slot, p.From)
			}
		}
		slices.Sort(heard)
		if !slices.Equal(heard, m.graph[slot]) {
			t.Errorf("%d heard %v, want %v", slot, heard, m.graph[slot])
		}
	}
	for _, h := range m.hosts {
		must(t, h.Close())
	}
	sent, received := totals()
	sends, receipts := (sent-sentBefore)/size, (received-receivedBefore)/size
	if sends != directions || receipts != directions {
		t.Errorf("sockets carried %d messages out and %d in, want %d", sends, receipts, directions)
	}
}

// exchangeFirst sends to each neighbour the instant that its link is up, and wants the
// same from each, with no link going down.
func exchangeFirst(t *testing.T, h *Host, neighbours int) {
	linked := make(map[int]bool)
	timeout := time.After(testTimeout)
	for heard := 0; heard < neighbours; {
		select {
		case p := <-h.Packets():
			switch {
			case p.Up:
				linked[p.From] = true
				h.Send(p.From, []byte("first"))
			case string(p.Data) == "first" && linked[p.From]:
				heard++
			default:
				t.Errorf("unexpected %+v", p)
				return
			}
		case <-timeout:
			t.Errorf("heard %d of %d neighbours", heard, neighbours)
			return
		}
	}
}

func TestStaggeredStartsLoseNoFirstMessage(t *testing.T) {
	m := planMesh(t, grid(4))
	done := make(chan struct{}, len(m.graph))
	for i := range m.graph {
		slot := i * 7 % len(m.graph)
		h := m.start(slot)
		go func() {
			exchangeFirst(t, h, len(m.graph[slot]))
			done <- struct{}{}
		}()
	}
	for range m.graph {
		<-done
	}
}

func TestCrossedDialsLeaveOneLinkThatNeverFlaps(t *testing.T) {
	m := planMesh(t, complete(12))
	for slot := range m.graph {
		m.hosts[slot] = listen(t, Config{Key: keyOf(slot), Listen: []string{anyPort}})
		m.nodes[slot].Addrs = m.hosts[slot].Addrs()
	}
	m.each(func(slot int, h *Host) {
		h.SetMembers(m.members(slot))
		exchangeFirst(t, h, len(m.graph[slot]))
	})
	for slot, h := range m.hosts {
		m.awaitOneConnectionEach(slot)
		if len(h.Packets()) > 0 {
			t.Errorf("%d: unexpected %+v", slot, next(t, h))
		}
	}
}

func TestRestartWhileTheOldConnectionIsHeldOpen(t *testing.T) {
	// Either end may be the one that makes the offers.
	for steady := range 2 {
		m, restarts := planMesh(t, complete(2)), 1-steady
		proxy := newProxy(t, m.start(steady))
		m.nodes[steady].Addrs = proxy.addrs
		for round := range 11 {
			stale := proxy.take()
			m.start(restarts) // on a new port each time
			expect(t, m.hosts[restarts], up(steady))
			if round > 0 {
				expect(t, m.hosts[steady], down(restarts))
			}
			expect(t, m.hosts[steady], up(restarts))
			converse(t, m.hosts[0], m.hosts[1])
			closeAll(stale)
			converse(t, m.hosts[0], m.hosts[1])
			must(t, m.hosts[restarts].Close())
		}
	}
}

func TestRedialFindsANeighbourThatCannotDial(t *testing.T) {
	m := linkedMesh(t, complete(2))
	must(t, m.hosts[1].Close())
	expect(t, m.hosts[0], down(1))
	members := m.members(1)
	members.Nodes[0].Addrs = nil
	back := listen(t, Config{Key: keyOf(1), Listen: m.nodes[1].Addrs, Members: members})
	expect(t, m.hosts[0], up(1))
	expect(t, back, up(0))
	converse(t, m.hosts[0], back)
}

func TestResetRelinks(t *testing.T) {
	m := linkedMesh(t, complete(2))
	for round := range 6 {
		m.hosts[round%2].Reset(1 - round%2)
		expect(t, m.hosts[0], down(1), up(1))
		expect(t, m.hosts[1], down(0), up(0))
		converse(t, m.hosts[0], m.hosts[1])
	}
}

func TestAConnectionThatNeverSubscribesIsClosed(t *testing.T) {
	for slot := range 2 {
		m := planMesh(t, complete(2))
		h := listen(t, Config{
			Key: keyOf(slot), Listen: []string{anyPort}, Members: m.members(slot), setupTimeout: time.Second,
		})
		// This neighbour accepts streams and never writes to them.
		mute, err := visit(t, keyOf(1-slot)).lineTo(m.nodes[slot])
		must(t, err)
		mute.endpoint.SetStreamHandler(func(network.Stream) {})
		eventually(t, "a connection", func() bool {
			_, err := mute.dial(t.Context(), h.Addrs())
			return err == nil
		})
		eventually(t, "the connection closed", func() bool { return len(mute.endpoint.Conns()) == 0 })
		if len(h.Packets()) > 0 {
			t.Errorf("unexpected %+v", next(t, h))
		}
	}
}

func TestRedialLimit(t *testing.T) {
	for _, c := range []struct {
		name       string
		down, rate int
		futile     bool
		outage     time.Duration
		want       time.Duration
	}{
		{"a short partition on a LAN", 1, LocalRate, false, 5 * time.Second, time.Second},
		{"one of five minutes", 1, LocalRate, false, 5 * time.Minute, 6 * time.Second},
		{"one of a week", 1, LocalRate, false, 168 * time.Hour, maxRedial},
		{"eight links down", 8, LocalRate, false, 0, 8 * time.Second},
		{"all of a large mesh down", 195, LocalRate, false, 0, slowRedial},
		{"no daemon on the machine", 1, LocalRate, true, 0, slowRedial},
		{"20 kbit/s", 2, 2500, false, 0, 40 * time.Second},
		{"1 kbit/s", 1, 125, false, 0, maxRedial},
	} {
		if got := redialLimit(c.down, c.rate, c.futile, c.outage); got != c.want {
			t.Errorf("%s: the longest pause is %v, want %v", c.name, got, c.want)
		}
	}
}

func TestWakingIsNoticedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var suspended, wakes atomic.Int64
		clock := func() time.Time { return time.Now().Add(time.Duration(suspended.Load())) }
		go watchForWaking(t.Context(), clock, func() { wakes.Add(1) })
		for want := range int64(3) {
			time.Sleep(time.Minute + wakeCheck/10)
			if got := wakes.Load(); got != want {
				t.Errorf("%d wakes noticed after %d suspensions", got, want)
			}
			suspended.Add(int64(10 * time.Second))
		}
	})
}

func TestBurstOnACompleteGraphLosesNothing(t *testing.T) {
	const burst = 40 // over pubsub's default queues, each of 32
	m := linkedMesh(t, complete(49))
	m.each(func(slot int, h *Host) {
		for i := range burst {
			for _, neighbour := range m.graph[slot] {
				h.Send(neighbour, []byte{byte(i)})
			}
		}
	})
	for slot, h := range m.hosts {
		heard := make(map[int]byte)
		for range burst * len(m.graph[slot]) {
			p := next(t, h)
			if !bytes.Equal(p.Data, []byte{heard[p.From]}) {
				t.Fatalf("%d got %+v, want message %d", slot, p, heard[p.From])
			}
			heard[p.From]++
		}
	}
}

func TestMessageSizeLimits(t *testing.T) {
	m := linkedMesh(t, complete(2))
	largest := bytes.Repeat([]byte{7}, MaxMessage)
	m.hosts[0].Send(1, make([]byte, MaxMessage+1))
	m.hosts[0].Send(1, nil)
	m.hosts[0].Send(1, largest)
	expect(t, m.hosts[1], Packet{From: 0, Data: largest})
	if dropped := m.hosts[0].Dropped(); dropped != 2 {
		t.Errorf("dropped %d, want 2", dropped)
	}
}

func TestAStalledReaderCostsABoundedQueue(t *testing.T) {
	for _, c := range []struct{ size, count, atLeast, atMost int }{
		{256 << 10, 200, maxOutboxBytes / (256 << 10), 140},
		{100, 40_000, maxOutboxMessages, 25_000},
	} {
		m := linkedMesh(t, complete(2))
		message := make([]byte, c.size)
		for range c.count {
			m.hosts[0].Send(1, message)
		}
		kept := c.count - int(m.hosts[0].Dropped())
		if kept < c.atLeast || kept > c.atMost {
			t.Errorf("kept %d messages of %d bytes, want %d to %d", kept, c.size, c.atLeast, c.atMost)
		}
		// The stalled end can still send, and all that was not counted as
		// dropped arrives.
		m.hosts[1].Send(0, []byte("alive"))
		expect(t, m.hosts[0], Packet{From: 1, Data: []byte("alive")})
		for range kept {
			expect(t, m.hosts[1], Packet{From: 0, Data: message})
		}
		converse(t, m.hosts[0], m.hosts[1])
	}
}

func TestHeapLevelsOff(t *testing.T) {
	m := linkedMesh(t, complete(2))
	v := visit(t, sinkKey)
	heapAfter := func(rounds int) int64 {
		for range rounds {
			for range 1000 {
				m.hosts[0].Send(1, []byte("sample"))
			}
			for range 1000 {
				<-m.hosts[1].Packets()
			}
			checkEcho(t, v, m.nodes[0])
		}
		runtime.GC()
		runtime.GC() // the second empties buffer pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	// If each message were published alone, pubsub would remember 13 MB of them.
	warm := heapAfter(5)
	if growth := heapAfter(50) - warm; growth > 512<<10 {
		t.Errorf("heap grew by %d bytes", growth)
	}
}

func TestListenNamesWhatItCannotBind(t *testing.T) {
	busy := listen(t, Config{Key: keyOf(0), Listen: []string{anyPort}}).Addrs()[0]
	for addr, want := range map[string]string{
		busy:                   "stop the daemon or program that holds the port",
		"localhost:80":         "write an address like",
		"/ip4/127.0.0.1/udp/0": "free TCP port",
	} {
		h, err := Listen(Config{Key: keyOf(1), Listen: []string{anyPort, addr}})
		if err == nil {
			err = errors.Join(errors.New("no error"), h.Close())
		}
		if text := fmt.Sprint(err); !strings.Contains(text, addr) || !strings.Contains(text, want) {
			t.Errorf("%s: got %q, want it to say %q", addr, text, want)
		}
	}
}

func TestNamesResolve(t *testing.T) {
	m := planMesh(t, complete(2))
	m.start(0)
	m.nodes[0].Addrs = []string{strings.Replace(m.nodes[0].Addrs[0], "/ip4/127.0.0.1", "/dns4/localhost", 1)}
	expect(t, m.start(1), up(0))
	checkEcho(t, visit(t, sinkKey), m.nodes[0])
}
