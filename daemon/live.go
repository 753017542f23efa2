package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"patchwork/daemon/clock"
	"patchwork/daemon/live/input"
	"patchwork/daemon/window"
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/topology"
)

const (
	// maxEarly caps the readings that wait for the mesh's time at the start.
	maxEarly = 4096
	// A sensor that sends its history is slowed down when this many jobs wait, or this
	// many of its samples. So it does not outrun the others by more than they can hold.
	busyJobs, busySamples = 64, 512
	// badMemory is how long a bad reading stays a warning, and patientWindows how
	// many windows may pass with no reading before that is one.
	badMemory      = 10 * time.Minute
	patientWindows = 60
)

// live takes a node's readings as they happen. It belongs to the loop.
type live struct {
	*daemon
	settings *manifest.Live
	time     *timekeeper
	inputs   *input.Inputs
	windows  window.Windows
	early    []input.Reading
	// open has the live samples that are on their way to an answer.
	open map[int64]*moment
	// played has the last few samples that had a reading, oldest first.
	played []wire.Span
	// answered has the records stored since the last advance.
	answered []wire.Record
	// announced is the last answer published, and announcedHeard whom it had heard.
	announced      int64
	announcedHeard topology.Set

	readings, bad   int64
	lastGood        time.Time
	lastBad         time.Time
	lastFault       error
	warnedOfTheTime bool
}

// followLive starts, keeps or stops live input as the manifest in force says.
func (d *daemon) followLive() {
	m := d.manifest.Load()
	if m.Live == nil {
		d.stopLive()
		return
	}
	if d.live == nil {
		d.live = &live{daemon: d, time: newTimekeeper(d.kit, m, d.options.SystemTime), open: map[int64]*moment{}, lastGood: time.Now()}
	}
	l, node := d.live, m.Nodes[d.kit.Slot]
	l.settings, l.windows.Length, l.windows.Hold = m.Live, m.Live.WindowMS, m.Live.HoldMS
	l.time.Config = clockConfig(m, d.kit.Slot, l.time.Mark)
	config := input.Config{
		Input: node.Input, Scene: m.Scene, View: node.View, Name: fmt.Sprintf("pw-%.8s-%d", m.Mesh, d.kit.Slot),
		Dir: d.kit.Dir, Window: time.Duration(m.Live.WindowMS) * time.Millisecond, Console: os.Stdin, Deliver: l.deliver, Log: d.log,
	}
	switch {
	case l.inputs == nil:
		l.inputs = input.Start(config)
	case !l.inputs.Equal(node.Input):
		l.inputs = l.inputs.Change(config)
	}
}

func (d *daemon) stopLive() {
	if d.live != nil {
		d.live.inputs.Close()
		d.live.saveMark()
		d.live = nil
	}
}

// deliver runs on an input's goroutine.
func (l *live) deliver(ctx context.Context, reading input.Reading) error {
	busy := false
	err := l.do(ctx, func() error {
		busy = len(l.lanes.short.queue) > busyJobs || l.crowded()
		return l.take(reading)
	})
	if busy {
		time.Sleep(gossip.TickPeriod / 10)
	}
	return err
}

// crowded reports whether the node is more than busySamples ahead of a sample that has not settled.
func (l *live) crowded() bool {
	for len(l.played) > 0 && l.node.Settled(l.played[0]) {
		l.played = l.played[1:]
	}
	return len(l.played) > busySamples
}

// take puts a reading in its window, or counts it as bad.
func (l *live) take(reading input.Reading) error {
	now, known := l.time.now()
	at, err := int64(0), reading.Err
	switch {
	case err != nil:
	case known:
		at, err = l.time.place(reading.Arrived, reading.Time, l.settings)
	case len(l.early) < maxEarly:
		l.early = append(l.early, reading)
		return nil
	default:
		err = errors.New("too many readings came before the mesh agreed on the time: wait five seconds after the start")
	}
	if err != nil {
		if time.Since(l.lastBad) > time.Minute || l.bad&(l.bad+1) == 0 { // ever more rarely, if they keep coming
			l.log.Warn("a bad reading", "count", l.bad+1, "cause", err)
		}
		l.bad, l.lastBad, l.lastFault = l.bad+1, time.Now(), err
		return err
	}
	l.readings, l.lastGood = l.readings+1, reading.Arrived
	l.play(l.windows.Add(now, at, reading.Values))
	return nil
}

