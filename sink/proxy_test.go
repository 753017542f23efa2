package sink_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"patchwork/internal/sinktest"
	"patchwork/sink"
)

// proxy stands between a sink and one node, and cuts the link once it has carried
// its allowance. That counts both ways, and over all connections.
type proxy struct {
	allowance atomic.Int64
	// stall makes it fall silent instead, as a frozen node does.
	stall atomic.Bool
}

func newProxy(t *testing.T, s *sink.Sink, slot int, allowance int64) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	sinktest.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	m := *s.Folder.Manifest
	node := fmt.Sprint("127.0.0.1:", m.Nodes[slot].Port())
	m.Nodes = slices.Clone(m.Nodes)
	m.Nodes[slot].Addrs = []string{fmt.Sprint("/ip4/127.0.0.1/tcp/", listener.Addr().(*net.TCPAddr).Port)}
	s.Folder.Manifest = &m

	p := new(proxy)
	p.allowance.Store(allowance)
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			back, err := net.Dial("tcp", node)
			if err != nil {
				_ = front.Close()
				continue
			}
			go p.forward(back, front)
			go p.forward(front, back)
		}
	}()
	return p
}

func (p *proxy) forward(to, from net.Conn) {
	defer func() { _, _ = to.Close(), from.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		over := max(0, -p.allowance.Add(-int64(n)))
		_, _ = to.Write(buffer[:max(0, int64(n)-over)]) // a failure shows in the other direction
		if over > 0 && p.stall.Load() {
			_, _ = io.Copy(io.Discard, from)
		}
		if over > 0 || err != nil {
			return
		}
	}
}
