package live

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"patchwork/daemon/live/clock"
	"patchwork/gossip/wire"
	"patchwork/internal/disk"
	"patchwork/internal/disk/boltfile"
	"patchwork/manifest"
	"patchwork/topology"
)

const (
	// markFile has the clock's mark. Its name carries the format's version.
	markFile = "clock-1"
	// markEvery trades wear on an SD card against how old the mark can be after a power cut.
	markEvery = 10 * time.Minute
	// farOff is how far a system clock may be from the mesh's time before it counts as wrong.
	farOff = 5 * time.Second
)

// ThisMachine returns a function that reads this machine's clocks. If system is not nil,
// it stands in for the system clock, and NTP does not keep it.
func ThisMachine(system func() time.Time) func() clock.Machine {
	boot, battery := cmp.Or(bootID(), rand.Uint64()), hasBattery()
	return func() clock.Machine {
		m := clock.Machine{Boot: boot, Battery: battery}
		if system != nil {
			m.System = system().UnixMilli()
		} else {
			m.Synced = synced()
			m.System = time.Now().UnixMilli()
		}
		m.Uptime = uptime().Milliseconds()
		return m
	}
}

func clockConfig(m *manifest.Manifest, slot int) clock.Config {
	return clock.Config{
		Self: slot, Slots: len(m.Nodes), Members: m.Members(),
		Alone: len(m.Graph()[slot]) == 0, SinkOnly: m.Live.Clock == "sink",
		Authentic: func(order wire.Time) bool {
			maySet := len(order.Key) == ed25519.PublicKeySize && m.Role(order.Key) >= manifest.Writer
			return maySet && ed25519.Verify(order.Key, order.Signed(), order.Signature)
		},
	}
}

// markKeeper stores the clock's mark. The loop hands it marks, and the flusher writes them.
type markKeeper struct {
	path string
	// last is the mark that was last handed over. It belongs to the loop.
	last    clock.Mark
	unsaved atomic.Pointer[clock.Mark]
	writing sync.Mutex
}

// load reads the mark of the last start. A damaged mark is as good as none.
func (k *markKeeper) load() {
	if sealed, err := os.ReadFile(k.path); err == nil {
		k.last, _ = boltfile.Unseal[clock.Mark](sealed)
	}
}

// due reports whether a mark differs enough from the last to be worth a write.
func (k *markKeeper) due(mark clock.Mark) bool {
	moved := func(a, b int64) bool { return max(a-b, b-a) > markEvery.Milliseconds() }
	last := k.last
	return mark.Boot != last.Boot || mark.Era != last.Era || mark.Doubted != last.Doubted ||
		moved(mark.Dated, last.Dated) || moved(mark.System, last.System)
}

// keep has the next flush store a mark.
func (k *markKeeper) keep(mark clock.Mark) {
	k.last = mark
	k.unsaved.Store(&mark)
}

// flush may be called from any goroutine.
func (k *markKeeper) flush() error {
	k.writing.Lock()
	defer k.writing.Unlock()
	mark := k.unsaved.Load()
	if mark == nil {
		return nil
	}
	if err := disk.Write(k.path, bytes.NewReader(boltfile.Seal(mark))); err != nil {
		return fmt.Errorf("cannot remember the time for the next start: %w", err)
	}
	k.unsaved.CompareAndSwap(mark, nil)
	return nil
}

// timeWarning says what an operator should know about the node's time. It is nil if all is well.
func (f *Feed) timeWarning(links topology.Set) *wire.Warning {
	dissenters := f.clock.Dissenters().Intersect(links)
	var cause error
	switch {
	case wire.Undated(f.now):
		return &wire.Warning{Code: wire.WarnUndated, Cause: "no clock here can be believed, so answers are undated " +
			"until NTP, a neighbour or a sink that is not read-only brings the time"}
	case dissenters.Len() > 0:
		cause = fmt.Errorf(`%s and this node go by different times: run "patchwork sink clock" within reach of both`,
			strings.Join(f.manifest.Names(dissenters), ", "))
	case wire.Dated(f.now) && !f.clock.SinkOnly && isFarOff(f.machine.System-f.now):
		cause = fmt.Errorf("the system clock says %s and the mesh %s; the node goes by the mesh",
			formatTime(f.machine.System), formatTime(f.now))
	default:
		return nil
	}
	return new(wire.Warn(wire.WarnClock, cause))
}

func isFarOff(offset int64) bool { return max(offset, -offset) > farOff.Milliseconds() }

func formatTime(unixMS int64) string { return time.UnixMilli(unixMS).UTC().Format(time.RFC3339) }
