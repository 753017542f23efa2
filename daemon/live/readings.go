package live

import (
	"context"
	"slices"
	"time"

	"patchwork/daemon/live/input"
	"patchwork/daemon/live/journal"
	"patchwork/daemon/live/window"
	"patchwork/gossip"
	"patchwork/gossip/wire"
)

const (
	// maxPostponed caps the readings that wait in memory while the node listens for the time.
	// Further ones go to the backlog, and are answered only once the mesh is dated.
	maxPostponed = 1 << 16
	// A sensor that sends its history is slowed down while more than busyJobs jobs or busySamples
	// of its samples wait. Higher values take a history faster, and let one node run further
	// ahead of the others, which must hold its latents in memory.
	busyJobs, busySamples = 64, 512
)

// deliver takes a reading to the loop. It runs on an input's goroutine.
func (f *Feed) deliver(ctx context.Context, reading input.Reading) error {
	busy := false
	err := f.host.Do(ctx, func() error {
		if f.settings == nil {
			return context.Canceled // The feed has stopped, and with it the context.
		}
		busy = f.host.Queued() > busyJobs || len(f.unsettled()) > busySamples
		if busy {
			f.wake.busyAt = f.machine.Uptime
		}
		err := f.receive(reading)
		if err != nil {
			f.tally.refuse(err, f.host.Log)
		}
		return err
	})
	if busy {
		time.Sleep(gossip.TickPeriod / 10)
	}
	return err
}

// receive notes when a reading came, and takes it as soon as the node has a time.
func (f *Feed) receive(reading input.Reading) error {
	if reading.Err != nil {
		return reading.Err
	}
	f.readClock()
	ago := max(0, time.Since(reading.Arrived).Milliseconds())
	a := journal.Arrival{
		Boot: f.machine.Boot, Uptime: f.machine.Uptime - ago, System: f.machine.System - ago, Reading: reading.Values,
	}
	if !reading.Time.IsZero() {
		a.Stamp, a.StampMicros = reading.Time.UnixMilli(), reading.Time.UnixMicro()%1000
	}
	switch {
	case f.now == 0:
		a.Credible = f.clock.Credible()
	case f.wake.hasRead:
		a.Time = f.now - ago
	default:
		return f.take(a)
	}
	if len(f.postponed) < maxPostponed {
		f.postponed = append(f.postponed, a)
	} else {
		f.journal.Keep(a)
	}
	return nil
}

// take puts a reading in its window. While the mesh is undated, the reading also goes to the backlog.
func (f *Feed) take(a journal.Arrival) error {
	ago := f.machine.Uptime - a.Uptime
	a.Time = f.now - ago
	at, err := place(a, a.Time, f.settings)
	if err != nil {
		return err
	}
	f.tally.good++
	f.tally.lastGood = time.Now().Add(-time.Duration(ago) * time.Millisecond)
	if wire.Undated(f.now) {
		a.Credible = false // If the system clock is credible and the mesh undated, another clock contradicts it.
		f.keepUndated(a, at)
		if at < wire.EraStart(wire.Era(f.now)) {
			return nil
		}
	}
	f.reportsChanged = true
	f.play(f.windows.Add(f.now, momentOf(a, at), a.Reading))
	return nil
}

// momentOf returns when a reading was made, given the millisecond in which it was.
func momentOf(a journal.Arrival, at int64) window.Moment {
	return window.Moment{Micros: at*1000 + a.StampMicros, Stamped: a.Stamp != 0}
}

// keepReports gives the journal the columns' last values.
func (f *Feed) keepReports() {
	if f.reportsChanged {
		f.reportsChanged = false
		f.journal.SetReports(f.windows.Reports())
	}
}

// restoreReports takes up the values that were held before the last stop. With no date, nothing
// says how long the stop was, and they are taken to be fresh.
func (f *Feed) restoreReports(to *window.Windows) {
	reports := slices.Clone(f.earlierReports)
	for i := range reports {
		if wire.Undated(f.now) {
			reports[i].Seen = f.now * 1000
		}
	}
	columns := f.manifest.Scene.Blank(f.manifest.Nodes[f.host.Kit.Slot].View).LevelCount()
	to.Restore(f.now+wire.ClockTolerance, columns, reports)
}

func (f *Feed) closeWindows() {
	if f.now != 0 {
		f.play(f.windows.Close(f.now))
	}
	f.keepReports()
	if f.journal.Full() {
		f.host.FlushSoon()
	}
}

// play records samples for later labels and, once there is a model, has the node answer them.
func (f *Feed) play(samples []window.Sample) {
	for _, sample := range samples {
		f.keepSummary(sample)
		if f.submit(sample) {
			f.answers.track(sample.Start).played = true
			f.played = append(f.unsettled(), sample)
		}
	}
}

// submit records a sample. If there is a model, it also plays the sample on the node, and returns true.
func (f *Feed) submit(sample window.Sample) bool {
	sample.Reading = f.view().Conform(sample.Reading)
	if wire.Dated(sample.Start) {
		f.journal.Add(sample.Start, sample.Reading)
		if !f.readByModel() {
			f.journal.LeaveUnanswered(sample.Start)
		}
	}
	if !f.trained() {
		f.past.Remember(sample.Start, sample.Reading)
		if f.manifest.Scene.Forecast != nil { // The node counts its readings, to know when to train.
			f.node.Play(gossip.Play{Span: spanOf(sample.Start), Readings: sample.Reading})
		}
		return false
	}
	f.node.Play(gossip.Play{Span: spanOf(sample.Start), Readings: f.past.Extend(sample), Held: sample.Held})
	return true
}

// unsettled returns the played samples, from the oldest whose answer the node has not stored.
func (f *Feed) unsettled() []window.Sample {
	for len(f.played) > 0 && f.node.Settled(spanOf(f.played[0].Start)) {
		f.played = f.played[1:]
	}
	return f.played
}

func (f *Feed) trained() bool { return f.node.Held(wire.KindHead, 0) != nil }
