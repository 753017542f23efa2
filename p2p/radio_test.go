//go:build netns

package p2p

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"patchwork/p2p/netnstest"
)

// order is one step for a child process on a radio. The first makes it a node if
// it has a Graph, and else a visitor.
type order struct {
	Graph [][]int
	Nodes []Peer
	Slot  int
	// Send is the size of a message for each neighbour.
	Send int
	// Ask is the size of a request for each node, which is echoed.
	Ask int
}

// report is a child's state after an order.
type report struct {
	Up, Downs, Messages int
	Links               []Link
	Errors              []string
}

// TestRadioChild is not a test but the body of those processes. A node sends
// nothing unless it is told to.
func TestRadioChild(t *testing.T) {
	if os.Getenv(roleVariable) != "radio" {
		t.Skip("run by other tests")
	}
	orders := json.NewDecoder(os.Stdin)
	var o order
	must(t, orders.Decode(&o))
	obey := radioVisitor(t, o.Nodes)
	if o.Graph != nil {
		obey = radioNode(t, &mesh{graph: o.Graph, nodes: o.Nodes}, o.Slot)
	}
	for orders.Decode(&o) == nil {
		must(t, json.NewEncoder(os.Stdout).Encode(obey(o)))
	}
}

func radioNode(t *testing.T, m *mesh, slot int) func(order) report {
	h := listen(t, Config{Key: keyOf(slot), Listen: m.nodes[slot].Addrs, Members: m.members(slot), Serve: echo})
	var r report
	return func(o order) report {
		for len(h.Packets()) > 0 {
			switch p := <-h.Packets(); {
			case p.Data != nil:
				r.Messages++
			case p.Up:
				r.Up++
			default:
				r.Up--
				r.Downs++
			}
		}
		r.Links = nil
		for _, neighbour := range m.graph[slot] {
			if o.Send > 0 {
				h.Send(neighbour, make([]byte, o.Send))
			}
			r.Links = append(r.Links, h.Link(neighbour))
		}
		return r
	}
}

func radioVisitor(t *testing.T, nodes []Peer) func(order) report {
	v := visit(t, sinkKey)
	return func(o order) report {
		r := report{Links: make([]Link, len(nodes)), Errors: make([]string, len(nodes))}
		var calls sync.WaitGroup
		for i, node := range nodes {
			calls.Go(func() {
				if _, err := v.Ask(t.Context(), node, make([]byte, o.Ask), 3*time.Second); err != nil {
					r.Errors[i] = err.Error()
				}
				r.Links[i] = v.Link(node)
			})
		}
		calls.Wait()
		return r
	}
}

// airfield is a node on each radio but the last, which is for a visitor.
type airfield struct {
	*netnstest.Radio
	t        *testing.T
	graph    [][]int
	peers    []Peer
	children []func(order) report
}

// newAirfield starts all nodes at once.
func newAirfield(t *testing.T, graph [][]int, channel netnstest.Channel) *airfield {
	a := &airfield{Radio: netnstest.NewRadio(t, len(graph)+1, channel), t: t, graph: graph}
	for slot := range graph {
		addr := fmt.Sprintf("/ip4/%s/tcp/%d", a.Hosts[slot].IP(), firstPort)
		a.peers = append(a.peers, Peer{public(keyOf(slot)), []string{addr}})
	}
	for slot := range graph {
		a.children = append(a.children, a.child(slot, order{Graph: graph, Nodes: a.peers, Slot: slot}))
	}
	return a
}

func (a *airfield) child(host int, first order) func(order) report {
	command := a.Hosts[host].Command(os.Args[0], "-test.run=^TestRadioChild$")
	command.Env = append(os.Environ(), roleVariable+"=radio")
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	must(a.t, err)
	output, err := command.StdoutPipe()
	must(a.t, err)
	must(a.t, command.Start())
	a.t.Cleanup(func() { _ = command.Wait() })
	orders, reports := json.NewEncoder(input), json.NewDecoder(output)
	must(a.t, orders.Encode(first))
	return func(o order) (r report) {
		must(a.t, orders.Encode(o))
		must(a.t, reports.Decode(&r))
		return r
	}
}

