//go:build linux && netns

package broker

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"patchwork/p2p/netnstest"
)

// roleVariable has this test's binary play one host, inside that host's namespace. So
// no mDNS leaves the test's own network.
const roleVariable = "PATCHWORK_TEST_ROLE"

func TestAHostUnderLocalIsFoundByMDNS(t *testing.T) {
	role, address, _ := strings.Cut(os.Getenv(roleVariable), " ")
	switch role {
	case "broker":
		answerAs(t, "broker.local.", address)
	case "node":
		dialByName(t, address)
	default:
		hosts := netnstest.New(t, 2).Hosts
		play := func(host int, role string) *exec.Cmd {
			cmd := hosts[host].Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), "GODEBUG=netdns=go", roleVariable+"="+role+" "+hosts[0].IP())
			return cmd
		}
		broker := play(0, "broker")
		ready, _ := broker.StdoutPipe()
		if err := broker.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = broker.Wait() })
		bufio.NewScanner(ready).Scan()
		if output, err := play(1, "node").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
}

// answerAs listens as a broker would, and answers mDNS questions for its name until it is killed.
func answerAs(t *testing.T, name, address string) {
	listener, listenErr := net.Listen("tcp", ":1883")
	link, linkErr := net.InterfaceByName("eth0")
	socket, err := net.ListenMulticastUDP("udp4", link, mdnsGroup)
	if err := errors.Join(listenErr, linkErr, err); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	fmt.Println("ready")
	record, _ := dns.NewRR(name + " 10 IN A " + address)
	packet := make([]byte, dns.DefaultMsgSize)
	for {
		n, from, err := socket.ReadFrom(packet)
		if err != nil {
			t.Fatal(err)
		}
		var query dns.Msg
		if query.Unpack(packet[:n]) == nil && query.Question[0].Name == name {
			reply, _ := (&dns.Msg{Answer: []dns.RR{record}}).SetReply(&query).Pack()
			_, _ = socket.WriteTo(reply, from)
		}
	}
}

func dialByName(t *testing.T, address string) {
	conn, err := dial(t.Context(), &url.URL{Scheme: "mqtt", Host: "Broker.local:1883"})
	if err != nil || conn.RemoteAddr().String() != address+":1883" {
		t.Fatalf("got %v and %v, want a connection to %s", conn, err, address)
	}
	_ = conn.Close()
	_, err = dial(t.Context(), &url.URL{Scheme: "mqtt", Host: "absent.local:1883"})
	if err == nil || !strings.Contains(err.Error(), "no host on the local network answered") {
		t.Errorf("an absent host gave %v", err)
	}
}
