package p2p

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// readTCP returns what the kernel knows of a connection, if it is still open.
func readTCP(conn syscall.RawConn) (stats tcpStats, ok bool) {
	_ = conn.Control(func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		if err != nil || info.Rtt == 0 {
			return
		}
		ok = true
		stats = tcpStats{
			roundTrip:     time.Duration(info.Rtt) * time.Microsecond,
			minRoundTrip:  time.Duration(min(info.Min_rtt, info.Rtt)) * time.Microsecond,
			packets:       int64(info.Segs_out),
			retransmitted: int64(info.Bytes_retrans),
			acknowledged:  int64(info.Bytes_acked),
		}
	})
	return stats, ok
}

// corkTCP makes the kernel hold back packets that are not full, or send them.
// The kernel sends them by itself after 200 ms.
func corkTCP(conn syscall.RawConn, cork bool) {
	value := 0
	if cork {
		value = 1
	}
	setTCP(conn, unix.TCP_CORK, value)
}

// limitRetransmission closes the connection once data has gone unacknowledged
// for this long. The kernel's default is about 15 minutes.
func limitRetransmission(conn syscall.RawConn, limit time.Duration) {
	setTCP(conn, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
}

// setTCP ignores failure, since a connection works without any of these options.
func setTCP(conn syscall.RawConn, option, value int) {
	_ = conn.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, option, value) })
}
