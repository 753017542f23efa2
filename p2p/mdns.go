package p2p

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/zeroconf/v2"
	manet "github.com/multiformats/go-multiaddr/net"
)

// A node answers to its peer id within this service. libp2p's own discovery
// would not do: it reports a peer about once an hour, at the addresses that it
// started with. Answers are only hints, since Noise checks who is there.
const (
	mdnsService = "_patchwork._tcp"
	mdnsDomain  = "local."
)

const (
	// lookupDelay lets the known addresses be tried first, so that a dial that
	// works costs no multicast.
	lookupDelay = 100 * time.Millisecond
	// lookupTimeout is how long a question waits for its answer.
	lookupTimeout = time.Second
	// foundTTL is how long an address from mDNS is kept, unless another answer
	// replaces it.
	foundTTL = 10 * time.Minute
	// interfacePoll is how soon a node is announced on an interface that has
	// just come up.
	interfacePoll = 5 * time.Second
)

// dialOrDiscover dials the known addresses and, without waiting for them to
// time out, those that mDNS gives.
func (e *endpoint) dialOrDiscover(ctx context.Context, id peer.ID) (network.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	discovered := make(chan network.Conn, 1)
	go func() {
		conn := e.discover(ctx, id)
		if conn != nil {
			cancel()
		}
		discovered <- conn
	}()
	conn, err := e.DialPeer(ctx, id)
	if err == nil {
		return conn, nil
	}
	if conn := <-discovered; conn != nil {
		return conn, nil
	}
	return nil, err
}

// discover returns a connection to id at an address from mDNS, or nil.
func (e *endpoint) discover(ctx context.Context, id peer.ID) network.Conn {
	if !sleep(ctx, lookupDelay) {
		return nil
	}
	entry := lookup(ctx, id)
	if entry == nil {
		return nil
	}
	e.Peerstore().UpdateAddrs(id, foundTTL, 0)
	ips := slices.Concat(entry.AddrIPv4, entry.AddrIPv6)
	for _, ip := range ips[:min(len(ips), maxFoundAddrs)] {
		if addr, err := manet.FromNetAddr(&net.TCPAddr{IP: ip, Port: entry.Port}); err == nil {
			e.Peerstore().AddAddr(id, addr, foundTTL)
		}
	}
	conn, err := e.DialPeer(ctx, id)
	if err != nil {
		return nil
	}
	return conn
}

// lookup returns a node's answer, or nil. zeroconf ends a lookup at the first
// answer that it hears, even one about another node, so the question is repeated
// until the right answer comes or none does.
func lookup(ctx context.Context, id peer.ID) *zeroconf.ServiceEntry {
	for ctx.Err() == nil {
		answers := askOnce(ctx, id)
		if len(answers) == 0 {
			break
		}
		for _, answer := range answers {
			if answer.Instance == id.String() {
				return answer
			}
		}
	}
	return nil
}

// askOnce returns every answer that one lookup hears.
func askOnce(ctx context.Context, id peer.ID) (heard []*zeroconf.ServiceEntry) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	answers, done := make(chan *zeroconf.ServiceEntry), make(chan struct{})
	go func(answers chan<- *zeroconf.ServiceEntry) {
		defer close(done)
		// A lookup that fails has found nothing, and the next redial tries again.
		_ = zeroconf.Lookup(ctx, id.String(), mdnsService, mdnsDomain, answers, zeroconf.SelectIPTraffic(zeroconf.IPv4))
	}(answers)
	// Lookup returns only once every answer has been taken. It closes the channel
	// unless it fails.
	for {
		select {
		case answer, open := <-answers:
			if open {
				heard = append(heard, answer)
			} else {
				answers = nil
			}
		case <-done:
			return heard
		}
	}
}

// announce answers questions for this node until ctx ends. A device may well
// boot before its network does, so it follows the interfaces as they change.
func (e *endpoint) announce(ctx context.Context, log *slog.Logger) {
	port, ok := e.publicPort()
	if !ok {
		log.Warn("not announced by mDNS, since it listens only on loopback; listen on 0.0.0.0")
		return
	}
	for ctx.Err() == nil {
		interfaces := multicastInterfaces()
		name := e.LocalPeer().String()
		// Given no addresses, the server reads them afresh for each answer.
		server, err := zeroconf.RegisterProxy(name, mdnsService, mdnsDomain, port, name, nil, nil, interfaces)
		if err != nil {
			log.Warn("not announced by mDNS until a network interface comes up", "error", err)
		}
		waitForChange(ctx, interfaces)
		if err == nil {
			server.Shutdown()
		}
	}
}

func (e *endpoint) publicPort() (int, bool) {
	for _, addr := range e.ListenAddresses() {
		if bound, err := manet.ToNetAddr(addr); err == nil && !manet.IsIPLoopback(addr) {
			return bound.(*net.TCPAddr).Port, true
		}
	}
	return 0, false
}

func waitForChange(ctx context.Context, interfaces []net.Interface) {
	same := func(a, b net.Interface) bool { return a.Index == b.Index }
	for ctx.Err() == nil && slices.EqualFunc(interfaces, multicastInterfaces(), same) {
		sleep(ctx, interfacePoll)
	}
}

func multicastInterfaces() []net.Interface {
	const wanted = net.FlagUp | net.FlagMulticast
	all, _ := net.Interfaces() // none for now; the next poll tries again
	return slices.DeleteFunc(all, func(i net.Interface) bool { return i.Flags&wanted != wanted })
}
