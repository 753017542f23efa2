package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/natefinch/atomic"
	"github.com/shirou/gopsutil/v4/process"

	"patchwork/topology"
)

const (
	runDir       = "run"
	recordFormat = 1
)

// daemon is the record of a process that the fleet started.
type daemon struct {
	Format int   `json:"format"`
	Pid    int32 `json:"pid"`
	// Born tells the process from any later one with the same pid.
	Born string `json:"born"`
	// Dir tells the folder from a copy, which must not stop the original's daemons.
	Dir string `json:"dir"`
}

func recordPath(dir string, slot int) string {
	return filepath.Join(dir, runDir, fmt.Sprintf("%d.json", slot))
}

// record notes that a slot's daemon has that pid. The process must not have
// been waited for, so that the pid is still its own.
func record(dir string, slot, pid int) (err error) {
	d := daemon{Format: recordFormat, Pid: int32(pid)}
	d.Born, err = born(&process.Process{Pid: d.Pid})
	if err != nil {
		return err
	}
	d.Dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return atomic.WriteFile(recordPath(dir, slot), bytes.NewReader(text))
}

// find returns a slot's daemon, or nil unless one is certainly running.
func find(dir string, slot int) *daemon {
	var d daemon
	text, err := os.ReadFile(recordPath(dir, slot))
	if err != nil || json.Unmarshal(text, &d) != nil || d.Format != recordFormat || d.Pid < 1 {
		return nil
	}
	if copied(d.Dir, dir) || d.process() == nil {
		return nil
	}
	return &d
}

func findAll(dir string, slots topology.Set) (daemons []*daemon) {
	for slot := range slots.All() {
		if d := find(dir, slot); d != nil {
			daemons = append(daemons, d)
		}
	}
	return daemons
}

// copied reports whether dir is a copy of original, and not original moved.
func copied(original, dir string) bool {
	before, err := os.Stat(original)
	now, _ := os.Stat(dir) // SameFile takes a missing one as different
	return err == nil && !os.SameFile(before, now)
}

// process returns the recorded process, or nil if it has ended.
func (d *daemon) process() *process.Process {
	p := &process.Process{Pid: d.Pid}
	if at, err := born(p); err != nil || at != d.Born {
		return nil
	}
	// A zombie has ended, though nobody may ever reap it. Until its last thread
	// goes, however, it still holds its port and its locks.
	status, _ := p.Status()
	if threads, _ := p.NumThreads(); slices.Contains(status, process.Zombie) && threads <= 1 {
		return nil
	}
	return p
}
