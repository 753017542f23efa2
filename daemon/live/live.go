// Package live feeds a node the readings that its sensors send as they happen. It
// keeps the mesh's time, cuts readings into windows, records them for later labels,
// plays them on the node and publishes the node's answers.
//
// A reading comes from package input to readings.go, which gives it a time (place.go) and
// a window, and plays it. The answer comes back through answers.go. A reading that has no
// true date yet is also kept, and backlog.go plays it again once the date is known.
// One that came before the first model is answered later, by backfill.go.
//
// The package opens no link to another node, and knows nothing of learning.
package live

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"patchwork/daemon/live/clock"
	"patchwork/daemon/live/input"
	"patchwork/daemon/live/journal"
	"patchwork/daemon/live/window"
	"patchwork/dataset"
	"patchwork/dataset/hold"
	"patchwork/dataset/summary"
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/internal/readings"
	"patchwork/learner/forecast"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

// Node is the part of a [gossip.Node] that a feed uses.
type Node interface {
	Play(gossip.Play)
	Settled(wire.Span) bool
	Held(kind wire.Kind, slot int) *wire.Entry
	Island() topology.Set
	Crossing() gossip.Ticks
	BeatSoon()
}

// Host is what a feed needs of the daemon that runs it.
type Host struct {
	Kit *kit.Kit
	// StoreDir is where the feed keeps its files.
	StoreDir string
	Log      *slog.Logger
	// Once has the feed read only what its sources have now. See [Feed.Finished].
	Once bool
	// Machine reads the machine's clocks. See [ThisMachine].
	Machine func() clock.Machine
	// Do runs a function on the loop, which is the goroutine that drives the node, and waits for it.
	Do func(context.Context, func() error) error
	// Queued returns how many short jobs of the node wait to run.
	Queued func() int
	// FlushSoon asks for an early call to [Feed.Flush]. It must not block.
	FlushSoon func()
	// Labelled returns a test of whether a sample has a label. Any goroutine may call it.
	Labelled func() func(sample int64) bool
}

// Feed takes one node's live readings. It does nothing while the manifest has no
// live section. Only the loop may call its methods, except for those that say
// otherwise. None of the loop's calls waits for the disk.
type Feed struct {
	host    Host
	journal *journal.Journal
	marks   markKeeper
	// recordBytes is the journal's cap, and windowMS the length of a window.
	recordBytes, windowMS atomic.Int64
	background            sync.WaitGroup

	node     Node
	manifest *manifest.Manifest
	// task is nil unless the mesh predicts its own sensors.
	task *forecast.Task
	// settings is nil unless the mesh takes live readings.
	settings *manifest.Live
	// rests has how long each column stayed the same in the kit's rows, at most.
	rests []int64
	// past has the latest samples. It outlasts a session, and starts with those in the journal.
	past window.Past
	session
}

// session is the state of a feed from when it starts to take readings until it stops.
type session struct {
	clock *clock.Clock
	// started is the uptime at the start of the session.
	started int64
	// machine, now and crossing are as readClock last found them. now is the mesh's time, and
	// is zero while the node listens for it. crossing is in milliseconds.
	machine       clock.Machine
	now, crossing int64
	// ticked is whether a tick has passed since the last Advance.
	ticked bool
	// dating is one moment in both undated and true time, once an undated mesh has been dated.
	dating       struct{ undated, dated int64 }
	warnedOfTime bool

	inputs *input.Inputs
	tally  tally
	// postponed has the readings that came while the node listened for the time, or after a wake had read enough.
	postponed []journal.Arrival
	windows   window.Windows
	// played has the latest samples that had a reading, oldest first.
	played  []window.Sample
	answers answers

	wake wake

	thinner thinner
	// reportsChanged says that a reading has come since the journal was last told of the columns' reports.
	reportsChanged bool
	// earlierReports are those that the journal had at the start of the session.
	earlierReports []hold.Column
	replaying      bool
	stopReplay     context.CancelFunc
	// stopBackfill is nil unless a backfill is under way, or has failed.
	stopBackfill context.CancelFunc
}

// New returns the feed of a node in the mesh that m describes. It reads the feed's files.
func New(host Host, m *manifest.Manifest) *Feed {
	f := &Feed{host: host, marks: markKeeper{path: filepath.Join(host.StoreDir, markFile)}}
	f.journal = journal.Open(filepath.Join(host.StoreDir, journalFile), m.Scene.Blank(m.Nodes[host.Kit.Slot].View))
	f.marks.load()
	// A sample that is much later than the mark is from before the time was set back.
	f.marks.last.Recorded = f.journal.LastUpTo(f.marks.last.Dated + 2*markEvery.Milliseconds())
	f.past.Lookback, f.past.EachWindow = m.Scene.Lookback, m.Scene.EachWindow
	f.journal.Latest(f.past.Lookback, f.past.Remember)
	return f
}

