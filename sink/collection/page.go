package collection

import (
	"cmp"
	"errors"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/topology"
)

// pageFill is how full bbolt leaves the pages that it splits.
const pageFill = 0.9

// opinion is one set of answers for a span, and the nodes that gave it. On one
// island all relay nodes give the same, so it is fetched and kept once.
type opinion struct {
	Digest  wire.Hash    `cbor:"1,keyasint"`
	Answers wire.Answers `cbor:"2,keyasint"`
	By      []vote       `cbor:"3,keyasint"`
}

// vote is the write in which a node gave an opinion. Where its spans overlap, its
// later write counts.
type vote struct {
	_     struct{} `cbor:",toarray"`
	Slot  int
	Write uint64
}

// Cursor returns how much of a node's store has been collected.
func (c *Collection) Cursor(slot int) (cursor wire.Cursor, err error) {
	err = c.view(func(tx *bolt.Tx) (err error) {
		cursor, err = boltfile.Get[wire.Cursor](tx.Bucket(cursorsBucket), boltfile.Key(uint64(slot)))
		return err
	})
	return cursor, err
}

// Lacks returns the parts of listed records that the collection has not got.
func (c *Collection) Lacks(lines []wire.Summary) ([]wire.Pick, error) {
	picks := make([]wire.Pick, len(lines))
	for i, line := range lines {
		picks[i] = wire.Pick{Write: line.Write, Parcels: line.Read.Union(line.Unread), Answers: line.Answers != wire.Hash{}}
	}
	err := c.view(func(tx *bolt.Tx) error {
		if _, err := c.relayModels(tx); err != nil || allNew(tx, lines) {
			return err
		}
		for i, line := range lines {
			key := boltfile.SpanKey(line.Span)
			opinions, err := boltfile.Get[[]opinion](tx.Bucket(answersBucket), key)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(opinions, func(o opinion) bool { return o.Digest == line.Answers }) {
				picks[i].Answers, picks[i].Parcels = false, line.Unread // the rest came with those answers
				continue
			}
			parcels, err := boltfile.Get[wire.Parcels](tx.Bucket(latentsBucket), key)
			if err != nil {
				return err
			}
			for _, parcel := range parcels {
				if model := c.models[line.Model]; model != nil && line.Read.Has(parcel.Slot) && model.Reads(parcel) {
					picks[i].Parcels.Remove(parcel.Slot)
				}
			}
		}
		return nil
	})
	return slices.DeleteFunc(picks, func(p wire.Pick) bool { return p.Parcels.Len() == 0 && !p.Answers }), err
}

// allNew reports whether the collection has nothing among or between the listed
// spans, as on a first visit. That saves looking up each of them.
func allNew(tx *bolt.Tx, lines []wire.Summary) bool {
	first, last := int64(math.MaxInt64), int64(0)
	for _, line := range lines {
		first, last = min(first, line.Span.First), max(last, line.Span.First)
	}
	key, _ := tx.Bucket(answersBucket).Cursor().Seek(boltfile.Key(uint64(first)))
	return key == nil || spanOf(key).First > last
}

// revise replaces a row with what edit makes of it. A fresh row is known to be absent.
func revise[T any](bucket *bolt.Bucket, key []byte, fresh bool, edit func(T) T) (err error) {
	var row T
	if !fresh {
		if row, err = boltfile.Get[T](bucket, key); err != nil {
			return err
		}
	}
	return bucket.Put(key, boltfile.Seal(edit(row)))
}

// Page is one step of a transfer from a node.
type Page struct {
	Slot  int
	Index *wire.Index
	// Records has what was picked, by write.
	Records map[uint64]wire.Record
}

