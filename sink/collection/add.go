package collection

import (
	"bytes"
	"cmp"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/learner"
	"patchwork/topology"
)

// pageFill is how full bbolt leaves the pages that it splits. The spans of a transfer go
// in side by side and seldom change, so they need little room to grow.
const pageFill = 0.95

// opinion is one set of answers for a span, and the nodes that gave it. On one
// island all relay nodes give the same, so it is fetched and kept once.
type opinion struct {
	Digest  wire.Hash    `cbor:"1,keyasint"`
	Answers wire.Answers `cbor:"2,keyasint"`
	By      votes        `cbor:"3,keyasint"`
	// Partial means that the first rows have not arrived yet. Nobody is heard at those.
	Partial bool `cbor:"4,keyasint,omitempty"`
}

// vote is the write in which a node gave an opinion. Where its spans overlap, its
// later write counts.
type vote struct {
	_     struct{} `cbor:",toarray"`
	Slot  int
	Write uint64
}

// votes are stored as a set of slots if none has a write, as for every live span. A row then hardly grows with each
// node that seconds it, and so does not split its page.
type votes []vote

// MarshalCBOR implements cbor.Marshaler.
func (vs votes) MarshalCBOR() ([]byte, error) {
	slots := topology.Set{}
	for _, v := range vs {
		if v.Write != 0 {
			return wire.Marshal([]vote(vs)), nil
		}
		slots.Add(v.Slot)
	}
	return wire.Marshal([]byte(slots)), nil
}

// UnmarshalCBOR implements cbor.Unmarshaler.
func (vs *votes) UnmarshalCBOR(data []byte) (err error) {
	const byteString = 2 // the major type, which is in the top three bits
	if data[0]>>5 != byteString {
		*vs, err = wire.Unmarshal[[]vote](data)
		return err
	}
	slots, err := wire.Unmarshal[[]byte](data)
	for slot := range topology.Set(slots).All() {
		*vs = append(*vs, vote{Slot: slot})
	}
	return err
}

// Added is what storing a page did.
type Added struct {
	// Gained are the spans of which the collection now knows more.
	Gained []wire.Span
	// Malformed counts the records that failed their check, and were left out.
	Malformed int
}

// Cursor returns how much of a node's store has been collected.
func (c *Collection) Cursor(slot int) (cursor wire.Cursor, err error) {
	err = c.view(func(tx *bolt.Tx) (err error) {
		cursor, err = boltfile.Get[wire.Cursor](tx.Bucket(cursorsBucket), boltfile.Key(uint64(slot)))
		return err
	})
	return cursor, err
}

// Add stores a filled page, and the node's cursor after it. A malformed record is
// counted and passed over, so that it never holds up the others.
func (c *Collection) Add(page *Page, cursor wire.Cursor) (added Added, err error) {
	var entries []entry
	var lines []wire.Summary
	for _, e := range page.entries {
		came := e.record.Span != wire.Span{}
		sound := e.record.Span == e.rows() && e.record.Check(c.manifest.Shape()) == nil
		if e.line.Span.Valid() && (sound || !came) {
			entries = append(entries, e)
			lines = append(lines, e.line)
		} else {
			added.Malformed++
		}
	}
	// bbolt inserts fastest in the order of its keys.
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.line.Span.First, b.line.Span.First) })
	err = c.update(func(tx *bolt.Tx) error {
		w := writer{
			slot: page.slot, shape: c.manifest.Shape(), fresh: allNew(tx, lines),
			tx: tx, answers: tx.Bucket(answersBucket), resume: tx.Bucket(resumeBucket),
		}
		w.answers.FillPercent = pageFill
		var gained, seconded []wire.Span
		for _, e := range entries {
			if err := w.add(e); err != nil {
				return err
			}
			if e.record.Span.Valid() {
				added.Gained = append(added.Gained, e.record.Span)
				gained = append(gained, e.line.Span)
			} else {
				seconded = append(seconded, e.line.Span)
			}
		}
		done := change{Gained: cover(tx, gained), Seconded: cover(tx, seconded)}
		return cmp.Or(dropRedated(tx, lines), c.wantModels(tx, page.slot, lines), addChange(tx, done),
			tx.Bucket(cursorsBucket).Put(boltfile.Key(uint64(page.slot)), boltfile.Seal(cursor)))
	})
	return added, err
}

// writer stores the entries of one page.
type writer struct {
	slot            int
	shape           wire.Shape
	tx              *bolt.Tx
	answers, resume *bolt.Bucket
	// fresh means that the collection is known to have none of the page's spans.
	fresh bool
}

func (w writer) add(e entry) error {
	key := boltfile.SpanKey(e.line.Span)
	// Every span gets a row of answers, even if nobody has answered it, so that bucket lists them all.
	err := revise(w.answers, key, w.fresh, func(held []opinion) []opinion {
		return w.withVote(w.withAnswers(held, e), e)
	})
	if err == nil && len(e.record.Parcels) > 0 {
		err = w.addParcels(key, e)
	}
	switch {
	case err != nil || e.line.Span.Count == 1:
		return err
	case e.unfinished():
		return w.resume.Put(resumeKey(w.slot, e.line), boltfile.Seal(e.pick.From))
	}
	return w.resume.Delete(resumeKey(w.slot, e.line))
}