// Follow starts, changes or stops the inputs as a manifest says, and feeds the given node from now on.
func (f *Feed) Follow(m *manifest.Manifest, to Node) {
	if m.Live == nil {
		f.Stop()
		return
	}
	if f.settings == nil {
		machine := f.host.Machine()
		f.rests = restsOf(f.host.Kit, m)
		f.session = session{
			clock: clock.New(clockConfig(m, f.host.Kit.Slot), f.marks.last, machine), started: machine.Uptime,
			tally: tally{lastGood: time.Now()}, answers: answers{open: map[int64]*pending{}}, stopReplay: func() {},
			earlierReports: f.journal.Reports(),
		}
	}
	var abandoned []window.Sample
	if to != f.node {
		abandoned, f.played = f.unsettled(), nil
	}
	f.manifest, f.node, f.settings, f.task = m, to, m.Live, m.ForecastTask()
	f.clock.Config = clockConfig(m, f.host.Kit.Slot)
	f.windows.Settings = window.Settings{
		Length: m.Live.WindowMS, Hold: m.Live.HoldMS, Values: m.Scene.Values, Rests: f.rests,
		Removed: f.view().Removed(),
	}
	f.past.Length = m.Live.WindowMS
	f.windowMS.Store(m.Live.WindowMS)
	f.recordBytes.Store(int64(m.Live.RecordMB) << 20)
	f.play(abandoned)
	f.followInputs(m)
}

func (f *Feed) view() dataset.View { return f.manifest.Nodes[f.host.Kit.Slot].View }

// restsOf measures how long each column rests in a kit's rows. It returns nil if the kit has none.
func restsOf(k *kit.Kit, m *manifest.Manifest) []int64 {
	if m.Nodes[k.Slot].View.Patch != nil {
		return nil
	}
	_, rows, _, _ := k.Training() // Training reports a kit that cannot be read.
	return hold.Rests(rows, max(m.Scene.StepUS, m.Live.WindowMS*1000))
}

func (f *Feed) followInputs(m *manifest.Manifest) {
	config := input.ConfigOf(f.host.Kit, m)
	config.StateDir, config.Once, config.Deliver, config.Log = f.host.StoreDir, f.host.Once, f.deliver, f.host.Log
	config.Recorded = func() (readings.Readings, error) {
		_, rows, err := f.Recorded(f.host.Labelled())
		return summary.Extremes(rows), err
	}
	if f.inputs == nil {
		f.inputs = input.Start(config)
	} else {
		f.inputs.Change(config)
	}
}

// Stop closes the inputs. Every reading that has no stored answer yet goes to the
// backlog, so that the next start answers it.
func (f *Feed) Stop() {
	if f.settings == nil {
		return
	}
	f.inputs.Close()
	f.stopReplay()
	if f.stopBackfill != nil {
		f.stopBackfill()
	}
	f.background.Wait()
	for _, a := range f.postponed {
		f.journal.Keep(a)
	}
	unfinished := f.windows.Flush()
	for _, sample := range unfinished {
		f.keepSummary(sample)
	}
	for _, sample := range append(f.unsettled(), unfinished...) {
		if wire.Dated(sample.Start) { // An undated one is in the backlog already.
			f.journal.Keep(journal.Arrival{Time: sample.Start, Reading: sample.Reading})
		}
	}
	f.keepReports()
	f.clock.Tick(f.host.Machine(), f.crossing)
	f.marks.keep(f.clock.Mark())
	f.settings, f.session = nil, session{}
}

// Flush makes the readings so far durable, and the clock's mark. Any goroutine may call it.
func (f *Feed) Flush() error {
	err := f.marks.flush()
	if limit := f.recordBytes.Load(); limit > 0 {
		err = errors.Join(err, f.journal.Flush(limit, f.host.Labelled))
	}
	return err
}

// Recorded returns the recorded readings of the wanted samples with their past, in order.
// Any goroutine may call it.
func (f *Feed) Recorded(wanted func(sample int64) bool) ([]int64, readings.Readings, error) {
	_ = f.Flush() // A failure shows in the status, and what is on disk is still worth reading.
	return f.journal.Read(wanted, f.host.Kit.Manifest.Scene.TrainingLookback(), f.windowMS.Load())
}

// Close flushes and closes the feed's files. It follows Stop.
func (f *Feed) Close() error { return errors.Join(f.Flush(), f.journal.Close()) }

// Tick follows each tick of the node. A node at rest gets many at once, so the work waits for Advance.
func (f *Feed) Tick() { f.ticked = true }

// Resting reports whether the feed needs no tick until something happens.
func (f *Feed) Resting() bool {
	return f.settings == nil || (f.now != 0 && !f.host.Once && len(f.answers.open) == 0 && f.windows.Idle())
}

// Overhear takes from a neighbour's message the time, and news of a window that has opened.
func (f *Feed) Overhear(from int, m *wire.Message) {
	if f.settings == nil {
		return
	}
	if m.Beat != nil {
		if word, err := wire.Unmarshal[clock.Word](m.Beat.Clock); err == nil {
			f.readClock()
			f.clock.Hear(from, word)
			f.followClock()
		}
	}
	if span, carries := m.Carries(); carries && f.isWindow(span) && !f.over(span.First) {
		f.answers.track(span.First)
	}
}