// Add stores a page and moves the node's cursor past it. It returns the spans of
// which the collection now knows more. It may change the page's records.
func (c *Collection) Add(page Page) (gained []wire.Span, err error) {
	lines := slices.Clone(page.Index.Lines)
	slices.SortFunc(lines, func(a, b wire.Summary) int { return cmp.Compare(a.Span.First, b.Span.First) }) // bbolt inserts fastest in order
	for _, line := range lines {
		if record, picked := page.Records[line.Write]; !line.Span.Valid() || picked && !c.wellFormed(record, line.Span) {
			return nil, errors.New("the node sent a malformed record")
		}
	}
	err = c.update(func(tx *bolt.Tx) (err error) {
		latents, answers, fresh := tx.Bucket(latentsBucket), tx.Bucket(answersBucket), allNew(tx, lines)
		latents.FillPercent, answers.FillPercent = pageFill, pageFill // a page's spans go in side by side, and seldom change
		var seconded []wire.Span
		for _, line := range lines {
			record, key := page.Records[line.Write], boltfile.SpanKey(line.Span)
			// Every span gets a row of answers, even if nobody has answered it, so that bucket lists them all.
			err = revise(answers, key, fresh, func(held []opinion) []opinion { return withVote(held, page.Slot, line, record.Answers) })
			if err == nil && len(record.Parcels) > 0 {
				err = revise(latents, key, fresh, func(held wire.Parcels) wire.Parcels { return withParcels(held, record.Parcels) })
			}
			if err != nil {
				return err
			}
			if record.Span.Count > 0 {
				gained = append(gained, line.Span)
			} else {
				seconded = append(seconded, line.Span)
			}
		}
		cursors, key := tx.Bucket(cursorsBucket), boltfile.Key(uint64(page.Slot))
		cursor, err := boltfile.Get[wire.Cursor](cursors, key)
		return cmp.Or(err, addChange(tx, change{Gained: gained, Seconded: seconded}), cursors.Put(key, boltfile.Seal(cursor.With(page.Index))))
	})
	return gained, err
}

// wellFormed keeps out what would later misread or not print.
func (c *Collection) wellFormed(record wire.Record, span wire.Span) bool {
	if record.Span.Count == 0 { // revised since it was listed
		return len(record.Parcels) == 0 && record.Answers.Model == wire.Hash{}
	}
	a := record.Answers
	answered := len(a.Outputs) == span.Count*c.manifest.Scene.Target.Task().Outputs() && (len(a.Heard) == 1 || len(a.Heard) == span.Count)
	return record.Span == span && (answered || a.Model == wire.Hash{}) &&
		!slices.ContainsFunc(a.Outputs, func(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) }) &&
		!slices.ContainsFunc(record.Parcels, func(p wire.Parcel) bool {
			return p.Slot < 0 || p.Slot >= topology.MaxNodes || len(p.Data) != span.Count*c.manifest.Method.Latent
		})
}

// withParcels unites two lists, and reuses the memory of the one that came.
func withParcels(held, came wire.Parcels) wire.Parcels {
	parcels := slices.Insert(came, 0, held...)
	for i := range parcels {
		parcels[i].Hops = 0 // the way it came is no part of what it says
	}
	order := func(a, b wire.Parcel) int {
		return cmp.Or(cmp.Compare(a.Slot, b.Slot), cmp.Compare(a.Encoder, b.Encoder))
	}
	slices.SortStableFunc(parcels, order)
	return slices.CompactFunc(parcels, func(a, b wire.Parcel) bool { return order(a, b) == 0 })
}

// withVote puts a node's answers for a span in place of its earlier ones.
func withVote(opinions []opinion, slot int, line wire.Summary, answers wire.Answers) []opinion {
	at := slices.IndexFunc(opinions, func(o opinion) bool { return o.Digest == line.Answers })
	if at < 0 && answers.Model != (wire.Hash{}) {
		at, opinions = len(opinions), append(opinions, opinion{Digest: line.Answers, Answers: answers})
	}
	if at >= 0 {
		for i := range opinions {
			opinions[i].By = slices.DeleteFunc(opinions[i].By, func(v vote) bool { return v.Slot == slot })
		}
		opinions[at].By = append(opinions[at].By, vote{Slot: slot, Write: line.Write})
	}
	// An opinion that has lost its last vote stays, for the next node that lists it
	// may have been skipped on the strength of it.
	return opinions
}
