package live

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"patchwork/daemon/live/clock"
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/internal/prediction"
)

// closingTime is how many milliseconds after a window's end its latents are given
// to cross the mesh.
const closingTime = 1000

// moment is a live sample that this node or another has played.
type moment struct {
	played bool
	// record is the latest that is yet to be published, and whole whether nobody
	// on the island is missing from it.
	record *wire.Record
	whole  bool
}

func (f *Feed) moment(sample int64) *moment {
	if f.open[sample] == nil {
		f.open[sample] = new(moment)
	}
	return f.open[sample]
}

// current reports whether a span is a window of about now. Older ones are a
// neighbour's catching up, which nobody waits for.
func (f *Feed) current(span wire.Span) bool {
	now, _ := f.time.now()
	return span.Count == 1 && wire.Live(span.First) && span.First == f.windows.Start(span.First) &&
		span.First <= now+2*clock.Tolerance && now < span.First+f.settings.WindowMS+closingTime
}

// Stored tells the feed of a record that the node has just stored.
func (f *Feed) Stored(record wire.Record) {
	if f.settings != nil && wire.Live(record.Span.First) && record.Span.Count == 1 {
		f.answered = append(f.answered, record)
		f.host.Log.Debug("answered", "sample", record.Span.First, "heard", record.Answers.HeardAt(0).Len(), "unix_us", time.Now().UnixMicro())
	}
}

// Advance says "nothing from me" for a window that others have played once no
// reading can come, so that nobody waits, and publishes answers in order of time.
// Nobody opens a window without a reading, so an idle mesh stays silent.
func (f *Feed) Advance() {
	if f.settings == nil {
		return
	}
	if len(f.answered) > 0 {
		island := f.node.Status().Island
		for _, record := range f.answered {
			m := f.moment(record.Span.First)
			m.record, m.whole = &record, record.Slots().Covers(island)
		}
		f.answered = nil
	}
	if len(f.open) == 0 {
		return
	}
	now, _ := f.time.now()
	overtaken := false
	var due []*wire.Record
	for _, sample := range slices.Backward(slices.Sorted(maps.Keys(f.open))) {
		m, span := f.open[sample], wire.Span{First: sample, Count: 1}
		current, over := f.current(span), f.windows.Closed(sample)
		if current && !m.played && (over || !f.inputs.Reads()) {
			m.played = true
			f.node.Play(gossip.Play{Span: span})
		}
		if overtaken = overtaken || m.whole; m.record != nil && (overtaken || !current) {
			if sample <= now+2*clock.Tolerance {
				due = append(due, m.record)
			}
			m.record, m.whole = nil, false
		}
		if !current {
			delete(f.open, sample)
		}
	}
	if f.announced > now+2*clock.Tolerance {
		f.announced = 0 // the mesh has been dated, or set back
	}
	for _, record := range slices.Backward(due) {
		f.announce(record)
	}
}

// announce never goes back in time, since a subscriber takes the last message for
// the present. It repeats the last sample if a late latent has improved on it.
func (f *Feed) announce(record *wire.Record) {
	sample, answers := record.Span.First, record.Answers
	heard := answers.HeardAt(0)
	if f.inputs.Publish == "" || heard.Len() == 0 || sample < f.announced || sample == f.announced && f.announcedHeard.Covers(heard) {
		return
	}
	f.announced, f.announcedHeard = sample, heard
	m := f.manifest
	guess, confidence := m.Scene.Target.Task().Decide(answers.Outputs)
	row := prediction.NewRow(m.Scene.Target, sample, guess, confidence)
	row.Node, row.Heard, row.Model = m.Nodes[f.host.Slot].Name, m.Names(heard), answers.Model.String()
	if text, err := json.Marshal(row); err == nil { // JSON has no NaN, and an answer that is one is no answer
		f.inputs.Announce(text)
	}
}
