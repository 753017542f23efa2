// Package netnstest gives a test a network of its own, whose hosts are Linux
// network namespaces. A [Network] is an Ethernet with faults made by nftables,
// and a [Radio] is slow, delayed and lossy. Neither adds an interface, route or
// rule to the machine's own network, and no packet can leave. They need root, ip
// and nft, so tests that use them carry the build tag netns.
package netnstest

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
	"testing"
)

// subnet is set aside for network tests by RFC 2544.
var subnet = netip.MustParsePrefix("198.18.0.0/16")

// Network is some hosts on one bridge. Its methods, and those of its hosts,
// fail the test on error and belong to the test's goroutine.
type Network struct {
	Hosts []*Host

	t      testing.TB
	lastIP netip.Addr
}

// Host is one machine, with a loopback and the interface eth0.
type Host struct {
	network   *Network
	namespace string
	mac       string
	ip        netip.Addr
}

// New builds a network, which is removed when the test ends.
func New(t testing.TB, hosts int) *Network {
	t.Helper()
	n := &Network{t: t, lastIP: subnet.Addr()}
	prefix := "patchwork-" + rand.Text()[:8]
	hub := n.addNamespace(prefix + "-hub")
	// Without snooping, multicast reaches every host, as on a simple switch.
	n.ip(hub, "link add hub up type bridge mcast_snooping 0")
	for i := range hosts {
		h := &Host{
			network:   n,
			namespace: n.addNamespace(fmt.Sprintf("%s-%d", prefix, i)),
			mac:       fmt.Sprintf("02:00:00:00:%02x:%02x", i>>8, i&0xff),
		}
		n.ip(hub,
			fmt.Sprintf("link add port%d type veth peer name eth0 address %s netns %s", i, h.mac, h.namespace),
			fmt.Sprintf("link set port%d master hub up", i))
		n.ip(h.namespace, "link set lo up", "link set eth0 up")
		h.Move()
		// Dropping on arrival gives the sender no error, as with a radio.
		h.nft("add table inet faults", "add chain inet faults input { type filter hook input priority 0; }")
		n.Hosts = append(n.Hosts, h)
	}
	return n
}

// Block drops every packet from one host to another, and none the other way.
// Like the other faults, it outlasts a Move and ends with Heal.
func (n *Network) Block(from, to *Host) {
	n.t.Helper()
	to.drop("ether saddr " + from.mac)
}

// Partition drops every packet between two groups of hosts.
func (n *Network) Partition(left, right []*Host) {
	n.t.Helper()
	for _, a := range left {
		for _, b := range right {
			n.Block(a, b)
			n.Block(b, a)
		}
	}
}

// Lose drops a random share of the packets between all hosts, in each direction.
func (n *Network) Lose(percent int) {
	n.t.Helper()
	n.LoseAmong(n.Hosts, percent)
}

// LoseAmong is Lose for the packets between some of the hosts.
func (n *Network) LoseAmong(hosts []*Host, percent int) {
	n.t.Helper()
	for _, to := range hosts {
		for _, from := range hosts {
			to.drop(fmt.Sprintf("ether saddr %s numgen random mod 100 < %d", from.mac, percent))
		}
	}
}

// Heal ends every fault.
func (n *Network) Heal() {
	n.t.Helper()
	for _, h := range n.Hosts {
		h.nft("flush chain inet faults input")
	}
}

// IP returns the host's present IPv4 address.
func (h *Host) IP() string { return h.ip.String() }

// Move gives the host an address that nobody has had, as a new DHCP lease
// might. Its open connections go silent.
func (h *Host) Move() {
	n := h.network
	n.t.Helper()
	n.lastIP = n.lastIP.Next()
	h.ip = n.lastIP
	n.ip(h.namespace, "address flush dev eth0 scope global",
		fmt.Sprintf("address add %s/%d dev eth0", h.ip, subnet.Bits()))
}

// Unplug silences the host both ways, as a power cut would. Call it before
// killing a process, or the kernel will tell that process's peers.
func (h *Host) Unplug() {
	h.network.t.Helper()
	for _, other := range h.network.Hosts {
		if other != h {
			h.network.Partition([]*Host{h}, []*Host{other})
		}
	}
}

// Command prepares a program to run on the host. Its process is the program
// itself, so signals reach it, and is killed when the test ends.
func (h *Host) Command(name string, args ...string) *exec.Cmd {
	args = append([]string{"netns", "exec", h.namespace, name}, args...)
	return exec.CommandContext(h.network.t.Context(), "ip", args...)
}

func (h *Host) drop(match string) {
	h.network.t.Helper()
	h.nft("add rule inet faults input iifname eth0 " + match + " drop")
}

func (h *Host) nft(lines ...string) {
	h.network.t.Helper()
	h.network.run(lines, "ip", "netns", "exec", h.namespace, "nft", "-f", "-")
}

func (n *Network) addNamespace(name string) string {
	n.t.Helper()
	n.run(nil, "ip", "netns", "add", name)
	n.t.Cleanup(func() { n.run(nil, "ip", "netns", "delete", name) })
	return name
}

func (n *Network) ip(namespace string, lines ...string) {
	n.t.Helper()
	n.run(lines, "ip", "-netns", namespace, "-batch", "-")
}

func (n *Network) run(input []string, name string, args ...string) {
	n.t.Helper()
	command := exec.Command(name, args...)
	command.Stdin = strings.NewReader(strings.Join(input, "\n") + "\n")
	if output, err := command.CombinedOutput(); err != nil {
		n.t.Fatalf("%s %q: %v: %s(network namespaces need root, iproute2 and nftables)", command, input, err, output)
	}
}
