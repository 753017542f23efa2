package live

import (
	"context"
	"errors"
	"math"

	"patchwork/daemon/live/journal"
	"patchwork/daemon/live/window"
	"patchwork/gossip/wire"
	"patchwork/internal/readings"
)

const (
	// keptValues is how many values of each column the backlog keeps from an undated window. If there are
	// more, it keeps the window's whole reading too, which then stands for the nearest true window. More
	// values would date a faster sensor exactly, and cost space.
	keptValues = 8
	// replayBatch is about how many samples of the backlog are on their way at once. A larger
	// batch ends the replay sooner, and delays new readings more.
	replayBatch = 256
)

var errUndatable = errors.New("a reading was taken without a date, and the device restarted before it learned one: " +
	"give the device a battery clock")

// thinner keeps a fast sensor from filling the backlog.
type thinner struct {
	// window is the one that the last reading was in, and counts has how many values each column has had in it.
	window int64
	counts []int
	// bootTime is what the undated time was when the uptime was zero.
	bootTime int64
}

// admits reports whether a reading has one of the first values of some column in its window.
func (t *thinner) admits(reading readings.Readings, window int64) bool {
	if window != t.window {
		t.window, t.counts = window, make([]int, max(1, len(reading.Values)))
	}
	admitted := false
	for column := range t.counts {
		if reading.IsImage() || !math.IsNaN(float64(reading.Values[column])) {
			t.counts[column]++
			admitted = admitted || t.counts[column] <= keptValues
		}
	}
	return admitted
}

// keepUndated puts a reading of some time in the backlog, where it waits for its true date.
func (f *Feed) keepUndated(a journal.Arrival, at int64) {
	f.thinner.bootTime = a.Time - a.Uptime
	if f.thinner.admits(a.Reading, f.windows.Start(at)) {
		f.journal.Keep(a)
	}
}

// keepSummary puts an undated window's reading in the backlog, unless all its values are there.
func (f *Feed) keepSummary(sample window.Sample) {
	if !wire.Undated(sample.Start) || sample.Values <= keptValues {
		return
	}
	middle := sample.Start + f.settings.WindowMS/2
	f.journal.Keep(journal.Arrival{
		Time: middle, Boot: f.machine.Boot, Uptime: middle - f.thinner.bootTime, Reading: sample.Reading,
	})
}

// arrivalTime returns the true time at which a reading came, or zero if nothing tells.
// The mesh must be dated.
func (f *Feed) arrivalTime(a journal.Arrival) int64 {
	switch {
	case wire.Dated(a.Time):
		return a.Time
	case a.Boot == f.machine.Boot:
		return f.now - (f.machine.Uptime - a.Uptime)
	case wire.Undated(a.Time) && f.dating.undated != 0 && wire.Era(a.Time) == wire.Era(f.dating.undated):
		return a.Time - f.dating.undated + f.dating.dated // The neighbours kept the count while this machine was off.
	case a.Credible:
		return a.System
	}
	return 0
}

// replay plays the backlog under its true samples. It takes the readings through windows of
// its own, in the order in which they came, so the samples are those that a dated node would have had.
type replay struct {
	feed    *Feed
	windows window.Windows
	// now is the true time that the replay has reached.
	now int64
	// last is the latest reading taken, and lastUndated the latest from an era that has no receipt yet.
	last, lastUndated journal.Arrival
	// played has the samples of the present batch.
	played []wire.Span
}

// startReplay replays the backlog, if it has any readings. The mesh has just become dated.
func (f *Feed) startReplay() {
	released, last := f.journal.Waiting()
	if released == last {
		return
	}
	r := &replay{feed: f, windows: window.Windows{Settings: f.windows.Settings, Patient: true}}
	r.last.Number = released
	f.restoreReports(&r.windows)
	ctx, cancel := context.WithCancel(context.Background())
	f.stopReplay, f.replaying = cancel, true
	end := f.now
	f.background.Go(func() {
		err := r.run(ctx, end)
		if err == nil {
			f.journal.Release(last)
		} else if ctx.Err() == nil {
			f.host.Log.Error("readings wait for the next start", "cause", err)
		}
		_ = f.host.Do(ctx, func() error { // It fails only once the feed has stopped.
			f.replaying = false
			return nil
		})
	})
}

// run has its own goroutine, since it reads the disk. It releases a batch once the node has
// stored the answers. It holds back the last reading, so that a replay which is cut short
// still knows at the next start which era lacks its receipt.
func (r *replay) run(ctx context.Context, end int64) error {
	for {
		batch, err := r.feed.journal.Backlog(r.last.Number, replayBatch)
		if err != nil {
			return err
		}
		finished := false
		err = r.feed.host.Do(ctx, func() error {
			r.take(batch)
			finished = len(batch) == 0 && r.finish(end)
			return nil
		})
		if err == nil {
			err = r.feed.awaitAnswers(ctx, r.played)
			r.played = nil
		}
		if err != nil || finished {
			return err
		}
		r.feed.journal.Release(max(1, r.last.Number) - 1)
	}
}

// take plays readings until the batch is full.
func (r *replay) take(batch []journal.Arrival) {
	f := r.feed
	for _, a := range batch {
		arrived := f.arrivalTime(a)
		if !r.advance(arrived) {
			return
		}
		r.last = a
		if wire.Undated(a.Time) {
			if wire.Era(a.Time) != wire.Era(r.lastUndated.Time) {
				r.playReceipt()
			}
			r.lastUndated = a
		}
		if !wire.Dated(arrived) {
			f.journal.Lose(a)
			f.tally.refuse(errUndatable, f.host.Log)
			continue
		}
		at, err := place(a, arrived, f.settings)
		if err != nil {
			f.tally.refuse(err, f.host.Log)
			continue
		}
		r.play(r.windows.Add(arrived, momentOf(a, at), a.Reading))
	}
}

// advance closes the windows up to a time, one by one while a held value fills them.
// It returns false if the batch was full before it got there.
func (r *replay) advance(to int64) bool {
	for r.now < to && len(r.played) < replayBatch {
		r.now = min(to, r.now+r.windows.Length)
		if r.windows.Idle() {
			r.now = to
		}
		r.play(r.windows.Close(r.now))
	}
	return r.now >= to
}

// finish plays what is left after the last reading, and reports whether that fitted in the batch.
func (r *replay) finish(end int64) bool {
	// A value is held only for as long as the daemon was there to see it change.
	if r.last.Boot == r.feed.machine.Boot && r.last.Uptime >= r.feed.started && !r.advance(end) {
		return false
	}
	r.play(r.windows.Flush())
	r.playReceipt()
	return true
}

// playReceipt tells sinks to forget this node's part in the era that has just been replayed.
// If the era lost a reading, its undated answers are all that is left of that, so they stay.
func (r *replay) playReceipt() {
	a := r.lastUndated
	if era := wire.Era(a.Time); a.Time != 0 && r.feed.journal.Whole(era) {
		r.play([]window.Sample{{Start: wire.Receipt(era), Reading: a.Reading}})
	}
}

func (r *replay) play(samples []window.Sample) {
	for _, sample := range samples {
		r.feed.submit(sample)
		r.played = append(r.played, spanOf(sample.Start))
	}
}
