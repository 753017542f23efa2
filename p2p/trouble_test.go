package p2p

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multistream"
)

func awaitTrouble(t *testing.T, h *Host, neighbour int, want error) error {
	t.Helper()
	eventually(t, want.Error(), func() bool { return errors.Is(h.Link(neighbour).Trouble, want) })
	return h.Link(neighbour).Trouble
}

func TestANodeOfAnotherVersionIsNamed(t *testing.T) {
	for ours := range 2 {
		theirs := 1 - ours
		m := planMesh(t, complete(2))
		h := m.start(ours)

		// The other node knows only the protocols of the previous release.
		old := stockHost(t, keyOf(theirs))
		old.SetStreamHandler("/patchwork/link/2", func(network.Stream) {})
		old.SetStreamHandler("/patchwork/request/1", func(network.Stream) {})
		id := h.endpoint.LocalPeer()
		must(t, old.Connect(t.Context(), peer.AddrInfo{ID: id, Addrs: h.endpoint.ListenAddresses()}))
		if old.ID() < id {
			stream, err := old.Network().NewStream(t.Context(), id)
			must(t, err)
			_ = multistream.SelectProtoOrFail("/patchwork/link/2", stream) // the host may close first
		}
		t.Log(awaitTrouble(t, h, theirs, ErrVersion))

		oldNode := Peer{m.nodes[theirs].Key, []string{old.Network().ListenAddresses()[0].String()}}
		if _, err := visit(t, sinkKey).Call(t.Context(), oldNode, nil); !errors.Is(err, ErrVersion) {
			t.Errorf("a visitor got %v", err)
		}

		must(t, old.Close())
		m.start(theirs)
		expect(t, h, up(theirs))
		if trouble := h.Link(theirs).Trouble; trouble != nil {
			t.Errorf("after the upgrade the link has trouble: %v", trouble)
		}
	}
}

func TestASinkOfAnotherVersionIsToldSo(t *testing.T) {
	_, node := loneNode(t, echo)
	_, err := readByte(speak(t, connect(t, sinkKey, node), "/patchwork/request/1"))
	if !errors.Is(explainCall(t.Context(), err), ErrVersion) {
		t.Errorf("got %v", err)
	}
}

func TestOfTwoDevicesWithOneKeyTheOlderIsKeptAndTheOtherNamed(t *testing.T) {
	for steady := range 2 {
		cloned := 1 - steady
		m := linkedMesh(t, complete(2))
		h, original := m.hosts[steady], m.hosts[cloned]
		clone := listen(t, Config{Key: keyOf(cloned), Listen: []string{anyPort}, Members: m.members(cloned)})

		if text := awaitTrouble(t, h, cloned, ErrClone).Error(); !strings.Contains(text, "127.0.0.1 is refused") {
			t.Errorf("the trouble is %q", text)
		}
		eventually(t, "the clone is told", func() bool {
			return errors.Is(clone.linkTo(steady).trouble.current(), errKeyInUse)
		})
		if trouble := clone.Link(steady).Trouble; trouble != nil {
			t.Errorf("the clone blames its neighbour: %v", trouble)
		}

		// However often the clone dials from now on, the session stays.
		eventually(t, "the original is linked", func() bool {
			ours, theirs := h.sessionOf(cloned), original.sessionOf(steady)
			return ours != nil && theirs != nil && ours.isUp() && theirs.isUp()
		})
		kept := h.sessionOf(cloned)
		for range 5 {
			before := clone.endpoint.meter.received.Load()
			const handshake = 300
			clone.redialNow()
			eventually(t, "the clone dials", func() bool {
				return clone.endpoint.meter.received.Load() > before+handshake && len(clone.endpoint.Conns()) == 0
			})
		}
		if h.sessionOf(cloned) != kept {
			t.Error("the clone took the link again")
		}

		// Once the original has gone, the clone is as good as a restart.
		must(t, original.Close())
		eventually(t, "the clone is linked", func() bool {
			clone.redialNow()
			s := clone.sessionOf(steady)
			return s != nil && s.isUp()
		})
	}
}

func TestRivals(t *testing.T) {
	listed := []string{"/ip4/10.0.0.1/tcp/21000"}
	for _, c := range []struct {
		name string
		// Each letter of arrivals is a process, in order of age. Capitals are at the
		// listed address. The letters that are refused are replaced by dashes in want.
		arrivals, want string
		clones         bool
	}{
		{"restarts", "ABCD", "ABCD", false},
		{"reconnections", "AAABB", "AAABB", false},
		{"a stand-in that has left", "AbAA", "AbAA", false},
		{"the older is kept", "abababb", "aba-a--", true},
		{"the older is kept though it came second", "bababb", "baba--", true},
		{"the listed one is kept", "aBaBaa", "aBaB--", true},
		{"a restart of the kept one is let in", "AbAbCbCb", "AbA-CbC-", true},
		{"three", "abcabcbc", "abca----", true},
	} {
		var r rivals
		got, clones := []rune(c.arrivals), false
		for i, letter := range c.arrivals {
			ip := net.IPv4(10, 0, 0, 11)
			if letter < 'a' {
				ip = net.IPv4(10, 0, 0, 1)
			}
			newcomer := newRival(processID(letter%32), ip, listed)
			_, refused := r.judge(newcomer, true)
			clones = clones || refused != nil
			if refused == newcomer {
				got[i] = '-'
			}
		}
		if string(got) != c.want || clones != c.clones {
			t.Errorf("%s: admitted %s, clones %t; want %s, %t", c.name, string(got), clones, c.want, c.clones)
		}
	}
}
