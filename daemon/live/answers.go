package live

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/internal/prediction"
	"patchwork/topology"
)

// minClosing is how many milliseconds a window stays open after its end, on fast links.
// A longer time lets more latents into the published answer, and delays an answer that lacks some.
const minClosing = 1000

// closingCrossings is how many crossings of the island slow links add to that. The node waits
// for latents that travel together, then repairs what is missing, and only then answers.
const closingCrossings = 3

// answers follows the windows of about now on their way to an answer, and decides when to
// publish each. A subscriber takes the last message for the present, so published samples
// never go back in time.
type answers struct {
	open map[int64]*pending
	// published is the last sample that was published, and heard whom its answer had heard.
	published int64
	heard     topology.Set
	// latest has the rows of that answer.
	latest []prediction.Row
}

// pending is a sample that this node or another has played.
type pending struct {
	// played is whether this node has played it, with or without a reading.
	played bool
	// record is its latest answer, until that is due.
	record *wire.Record
}

// track returns a sample's state, and starts one if need be.
func (a *answers) track(sample int64) *pending {
	if a.open[sample] == nil {
		a.open[sample] = new(pending)
	}
	return a.open[sample]
}

// samples returns the open samples, oldest first.
func (a *answers) samples() []int64 { return slices.Sorted(maps.Keys(a.open)) }

// due returns the answers to publish now, oldest first, and forgets the samples that are over.
// An answer is due once it has heard the whole island, or a later one has, or its sample is over.
func (a *answers) due(island topology.Set, over func(sample int64) bool) []*wire.Record {
	var newestWhole int64
	for sample, p := range a.open {
		if p.record != nil && p.record.Slots().Covers(island) {
			newestWhole = max(newestWhole, sample)
		}
	}
	var due []*wire.Record
	for _, sample := range a.samples() {
		p := a.open[sample]
		if p.record != nil && (sample <= newestWhole || over(sample)) {
			if a.admit(sample, p.record.Answers.HeardAt(0)) {
				due = append(due, p.record)
			}
			p.record = nil
		}
		if over(sample) {
			delete(a.open, sample)
		}
	}
	return due
}

// admit reports whether an answer is news: it is for a later sample than the last that
// was published, or for the same one with another node heard.
func (a *answers) admit(sample int64, heard topology.Set) bool {
	repeats := sample == a.published && a.heard.Covers(heard)
	if heard.Len() == 0 || sample < a.published || repeats {
		return false
	}
	a.published, a.heard = sample, heard
	return true
}

// Stored tells the feed of a record that the node has just stored.
func (f *Feed) Stored(record wire.Record) {
	if f.settings == nil || !f.isWindow(record.Span) {
		return
	}
	f.answers.track(record.Span.First).record = &record
	f.host.Log.Debug("answered", "sample", record.Span.First, "heard", record.Answers.HeardAt(0).Len(),
		"unix_us", time.Now().UnixMicro())
}

// Advance follows each burst of events, before the node is drained. It keeps the time,
// closes windows and publishes answers.
func (f *Feed) Advance() {
	if f.settings == nil {
		return
	}
	if f.ticked {
		f.ticked = false
		f.readClock()
		f.closeWindows()
		f.startBackfill()
		if head := f.node.Held(wire.KindHead, 0); head != nil {
			f.inputs.Trained(head.Body)
		}
	}
	f.inputs.SetIsland(f.node.Island())
	if len(f.answers.open) == 0 {
		return
	}
	f.playSilence()
	for _, record := range f.answers.due(f.node.Island(), f.over) {
		f.publish(record)
	}
}

// playSilence tells the others not to wait for this node, in each window that one of them has
// played and for which no reading can come any more. No window opens without a reading
// somewhere, so an idle mesh stays silent.
func (f *Feed) playSilence() {
	for _, sample := range f.answers.samples() {
		p := f.answers.open[sample]
		if !p.played && !f.over(sample) && (f.windows.Closed(sample) || !f.inputs.Reads()) {
			p.played = true
			f.node.Play(gossip.Play{Span: spanOf(sample)})
		}
	}
}

func (f *Feed) publish(record *wire.Record) {
	f.answers.latest = f.rows(record)
	for i, row := range f.answers.latest {
		var about []int
		if f.task != nil { // Each estimate has a row for each horizon.
			about = []int{f.task.Slot(record.Answers.Estimates[i/len(f.task.Ahead)].Sensor)}
		}
		if text, err := json.Marshal(row); err == nil { // JSON has no NaN, and an answer that is NaN is no answer.
			f.inputs.Announce(text, about...)
		}
	}
}

// rows spells out the answer to one window.
func (f *Feed) rows(record *wire.Record) []prediction.Row {
	m, answers := f.manifest, record.Answers
	var guess, confidence float32
	if f.task == nil {
		guess, confidence = m.Scene.Target.Task().Decide(answers.Outputs)
	}
	row := prediction.NewRow(m.Scene.Target, record.Span.First, guess, confidence)
	row.Node, row.Heard, row.Model = m.Nodes[f.host.Kit.Slot].Name, m.Names(answers.HeardAt(0)), answers.Model.String()
	if f.task != nil {
		return row.Estimates(m, f.task, answers.Estimates)
	}
	row.SetBounds(answers.Bounds)
	return []prediction.Row{row}
}

// Latest returns the rows of the last answer that was due. The caller may keep them.
func (f *Feed) Latest() []prediction.Row { return f.answers.latest }

// isWindow reports whether a span is one window that has begun, as far as clocks can tell.
func (f *Feed) isWindow(span wire.Span) bool {
	begun := span.First <= f.now+2*wire.ClockTolerance+f.crossing
	return span.Count == 1 && wire.Live(span.First) && span.First == f.windows.Start(span.First) && begun
}

// over reports whether a window ended so long ago that its latents have had time to cross the
// island. Nobody waits for such a window, so any later latent is only a neighbour catching up.
func (f *Feed) over(sample int64) bool {
	return f.now >= sample+f.settings.WindowMS+minClosing+closingCrossings*f.crossing
}

func spanOf(sample int64) wire.Span { return wire.Span{First: sample, Count: 1} }
