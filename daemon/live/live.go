// Package live feeds a node the readings that its sensors send as they happen. It
// keeps the mesh's time, cuts readings into windows, records them for later labels,
// plays them on the node and publishes the node's answers.
//
// It opens no link to another node, and knows nothing of learning.
package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	"log/slog"
	"path/filepath"
	"sync/atomic"

	"patchwork/daemon/live/clock"
	"patchwork/daemon/live/input"
	"patchwork/daemon/live/journal"
	"patchwork/daemon/live/window"
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/manifest/kit"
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

// Node is the part of a [gossip.Node] that a feed uses.
type Node interface {
	Play(gossip.Play)
	Settled(wire.Span) bool
	Held(kind wire.Kind, slot int) *wire.Entry
	Status() wire.Status
}

// Host is what a feed needs of the daemon that runs it.
type Host struct {
	// Slot is the node's place in the manifest.
	Slot int
	// Kit is what the inputs take their token and their training ranges from.
	Kit *kit.Kit
	// StoreDir is where the feed keeps its files.
	StoreDir string
	Log      *slog.Logger
	// SystemTime reads the system clock. Nil means the machine's own.
	SystemTime func() time.Time
	// Do runs a function on the goroutine that drives the node, and waits for it.
	Do func(context.Context, func() error) error
	// Queued returns how many short jobs of the node wait to run.
	Queued func() int
	// FlushSoon asks for an early call to [Feed.Flush]. It must not block.
	FlushSoon func()
	// Labelled returns a test of whether a sample has a label. Any goroutine may call it.
	Labelled func() func(sample int64) bool
}

