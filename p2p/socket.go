package p2p

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	manet "github.com/multiformats/go-multiaddr/net"
)

const (
	// A path is local if its round trip can be as short as localRoundTrip. The
	// two packets of a round trip are over 100 bytes, so that proves a rate of
	// about 2 Mbit/s, which no narrowband radio has. The path stops being local
	// when its smoothed round trip passes congestedRoundTrip, which is more than
	// delayed acknowledgements can explain.
	localRoundTrip     = 500 * time.Microsecond
	congestedRoundTrip = 100 * time.Millisecond
	// A path is far if its round trip is at least farRoundTrip. There, saving
	// packets is worth a little delay.
	farRoundTrip = 16 * time.Millisecond
	// On a far path a write of under smallWrite bytes waits for others to share
	// its packet. It waits a sixteenth of the round trip, and at most maxHold.
	smallWrite = 256
	maxHold    = 10 * time.Millisecond
	// refusalGrace, plus the path's slack, is how long a refused peer has to
	// read the reason.
	refusalGrace = time.Second
	// packetHeaders is the size of IPv4 and TCP headers with timestamps.
	packetHeaders = 52
)

// meter counts TCP payload, handshakes and framing included. libp2p's own
// bandwidth counter sees only the contents of streams.
type meter struct{ sent, received atomic.Int64 }

func (m *meter) totals() (sent, received int64) { return m.sent.Load(), m.received.Load() }

// tcpStats is what the kernel knows of a connection.
type tcpStats struct {
	roundTrip, minRoundTrip time.Duration
	packets                 int64 // sent, with or without data
	retransmitted           int64 // bytes
	acknowledged            int64 // bytes
}

// tcpConn is what libp2p's wrapper of a *net.TCPConn still offers.
type tcpConn interface {
	manet.Conn
	syscall.Conn
	SetKeepAlive(bool) error
}

// socket is a TCP connection beneath Noise. It closes itself if it falls
// silent while it is being set up.
type socket struct {
	tcpConn
	endpoint *endpoint
	raw      syscall.RawConn
	meter    meter
	opened   time.Time
	// settle says that the connection is in use, which ends its setup timeout.
	settle context.CancelFunc
	// hold is how long a small write waits. It is zero unless the path is far.
	hold time.Duration
	// beforeWrite, if set, runs before each write of the handshake.
	beforeWrite func() error

	corked, lingers, closed atomic.Bool

	mu    sync.Mutex
	stats tcpStats // the latest, which outlive the connection
	rate  int
}

func newSocket(e *endpoint, conn manet.Conn) *socket {
	ctx, settle := context.WithCancel(context.Background())
	s := &socket{tcpConn: conn.(tcpConn), endpoint: e, opened: time.Now(), settle: settle}
	s.raw, _ = s.SyscallConn() // fails only for a nil connection
	if roundTrip := s.measure().MinRoundTrip; roundTrip >= farRoundTrip {
		s.hold = min(roundTrip/16, maxHold)
	}
	go func() {
		if stalls(ctx, e.setupTimeout, s.progress) {
			_ = s.drop()
		}
	}()
	return s
}

type socketKey struct{}

// Stat is copied into the libp2p connection, where socketOf finds it.
func (s *socket) Stat() network.ConnStats {
	return network.ConnStats{Stats: network.Stats{Extra: map[any]any{socketKey{}: s}}}
}

func socketOf(conn network.Conn) *socket { return conn.Stat().Extra[socketKey{}].(*socket) }

func (s *socket) isFar() bool { return s.hold > 0 }

func (s *socket) remoteIP() net.IP { return s.RemoteAddr().(*net.TCPAddr).IP }

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.tcpConn.Read(p)
	s.meter.received.Add(int64(n))
	s.endpoint.meter.received.Add(int64(n))
	return n, err
}

// Write lets small writes on a far path share a packet. A large write first
// sends what was held, which the probe relies on.
func (s *socket) Write(p []byte) (int, error) {
	if s.beforeWrite != nil {
		if err := s.beforeWrite(); err != nil {
			return 0, err
		}
	}
	if len(p) >= smallWrite {
		s.flush()
	} else if s.isFar() && s.corked.CompareAndSwap(false, true) {
		corkTCP(s.raw, true)
		time.AfterFunc(s.hold, s.flush)
	}
	n, err := s.tcpConn.Write(p)
	s.meter.sent.Add(int64(n))
	s.endpoint.meter.sent.Add(int64(n))
	return n, err
}

func (s *socket) flush() {
	if s.corked.Load() {
		corkTCP(s.raw, false)
		s.corked.Store(false)
	}
}

// secured notes the end of the handshake. The handshake takes two round trips
// at either end, which is the only measure where the kernel gives none.
func (s *socket) secured() {
	s.beforeWrite = nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stats.roundTrip == 0 {
		roundTrip := time.Since(s.opened) / 2
		s.stats = tcpStats{roundTrip: roundTrip, minRoundTrip: roundTrip}
	}
}

func (s *socket) setRate(rate int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rate = rate
}

func (s *socket) measure() Link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stats, ok := readTCP(s.raw); ok {
		s.stats = stats
	}
	l := Link{RoundTrip: s.stats.roundTrip, MinRoundTrip: s.stats.minRoundTrip, Rate: s.rate}
	l.Sent, l.Received = s.meter.totals()
	l.SentIP = l.Sent + s.stats.retransmitted + packetHeaders*s.stats.packets
	if s.isLocal(l) {
		l.Rate = LocalRate
	}
	return l
}

// isLocal reports whether the socket's path, with these measures, is local.
func (s *socket) isLocal(path Link) bool {
	quick := path.MinRoundTrip > 0 && path.MinRoundTrip <= localRoundTrip && path.RoundTrip < congestedRoundTrip
	return quick || s.remoteIP().IsLoopback()
}

// progress is a [progressFunc]. Bytes that we send count once they are
// acknowledged.
func (s *socket) progress() (moved int64, slack time.Duration) {
	l := s.measure()
	s.mu.Lock()
	defer s.mu.Unlock()
	return l.Received + s.stats.acknowledged, l.slack()
}

// linger keeps the socket open for a grace period, and then closes it. libp2p
// closes with a TCP reset, which could overtake the reason for a refusal.
func (s *socket) linger() {
	s.lingers.Store(true)
	time.AfterFunc(refusalGrace+s.measure().slack(), func() { _ = s.drop() })
}

// Close closes the socket. If the socket lingers, it only stops its reads and
// writes.
func (s *socket) Close() error {
	s.settle()
	if s.lingers.Load() {
		return s.SetDeadline(time.Now())
	}
	return s.drop()
}

func (s *socket) drop() error {
	s.settle()
	s.measure() // for the last time
	s.closed.Store(true)
	s.endpoint.gate.lobby.leave(s)
	return s.tcpConn.Close()
}

// refuse closes a connection, and tells the peer why.
func refuse(conn network.Conn, reason network.ConnErrorCode) {
	socketOf(conn).linger()
	_ = conn.CloseWithError(reason)
}
