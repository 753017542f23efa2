package relay

import (
	"cmp"
	"math"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
)

// revisedSpans is how many of the newest stored spans a new head answers again, and revisedAtOnce how many of them are
// in memory together. The sink answers older ones from their latents.
const (
	revisedSpans  = 2048
	revisedAtOnce = 128
)

// answer runs the head on a batch, and stores the record.
func (s *server) answer(b *batch) {
	record := wire.Record{Span: b.span, Parcels: slices.Clone(b.Parcels())}
	slices.SortFunc(record.Parcels, func(a, b wire.Parcel) int { return cmp.Compare(a.Slot, b.Slot) })
	// A revoked node's latents are stored with the rest, but go into no answer.
	revoked := func(p wire.Parcel) bool { return !s.mesh.Members().Has(p.Slot) }
	parcels := slices.DeleteFunc(slices.Clone(record.Parcels), revoked)
	installed, stored, decode := s.model, b.stored, s.method.Decode
	task, drift := s.method.Forecast, false
	b.unanswered = false
	b.jobs++
	s.mesh.Work(func() {
		model := installed
		if installed == nil {
			return
		}
		// The parcels may predate a change of encoders, and then the head that last answered them reads more.
		if stored != (wire.Hash{}) && stored != installed.Hash && installed.Readable(parcels) < len(parcels) {
			old := readModel(s.mesh.Store(), stored, decode)
			if old != nil && old.Readable(parcels) > installed.Readable(parcels) {
				model = old
			}
		}
		if task != nil {
			record.Answers = model.Estimate(task, s.mesh.Self(), b.span, parcels)
		} else {
			record.Answers, drift = model.Answer(b.span.Count, parcels)
		}
	}, func() {
		b.jobs--
		b.stored = record.Answers.Model
		if !b.overdue {
			s.drift = drift
		}
		if task != nil {
			s.suspects.note(task, s.mesh.Self(), record)
			s.answered(record)
		}
		s.mesh.Store().Put(record)
		s.touch(b)
	})
}

// readModel returns a stored head, or nil if it cannot be read.
func readModel(store gossip.Store, hash wire.Hash, decode func([]byte) (*Model, error)) *Model {
	body, err := store.Read(hash, 0, wire.MaxItem)
	if err != nil {
		return nil
	}
	model, _ := decode(body)
	return model
}

// answerAgain answers the recent spans again, after the installation of a head that covers nodes which the last one did
// not. Latents often come before the head that reads them: to a replacement device, and to islands that trained apart.
func (s *server) answerAgain() {
	for _, b := range s.batches {
		b.unanswered = true
		s.touch(b)
	}
	s.revise(s.model, math.MaxInt64, revisedSpans)
}

// revise goes back through the stored spans that start before a sample, a few at a time, and reopens those that have a
// parcel which the model reads and their answer did not hear. It stops after left spans, or when the installed head
// covers less than this model.
func (s *server) revise(model *Model, before int64, left int) {
	var holdings []wire.Holding
	var spans []wire.Span
	s.mesh.WorkOnDisk(func() {
		holdings = s.mesh.Store().Holdings(0, before, revisedAtOnce)
		for _, holding := range holdings {
			record, _ := s.mesh.Store().Record(holding.Span)
			heard := record.Answers.AllHeard()
			unheard := func(p wire.Parcel) bool { return model.Reads(p) && !heard.Has(p.Slot) }
			if slices.ContainsFunc(record.Parcels, unheard) {
				spans = append(spans, holding.Span)
			}
		}
	}, func() {
		for _, span := range spans {
			b := s.batch(span)
			b.unanswered, b.overdue = true, true
		}
		if len(holdings) == revisedAtOnce && left > revisedAtOnce && s.model.Covers().Covers(model.Covers()) {
			s.revise(s.model, holdings[len(holdings)-1].Span.First, left-revisedAtOnce)
		}
	})
}
