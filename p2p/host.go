package p2p

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	blankhost "github.com/libp2p/go-libp2p/p2p/host/blank"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
)

// Config describes a node's host.
type Config struct {
	Key ed25519.PrivateKey
	// Listen holds TCP multiaddrs, all of which must bind. Port 0 takes any
	// free port.
	Listen  []string
	Members Members
	// Serve answers a visitor's request, with at most MaxRequest bytes. Calls
	// run concurrently. ctx ends when the visitor gives up or is revoked, or
	// the host closes. A host without Serve takes no requests.
	Serve func(ctx context.Context, from ed25519.PublicKey, request []byte) []byte
	// MDNS makes the host announce itself on the local network, and look there
	// for neighbours that are not at their addresses.
	MDNS bool
	// Log may be nil.
	Log *slog.Logger

	watchdog time.Duration // set by tests
}

// Host is a node's place on the network. It is safe for concurrent use.
type Host struct {
	endpoint *endpoint
	// libp2p runs no identify, ping or NAT service: the manifest already says
	// all that they would learn.
	libp2p  *blankhost.BlankHost
	gate    gate
	meter   meter
	inbox   *inbox
	log     *slog.Logger
	dropped atomic.Int64
	linksUp atomic.Int64
	// watchdog is how long a neighbour's connection may go without a link.
	watchdog time.Duration

	ctx       context.Context
	cancel    context.CancelFunc
	tasks     sync.WaitGroup
	closeOnce sync.Once

	mu       sync.RWMutex
	links    map[peer.ID]*link
	slots    map[int]*link
	visitors map[peer.ID]ed25519.PublicKey
}

// Listen starts a host. Its links come up as its neighbours appear.
func Listen(config Config) (*Host, error) {
	key, err := identity(config.Key)
	if err != nil {
		return nil, err
	}
	h := &Host{inbox: newInbox(), watchdog: cmp.Or(config.watchdog, handshakeTimeout), log: cmp.Or(config.Log, slog.New(slog.DiscardHandler))}
	h.gate.admits = h.admits
	if h.endpoint, err = newEndpoint(key, &h.gate, &h.meter, config.MDNS); err != nil {
		return nil, err
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.libp2p = blankhost.NewBlankHost(h.endpoint, blankhost.WithEventBus(eventbus.NewBus()))
	h.libp2p.SetStreamHandler(linkProtocol, h.onOffer)
	if config.Serve != nil {
		h.libp2p.SetStreamHandler(requestProtocol, func(stream network.Stream) { h.onRequest(stream, config.Serve) })
	}
	h.endpoint.Notify(&network.NotifyBundle{ConnectedF: h.onConnected, DisconnectedF: h.onDisconnected})

	// The gate waits on the lock, so that an early caller is not taken for a
	// stranger, and a host that cannot bind never dials under a key that a
	// running daemon may hold.
	h.mu.Lock()
	if err = h.bind(config.Listen); err == nil {
		h.setMembers(config.Members)
	}
	h.mu.Unlock()
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	h.spawn(func() { h.inbox.pump(h.ctx) })
	if config.MDNS {
		h.spawn(func() { h.endpoint.announce(h.ctx, h.log) })
	}
	return h, nil
}

// bind takes the addresses one by one, since the swarm's Listen is content if
// any of them binds.
func (h *Host) bind(addrs []string) error {
	for _, text := range addrs {
		addr, err := parseAddr(text)
		if err != nil {
			return err
		}
		err = h.endpoint.AddListenAddr(addr)
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("cannot listen on %s: %w; stop the daemon or program that holds the port, or give this node another", text, syscall.EADDRINUSE)
		}
		if err != nil {
			return fmt.Errorf("cannot listen on %s: %w; use one of this machine's IP addresses, or 0.0.0.0, with a free TCP port", text, err)
		}
	}
	return nil
}

// Send queues data for one neighbour, and never waits for the network. The
// caller must not change data afterwards. Between a link's up and down packets,
// messages arrive in order; those in flight when it goes down are lost, and so
// are those sent while it is down. An empty message, one over MaxMessage, and
// one that finds the link's queue full are dropped and counted.
func (h *Host) Send(neighbour int, data []byte) {
	s := h.sessionOf(neighbour)
	if s == nil {
		return
	}
	if len(data) == 0 || len(data) > MaxMessage || !s.publish(data) {
		h.dropped.Add(1)
	}
}

// Packets delivers what neighbours send, and news of each link. A slow reader
// holds senders back and loses nothing here. Close closes the channel.
func (h *Host) Packets() <-chan Packet { return h.inbox.out }

