package input

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"patchwork/gossip/wire"
)

const (
	// faultMemory is how long an event stays a warning after it last happened. A longer
	// time lets a rarer visit see it, and keeps a mended node looking unhealthy.
	faultMemory = 10 * time.Minute
	// maxWarnings caps the warnings of one code, since every report carries them.
	maxWarnings = 3
)

// faults are what is wrong with a node's inputs, each under a name. They are safe for
// concurrent use.
type faults struct {
	log    *slog.Logger
	mu     sync.Mutex
	byName map[string]fault
}

type fault struct {
	code string
	err  error
	// expires is zero for a fault that lasts until it is cleared.
	expires time.Time
}

func (f fault) over() bool { return !f.expires.IsZero() && time.Now().After(f.expires) }

func newFaults(log *slog.Logger) *faults { return &faults{log: log, byName: map[string]fault{}} }

// set records that a source is failing or, given nil, that it works.
func (f *faults) set(source string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, failing := f.byName[source]
	switch {
	case err != nil && !failing:
		f.log.Warn("an input failed", "input", source, "cause", err)
	case err == nil && failing:
		f.log.Info("an input works again", "input", source)
	}
	delete(f.byName, source)
	if err != nil {
		f.byName[source] = fault{code: wire.WarnInput, err: err}
	}
}

// note records an event. While it keeps happening, the warning keeps the words of the
// first, so that the node's report does not change with each.
func (f *faults) note(name, code string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	held, known := f.byName[name]
	if !known || held.over() {
		f.log.Warn("an input needs attention", "code", code, "cause", err)
		held = fault{code: code, err: err}
	}
	held.expires = time.Now().Add(faultMemory)
	f.byName[name] = held
}

// clearLasting forgets the faults of sources that have been replaced.
func (f *faults) clearLasting() {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.byName, func(_ string, held fault) bool { return held.expires.IsZero() })
}

// clearCode forgets the events of one code.
func (f *faults) clearCode(code string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.byName, func(_ string, held fault) bool { return held.code == code })
}

func (f *faults) warnings() []wire.Warning {
	f.mu.Lock()
	defer f.mu.Unlock()
	var warnings []wire.Warning
	counts := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(f.byName)) {
		held := f.byName[name]
		if !held.over() && counts[held.code] < maxWarnings {
			counts[held.code]++
			warnings = append(warnings, wire.Warn(held.code, held.err))
		}
	}
	return warnings
}
