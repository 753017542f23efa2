//go:build !linux

package p2p

import "syscall"

func readTCP(syscall.RawConn) (tcpStats, bool) { return tcpStats{}, false }
