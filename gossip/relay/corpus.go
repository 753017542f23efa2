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

// corpus is the tables of all nodes, joined on their labelled samples. A held row is one that is held out for
// validation. It holds one table in memory at a time.
type corpus struct {
	store gossip.Store
	// tables has an entry for each slot, or nil.
	tables []*wire.Entry
	width  int

	samples []int64
	targets []float32
	held    []bool
}

// joinTables finds the labelled samples of the tables. A job may call it.
func joinTables(mesh *gossip.Mesh, tables []*wire.Entry, width int) (*corpus, error) {
	c := &corpus{store: mesh.Store(), tables: tables, width: width}
	samples, err := c.allSamples(mesh.Self())
	if err != nil {
		return nil, err
	}
	targets, held, err := mesh.Data().Labels(samples)
	if err != nil {
		return nil, err
	}
	c.samples, c.targets, c.held = samples[:0], targets[:0], held[:0]
	for i, sample := range samples {
		if !math.IsNaN(float64(targets[i])) {
			c.samples = append(c.samples, sample)
			c.targets, c.held = append(c.targets, targets[i]), append(c.held, held[i])
		}
	}
	if len(c.samples) == 0 {
		return nil, errors.New("none of the training latents has a label")
	}
	return c, nil
}

// allSamples returns the union of the tables' samples. A few bytes of a table can claim millions of rows, so a table
// that is far longer than both this node's own and the median one is thinned.
func (c *corpus) allSamples(self int) ([]int64, error) {
	var lists [][]byte
	var counts []int
	limit := trustedRows
	for slot, entry := range c.tables {
		t, err := c.table(slot)
		if err != nil {
			return nil, err
		}
		count := countSamples(t.Samples)
		if slot == self {
			limit = max(limit, 2*count)
		}
		if entry != nil {
			counts = append(counts, count)
		}
		if !slices.ContainsFunc(lists, func(list []byte) bool { return bytes.Equal(list, t.Samples) }) {
			lists = append(lists, t.Samples)
		}
	}
	if len(counts) > 0 {
		slices.Sort(counts)
		limit = max(limit, 2*counts[(len(counts)-1)/2])
	}
	var samples []int64
	for _, list := range lists {
		samples = append(samples, thinSamples(list, limit)...)
		slices.Sort(samples)
		samples = slices.Compact(samples)
	}
	return samples, nil
}

// table returns a slot's table, which is empty if it is absent or garbage. It fails if the store cannot give the table
// back, because the table may then be sound and the run should be tried again.
func (c *corpus) table(slot int) (table, error) {
	t, err := readTable(c.store, c.tables[slot])
	if errors.Is(err, errTableFormat) {
		return table{}, nil
	}
	return t, err
}

// latents gathers each slot's latents under the given encoder. They are missing where a table lacks that encoder.
func (c *corpus) latents(encoders []wire.EncoderID) (learner.Latents, error) {
	latents := learner.NewLatents(len(c.samples), len(encoders), c.width)
	for slot, id := range encoders {
		t, err := c.table(slot)
		if err != nil {
			return latents, err
		}
		if column, found := t.column(id); found {
			t.fill(latents, slot, column, c.samples)
		}
	}
	return latents, nil
}

// heldAndNew marks the rows on which to compare a new head with one that knows only some of the samples. A few new
// labels may include no held row, and the head that learned them would get no credit. So the new rows are marked as
// well as the held ones, unless they outnumber those. Then enough of the new rows are held anyway.
func (c *corpus) heldAndNew(known []int64) []bool {
	marked := slices.Clone(c.held)
	var heldRows, newRows int
	for row, sample := range c.samples {
		_, found := slices.BinarySearch(known, sample)
		switch {
		case c.held[row]:
			heldRows++
		case !found:
			marked[row] = true
			newRows++
		}
	}
	if newRows > heldRows {
		return c.held
	}
	return marked
}
