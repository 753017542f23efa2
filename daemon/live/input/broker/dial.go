package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
)

const (
	// systemLookupTimeout is how long the system's resolver has for a .local name. It
	// goes first, for the sake of /etc/hosts and of sites whose own domain is .local.
	systemLookupTimeout = 2 * time.Second
	// An mDNS question is sent mdnsTries times, mdnsWait apart, since Wi-Fi loses multicast.
	mdnsTries = 3
	mdnsWait  = time.Second
)

var mdnsGroup = &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: 5353}

// dial connects to a broker, by TLS if its scheme says so.
func dial(ctx context.Context, broker *url.URL) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	host, err := resolveLocal(ctx, broker.Hostname())
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort(host, broker.Port())
	if !encrypted(broker.String()) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	dialer := tls.Dialer{Config: &tls.Config{ServerName: broker.Hostname()}}
	return dialer.DialContext(ctx, "tcp", address)
}

func encrypted(brokerURL string) bool { return strings.HasPrefix(brokerURL, "mqtts:") }

// resolveLocal returns the address of a host under .local that the system cannot
// find, and any other host as it is. Only the C library asks by mDNS, and a release
// build does not link it.
func resolveLocal(ctx context.Context, host string) (string, error) {
	name := dns.CanonicalName(host)
	if !strings.HasSuffix(name, ".local.") {
		return host, nil
	}
	short, cancel := context.WithTimeout(ctx, systemLookupTimeout)
	defer cancel()
	if _, err := net.DefaultResolver.LookupHost(short, host); err == nil {
		return host, nil
	}
	address, err := askMDNS(ctx, name)
	if err != nil {
		return "", fmt.Errorf("cannot find %s by mDNS: %w", host, err)
	}
	return address, nil
}

// askMDNS sends a one-shot query (RFC 6762, section 5.1) on every interface. A
// responder answers it by unicast, so nothing has to listen on the mDNS port.
func askMDNS(ctx context.Context, name string) (string, error) {
	query := new(dns.Msg).SetQuestion(name, dns.TypeA)
	query.RecursionDesired = false
	packet, err := query.Pack()
	if err != nil {
		return "", err
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return "", err
	}
	socket, err := net.ListenPacket("udp4", ":0")
	if err != nil {
		return "", err
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	multicast := ipv4.NewPacketConn(socket)
	for range mdnsTries {
		for _, link := range interfaces {
			if link.Flags&net.FlagMulticast != 0 && multicast.SetMulticastInterface(&link) == nil {
				_, _ = socket.WriteTo(packet, mdnsGroup) // an interface that is down has no answer to give
			}
		}
		if address := awaitAnswer(socket, query); address != "" {
			return address, nil
		}
	}
	return "", errors.New("no host on the local network answered")
}

// awaitAnswer returns the address in the first reply to a query, or nothing after mdnsWait.
func awaitAnswer(socket net.PacketConn, query *dns.Msg) string {
	_ = socket.SetReadDeadline(time.Now().Add(mdnsWait)) // it fails only if reading will
	packet := make([]byte, dns.DefaultMsgSize)
	for {
		n, _, err := socket.ReadFrom(packet)
		if err != nil {
			return ""
		}
		var reply dns.Msg
		if reply.Unpack(packet[:n]) != nil {
			continue
		}
		for _, answer := range reply.Answer {
			if record, ok := answer.(*dns.A); ok && strings.EqualFold(record.Hdr.Name, query.Question[0].Name) {
				return record.A.String()
			}
		}
	}
}
