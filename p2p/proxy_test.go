package p2p

import (
	"io"
	"net"
	"sync"
	"testing"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// proxy forwards connections to a host but never tells it that the dialling
// end has gone, as when a device loses power.
type proxy struct {
	addrs []string

	mu   sync.Mutex
	held []net.Conn
}

func newProxy(t *testing.T, to *Host) *proxy {
	listener, addrs := listenTCP(t)
	p := &proxy{addrs: addrs}
	target := ma.StringCast(to.Addrs()[0])
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			back, err := manet.Dial(target)
			if err != nil {
				_ = front.Close()
				continue
			}
			p.mu.Lock()
			p.held = append(p.held, front, back)
			p.mu.Unlock()
			go func() { _, _ = io.Copy(back, front) }()
			go func() { _, _ = io.Copy(front, back) }()
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-done
		closeAll(p.take())
	})
	return p
}

// take hands over the connections made so far.
func (p *proxy) take() []net.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.held
	p.held = nil
	return held
}

func closeAll(conns []net.Conn) {
	for _, conn := range conns {
		_ = conn.Close()
	}
}

// listenTCP binds a port on which nothing answers until the caller accepts.
func listenTCP(t *testing.T) (manet.Listener, []string) {
	listener, err := manet.Listen(ma.StringCast(anyPort))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, []string{listener.Multiaddr().String()}
}

func dialTCP(t *testing.T, h *Host) net.Conn {
	conn, err := manet.Dial(ma.StringCast(h.Addrs()[0]))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// cutAfter forwards one connection to a host, and breaks it when the host has
// sent this many bytes.
func cutAfter(t *testing.T, h *Host, bytes int64) (addrs []string) {
	listener, addrs := listenTCP(t)
	back := dialTCP(t, h)
	go func() {
		front, err := listener.Accept()
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(back, front) }()
		_, _ = io.CopyN(front, back, bytes)
		closeAll([]net.Conn{front, back})
	}()
	return addrs
}
