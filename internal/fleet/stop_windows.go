package fleet

import (
	"context"
	"fmt"
	"os"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/windows"
)

// stopEvent names the event that asks a daemon to end. Windows has no SIGTERM, and a
// detached process has no console that could send it a Ctrl-C. The name is global, so
// that the same user can stop the daemon from another login.
func stopEvent(pid int) *uint16 {
	name, _ := windows.UTF16PtrFromString(fmt.Sprintf(`Global\patchwork-stop-%d`, pid)) // It has no NUL.
	return name
}

// UntilStopped returns a context that ends when [Fleet.Stop] or [Down] asks this process
// to end. A daemon calls it once, and what it holds lasts as long as the process.
func UntilStopped(ctx context.Context) (context.Context, error) {
	event, err := windows.CreateEvent(nil, 1, 0, stopEvent(os.Getpid()))
	if err != nil {
		return nil, fmt.Errorf("cannot listen for a request to stop: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = windows.WaitForSingleObject(event, windows.INFINITE) // It fails only on a bad handle.
	}()
	return ctx, nil
}

// askToEnd lets a daemon write what it holds before it ends.
func askToEnd(p *process.Process) error {
	event, err := windows.OpenEvent(windows.EVENT_MODIFY_STATE, false, stopEvent(int(p.Pid)))
	if err != nil { // A daemon that does not listen yet has not opened its store.
		return p.Kill()
	}
	defer func() { _ = windows.CloseHandle(event) }()
	return windows.SetEvent(event)
}
