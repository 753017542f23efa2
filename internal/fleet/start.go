package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/shirou/gopsutil/v4/net"

	"patchwork/topology"
)

const (
	logFile = "daemon.log"
	// maxLogBytes is the size at which a start moves the log to daemon.log.old.
	maxLogBytes = 4 << 20
	// logTailBytes is how much of a failed daemon's log its error quotes.
	logTailBytes = 1 << 10
)

// LogPath returns the file that a slot's daemon logs to.
func (f Fleet) LogPath(slot int) string { return filepath.Join(f.Folder.KitDir(slot), logFile) }

// Start starts those of the slots' daemons that are not running, and returns
// when ready does, or with ready nil, when each of the new ones listens.
//
// If one of them exits before that, the error is the daemon's own. On any
// error, the daemons that this call started are stopped again.
func (f Fleet) Start(ctx context.Context, slots topology.Set, ready func(context.Context) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	started, err := f.launchAll(ctx, slots, fail)
	switch {
	case err != nil:
	case ready != nil:
		err = ready(ctx)
	default:
		err = f.awaitListening(ctx, started)
	}
	if cause := context.Cause(ctx); cause != nil && (err == nil || errors.As(cause, new(exitError))) {
		err = cause
	}
	if err != nil {
		return errors.Join(err, f.Stop(started))
	}
	return nil
}

// launchAll holds a lock, so that two Starts cannot both find a slot idle.
func (f Fleet) launchAll(ctx context.Context, slots topology.Set, exited func(error)) (topology.Set, error) {
	local, err := f.Local()
	if err != nil {
		return nil, err
	}
	if absent := slots.Minus(local); absent.Len() > 0 {
		return nil, fmt.Errorf("%s has no kit of a member for %q: start only the nodes whose kits are there",
			f.Folder.Dir, f.Folder.Manifest.Names(absent))
	}
	if err := os.MkdirAll(filepath.Join(f.Folder.Dir, runDir), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(f.Folder.Dir, runDir, "lock"))
	if _, err := lock.TryLockContext(ctx, pollEvery); err != nil {
		return nil, err
	}
	defer func() { _ = lock.Unlock() }()
	var started topology.Set
	for slot := range slots.All() {
		if find(f.Folder.Dir, slot) != nil {
			continue
		}
		if err := f.launch(slot, exited); err != nil {
			return started, fmt.Errorf("cannot start %s: %w", f.Folder.Manifest.Nodes[slot].Name, err)
		}
		started.Add(slot)
	}
	return started, nil
}

// launch starts and records one daemon, and tells exited if it ever ends.
func (f Fleet) launch(slot int, exited func(error)) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	kit, err := filepath.Abs(f.Folder.KitDir(slot))
	if err != nil {
		return err
	}
	log, logStart, err := openLog(f.LogPath(slot))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(executable, "daemon", kit)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, attributes(f.Tethered)
	name, launched := f.Folder.Manifest.Nodes[slot].Name, make(chan error)
	go func() {
		if f.Tethered {
			runtime.LockOSThread() // Linux ties a child to the thread that started it
		}
		err := f.startRecorded(cmd, slot)
		launched <- err
		if err == nil {
			_ = cmd.Wait() // the state and the log say more
			exited(exitError{name, cmd.ProcessState, log.Name(), logStart})
		}
	}()
	return <-launched
}

// startRecorded leaves no process running that Down could not find.
func (f Fleet) startRecorded(cmd *exec.Cmd, slot int) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	err := record(f.Folder.Dir, slot, cmd.Process.Pid)
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}

// awaitListening looks at each daemon's own sockets. Dialling would not do,
// since on a busy port somebody else answers.
func (f Fleet) awaitListening(ctx context.Context, slots topology.Set) error {
	for slot := range slots.All() {
		port := uint32(f.Folder.Manifest.Nodes[slot].Port())
		err := await(ctx, func() bool {
			d := find(f.Folder.Dir, slot)
			if d == nil {
				return false // its exit is about to end the wait
			}
			sockets, _ := net.ConnectionsPidWithoutUidsWithContext(ctx, "tcp", d.Pid)
			return slices.ContainsFunc(sockets, func(s net.ConnectionStat) bool {
				return s.Status == "LISTEN" && (s.Laddr.Port == port || port == 0)
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// openLog returns a log to append to, and its size.
func openLog(path string) (*os.File, int64, error) {
	var size int64
	if info, err := os.Stat(path); err == nil {
		size = info.Size()
	}
	if size > maxLogBytes {
		if err := os.Rename(path, path+".old"); err != nil {
			return nil, 0, err
		}
		size = 0
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return log, size, err
}

// exitError says that a daemon ended while it was being started.
type exitError struct {
	name     string
	state    *os.ProcessState
	log      string
	logStart int64 // earlier lines are of earlier runs
}

func (e exitError) Error() string {
	return fmt.Sprintf("%s stopped as it started (%s), and %s ends:\n%s", e.name, e.state, e.log, e.logTail())
}

func (e exitError) logTail() string {
	log, err := os.Open(e.log)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = log.Close() }()
	size, _ := log.Seek(0, io.SeekEnd) // whatever cannot be read is left out
	text, _ := io.ReadAll(io.NewSectionReader(log, max(e.logStart, size-logTailBytes), logTailBytes))
	return strings.TrimSpace(string(text))
}
