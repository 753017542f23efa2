package collection

import (
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/learner"
)

// These are about what a record, and each parcel in it, takes on the wire besides its rows.
const (
	recordOverhead = 64
	parcelOverhead = 10
)

// Page is one step of a transfer from a node. [Collection.Plan] makes it, Fill puts in
// what the node sent, and [Collection.Add] stores it.
type Page struct {
	// Picks are the parts of the page's records that the collection lacks.
	Picks []wire.Pick

	slot    int
	entries []entry
}

// entry is one listed record of a page.
type entry struct {
	line wire.Summary
	// pick has no Write if nothing is asked for. It selects rows only if the record is
	// too large for one step, which then takes its last rows first.
	pick wire.Pick
	// record is what came. It is zero if the node has revised the record since it listed it.
	record wire.Record
}

// rows returns the span that the entry's pick asks for.
func (e entry) rows() wire.Span {
	span := e.line.Span
	if e.pick.To > 0 {
		span.First += int64(e.pick.From)
		span.Count = e.pick.To - e.pick.From
	}
	return span
}

// unfinished reports whether the entry's record has rows left for a later step.
func (e entry) unfinished() bool { return e.pick.From > 0 && e.record.Span == e.rows() }

// Fill takes the node's reply, which has a record for each pick.
func (p *Page) Fill(records []wire.Record) {
	for i := range p.entries {
		if p.entries[i].pick.Write != 0 {
			p.entries[i].record = records[0]
			records = records[1:]
		}
	}
}

// Finished returns how many of the planned lines a filled page finishes. They are the first.
func (p *Page) Finished() int {
	if last := len(p.entries) - 1; last >= 0 && p.entries[last].unfinished() {
		return last
	}
	return len(p.entries)
}

// Plan returns the page that takes in as many of a node's listed records as fit in a
// budget of bytes, from the first on. It has at least one row of one record.
func (c *Collection) Plan(slot int, lines []wire.Summary, budget int) (*Page, error) {
	page := &Page{slot: slot}
	plan := func(tx *bolt.Tx) error {
		lookUp := tx != nil && !allNew(tx, lines)
		for _, line := range lines {
			pick, rows, err := c.lacks(tx, slot, line, lookUp)
			if err != nil {
				return err
			}
			if pick.Parcels.Len() == 0 && !pick.Answers {
				page.entries = append(page.entries, entry{line: line})
				continue
			}
			overhead, perRow := c.cost(pick)
			fit := min(rows, (budget-overhead)/perRow)
			if fit < rows && len(page.Picks) > 0 {
				return nil
			}
			fit = max(1, fit)
			if fit < line.Span.Count {
				pick.From, pick.To = rows-fit, rows
			}
			page.entries = append(page.entries, entry{line: line, pick: pick})
			page.Picks = append(page.Picks, pick)
			if pick.From > 0 {
				return nil
			}
			budget -= overhead + fit*perRow
		}
		return nil
	}
	err := c.view(plan)
	if err == nil && len(page.entries) == 0 {
		err = plan(nil) // Nothing has been collected yet.
	}
	return page, err
}

// cost returns the bytes of a pick's reply, as an overhead and a size for each row.
func (c *Collection) cost(pick wire.Pick) (overhead, perRow int) {
	shape := c.manifest.Shape()
	perRow = pick.Parcels.Len() * shape.Latent
	if pick.Answers {
		perRow += 4*shape.Outputs + shape.Sensors*wire.EstimateBytes(shape.Horizons)
		if shape.Outputs == 1 {
			perRow += 8 // A value has its interval.
		}
	}
	return recordOverhead + pick.Parcels.Len()*parcelOverhead, max(1, perRow)
}

// lacks returns the parts of a listed record that the collection has not got, and how many
// of its rows. Without lookUp, the collection is known to have nothing of the span.
func (c *Collection) lacks(tx *bolt.Tx, slot int, line wire.Summary, lookUp bool) (wire.Pick, int, error) {
	if !line.Span.Valid() || line.Write == 0 {
		return wire.Pick{}, 0, nil
	}
	pick := wire.Pick{Write: line.Write, Parcels: line.Read.Union(line.Unread), Answers: line.Answers != wire.Hash{}}
	if !lookUp {
		return pick, line.Span.Count, nil
	}
	rows, err := optional[int](tx, resumeBucket, resumeKey(slot, line))
	if err != nil {
		return pick, 0, err
	}
	if rows == 0 {
		rows = line.Span.Count
	}
	key := boltfile.SpanKey(line.Span)
	opinions, err := boltfile.Get[[]opinion](tx.Bucket(answersBucket), key)
	if err != nil {
		return pick, 0, err
	}
	if slices.ContainsFunc(opinions, func(o opinion) bool { return o.Digest == line.Answers && !o.Partial }) {
		// The parcels that were read came with those answers.
		return wire.Pick{Write: line.Write, Parcels: line.Unread}, rows, nil
	}
	model, err := c.head(tx, line.Model)
	if model == nil {
		return pick, rows, err
	}
	parcels, err := readParcels(tx, key)
	for _, parcel := range parcels {
		// A parcel that has only partly arrived lacks its first row.
		whole := len(parcel.Data) > 0 && parcel.Data[0] != learner.Missing
		if whole && line.Read.Has(parcel.Slot) && model.Reads(parcel) {
			pick.Parcels.Remove(parcel.Slot)
		}
	}
	return pick, rows, err
}

// resumeKey names a record that arrives in several steps. Nodes that list the same answers
// hold the same record, so any of them can go on with it. That does not hold for parcels
// that the answers did not read, since a line does not say whose encoders made those.
func resumeKey(slot int, line wire.Summary) []byte {
	key := append(boltfile.SpanKey(line.Span), line.Answers[:]...)
	if line.Unread.Len() > 0 {
		key = slices.Concat(key, boltfile.Key(uint64(slot)), line.Unread)
	}
	return key
}

// allNew reports whether the collection has nothing among or between the listed
// spans, as on a first visit. That saves looking up each of them.
func allNew(tx *bolt.Tx, lines []wire.Summary) bool {
	first, last := int64(math.MaxInt64), int64(0)
	for _, line := range lines {
		if line.Span.Valid() {
			first = min(first, line.Span.First)
			last = max(last, line.Span.First)
		}
	}
	key, _ := tx.Bucket(answersBucket).Cursor().Seek(boltfile.Key(uint64(first)))
	return key == nil || spanOf(key).First > last
}
