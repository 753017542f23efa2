//go:build !linux

package p2p

import (
	"syscall"
	"time"
)

// Other systems keep their default TCP options, and time the handshake instead
// of asking the kernel.

func readTCP(syscall.RawConn) (tcpStats, bool)           { return tcpStats{}, false }
func corkTCP(syscall.RawConn, bool)                      {}
func limitRetransmission(syscall.RawConn, time.Duration) {}