// play records readings for later labels, and once there is a model, answers from them.
func (l *live) play(samples []window.Sample) {
	for _, sample := range samples {
		l.keepMark()
		if wire.Dated(sample.Start) && l.journal.Add(sample.Start, sample.Reading) {
			l.flushSoon()
		}
		if l.trained() {
			l.moment(sample.Start).played = true
			l.start(gossip.Play{Span: wire.Span{First: sample.Start, Count: 1}, Readings: sample.Reading})
		}
	}
}

func (l *live) start(play gossip.Play) {
	l.played = append(l.played[max(0, len(l.played)-busySamples):], play.Span)
	l.node.Play(play)
}

func (l *live) trained() bool { return l.node.Held(wire.KindHead, 0) != nil }

func (l *live) tick() {
	l.time.tick()
	now, known := l.time.now()
	if !known {
		return
	}
	l.keepMark()
	for _, reading := range l.early {
		_ = l.take(reading) // take counts it
	}
	l.early = nil
	l.play(l.windows.Close(now))
}

// resting reports whether no window waits for its end.
func (l *live) resting() bool {
	now, known := l.time.now()
	return known && len(l.open) == 0 && l.windows.Idle(now)
}

func (l *live) keepMark() {
	if l.time.markDue() {
		l.saveMark()
	}
}

func (l *live) saveMark() {
	if err := l.time.saveMark(); err != nil {
		l.log.Error("cannot remember the time for the next start", "cause", err)
	}
}

// overhear takes from a neighbour's message what is for the host.
func (l *live) overhear(m *wire.Message) {
	if m.Beat != nil {
		if word, err := wire.Unmarshal[clock.Word](m.Beat.Clock); err == nil {
			l.time.Hear(l.time.uptime(), word)
		}
	}
	if m.Latents != nil && len(m.Latents.Parcels) > 0 && l.current(m.Latents.Span) {
		l.moment(m.Latents.Span.First)
	}
}

// stamp puts the time in a heartbeat that is about to leave.
func (l *live) stamp(m *wire.Message) {
	if m.Beat != nil {
		m.Beat.Clock = wire.Marshal(l.time.Say(l.time.uptime()))
	}
}

// giveTime is for a sink's time.
func (d *daemon) giveTime(given wire.Time) error {
	if d.live == nil {
		return manifest.ErrNotLive
	}
	if t := d.live.time; !t.Give(t.uptime(), given.UnixMS, given.Insist) && given.Insist {
		return errors.New("the sink's clock is not set: set it, and try again")
	}
	return nil
}

func (l *live) describe(health *wire.Health) {
	health.Time, _ = l.time.now()
	health.ClockOffset = l.time.Offset(l.time.uptime())
	if health.Readings, health.BadReadings = l.readings, l.bad; l.readings > 0 {
		health.LastReading = health.Time - time.Since(l.lastGood).Milliseconds()
	}
	ofTheTime := l.time.warnings()
	if len(ofTheTime) > 0 && !l.warnedOfTheTime {
		l.log.Warn(ofTheTime[0].Cause)
	}
	l.warnedOfTheTime, health.Warnings = len(ofTheTime) > 0, append(health.Warnings, ofTheTime...)

	if l.bad > 0 && time.Since(l.lastBad) < badMemory {
		health.Warnings = append(health.Warnings, wire.Warn(wire.WarnBadReading, l.lastFault))
	}
	quiet := time.Since(l.lastGood)
	if trouble := l.inputs.Trouble(); trouble != nil {
		health.Warnings = append(health.Warnings, wire.Warn(wire.WarnInput, trouble))
	} else if l.inputs.Reads() && quiet.Milliseconds() > patientWindows*l.settings.WindowMS+l.settings.HoldMS {
		health.Warnings = append(health.Warnings, wire.Warn(wire.WarnNoReadings, fmt.Errorf("no reading for %s; check the sensor", quiet.Round(time.Second))))
	}
}
