package clock

import "patchwork/gossip/wire"

const (
	// restoreRange is how close to its last value a clock starts if it was restored from a file.
	// Raspberry Pi OS saves that file every hour. A wider range doubts more sound clocks.
	restoreRange = 60 * 60_000
	// markSlack is how far a sound clock may be behind the mesh's time.
	markSlack = 2 * wire.ClockTolerance
	// maxEra keeps undated time within an int64 of microseconds.
	maxEra = 800_000
)

// Machine is what a machine's own clocks show at one moment.
type Machine struct {
	// Boot identifies this start of the machine, and Uptime is the time since then, suspends included.
	Boot   uint64
	Uptime int64
	// System is the system clock.
	System int64
	// Synced says that NTP keeps the system clock.
	Synced bool
	// Battery says that the machine has a clock that runs while the machine is off.
	Battery bool
}

func (m Machine) offset() int64 { return m.System - m.Uptime }

// systemClock is a machine's clock, and whether there is reason to think that it is behind.
type systemClock struct {
	Machine
	doubted bool
}

// update ends a doubt once NTP keeps the clock, or somebody has set it.
func (s *systemClock) update(now Machine) {
	wasSet := !near(now.offset(), s.offset(), wire.ClockTolerance)
	s.Machine, s.doubted = now, s.doubted && !wasSet && !now.Synced
}

// Mark is what a node remembers of the time across restarts.
type Mark struct {
	// Dated is the last true time that the node knew.
	Dated int64 `cbor:"1,keyasint,omitempty"`
	// Era is the highest in which it has counted undated time.
	Era int64 `cbor:"2,keyasint,omitempty"`
	// The rest describes the machine at the moment of the mark.
	Boot    uint64 `cbor:"3,keyasint,omitempty"`
	Uptime  int64  `cbor:"4,keyasint,omitempty"`
	System  int64  `cbor:"5,keyasint,omitempty"`
	Doubted bool   `cbor:"6,keyasint,omitempty"`
	// Recorded is the last sample that the node recorded, which may be after the mark was stored.
	Recorded int64 `cbor:"-"`
}

// earliest returns the earliest time that it can be now.
func (m Mark) earliest(now Machine) int64 {
	dated := m.Dated
	if m.Boot == now.Boot {
		dated += now.Uptime - m.Uptime
	}
	return max(dated, m.Recorded) - markSlack
}

// doubts reports whether a system clock is probably behind. It is if it shows a time that has
// already passed, or did so when the machine booted. It also is if it carries on from where it
// was when the machine went off, with no battery that could have counted the outage.
func (m Mark) doubts(now Machine) bool {
	switch {
	case !wire.Dated(now.System):
		return false // Such a clock has no vote anyway.
	case now.System < m.earliest(now):
		return true
	case m.Boot == now.Boot:
		return m.Doubted && near(now.offset(), m.System-m.Uptime, wire.ClockTolerance)
	}
	carriesOn := near(now.offset(), m.System, restoreRange)
	bootedTooSoon := now.offset() < m.earliest(now)
	return carriesOn && (m.Doubted || !now.Battery || bootedTooSoon)
}

// firstCount returns the undated time from which a node starts to count. Each slot has
// its own eras, so islands that never meet share no sample. The count starts some way
// into the era, which leaves room for readings that bear an earlier time.
func firstCount(lastEra int64, self, slots int) int64 {
	era := ((lastEra/int64(slots)+1)*int64(slots) + int64(self)) % maxEra
	return wire.EraStart(era) + wire.EraLength/10
}
