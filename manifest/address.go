package manifest

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/multiformats/go-multiaddr"
)

const (
	// MaxAddrs caps a node's addresses.
	MaxAddrs = 8
	// DHCP is the address of a node that has no fixed one.
	DHCP = "dhcp"

	loopback = "127.0.0.1"
)

var hostName = regexp.MustCompile(`^([\w-]+\.)*[\w-]*[A-Za-z][\w-]*\.?$`)

// ListenAddrs returns the multiaddrs that the node listens on: Listen if it is
// set. Otherwise a loopback address is used as it is, and any other becomes all
// interfaces at its port, since it may be a router's or not be assigned yet.
func (n Node) ListenAddrs() []string {
	if len(n.Listen) > 0 {
		return n.Listen
	}
	var listen []string
	for _, addr := range n.Addrs {
		host, port, _ := splitAddr(addr) // A valid manifest has no bad address.
		ip, _ := netip.ParseAddr(host)   // A name gives the zero address.
		switch {
		case ip.IsLoopback():
		case host == "localhost":
			addr = joinAddr(loopback, port)
		case ip.Is6() || strings.HasPrefix(addr, "/dns6/"):
			addr = joinAddr("::", port)
		default:
			addr = joinAddr("0.0.0.0", port)
		}
		if !slices.Contains(listen, addr) {
			listen = append(listen, addr)
		}
	}
	return listen
}

// Local reports whether the node listens on loopback alone, and so can be
// reached only from its own machine.
func (n Node) Local() bool {
	return !slices.ContainsFunc(n.ListenAddrs(), func(addr string) bool {
		host, _, _ := splitAddr(addr)
		return !net.ParseIP(host).IsLoopback()
	})
}

// Port returns the first port that the node listens on.
func (n Node) Port() int {
	_, port, _ := splitAddr(n.ListenAddrs()[0]) // A valid node listens somewhere.
	return port
}

// SetAddress gives the node an address as people write one: a host, host:port,
// a multiaddr, DHCP, or nothing for loopback. port is the default.
func (n *Node) SetAddress(address string, port int) error {
	if strings.HasPrefix(address, "/") {
		n.Addrs, n.Listen = []string{address}, nil
		return checkDialable(address)
	}
	host := strings.Trim(address, "[]")
	if before, after, err := net.SplitHostPort(address); err == nil {
		host = before
		port, err = strconv.Atoi(after)
		if err != nil {
			return fmt.Errorf("the address %q has no number for a port: write it like 10.0.0.5:21000", address)
		}
	}
	ip, _ := netip.ParseAddr(host) // A name gives the zero address.
	switch {
	case port < 1 || port > 65535:
		return fmt.Errorf("there is no port %d: use 1 to 65535", port)
	case host == "":
		n.Addrs, n.Listen = []string{joinAddr(loopback, port)}, nil
	case strings.EqualFold(host, DHCP):
		n.Addrs, n.Listen = nil, []string{joinAddr("0.0.0.0", port)}
	case ip.IsValid() || hostName.MatchString(host):
		n.Addrs, n.Listen = []string{joinAddr(host, port)}, nil
	default:
		return fmt.Errorf("%q is neither an IP address nor a host name: write it like 10.0.0.5, pi3.lan:21000 or %s",
			address, DHCP)
	}
	return checkDialableIP(ip)
}

// checkDialable refuses a multiaddr at which no other node could reach a device.
func checkDialable(addr string) error {
	host, _, err := splitAddr(addr)
	if err != nil {
		return err
	}
	ip, _ := netip.ParseAddr(host) // A name gives the zero address, which passes.
	return checkDialableIP(ip)
}

// checkDialableIP follows libp2p, which dials link-local addresses of IPv4 but never those of IPv6.
func checkDialableIP(ip netip.Addr) error {
	switch {
	case ip.Is6() && ip.IsLinkLocalUnicast():
		return fmt.Errorf("%s is a link-local IPv6 address, which libp2p never dials: "+
			"give the device an IPv4 address, or a routable IPv6 one such as fd00::5", ip)
	case ip.IsMulticast():
		return fmt.Errorf("%s is a multicast address, which nobody can dial: give the device's own", ip)
	}
	return nil
}

func joinAddr(host string, port int) string {
	protocol := "dns4"
	if ip, err := netip.ParseAddr(host); err == nil && ip.Is4() {
		protocol = "ip4"
	} else if err == nil {
		protocol = "ip6"
	}
	return fmt.Sprintf("/%s/%s/tcp/%d", protocol, host, port)
}

func splitAddr(addr string) (host string, port int, err error) {
	hosts := []int{multiaddr.P_IP4, multiaddr.P_IP6, multiaddr.P_DNS, multiaddr.P_DNS4, multiaddr.P_DNS6}
	parts, err := multiaddr.NewMultiaddr(addr)
	if err != nil || len(parts) != 2 || !slices.Contains(hosts, parts[0].Code()) || parts[1].Code() != multiaddr.P_TCP {
		return "", 0, fmt.Errorf("%q is not a TCP multiaddr: write it like /ip4/10.0.0.5/tcp/21000", addr)
	}
	port, err = strconv.Atoi(parts[1].Value())
	return parts[0].Value(), port, err
}
