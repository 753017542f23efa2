package p2p

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func callAside(ctx context.Context, v *Visitor, node Peer) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := v.Call(ctx, node, []byte("wait"))
		result <- err
	}()
	return result
}

// loneNode serves with serve, and has no neighbours.
func loneNode(t *testing.T, serve serveFunc) (*Host, Peer) {
	m := planMesh(t, complete(1))
	m.serve = serve
	h := m.start(0)
	return h, m.nodes[0]
}

// stalling echoes, except that it holds the request "wait" until it is
// cancelled. It reports both ends of that wait.
func stalling(events chan<- string) serveFunc {
	return func(ctx context.Context, _ ed25519.PublicKey, request []byte) []byte {
		if string(request) == "wait" {
			events <- "entered"
			<-ctx.Done()
			events <- "left"
		}
		return request
	}
}

func TestRequestAndReplyLimits(t *testing.T) {
	_, node := loneNode(t, func(_ context.Context, _ ed25519.PublicKey, request []byte) []byte {
		if string(request) == "too much" {
			return make([]byte, MaxRequest+1)
		}
		return request
	})
	v := visit(t, sinkKey)
	for _, size := range []int{0, 1, MaxRequest} {
		request := bytes.Repeat([]byte{9}, size)
		if reply, err := v.Call(t.Context(), node, request); err != nil || !bytes.Equal(reply, request) {
			t.Errorf("%d bytes: got %d back, %v", size, len(reply), err)
		}
	}
	for _, request := range [][]byte{make([]byte, MaxRequest+1), []byte("too much")} {
		_, err := v.Call(t.Context(), node, request)
		if err == nil || !strings.Contains(err.Error(), "over the limit") {
			t.Errorf("got %v, want the limit named", err)
		}
	}
	if sent, received := v.Traffic(); sent/MaxRequest != 1 || received/MaxRequest != 1 {
		t.Errorf("traffic is %d and %d bytes, want a little over %d each", sent, received, MaxRequest)
	}
}

func TestHostRefusesADeclaredSizeOverTheLimit(t *testing.T) {
	_, node := loneNode(t, echo)
	conn := connect(t, sinkKey, node)
	for _, size := range hugeSizes {
		stream := speak(t, conn, requestProtocol)
		_, err := stream.Write(binary.AppendUvarint(nil, size))
		must(t, err)
		if _, err := readFrame(stream, MaxRequest); err == nil {
			t.Errorf("a request of %d bytes was answered", size)
		}
	}
}

func TestFailuresAreDistinct(t *testing.T) {
	_, node := loneNode(t, echo)
	vacated, nobody := listenTCP(t)
	must(t, vacated.Close())
	for _, c := range []struct {
		key  ed25519.PrivateKey
		to   Peer
		want error
	}{
		{strangerKey, node, ErrRefused},
		{sinkKey, Peer{public(keyOf(5)), node.Addrs}, ErrWrongKey},
		{sinkKey, Peer{node.Key, nobody}, ErrUnreachable},
		{sinkKey, Peer{node.Key, nil}, ErrUnreachable},
	} {
		_, err := visit(t, c.key).Call(t.Context(), c.to, nil)
		t.Log(err)
		for _, kind := range []error{ErrRefused, ErrWrongKey, ErrUnreachable} {
			if errors.Is(err, kind) != errors.Is(c.want, kind) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		}
	}
}

func TestAFrozenNodeCostsOnlyTheCallersTimeout(t *testing.T) {
	_, frozen := listenTCP(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := visit(t, sinkKey).Call(ctx, Peer{public(keyOf(0)), frozen}, nil)
	if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

func TestAMachineWithNoDaemonIsToldFromSilence(t *testing.T) {
	vacated, nobody := listenTCP(t)
	must(t, vacated.Close())
	_, frozen := listenTCP(t)
	for want, addrs := range map[error][]string{syscall.ECONNREFUSED: nobody, ErrSilent: frozen} {
		_, err := visit(t, sinkKey).Ask(t.Context(), Peer{public(keyOf(0)), addrs}, nil, 50*time.Millisecond)
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAskGivesUpOnANodeThatFallsSilent(t *testing.T) {
	events := make(chan string, 2)
	_, node := loneNode(t, stalling(events))
	v := visit(t, sinkKey)
	checkEcho(t, v, node)
	if _, err := v.Ask(t.Context(), node, []byte("wait"), 50*time.Millisecond); !errors.Is(err, ErrSilent) {
		t.Errorf("got %v, want silence", err)
	}
	checkEcho(t, v, node)
}

func TestATimeoutFollowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout, slack, transfer = 2 * time.Second, 3 * time.Second, time.Hour
		began := time.Now()
		// A packet comes every four seconds, which only the slack allows.
		progress := func() (int64, time.Duration) {
			return int64(min(time.Since(began), transfer) / (4 * time.Second)), slack
		}
		stalls(t.Context(), timeout, progress)
		if silence := time.Since(began) - transfer; silence < timeout+slack || silence > timeout+slack+time.Second {
			t.Errorf("gave up %v after the last packet", silence)
		}
	})
}

func TestCallsInTurnShareAStream(t *testing.T) {
	_, node := loneNode(t, echo)
	v := visit(t, sinkKey)
	const calls, overhead = 100, 31 // of Noise, yamux and the frame
	for range calls {
		checkEcho(t, v, node)
	}
	const handshake = 1000
	if line := v.Link(node); line.Received > handshake+calls*(overhead+int64(len("hello"))) || line.Rate != LocalRate {
		t.Errorf("after %d calls the line measures %+v", calls, line)
	}
}

func TestClosingInTheMiddleOfDialsIsSafe(t *testing.T) {
	vacated, nobody := listenTCP(t)
	must(t, vacated.Close())
	for range 300 {
		v := visit(t, sinkKey)
		node := Peer{public(keyOf(0)), nobody}
		if err := await(t, callAside(t.Context(), v, node)); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("got %v", err)
		}
		// This dial follows a failure at once, and must not be put off.
		if err := await(t, callAside(t.Context(), v, node)); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("the second dial got %v", err)
		}
		call := callAside(t.Context(), v, node)
		runtime.Gosched()
		must(t, v.Close())
		if await(t, call) == nil {
			t.Fatal("a call to nobody succeeded")
		}
	}
}

