package p2p

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// readTCP returns what the kernel knows of a connection, if it is still open.
func readTCP(conn syscall.RawConn) (tcpStats, bool) {
	var info *unix.TCPInfo
	var failure error
	err := conn.Control(func(fd uintptr) {
		info, failure = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	})
	if err != nil || failure != nil || info.Rtt == 0 {
		return tcpStats{}, false
	}
	return tcpStats{
		roundTrip:     time.Duration(info.Rtt) * time.Microsecond,
		minRoundTrip:  time.Duration(min(info.Min_rtt, info.Rtt)) * time.Microsecond,
		packets:       int64(info.Segs_out),
		retransmitted: int64(info.Bytes_retrans),
		acknowledged:  int64(info.Bytes_acked),
	}, true
}