// Feed takes one node's live readings. It does nothing while the manifest has no
// live section. Only the goroutine that drives the node may call its methods,
// except for those that say otherwise.
type Feed struct {
	host    Host
	journal *journal.Journal
	// recordBytes is the journal's cap.
	recordBytes atomic.Int64

	node     Node
	manifest *manifest.Manifest
	// settings is nil unless the mesh takes live readings.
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

// New returns the feed of a node in the mesh that m describes.
func New(host Host, m *manifest.Manifest) *Feed {
	if host.SystemTime == nil {
		host.SystemTime = time.Now
	}
	blank := m.Scene.Blank(m.Nodes[host.Slot].View)
	return &Feed{host: host, journal: journal.New(filepath.Join(host.StoreDir, "readings.db"), blank)}
}

// Follow starts, changes or stops the inputs as a manifest says, and feeds the given node from now on.
func (f *Feed) Follow(m *manifest.Manifest, to Node) {
	f.manifest, f.node = m, to
	if m.Live == nil {
		f.Stop()
		return
	}
	if f.settings == nil {
		f.time, f.open, f.lastGood = newTimekeeper(f.host, m), map[int64]*moment{}, time.Now()
	}
	f.settings, f.windows.Length, f.windows.Hold = m.Live, m.Live.WindowMS, m.Live.HoldMS
	f.recordBytes.Store(int64(m.Live.RecordMB) << 20)
	f.time.Config = clockConfig(m, f.host.Slot, f.time.Mark)
	config := input.ConfigOf(f.host.Kit, m)
	config.StateDir, config.Deliver, config.Log = f.host.StoreDir, f.deliver, f.host.Log
	config.Recorded = func() (learner.Readings, error) {
		_, rows, err := f.Recorded(f.host.Labelled())
		return rows, err
	}
	if f.inputs == nil {
		f.inputs = input.Start(config)
	} else {
		f.inputs.Change(config)
	}
}

// Stop closes the inputs.
func (f *Feed) Stop() {
	if f.settings != nil {
		f.inputs.Close()
		f.saveMark()
		f.settings, f.inputs = nil, nil
	}
}

// Flush makes the readings so far durable. Any goroutine may call it.
func (f *Feed) Flush() error { return f.journal.Flush(f.recordBytes.Load(), f.host.Labelled) }

// Recorded returns the recorded readings of the wanted samples, in order. Any goroutine may call it.
func (f *Feed) Recorded(wanted func(sample int64) bool) ([]int64, learner.Readings, error) {
	_ = f.Flush() // A failure shows in the status, and what is on disk is still worth reading.
	return f.journal.Read(wanted)
}

// Close flushes and closes the feed's files. It follows Stop.
func (f *Feed) Close() error { return errors.Join(f.Flush(), f.journal.Close()) }

// deliver runs on an input's goroutine.
func (f *Feed) deliver(ctx context.Context, reading input.Reading) error {
	busy := false
	err := f.host.Do(ctx, func() error {
		busy = f.host.Queued() > busyJobs || f.crowded()
		return f.take(reading)
	})
	if busy {
		time.Sleep(gossip.TickPeriod / 10)
	}
	return err
}

// crowded reports whether the node is more than busySamples ahead of a sample that has not settled.
func (f *Feed) crowded() bool {
	for len(f.played) > 0 && f.node.Settled(f.played[0]) {
		f.played = f.played[1:]
	}
	return len(f.played) > busySamples
}

// take puts a reading in its window, or counts it as bad.
func (f *Feed) take(reading input.Reading) error {
	now, known := f.time.now()
	at, err := int64(0), reading.Err
	switch {
	case err != nil:
	case known:
		at, err = f.time.place(reading.Arrived, reading.Time, f.settings)
	case len(f.early) < maxEarly:
		f.early = append(f.early, reading)
		return nil
	default:
		err = errors.New("too many readings came before the mesh agreed on the time: wait five seconds after the start")
	}
	if err != nil {
		if time.Since(f.lastBad) > time.Minute || f.bad&(f.bad+1) == 0 { // ever more rarely, if they keep coming
			f.host.Log.Warn("a bad reading", "count", f.bad+1, "cause", err)
		}
		f.bad, f.lastBad, f.lastFault = f.bad+1, time.Now(), err
		return err
	}
	f.readings, f.lastGood = f.readings+1, reading.Arrived
	f.play(f.windows.Add(now, at, reading.Values))
	return nil
}

// play records readings for later labels, and once there is a model, answers from them.
func (f *Feed) play(samples []window.Sample) {
	for _, sample := range samples {
		f.keepMark()
		if wire.Dated(sample.Start) && f.journal.Add(sample.Start, sample.Reading) {
			f.host.FlushSoon()
		}
		if f.trained() {
			f.moment(sample.Start).played = true
			f.start(gossip.Play{Span: wire.Span{First: sample.Start, Count: 1}, Readings: sample.Reading})
		}
	}
}

func (f *Feed) start(play gossip.Play) {
	f.played = append(f.played[max(0, len(f.played)-busySamples):], play.Span)
	f.node.Play(play)
}

func (f *Feed) trained() bool { return f.node.Held(wire.KindHead, 0) != nil }

// Tick follows each tick of the node.
func (f *Feed) Tick() {
	if f.settings == nil {
		return
	}
	if head := f.node.Held(wire.KindHead, 0); head != nil {
		f.inputs.Trained(head.Body)
	}
	f.time.tick()
	now, known := f.time.now()
	if !known {
		return
	}
	f.keepMark()
	for _, reading := range f.early {
		_ = f.take(reading) // take counts it
	}
	f.early = nil
	f.play(f.windows.Close(now))
}

// Resting reports whether no window waits for its end.
func (f *Feed) Resting() bool {
	if f.settings == nil {
		return true
	}
	now, known := f.time.now()
	return known && len(f.open) == 0 && f.windows.Idle(now)
}

func (f *Feed) keepMark() {
	if f.time.markDue() {
		f.saveMark()
	}
}

func (f *Feed) saveMark() {
	if err := f.time.saveMark(); err != nil {
		f.host.Log.Error("cannot remember the time for the next start", "cause", err)
	}
}

// Overhear takes from a neighbour's message what is for the host.
func (f *Feed) Overhear(from int, m *wire.Message) {
	if f.settings == nil {
		return
	}
	if m.Beat != nil {
		if word, err := wire.Unmarshal[clock.Word](m.Beat.Clock); err == nil {
			f.time.Hear(f.time.uptime(), word)
		}
	}
	if span, carries := m.Carries(); carries && f.current(span) {
		f.moment(span.First)
	}
}

// Stamp puts the time in a heartbeat that is about to leave.
func (f *Feed) Stamp(m *wire.Message) {
	if f.settings != nil && m.Beat != nil {
		m.Beat.Clock = wire.Marshal(f.time.Say(f.time.uptime()))
	}
}

// GiveTime takes a sink's time.
func (f *Feed) GiveTime(given wire.Time) error {
	if f.settings == nil {
		return manifest.ErrNotLive
	}
	if t := f.time; !t.Give(t.uptime(), given.UnixMS, given.Insist) && given.Insist {
		return errors.New("the sink's clock is not set: set it, and try again")
	}
	return nil
}

// Describe adds the feed's figures and warnings to the node's health.
func (f *Feed) Describe(health *wire.Health) {
	health.StoreBytes += f.journal.Size()
	if trouble := f.journal.Trouble(); trouble != nil {
		health.Warnings = append(health.Warnings, wire.Warn(wire.WarnStore, trouble))
	}
	if f.settings == nil {
		return
	}
	health.Time, _ = f.time.now()
	health.ClockOffset = f.time.Offset(f.time.uptime())
	if health.Readings, health.BadReadings = f.readings, f.bad; f.readings > 0 {
		health.LastReading = health.Time - time.Since(f.lastGood).Milliseconds()
	}
	ofTheTime := f.time.warnings()
	if len(ofTheTime) > 0 && !f.warnedOfTheTime {
		f.host.Log.Warn(ofTheTime[0].Cause)
	}
	f.warnedOfTheTime, health.Warnings = len(ofTheTime) > 0, append(health.Warnings, ofTheTime...)

	if f.bad > 0 && time.Since(f.lastBad) < badMemory {
		health.Warnings = append(health.Warnings, wire.Warn(wire.WarnBadReading, f.lastFault))
	}
	quiet := time.Since(f.lastGood)
	if f.inputs.Reads() && quiet.Milliseconds() > patientWindows*f.settings.WindowMS+f.settings.HoldMS {
		health.Warnings = append(health.Warnings, wire.Warn(wire.WarnNoReadings, fmt.Errorf("no reading for %s; check the sensor", quiet.Round(time.Second))))
	}
	f.inputs.Describe(health)
}
