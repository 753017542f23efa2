package live

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"patchwork/daemon/live/clock"
	"patchwork/gossip/wire"
	"patchwork/internal/disk"
	"patchwork/internal/disk/boltfile"
	"patchwork/manifest"
)

const (
	// markFile has the clock's mark. Its name carries the format's version.
	markFile = "clock-1"
	// markEvery trades wear on an SD card against how stale a clock can go unnoticed.
	markEvery = 10 * time.Minute
	// farOff is the offset at which a system clock is worth a warning.
	farOff = 5 * time.Second
)

// timekeeper gives the mesh's clock what it may not fetch itself: the machine's
// clocks, and a file for its mark. It belongs to the loop.
type timekeeper struct {
	*clock.Clock
	system  func() time.Time
	started time.Time
	path    string
	saved   clock.Mark
}

// newTimekeeper goes by m, since the kit keeps an older manifest if it cannot be written.
func newTimekeeper(host Host, m *manifest.Manifest) *timekeeper {
	t := &timekeeper{system: host.SystemTime, started: time.Now(), path: filepath.Join(host.StoreDir, markFile)}
	if sealed, err := os.ReadFile(t.path); err == nil {
		t.saved, _ = boltfile.Unseal[clock.Mark](sealed) // a damaged mark is as good as none
	}
	t.Clock = clock.New(clockConfig(m, host.Slot, t.saved), t.system().UnixMilli())
	return t
}

func clockConfig(m *manifest.Manifest, slot int, mark clock.Mark) clock.Config {
	return clock.Config{Self: slot, Slots: len(m.Nodes), Alone: len(m.Graph()[slot]) == 0, Distrust: m.Live.Clock == "sink", Mark: mark}
}

func (t *timekeeper) uptime() int64 { return time.Since(t.started).Milliseconds() }

func (t *timekeeper) tick() { t.Tick(t.uptime(), t.system().UnixMilli()) }

func (t *timekeeper) now() (now int64, known bool) { return t.Now(t.uptime()) }

// place returns the mesh's time for a reading. The time that it bears is believed
// if the mesh's clock bears it out, and corrected if it came from this device's
// own wrong clock.
func (t *timekeeper) place(arrived, borne time.Time, live *manifest.Live) (int64, error) {
	ago := time.Since(arrived)
	now, _ := t.Now(t.uptime() - ago.Milliseconds())
	if borne.IsZero() {
		return now, nil
	}
	fits := func(age int64) bool { return age >= -clock.Tolerance && age <= live.LateMS+live.WindowMS }
	age, ownAge := now-borne.UnixMilli(), t.system().Add(-ago).UnixMilli()-borne.UnixMilli()
	switch ownClockIsOff := max(age-ownAge, ownAge-age) > farOff.Milliseconds(); {
	case ownClockIsOff && fits(ownAge) && (!fits(age) || max(ownAge, -ownAge) <= clock.Tolerance):
		return now - ownAge, nil
	case fits(age):
		return now - age, nil
	case !wire.Dated(now):
		return 0, errors.New(`the reading bears a time, and the mesh is undated: leave the time out, or visit with "patchwork sink status"`)
	}
	return 0, fmt.Errorf("the reading bears the time %s, and it is %s: set the sensor's clock and zone, leave the time out, or raise late_ms",
		borne.UTC().Format(time.RFC3339), wire.FormatSample(now))
}

// markDue reports whether the mark has moved far enough to be stored again.
func (t *timekeeper) markDue() bool {
	moved := t.Mark.Dated - t.saved.Dated
	return t.Mark.Era != t.saved.Era || max(moved, -moved) > markEvery.Milliseconds()
}

// saveMark is not tried again if it fails, until the mark has moved on.
func (t *timekeeper) saveMark() error {
	t.saved = t.Mark
	return disk.Write(t.path, bytes.NewReader(boltfile.Seal(t.Mark)))
}

func (t *timekeeper) warnings() []wire.Warning {
	now, _ := t.now()
	switch offset := time.Duration(t.Offset(t.uptime())) * time.Millisecond; {
	case wire.Undated(now):
		return []wire.Warning{{Code: wire.WarnUndated, Cause: "no clock here can be believed, so answers are undated and readings are not recorded; a visit from a sink that is not read-only brings the time"}}
	case offset.Abs() > farOff && !t.Distrust:
		cause := fmt.Errorf("the system clock says %s and the mesh %s; the node goes by the mesh", t.system().UTC().Format(time.RFC3339), wire.FormatSample(now))
		return []wire.Warning{wire.Warn(wire.WarnClock, cause)}
	}
	return nil
}
