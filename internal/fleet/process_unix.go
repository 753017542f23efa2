//go:build unix && !linux

package fleet

import "syscall"

func attributes(tethered bool) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: !tethered}
}
