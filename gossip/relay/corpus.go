package relay

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
)

// corpus is the tables of all nodes, joined on their labelled samples.
type corpus struct {
	store gossip.Store
	// tables has an entry for each slot, or nil.
	tables  []*wire.Entry
	width   int
	samples []int64
	targets []float32
	held    []bool
	// lost is why the store failed to give a table back. A head trained without
	// it would claim a node that it has not learned.
	lost error
}

// table returns a slot's table, which is empty if it is absent or garbage.
func (c *corpus) table(slot int) table {
	t, err := readTable(c.store, c.tables[slot])
	if err != nil && !errors.Is(err, errTableFormat) {
		c.lost = err
	}
	return t
}

func joinTables(store gossip.Store, data gossip.Data, tables []*wire.Entry, width int) (*corpus, error) {
	c := &corpus{store: store, tables: tables, width: width}
	var seen []byte
	for slot := range tables {
		t := c.table(slot)
		if bytes.Equal(t.Samples, seen) {
			continue
		}
		if samples, ok := c.samplesOf(t); ok {
			seen = t.Samples
			c.samples = append(c.samples, samples...)
			slices.Sort(c.samples)
			c.samples = slices.Compact(c.samples)
		}
	}
	targets, held, err := data.Labels(c.samples)
	if err != nil {
		return nil, err
	}
	labelled := c.samples[:0]
	for i, sample := range c.samples {
		if !math.IsNaN(float64(targets[i])) {
			labelled, c.targets, c.held = append(labelled, sample), append(c.targets, targets[i]), append(c.held, held[i])
		}
	}
	if c.samples = labelled; len(labelled) == 0 {
		return nil, errors.New("none of the training latents has a label")
	}
	return c, nil
}

// heldAndNew returns the rows on which to compare a head with one that knows only some of
// the samples. A few new labels may include no held row, and the head that learned them would
// get no credit, so they count too. If they outnumber the held rows, those can speak for them.
func (c *corpus) heldAndNew(packed []byte) []bool {
	known, _ := wire.UnpackSamples(packed, 2*len(c.samples))
	judged, spare := slices.Clone(c.held), 0
	for row, sample := range c.samples {
		if c.held[row] {
			spare++
		} else if _, found := slices.BinarySearch(known, sample); !found {
			judged[row] = true
			spare--
		}
	}
	if spare < 0 {
		return c.held
	}
	return judged
}

// samplesOf returns a table's samples, if it has the latents to go with them.
func (c *corpus) samplesOf(t table) ([]int64, bool) {
	if len(t.Columns) == 0 {
		return nil, false
	}
	samples, err := wire.UnpackSamples(t.Samples, min(gossip.MaxExamples, len(t.Columns[0].latents())/c.width))
	return samples, err == nil
}

// latents gathers each slot's latents under the given encoder. It holds one
// table in memory at a time. A table that lacks the encoder, or is garbage,
// counts as missing.
func (c *corpus) latents(encoders []wire.EncoderID) learner.Latents {
	latents := learner.NewLatents(len(c.samples), len(encoders), c.width)
	all := wire.PackSamples(c.samples)
	for slot, id := range encoders {
		t := c.table(slot)
		column, found := t.column(id)
		if !found {
			continue
		}
		own := column.latents()
		if bytes.Equal(t.Samples, all) && len(own) == len(c.samples)*c.width {
			latents.Fill(slot, own)
			continue
		}
		samples, _ := c.samplesOf(t)
		if len(own) != len(samples)*c.width {
			continue
		}
		for i, sample := range samples {
			if row, found := slices.BinarySearch(c.samples, sample); found {
				latents.Put(row, slot, own[i*c.width:][:c.width])
			}
		}
	}
	return latents
}
