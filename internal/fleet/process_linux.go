package fleet

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/process"
)

// bootTime is the value that gopsutil adds to a process's start. Unless it is
// cached, it can differ from one call to the next.
var bootTime = sync.OnceValues(func() (uint64, error) {
	host.EnableBootTimeCache(true)
	process.EnableBootTimeCache(true)
	return host.BootTime()
})

// born returns when a process started, counted from a named boot. As a date it
// would shift whenever the clock is set.
func born(p *process.Process) (string, error) {
	boot, idErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	booted, bootErr := bootTime()
	started, err := p.CreateTime()
	return fmt.Sprintf("%s+%dms", bytes.TrimSpace(boot), started-1000*int64(booted)), cmp.Or(idErr, bootErr, err)
}

func attributes(tethered bool) *syscall.SysProcAttr {
	if tethered {
		return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	}
	return &syscall.SysProcAttr{Setsid: true}
}