// await polls until something holds at every node, and returns how long that took.
func (a *airfield) await(what string, holds func(slot int, r report) bool) time.Duration {
	a.t.Helper()
	began := time.Now()
	for slot, child := range a.children {
		for r := child(order{}); !holds(slot, r); r = child(order{}) {
			if time.Since(began) > 3*testTimeout {
				a.t.Fatalf("never happened: %s; node %d has %+v", what, slot, r)
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	return time.Since(began).Round(100 * time.Millisecond)
}

func (a *airfield) awaitLinks() time.Duration {
	a.t.Helper()
	return a.await("links up", func(slot int, r report) bool { return r.Up == len(a.graph[slot]) })
}

// awaitRates returns the rates in kbit/s, once each link has one that is wanted.
func (a *airfield) awaitRates(wanted func(kbit float64) bool) (rates []float64) {
	a.t.Helper()
	a.await("rates measured", func(_ int, r report) bool {
		var own []float64
		for _, l := range r.Links {
			own = append(own, float64(l.Rate)/125)
			if l.Rate == 0 || !wanted(own[len(own)-1]) {
				return false
			}
		}
		rates = append(rates, own...)
		return true
	})
	slices.Sort(rates)
	return rates
}

// wasted returns the bytes sent so far that belong to no link's connection.
func (a *airfield) wasted() int64 {
	wasted := a.Sent()
	for _, child := range a.children {
		for _, l := range child(order{}).Links {
			wasted -= l.SentIP
		}
	}
	return wasted
}

func anyRate(float64) bool { return true }

func TestAGridLinksAndMeasuresItsRadios(t *testing.T) {
	for _, channel := range []netnstest.Channel{
		{Kbit: 5, Delay: 500 * time.Millisecond, Loss: 0.02},
		{Kbit: 20, Delay: 500 * time.Millisecond, Loss: 0.02},
		{Kbit: 250, Delay: 150 * time.Millisecond, Loss: 0.05},
	} {
		t.Run(fmt.Sprint(channel.Kbit), func(t *testing.T) {
			t.Parallel()
			const directions = 24
			// If both ends of each link finished their handshakes, they would waste more.
			const crossedDial = 850
			began := time.Now()
			a := newAirfield(t, grid(3), channel)
			linked := a.awaitLinks()
			rates := a.awaitRates(anyRate)
			t.Logf("linked in %v, measured in %v, for %d bytes a direction; rates %.0f",
				linked, time.Since(began), a.Sent()/directions, rates)
			if median := rates[directions/2]; median < channel.Kbit/2 || median > 2*channel.Kbit {
				t.Errorf("the median rate is %.0f kbit/s", median)
			}

			if wasted := a.wasted() / directions; wasted > crossedDial {
				t.Errorf("connections that were not kept cost %d bytes a direction", wasted)
			}

			visitor := a.child(len(a.graph), order{Nodes: a.peers})
			for _, call := range []string{"first", "second"} {
				began, before := time.Now(), a.Sent()
				if failures := strings.Join(visitor(order{Ask: 10}).Errors, ""); failures != "" {
					t.Errorf("%s call: %s", call, failures)
				}
				t.Logf("a %s call to all nine took %v, and %d bytes each", call, time.Since(began), (a.Sent()-before)/9)
			}
			for slot, child := range a.children {
				if r := child(order{}); r.Downs > 0 {
					t.Errorf("node %d lost a link %d times", slot, r.Downs)
				}
			}
		})
	}
}

func TestAFastFarLinkIsMeasuredAgainWhenItSlows(t *testing.T) {
	t.Parallel()
	a := newAirfield(t, complete(2), netnstest.Channel{Kbit: 1e6, Delay: 2 * time.Millisecond})
	t.Logf("fast: %.0f kbit/s", a.awaitRates(func(kbit float64) bool { return kbit > 1000 }))
	a.Set(netnstest.Channel{Kbit: 20, Delay: 500 * time.Millisecond})
	for sent := 1; sent <= 5; sent++ {
		for _, child := range a.children {
			child(order{Send: 45})
		}
		a.await("a message", func(_ int, r report) bool { return r.Messages == sent })
	}
	t.Logf("slow: %.0f kbit/s", a.awaitRates(func(kbit float64) bool { return kbit < 50 }))
}

func TestASmallMessageIsOnePacketAndAnIdleLinkIsSilent(t *testing.T) {
	t.Parallel()
	a := newAirfield(t, complete(2), netnstest.Channel{Kbit: 250, Delay: 20 * time.Millisecond})
	a.awaitRates(anyRate)
	const messages, size = 20, 45
	before := a.Sent()
	for sent := 1; sent <= messages; sent++ {
		for _, child := range a.children {
			child(order{Send: size})
		}
		a.await("a message", func(_ int, r report) bool { return r.Messages == sent })
	}
	// A second packet for each message would cost at least packetHeaders more.
	each := (a.Sent() - before) / (2 * messages)
	t.Logf("a message of %d bytes costs %d, with its acknowledgement", size, each)
	if each > size+40+2*packetHeaders+packetHeaders/2 {
		t.Errorf("a message costs %d bytes", each)
	}

	// Each layer's default keep-alive comes within 30 seconds.
	before = a.Sent()
	time.Sleep(35 * time.Second)
	if idle := a.Sent() - before; idle > 2*packetHeaders {
		t.Errorf("an idle link sent %d bytes, which is more than the last acknowledgements", idle)
	}
}

func TestASlowTransferOutlastsEveryTimeout(t *testing.T) {
	t.Parallel()
	// A message takes over 30 seconds, which is pubsub's own limit.
	const kbit, size = 20, 90_000
	a := newAirfield(t, complete(2), netnstest.Channel{Kbit: kbit, Delay: 500 * time.Millisecond, Loss: 0.02})
	a.awaitLinks()
	a.children[0](order{Send: size})
	r := a.child(2, order{Nodes: a.peers[1:]})(order{Ask: size / 3})
	if rate := r.Links[0].Rate / 125; r.Errors[0] != "" || rate < kbit/5 || rate > 2*kbit {
		t.Errorf("the visitor has %+v", r)
	}
	a.await("the message", func(slot int, r report) bool { return r.Messages == slot && r.Downs == 0 })
}
