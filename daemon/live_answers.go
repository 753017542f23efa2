package daemon

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"patchwork/daemon/clock"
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

func (l *live) moment(sample int64) *moment {
	if l.open[sample] == nil {
		l.open[sample] = new(moment)
	}
	return l.open[sample]
}

// current reports whether a span is a window of about now. Older ones are a
// neighbour's catching up, which nobody waits for.
func (l *live) current(span wire.Span) bool {
	now, _ := l.time.now()
	return span.Count == 1 && wire.Live(span.First) && span.First == l.windows.Start(span.First) &&
		span.First <= now+2*clock.Tolerance && now < span.First+l.settings.WindowMS+closingTime
}

// watchedStore lets the daemon see each answer as the node stores it.
type watchedStore struct {
	gossip.Store
	daemon *daemon
}

func (s watchedStore) Put(record wire.Record) {
	s.Store.Put(record)
	if l := s.daemon.live; l != nil && wire.Live(record.Span.First) && record.Span.Count == 1 {
		l.answered = append(l.answered, record)
		l.log.Debug("answered", "sample", record.Span.First, "heard", record.Answers.HeardAt(0).Len(), "unix_us", time.Now().UnixMicro())
	}
}

// advance says "nothing from me" for a window that others have played once no
// reading can come, so that nobody waits, and publishes answers in order of time.
// Nobody opens a window without a reading, so an idle mesh stays silent.
func (l *live) advance() {
	if len(l.answered) > 0 {
		island := l.node.Status().Island
		for _, record := range l.answered {
			m := l.moment(record.Span.First)
			m.record, m.whole = &record, record.Slots().Covers(island)
		}
		l.answered = nil
	}
	if len(l.open) == 0 {
		return
	}
	now, _ := l.time.now()
	overtaken := false
	var due []*wire.Record
	for _, sample := range slices.Backward(slices.Sorted(maps.Keys(l.open))) {
		m, span := l.open[sample], wire.Span{First: sample, Count: 1}
		current, over := l.current(span), l.windows.Closed(sample)
		if current && !m.played && (over || !l.inputs.Reads()) {
			m.played = true
			l.node.Play(gossip.Play{Span: span})
		}
		if overtaken = overtaken || m.whole; m.record != nil && (overtaken || !current) {
			if sample <= now+2*clock.Tolerance {
				due = append(due, m.record)
			}
			m.record, m.whole = nil, false
		}
		if !current {
			delete(l.open, sample)
		}
	}
	if l.announced > now+2*clock.Tolerance {
		l.announced = 0 // the mesh has been dated, or set back
	}
	for _, record := range slices.Backward(due) {
		l.announce(record)
	}
}

// announce never goes back in time, since a subscriber takes the last message for
// the present. It repeats the last sample if a late latent has improved on it.
func (l *live) announce(record *wire.Record) {
	sample, answers := record.Span.First, record.Answers
	heard := answers.HeardAt(0)
	if l.inputs.Publish == "" || heard.Len() == 0 || sample < l.announced || sample == l.announced && l.announcedHeard.Covers(heard) {
		return
	}
	l.announced, l.announcedHeard = sample, heard
	m := l.manifest.Load()
	guess, confidence := m.Scene.Target.Task().Decide(answers.Outputs)
	row := prediction.NewRow(m.Scene.Target, sample, guess, confidence)
	row.Node, row.Heard, row.Model = m.Nodes[l.kit.Slot].Name, m.Names(heard), answers.Model.String()
	if text, err := json.Marshal(row); err == nil { // JSON has no NaN, and an answer that is one is no answer
		l.inputs.Announce(text)
	}
}
