package relay

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// tableMaker publishes this node's table, once for each order.
type tableMaker struct {
	mesh *gossip.Mesh
	plan *planner
	busy bool
	// madeFor is the last run that a table was made for since the node started.
	madeFor uint64
	// retryAt is when to try again after the store refused a table.
	retryAt gossip.Ticks
	// fault is why the node could not use its own data, or nil.
	fault error
}

// due reports whether a table should be made now. A node with nothing to offer publishes an empty table, so that nobody
// waits for it, and looks at its data again at its next start.
func (m *tableMaker) due() bool {
	run, held := m.plan.ordered(), m.mesh.Held(wire.KindTable, m.mesh.Self())
	current := held != nil && held.Run >= run && (hasLatents(held) || m.madeFor == run)
	return run != 0 && !current && !m.busy && m.mesh.Now() >= m.retryAt && m.mesh.CaughtUp()
}

// resting reports whether the maker has no job and no retry to wait for.
func (m *tableMaker) resting() bool { return !m.busy && m.mesh.Now() >= m.retryAt }

// start makes the table in a long job. The model is the installed one, or nil.
func (m *tableMaker) start(recipe learner.Recipe, model *Model) {
	mesh := m.mesh
	var installed wire.EncoderID
	var given tableRank
	if model != nil {
		installed, given = model.Encoder(mesh.Self()), model.given(mesh.Self())
	}
	run, held := m.plan.ordered(), mesh.Held(wire.KindTable, mesh.Self())
	doubted := held != nil && held.Epoch < mesh.Epoch()
	archived := mesh.Held(wire.KindPart, mesh.Self())
	task, rowLimit := m.plan.method.Forecast, m.plan.forecastRows()
	m.busy = true
	var made table
	var grown archive
	var fault error
	mesh.WorkLong(func() {
		old, _ := readTable(mesh.Store(), held) // An unreadable table counts as none.
		earlier := readArchive(mesh.Store(), archived)
		_, inTable := old.column(installed)
		if c, found := earlier.column(installed); found && !inTable {
			old.Columns = append(old.Columns, c)
		}
		for i := range old.Columns {
			old.Columns[i].Doubted = old.Columns[i].Doubted || doubted
		}
		if task != nil {
			made, fault = makeForecastTable(mesh.Data(), task, mesh.Self(), old, rowLimit)
		} else {
			made, fault = makeTable(mesh.Data(), recipe, mesh.Self(), old, installed)
		}
		if fault != nil {
			made = old
		}
		grown = earlier.with(old, made)
	}, func() {
		m.busy, m.madeFor, m.fault = false, run, fault
		entry := wire.Entry{Slot: mesh.Self(), Version: mesh.NextVersion(wire.KindTable), Run: run}
		if given.Epoch == mesh.Epoch() {
			// A node that was wiped may not have got its last table back, and must still outrank the copies of it.
			entry.Version = max(entry.Version, given.Version+1)
		}
		if err := m.publish(entry, made, grown); err != nil {
			mesh.Log().Error("could not store the training latents", "cause", err)
			m.retryAt = mesh.Now() + gossip.RetryAfter
		}
	})
}

// publish stores a table. The archive goes first unless it is nil, so that a power cut loses no encoder.
func (m *tableMaker) publish(entry wire.Entry, made table, grown archive) error {
	if grown != nil {
		part := wire.Entry{Kind: wire.KindPart, Slot: entry.Slot, Version: m.mesh.NextVersion(wire.KindPart)}
		if err := m.mesh.Publish(part, wire.Marshal(grown)); err != nil {
			return err
		}
	}
	body := made.marshal(&entry)
	return m.mesh.Publish(entry, body)
}

// examples is what a node has to make a table from.
type examples struct {
	samples  []int64
	readings learner.Readings
	targets  []float32
	held     []bool
	// inherited are the labelled samples of the old table for which the node has no reading. A replacement device has
	// none of the readings that its predecessor recorded.
	inherited []int64
}

