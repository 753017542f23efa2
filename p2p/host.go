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

	setupTimeout time.Duration // set by tests
}

type serveFunc = func(ctx context.Context, from ed25519.PublicKey, request []byte) []byte

// Host is a node's place on the network. It is safe for concurrent use.
type Host struct {
	key      ed25519.PublicKey
	process  processID
	serve    serveFunc
	log      *slog.Logger
	endpoint *endpoint
	broker   *broker
	inbox    *inbox

	dropped  atomic.Int64
	linksUp  atomic.Int64
	lastRate atomic.Int64 // of whichever link was probed last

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
	h := &Host{
		key:     config.Key.Public().(ed25519.PublicKey),
		process: newProcessID(),
		serve:   config.Serve,
		log:     cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		inbox:   newInbox(),
	}
	h.endpoint = &endpoint{
		gate:         gate{admits: h.admits},
		meter:        new(meter),
		mdns:         config.MDNS,
		setupTimeout: cmp.Or(config.setupTimeout, setupTimeout),
		onDial:       h.onDial,
	}
	if err := h.endpoint.open(key); err != nil {
		return nil, err
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	if err := h.start(config); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	h.spawn(func() { h.inbox.pump(h.ctx) })
	h.spawn(func() { watchForWaking(h.ctx, wallClock, h.redialNow) })
	if config.MDNS {
		h.spawn(func() { h.endpoint.announce(h.ctx, h.log) })
	}
	return h, nil
}

// start binds before it dials, so that a second daemon on the same port never
// dials under the key of the first. It holds the lock throughout, so that the
// gate does not take an early caller for a stranger.
func (h *Host) start(config Config) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.setHandlers(); err != nil {
		return err
	}
	if err := h.bind(config.Listen); err != nil {
		return err
	}
	return h.setMembers(config.Members)
}

// bind takes the addresses one by one, since the swarm's Listen succeeds if any
// of them binds.
func (h *Host) bind(addrs []string) error {
	for _, text := range addrs {
		addr, err := parseAddr(text)
		if err != nil {
			return err
		}
		err = h.endpoint.AddListenAddr(addr)
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("cannot listen on %s: %w; stop the daemon or program that holds the port, "+
				"or give this node another", text, syscall.EADDRINUSE)
		}
		if err != nil {
			return fmt.Errorf("cannot listen on %s: %w; use one of this machine's IP addresses, or 0.0.0.0, "+
				"with a free TCP port", text, err)
		}
	}
	return nil
}

// Send queues data for one neighbour, and never waits for the network. The
// caller must not change data afterwards. Between a link's up and down packets,
// messages arrive in order; those in flight when it goes down are lost, and so
// are those sent while it is down. An empty message, one over MaxMessage, and
// one that finds the link's outbox full are dropped and counted.
func (h *Host) Send(neighbour int, data []byte) {
	s := h.sessionOf(neighbour)
	if s == nil || !s.isUp() {
		return
	}
	if len(data) == 0 || len(data) > MaxMessage || !s.outbox.put(data) {
		h.dropped.Add(1)
	}
}

// Packets delivers what neighbours send, and each change in a link. A slow reader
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
	l := h.linkTo(neighbour)
	if l == nil {
		return Link{}
	}
	measures := l.measure()
	if trouble := l.trouble.current(); !errors.Is(trouble, errKeyInUse) {
		measures.Trouble = trouble
	}
	return measures
}

// SetMembers replaces the members. Whoever is no longer allowed is cut off;
// the links and calls of the rest go on undisturbed.
func (h *Host) SetMembers(members Members) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return
	}
	if err := h.setMembers(members); err != nil {
		h.log.Error("cannot link to the new members", "error", err)
	}
}

func (h *Host) setMembers(members Members) error {
	old := h.links
	h.links, h.slots = make(map[peer.ID]*link), make(map[int]*link)
	err := h.setLinks(members, old)
	for id, l := range old {
		if h.links[id] != l {
			l.stop()
			h.endpoint.Peerstore().ClearAddrs(id)
		}
	}
	for id, l := range h.links {
		if old[id] != l {
			h.tasks.Go(l.redialer.run)
		}
	}
	h.visitors = members.visitors()
	h.endpoint.gate.lobby.expect(len(h.links) + len(h.visitors))
	for _, conn := range h.endpoint.Conns() {
		if id := conn.RemotePeer(); h.links[id] == nil && h.visitors[id] == nil {
			h.tasks.Go(func() { refuse(conn, network.ConnGated) })
		}
	}
	return err
}

// setLinks gives each neighbour a link. It keeps an old one if neither end's slot
// has changed.
func (h *Host) setLinks(members Members, old map[peer.ID]*link) error {
	ownSlot := members.slotOf(h.key)
	if ownSlot < 0 {
		return nil
	}
	ownTopic, err := h.broker.subscribe(ownSlot)
	if err != nil {
		return err
	}
	for id, slot := range members.neighbours() {
		l := old[id]
		if l == nil || l.slot != slot || l.ownTopic != ownTopic {
			l, err = newLink(h, id, slot, ownTopic)
			if err != nil {
				return err
			}
		}
		l.move(members.Nodes[slot].Addrs)
		h.links[id], h.slots[slot] = l, l
	}
	return nil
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
func (h *Host) Traffic() (sent, received int64) { return h.endpoint.meter.totals() }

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

func (h *Host) linkTo(slot int) *link {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.slots[slot]
}

func (h *Host) sessionOf(slot int) *session {
	l := h.linkTo(slot)
	if l == nil {
		return nil
	}
	return l.current()
}

// redialNow cuts short the pause of every link that is down.
func (h *Host) redialNow() {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, l := range h.links {
		signal(l.redialer.restart)
	}
}

func (h *Host) linksDown() int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.links) - int(h.linksUp.Load())
}
