package fleet

import (
	"syscall"

	"golang.org/x/sys/windows"
)

func attributes(tethered bool) *syscall.SysProcAttr {
	if tethered {
		return nil
	}
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}