func TestServeEndsWhenTheCallerGoes(t *testing.T) {
	events := make(chan string, 2)
	_, node := loneNode(t, stalling(events))
	v := visit(t, sinkKey)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, leave := range []func(){func() { v.Hangup(node) }, cancel} {
		call := callAside(ctx, v, node)
		await(t, events)
		leave()
		if err := await(t, call); err == nil || errors.Is(err, context.Canceled) != (ctx.Err() != nil) {
			t.Errorf("got %v", err)
		}
		await(t, events)
		checkEcho(t, v, node)
	}
}

func TestVisitorsSharingAKeyDoNotDisturbEachOther(t *testing.T) {
	events := make(chan string, 2)
	h, node := loneNode(t, stalling(events))
	first := visit(t, sinkKey)
	call := callAside(t.Context(), first, node)
	await(t, events)
	var others []*Visitor
	for range maxConnections - 1 {
		others = append(others, visit(t, sinkKey))
		checkEcho(t, others[len(others)-1], node)
	}
	extra := visit(t, sinkKey)
	eventually(t, "one too many is turned away", func() bool {
		_, err := extra.Call(t.Context(), node, nil)
		return err != nil && strings.Contains(err.Error(), "connections from this key")
	})
	for _, v := range others {
		checkEcho(t, v, node)
		must(t, v.Close())
	}
	eventually(t, "the others have gone", func() bool { return len(h.endpoint.Conns()) == 1 })
	checkEcho(t, first, node)
	if len(call) > 0 || len(events) > 0 {
		t.Error("the first visitor's call was disturbed")
	}
}

func TestNodeKilledMidReply(t *testing.T) {
	m := planMesh(t, [][]int{nil, nil})
	m.serve = func(_ context.Context, _ ed25519.PublicKey, request []byte) []byte {
		if string(request) == "wait" {
			return make([]byte, MaxRequest)
		}
		return request
	}
	m.start(0)
	m.start(1)
	v := visit(t, sinkKey)
	dying := Peer{m.nodes[0].Key, cutAfter(t, m.hosts[0], MaxRequest/8)}
	if reply, err := v.Call(t.Context(), dying, []byte("wait")); err == nil || reply != nil {
		t.Errorf("got %d bytes, %v; want only an error", len(reply), err)
	}
	checkEcho(t, v, m.nodes[1])
}

func TestCallSurvivesAStaleConnection(t *testing.T) {
	h, node := loneNode(t, echo)
	proxy := newProxy(t, h)
	node.Addrs = proxy.addrs
	v := visit(t, sinkKey)
	for range 10 {
		checkEcho(t, v, node)
		closeAll(proxy.take())
	}
}

func TestCallsBeyondTheLimitWaitTheirTurn(t *testing.T) {
	_, node := loneNode(t, echo)
	v := visit(t, sinkKey)
	var calls []<-chan error
	for range 10 * maxStreams {
		calls = append(calls, callAside(t.Context(), v, node))
	}
	for _, call := range calls {
		must(t, await(t, call))
	}
}

func TestCallingManyNodesAtOnce(t *testing.T) {
	const nodes = 196
	m := planMesh(t, make([][]int, nodes))
	for slot := range nodes {
		m.start(slot)
	}
	// As many again hang in the handshake, and must not hold up the living.
	v := visit(t, sinkKey)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var hanging []<-chan error
	for i := range nodes {
		_, frozen := listenTCP(t)
		hanging = append(hanging, callAside(ctx, v, Peer{public(keyOf(nodes + i)), frozen}))
	}
	m.each(func(slot int, _ *Host) { checkEcho(t, v, m.nodes[slot]) })
	cancel()
	for _, call := range hanging {
		if err := await(t, call); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want the call still waiting", err)
		}
	}
}
