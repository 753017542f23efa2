package live

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"math/rand/v2"
	"time"

	"patchwork/daemon/live/clock"
	"patchwork/gossip/wire"
	"patchwork/manifest"
)

// farOff is how far a system clock may be from the mesh's time before it counts as wrong.
const farOff = 5 * time.Second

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

func isFarOff(offset int64) bool { return max(offset, -offset) > farOff.Milliseconds() }

func formatTime(unixMS int64) string { return time.UnixMilli(unixMS).UTC().Format(time.RFC3339) }

// Stamp puts the time in a heartbeat that is about to leave.
func (f *Feed) Stamp(m *wire.Message) {
	if f.settings != nil && m.Beat != nil {
		f.readClock()
		m.Beat.Clock = wire.Marshal(f.clock.Say())
	}
}

// GiveTime takes a sink's time.
func (f *Feed) GiveTime(given wire.Time) error {
	switch {
	case f.settings == nil:
		return manifest.ErrNotLive
	case given.Insist && !wire.Dated(given.UnixMS):
		return errors.New("the sink's clock is not set: set it, and try again")
	case given.Insist && !f.clock.Authentic(given):
		return errors.New("the time does not bear the signature of a sink that may set it")
	}
	f.readClock()
	f.clock.Give(given)
	f.followClock()
	return nil
}

// readClock brings the mesh's time up to the present.
func (f *Feed) readClock() {
	f.crossing = f.node.Crossing().Duration().Milliseconds()
	before := f.machine.Uptime
	f.machine = f.host.Machine()
	if f.now != 0 {
		f.now += f.machine.Uptime - before
	}
	f.clock.Tick(f.machine, f.crossing)
	f.followClock()
}

// followClock acts on whatever has changed in the clock other than the passing of time.
func (f *Feed) followClock() {
	was := f.now
	f.now = f.clock.Now()
	if f.clock.News() {
		f.node.BeatSoon()
	}
	if mark := f.clock.Mark(); f.marks.due(mark) {
		f.marks.keep(mark)
		f.host.FlushSoon()
	}

	step := f.now - was
	switch {
	case max(step, -step) <= wire.ClockTolerance:
		return
	case was == 0:
		f.windows.Close(f.now)
		f.restoreReports(&f.windows)
		for _, a := range f.postponed {
			if err := f.take(a); err != nil {
				f.tally.refuse(err, f.host.Log)
			}
		}
		f.postponed = nil
	default:
		f.play(f.windows.Jump(step))
		// The backlog will be answered again, and a subscriber must not take that for the present.
		f.answers = answers{open: map[int64]*pending{}, published: f.windows.Start(f.now)}
	}
	if wire.Dated(f.now) && !wire.Dated(was) {
		f.host.Log.Info("the time is known", "time", formatTime(f.now))
		f.dating.undated, f.dating.dated = was, f.now
		f.startReplay()
	}
}
