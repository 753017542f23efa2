package live

import (
	"fmt"
	"log/slog"
	"math/bits"
	"strings"
	"time"

	"patchwork/gossip/wire"
)

const (
	// badMemory is how long a bad reading stays a warning.
	badMemory = 10 * time.Minute
	// quietWindows is how many windows may pass with no reading before that is a warning.
	// Fewer would notice a dead sensor sooner, and warn of one that is only irregular.
	quietWindows = 60
)

// tally counts the readings since the daemon started.
type tally struct {
	good, bad int64
	// lastGood is when the last good reading came, or else when the inputs started.
	lastGood, lastBad time.Time
	lastFault         error
}

// refuse counts a bad reading. If they keep coming, it logs ever fewer of them.
func (t *tally) refuse(fault error, log *slog.Logger) {
	t.bad++
	if time.Since(t.lastBad) > time.Minute || bits.OnesCount64(uint64(t.bad)) == 1 {
		log.Warn("a bad reading", "count", t.bad, "cause", fault)
	}
	t.lastBad, t.lastFault = time.Now(), fault
}

// Describe adds the feed's figures and warnings to the node's health.
func (f *Feed) Describe(health *wire.Health) {
	warn := func(code string, cause error) {
		if cause != nil {
			health.Warnings = append(health.Warnings, wire.Warn(code, cause))
		}
	}
	health.StoreBytes += f.journal.Size()
	warn(wire.WarnStore, f.journal.Trouble())
	if f.settings == nil {
		return
	}

	f.readClock()
	health.Time = f.now
	if wire.Dated(f.now) {
		health.ClockOffset = f.machine.System - f.now
	}
	warning := f.timeWarning()
	if warning != nil {
		health.Warnings = append(health.Warnings, *warning)
		if !f.warnedOfTime {
			f.host.Log.Warn(warning.Cause)
		}
	}
	f.warnedOfTime = warning != nil

	quiet := time.Since(f.tally.lastGood)
	health.Readings, health.BadReadings = f.tally.good, f.tally.bad
	health.LateReadings = f.windows.Late
	if f.tally.good > 0 {
		health.LastReading = f.now - quiet.Milliseconds()
	}
	if time.Since(f.tally.lastBad) < badMemory {
		warn(wire.WarnBadReading, f.tally.lastFault)
	}
	if f.inputs.Reads() && quiet.Milliseconds() > quietWindows*f.settings.WindowMS+f.windows.Standing() {
		warn(wire.WarnNoReadings, fmt.Errorf("no reading for %s; check the sensor", quiet.Round(time.Second)))
	}
	f.inputs.Describe(health)
}

// timeWarning says what an operator should know about the node's time. It is nil if all is well.
func (f *Feed) timeWarning() *wire.Warning {
	dissenters := f.clock.Dissenters().Intersect(f.node.Island())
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