// makeTable encodes the node's labelled readings. It keeps the old table's encoder if it can, because the head has
// learned to read that one, and inherited latents are of no use under any other.
func makeTable(data gossip.Data, recipe learner.Recipe, slot int, old table, installed wire.EncoderID) (table, error) {
	e, err := readExamples(data, old)
	if err != nil || len(e.samples) == 0 || e.readings.Width == 0 {
		return old, err
	}
	effort, rows := cmp.Or(recipe.Effort, 1), e.samples
	var columns []column
	if len(old.Columns) > 0 && e.keeps(old.Columns[0], effort) {
		columns = append(columns, old.Columns[0])
		rows = slices.Concat(e.samples, e.inherited)
		slices.Sort(rows)
	} else {
		encoder := learner.FitEncoder(recipe, slot, e.readings, e.targets, e.held)
		columns = append(columns, column{
			Encoder: encoder.Marshal(), Rows: len(e.samples), Effort: effort, Unknown: e.unknown(),
		})
	}
	if c, found := old.column(installed); found && installed != wire.EncoderIDOf(columns[0].Encoder) {
		columns = append(columns, c)
	}

	for i, c := range columns {
		encoder, err := learner.UnmarshalEncoder(c.Encoder)
		if err != nil {
			return table{}, err
		}
		known := knownPart(e.readings, encoder, c.Unknown)
		if i > 0 && !inRange(known, encoder) {
			columns[i].Plain, columns[i].Deflated = nil, nil
			continue
		}
		latents, own := learner.NewLatents(len(rows), 1, recipe.Latent), encoder.Encode(known)
		old.fill(latents, 0, c, rows)
		for j, sample := range e.samples {
			row, _ := slices.BinarySearch(rows, sample)
			latents.Put(row, 0, own[j*recipe.Latent:])
		}
		learner.Coarsen(latents.Data)
		columns[i].setLatents(latents.Data)
	}
	return table{Samples: wire.PackSamples(rows), Columns: columns}, nil
}

func readExamples(data gossip.Data, old table) (e examples, err error) {
	e.samples, e.readings, err = data.Examples()
	if err != nil {
		return e, err
	}
	if len(e.samples) > gossip.MaxExamples {
		return e, fmt.Errorf("the node has %d labelled readings, and the limit is %d",
			len(e.samples), gossip.MaxExamples)
	}
	e.targets, e.held, err = data.Labels(e.samples)
	if err != nil {
		return e, err
	}
	e.readings = e.readings.Isolate(e.held)
	others := slices.DeleteFunc(thinSamples(old.Samples, max(trustedRows, 2*len(e.samples))), func(sample int64) bool {
		_, own := slices.BinarySearch(e.samples, sample)
		return own
	})
	if len(others) == 0 {
		return e, nil
	}
	targets, _, err := data.Labels(others)
	for i, target := range targets {
		if !math.IsNaN(float64(target)) {
			e.inherited = append(e.inherited, others[i])
		}
	}
	return e, err
}

// keeps reports whether a column's encoder should stay in use. It never does if the readings are out of its range.
// A doubted one stays only until the node has enough rows of its own. Any other stays while most rows are inherited,
// and after that until a new encoder would clearly be better.
func (e examples) keeps(c column, effort float64) bool {
	encoder, err := learner.UnmarshalEncoder(c.Encoder)
	switch {
	case err != nil || !inRange(e.readings, encoder):
		return false
	case c.Doubted:
		return len(e.inherited) > 0 && len(e.samples) < minRefitRows
	case len(e.inherited) > len(e.samples):
		return true
	}
	if !e.unknown().Equal(c.Unknown) {
		return false // A column has come into use, or gone out of it.
	}
	grown := float64(len(e.samples)) >= refitGrowth*float64(c.Rows)
	return !grown && effort <= c.Effort && encoder.Suits(e.readings, e.held)
}

// inRange reports whether an encoder takes all the readings. A label says that a reading is real, however far it is
// from those that the encoder was fitted on.
func inRange(r learner.Readings, encoder learner.Encoder) bool {
	return encoder.Fits(r) && !slices.Contains(encoder.Watch().Check(r), learner.OutOfRange)
}

// unknown returns the columns that have no value in any row that an encoder would be fitted on.
func (e examples) unknown() (columns topology.Set) {
	if e.readings.IsImage() {
		return nil
	}
	for column := range e.readings.LevelCount() {
		known := false
		for row := 0; row < len(e.samples) && !known; row++ {
			known = !e.held[row] && !math.IsNaN(float64(e.readings.Present(row)[column]))
		}
		if !known {
			columns.Add(column)
		}
	}
	return columns
}