// Reset drops the link to a neighbour that has gone silent, and dials anew.
func (h *Host) Reset(neighbour int) {
	if s := h.sessionOf(neighbour); s != nil {
		s.end()
	}
}

// Link returns the measures of the link to a neighbour. It costs one system
// call, and sends nothing.
func (h *Host) Link(neighbour int) Link {
	h.mu.RLock()
	l := h.slots[neighbour]
	h.mu.RUnlock()
	if l == nil {
		return Link{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history.measure()
}

// SetMembers replaces the members. Whoever is no longer allowed is cut off;
// the links and calls of the rest go on undisturbed.
func (h *Host) SetMembers(members Members) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() == nil {
		h.setMembers(members)
	}
}

func (h *Host) setMembers(members Members) {
	neighbours := members.neighbours()
	for id, l := range h.links {
		if n, ok := neighbours[id]; !ok || n.slot != l.slot {
			l.stop()
			delete(h.links, id)
			h.endpoint.Peerstore().ClearAddrs(id)
		}
	}
	links := make(map[peer.ID]*link, len(neighbours))
	h.slots = make(map[int]*link, len(neighbours))
	for id, n := range neighbours {
		l := h.links[id]
		if l == nil {
			l = newLink(h, id, n)
			h.tasks.Go(l.redial)
		}
		l.move(n.addrs)
		links[id], h.slots[n.slot] = l, l
	}
	h.links, h.visitors = links, members.visitors()
	h.gate.lobby.expect(len(h.links) + len(h.visitors))
	for _, conn := range h.endpoint.Conns() {
		if id := conn.RemotePeer(); h.links[id] == nil && h.visitors[id] == nil {
			h.tasks.Go(func() { _ = conn.CloseWithError(network.ConnGated) })
		}
	}
}

// Addrs returns the multiaddrs that the host has bound.
func (h *Host) Addrs() []string {
	var addrs []string
	for _, addr := range h.endpoint.ListenAddresses() {
		addrs = append(addrs, addr.String())
	}
	return addrs
}

// Traffic returns the bytes written to and read from all TCP sockets so far.
func (h *Host) Traffic() (sent, received int64) { return h.meter.totals() }

// Dropped returns how many messages Send has dropped.
func (h *Host) Dropped() int64 { return h.dropped.Load() }

// Close closes every connection, without flushing, and waits for calls to
// Serve to return.
func (h *Host) Close() (err error) {
	h.closeOnce.Do(func() {
		h.mu.Lock()
		h.cancel()
		for _, l := range h.links {
			l.stop()
		}
		h.mu.Unlock()
		err = h.endpoint.close()
		h.tasks.Wait()
		close(h.inbox.out)
	})
	return err
}

// spawn runs a task that Close waits for, unless the host has closed.
func (h *Host) spawn(task func()) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.ctx.Err() == nil {
		h.tasks.Go(task)
	}
}

// member returns the link to id if it is a neighbour, and its key if it is a
// visitor.
func (h *Host) member(id peer.ID) (*link, ed25519.PublicKey) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.links[id], h.visitors[id]
}

func (h *Host) admits(id peer.ID) bool {
	l, visitor := h.member(id)
	return l != nil || visitor != nil
}

func (h *Host) sessionOf(slot int) *session {
	h.mu.RLock()
	l := h.slots[slot]
	h.mu.RUnlock()
	if l == nil {
		return nil
	}
	return l.current()
}

func (h *Host) linksDown() int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.links) - int(h.linksUp.Load())
}

func (h *Host) onConnected(_ network.Network, conn network.Conn) {
	h.spawn(func() {
		l, visitor := h.member(conn.RemotePeer())
		switch {
		case l == nil && visitor == nil: // revoked since it passed the gate
			_ = conn.CloseWithError(network.ConnGated)
		case len(h.endpoint.ConnsToPeer(conn.RemotePeer())) > maxConnections:
			_ = conn.CloseWithError(network.ConnResourceLimitExceeded)
		case l != nil:
			l.consider(conn)
		}
	})
}

func (h *Host) onDisconnected(_ network.Network, conn network.Conn) {
	h.spawn(func() {
		if l, _ := h.member(conn.RemotePeer()); l != nil {
			signal(l.disconnected)
		}
	})
}

func (h *Host) onOffer(stream network.Stream) {
	l, _ := h.member(stream.Conn().RemotePeer())
	if l == nil || l.leads() {
		_ = stream.ResetWithError(network.StreamGated)
		return
	}
	if err := l.answer(stream); err != nil {
		_ = stream.Conn().Close()
	}
}