func (w writer) addParcels(key []byte, e entry) (err error) {
	var held wire.Parcels
	if !w.fresh {
		held, err = readParcels(w.tx, key)
	}
	if err != nil {
		return err
	}
	return writeParcels(w.tx, key, w.withParcels(held, e))
}

// revise replaces a row with what edit makes of it. A fresh row is known to be absent.
func revise[T any](bucket *bolt.Bucket, key []byte, fresh bool, edit func(T) T) (err error) {
	var row T
	if !fresh {
		row, err = boltfile.Get[T](bucket, key)
		if err != nil {
			return err
		}
	}
	return bucket.Put(key, boltfile.Seal(edit(row)))
}

// withParcels adds an entry's parcels to those held, in the order of slots and encoders.
// A row that has not arrived is a missing latent.
func (w writer) withParcels(held wire.Parcels, e entry) wire.Parcels {
	order := func(a, b wire.Parcel) int {
		return cmp.Or(cmp.Compare(a.Slot, b.Slot), cmp.Compare(a.Encoder, b.Encoder))
	}
	width := w.shape.Latent
	for _, came := range e.record.Parcels {
		if len(came.Data) == 0 {
			continue
		}
		came.Hops = 0 // The way that it came is no part of what it says.
		at, found := slices.BinarySearchFunc(held, came, order)
		if !found && e.pick.To == 0 {
			held = slices.Insert(held, at, came)
			continue
		}
		if !found {
			blank := bytes.Repeat([]byte{learner.Missing}, e.line.Span.Count*width)
			held = slices.Insert(held, at, wire.Parcel{Slot: came.Slot, Encoder: came.Encoder, Data: blank})
		}
		for row := range e.record.Span.Count {
			latent := held[at].Data[(e.pick.From+row)*width:][:width]
			if latent[0] != learner.Missing {
				continue
			}
			copy(latent, came.Data[row*width:])
			if came.Suspect.Has(row) {
				held[at].Suspect.Add(e.pick.From + row)
			}
		}
	}
	return held
}

func indexOf(opinions []opinion, digest wire.Hash) int {
	return slices.IndexFunc(opinions, func(o opinion) bool { return o.Digest == digest })
}

// withAnswers adds the answers that came with an entry, if any did, to the opinions held.
func (w writer) withAnswers(held []opinion, e entry) []opinion {
	came, at := e.record.Answers, indexOf(held, e.line.Answers)
	if came.Model == (wire.Hash{}) || (at >= 0 && !held[at].Partial) {
		return held
	}
	count := e.line.Span.Count
	if at < 0 {
		at = len(held)
		held = append(held, opinion{Digest: e.line.Answers})
	}
	o := &held[at]
	if e.pick.To == 0 || len(came.Heard) == 0 {
		o.Answers, o.Partial = came, false
		return held
	}
	width := len(came.Outputs) / e.record.Span.Count
	if !o.Partial || len(o.Answers.Outputs) != count*width {
		o.Answers = wire.Answers{
			Model: came.Model, Heard: make([]topology.Set, count), Outputs: make([]float32, count*width),
		}
	}
	copy(o.Answers.Outputs[e.pick.From*width:], came.Outputs)
	if len(came.Bounds) > 0 {
		o.Answers.Bounds = append(o.Answers.Bounds, make([]float32, 2*count-len(o.Answers.Bounds))...)
		copy(o.Answers.Bounds[2*e.pick.From:], came.Bounds)
	}
	o.Answers.Estimates = slices.Concat(o.Answers.EstimatesIn(0, e.pick.From), wire.Shift(came.Estimates, e.pick.From),
		o.Answers.EstimatesIn(e.pick.To, count))
	for row := range e.record.Span.Count {
		o.Answers.Heard[e.pick.From+row] = came.HeardAt(row)
	}
	o.Partial = e.unfinished()
	return held
}

// withVote makes the entry's opinion the node's own, in place of its earlier one. The
// earlier one stands until the later has fully arrived.
//
// An opinion that has lost its last vote stays, because another node's copy of it may
// just have been skipped on the strength of it.
func (w writer) withVote(held []opinion, e entry) []opinion {
	isOwn := func(v vote) bool { return v.Slot == w.slot }
	hasVoted := slices.ContainsFunc(held, func(o opinion) bool { return slices.ContainsFunc(o.By, isOwn) })
	at := indexOf(held, e.line.Answers)
	if at < 0 || (held[at].Partial && hasVoted) {
		return held
	}
	for i := range held {
		held[i].By = slices.DeleteFunc(held[i].By, isOwn)
	}
	own := vote{Slot: w.slot, Write: e.line.Write}
	if wire.Live(e.line.Span.First) && e.line.Span.Take == 0 {
		own.Write = 0 // Live spans never overlap, and there are millions of them.
	}
	held[at].By = append(held[at].By, own)
	return held
}
