// Package fleet runs a mesh's daemons on this machine, as processes of the
// running executable, and kills, freezes and revives them.
//
// It owns DIR/run, where it records what it started, and each kit's log. It
// signals no other process, and never talks to a daemon: whether they are
// linked is the sink's question.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"patchwork/manifest/kit"
	"patchwork/topology"
)

const (
	// stopTimeout is how long a daemon may take to end before it is killed. A shorter one
	// could cut off its last write to a slow card, and a longer one delays the user.
	stopTimeout = 10 * time.Second
	// reviveTimeout bounds the wait for daemons that neither listen nor exit. It must
	// allow for hundreds that start at once on a busy machine.
	reviveTimeout = 2 * time.Minute
	// pollEvery paces the waits for processes, which need not be our children. More often
	// would cost processor time, and less often would slow every start and stop.
	pollEvery = 10 * time.Millisecond
)

// Fleet is the daemons of an operator's folder. All its state is on disk, so
// several goroutines or processes may steer one fleet.
type Fleet struct {
	Folder *kit.Folder
	// Tethered daemons do not outlive this process. On Linux that holds even if
	// it is killed; elsewhere they share its terminal's Ctrl-C and hang-up.
	// Otherwise daemons are detached, and run until they are stopped.
	Tethered bool
}

// Local returns the members whose kits are in the folder. Having none is an error.
func (f Fleet) Local() (local topology.Set, err error) {
	for slot := range f.Folder.Manifest.Members().All() {
		if _, err := os.Stat(f.Folder.KitDir(slot)); err == nil {
			local.Add(slot)
		}
	}
	if local.Len() == 0 {
		return nil, fmt.Errorf(`%s holds no node's kit: give the folder that "patchwork init" made`, f.Folder.Dir)
	}
	return local, nil
}

// Running returns the slots whose daemons the fleet started and that have not
// ended. A frozen one counts.
func (f Fleet) Running() topology.Set {
	var running topology.Set
	for slot := range f.Folder.Manifest.Nodes {
		if find(f.Folder.Dir, slot) != nil {
			running.Add(slot)
		}
	}
	return running
}

// Kill ends daemons as a power cut would, and returns once they are gone.
// Start revives them.
func (f Fleet) Kill(slots topology.Set) error { return kill(findAll(f.Folder.Dir, slots)) }

// Stop asks daemons to end, kills any that take too long, and returns once they are gone.
func (f Fleet) Stop(slots topology.Set) error { return stop(findAll(f.Folder.Dir, slots)) }

// Freeze suspends daemons, which fall silent with their sockets open.
func (f Fleet) Freeze(slots topology.Set) error {
	return signal(findAll(f.Folder.Dir, slots), (*process.Process).Suspend)
}

// Thaw lets frozen daemons run on.
func (f Fleet) Thaw(slots topology.Set) error {
	return signal(findAll(f.Folder.Dir, slots), (*process.Process).Resume)
}

// Down stops every daemon that was started from dir, and returns how many there
// were. It reads no manifest, so it works while one is being edited.
func Down(dir string) (int, error) {
	daemons := findAll(dir, topology.Full(topology.MaxNodes))
	return len(daemons), stop(daemons)
}

func stop(daemons []*daemon) error {
	// Any daemon that these steps miss is killed afterwards, so only that error counts.
	_ = signal(daemons, (*process.Process).Resume) // a frozen daemon would not see the request
	if signal(daemons, askToEnd) == nil {
		_ = awaitEnd(daemons)
	}
	return kill(daemons)
}

func kill(daemons []*daemon) error {
	if err := signal(daemons, (*process.Process).Kill); err != nil {
		return err
	}
	return awaitEnd(daemons)
}

func signal(daemons []*daemon, send func(*process.Process) error) (failures error) {
	for _, d := range daemons {
		if p := d.process(); p != nil {
			if err := send(p); err != nil && d.process() != nil {
				failures = errors.Join(failures, fmt.Errorf("cannot signal process %d: %w: "+
					"run this as the user who started it", d.Pid, err))
			}
		}
	}
	return failures
}

func awaitEnd(daemons []*daemon) error {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	for _, d := range daemons {
		if await(ctx, func() bool { return d.process() == nil }) != nil {
			return fmt.Errorf("process %d does not end: look for a stalled disk under %s", d.Pid, d.Dir)
		}
	}
	return nil
}

func await(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollEvery):
		}
	}
	return nil
}
