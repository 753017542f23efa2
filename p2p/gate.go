package p2p

import (
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// gate lets in members only. It stands in for libp2p's resource manager, whose
// limits go by address and so shut out members that share one.
type gate struct {
	admits func(peer.ID) bool
	lobby  lobby
}

func (*gate) InterceptPeerDial(peer.ID) bool               { return true }
func (*gate) InterceptAddrDial(peer.ID, ma.Multiaddr) bool { return true }
func (*gate) InterceptAccept(network.ConnMultiaddrs) bool  { return true }

// InterceptSecured takes a member out of the lobby. It lets a stranger go on to
// InterceptUpgraded, because only then can it be told why it is refused.
func (g *gate) InterceptSecured(_ network.Direction, id peer.ID, conn network.ConnMultiaddrs) bool {
	s := conn.(*socket)
	s.secured()
	if g.admits(id) {
		g.lobby.leave(s)
	} else {
		s.linger()
	}
	return true
}

// InterceptUpgraded refuses a stranger, with the code ConnGated, before any of
// its streams is served or its key stored.
func (g *gate) InterceptUpgraded(conn network.Conn) (bool, control.DisconnectReason) {
	return g.admits(conn.RemotePeer()), 0
}

// lobby holds the accepted connections that have not yet proved a member's
// key. When it is full, it closes one of them rather than refuse the newcomer.
// Otherwise idle connections from strangers could keep members out.
type lobby struct {
	mu      sync.Mutex
	members int
	waiting []arrival // oldest first
}

type arrival struct {
	socket *socket
	origin netip.Prefix
}

// expect makes room for this many members to arrive at once.
func (l *lobby) expect(members int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.members = members
}

// enter adds s. If that overfills the lobby, it returns a socket to close: the
// oldest one from the origin that has the most sockets waiting.
func (l *lobby) enter(s *socket) (evicted *socket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, arrival{s, originOf(s.RemoteAddr())})
	if len(l.waiting) <= l.members+spareHandshakes {
		return nil
	}
	crowd := make(map[netip.Prefix]int)
	for _, a := range l.waiting {
		crowd[a.origin]++
	}
	return slices.MaxFunc(l.waiting, func(a, b arrival) int { return crowd[a.origin] - crowd[b.origin] }).socket
}

func (l *lobby) leave(s *socket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(a arrival) bool { return a.socket == s })
}

// holds reports whether a connection from this origin is in its handshake.
func (l *lobby) holds(origin netip.Prefix) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.waiting, func(a arrival) bool { return a.origin == origin })
}

// originOf is an IPv4 address or an IPv6 /64, which is what one machine can
// usually choose from.
func originOf(addr net.Addr) netip.Prefix {
	ip := addr.(*net.TCPAddr).AddrPort().Addr().Unmap()
	return netip.PrefixFrom(ip, min(ip.BitLen(), 64)).Masked()
}
