package relay

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
)

const (
	// tableFormat is the version of a table item's body. Format 1 did not deflate its latents.
	tableFormat = 2
)

// table is all that the mesh needs from one node in order to train. Other nodes
// keep copies, so a dead node stays in later training, and its
// replacement gets its encoder back.
type table struct {
	Format int `cbor:"1,keyasint"`
	// Samples is packed by PackSamples.
	Samples []byte `cbor:"2,keyasint,omitempty"`
	// Columns has the newest encoder first. While the installed head names an older
	// one, that follows, so that a new head can be compared with it on the same rows.
	Columns []column `cbor:"3,keyasint,omitempty"`
	// Stamp ties the table to its entry, so that no garbled entry can pass it off
	// as newer, or as another node's.
	Stamp wire.Hash `cbor:"4,keyasint"`
}

func stamp(e *wire.Entry) wire.Hash {
	return wire.HashOf(wire.Marshal(wire.Entry{Slot: e.Slot, Version: e.Version, Run: e.Run, Encoders: e.Encoders}))
}

// vetTable reads only the stamp. Any bytes make sane latents, and trainers skip
// a table that they cannot read.
func vetTable(entry *wire.Entry, body []byte) error {
	t, err := wire.Unmarshal[struct {
		Stamp wire.Hash `cbor:"4,keyasint"`
	}](body)
	if err != nil || t.Stamp != stamp(entry) {
		return errors.New("the table is not what its entry promised")
	}
	return nil
}

// column is an encoder and its latents for each of the table's samples.
type column struct {
	Encoder []byte `cbor:"1,keyasint"`
	// Deflated has the latents, or in format 1 Plain has. A sensor that mostly rests repeats itself.
	Plain    []byte `cbor:"2,keyasint,omitempty"`
	Deflated []byte `cbor:"5,keyasint,omitempty"`
	// Rows and Effort went into fitting the encoder.
	Rows   int     `cbor:"3,keyasint"`
	Effort float64 `cbor:"4,keyasint"`
}

func (c *column) setLatents(latents []byte) {
	var deflated bytes.Buffer
	w, _ := flate.NewWriter(&deflated, flate.BestSpeed) // neither the level nor a buffer can fail
	_, _ = w.Write(latents)
	_ = w.Close()
	c.Plain, c.Deflated = nil, deflated.Bytes()
}

// latents returns none if they are garbage.
func (c column) latents() []byte {
	if c.Deflated == nil {
		return c.Plain
	}
	latents, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(c.Deflated)), wire.MaxItem))
	if err != nil {
		return nil
	}
	return latents
}

func (t table) column(id wire.EncoderID) (column, bool) {
	for _, c := range t.Columns {
		if wire.EncoderIDOf(c.Encoder) == id {
			return c, true
		}
	}
	return column{}, false
}

var errTableFormat = fmt.Errorf("the training latents are not in a format up to %d", tableFormat)

// readTable returns the empty table for a nil entry.
func readTable(store gossip.Store, entry *wire.Entry) (table, error) {
	if entry == nil {
		return table{}, nil
	}
	body, err := store.Read(entry.Body, 0, entry.Size)
	if err != nil {
		return table{}, err
	}
	t, err := wire.Unmarshal[table](body)
	if err != nil || t.Format < 1 || t.Format > tableFormat {
		return table{}, fmt.Errorf("slot %d: %w", entry.Slot, errTableFormat)
	}
	return t, nil
}

// tabling is the state of a node's work on its own table.
type tabling struct {
	fitting bool
	// tabled is the last run that this life of the node made a table for, and
	// retryAt when to try again after the store refused it.
	tabled  uint64
	retryAt gossip.Ticks
	// dataFault is why the node could not use its own data.
	dataFault error
}

// advanceTable publishes the node's table for the current order. A node with
// nothing to offer publishes an empty one, so that nobody waits for it, and
// looks at its data again at its next start.
func (r *relay) advanceTable() {
	n, run := r.n, r.n.Order().Run
	held := n.Held(wire.KindTable, n.Self())
	current := held != nil && held.Run >= run && (len(held.Encoders) > 0 || r.tabled == run)
	if run == 0 || current || r.fitting || n.Now() < r.retryAt || !n.CaughtUp() {
		return
	}
	var installed wire.EncoderID
	if r.model != nil {
		installed = r.model.Encoder(n.Self())
	}
	r.fitting = true
	recipe := r.recipe()
	var made table
	var fault error
	n.WorkLong(func() {
		old, _ := readTable(n.Store(), held) // an unreadable table is as good as none
		if made, fault = makeTable(n.Data(), recipe, n.Self(), old, installed); fault != nil {
			made = old
		}
	}, func() {
		r.fitting, r.tabled, r.dataFault, r.review = false, run, fault, true
		entry := wire.Entry{Kind: wire.KindTable, Slot: n.Self(), Version: n.NextVersion(wire.KindTable), Run: run}
		for _, c := range made.Columns {
			entry.Encoders = append(entry.Encoders, wire.EncoderIDOf(c.Encoder))
		}
		made.Format, made.Stamp = tableFormat, stamp(&entry)
		if err := n.Publish(entry, wire.Marshal(made)); err != nil {
			n.Log().Error("could not store the training latents", "cause", err)
			r.retryAt = n.Now() + gossip.RetryAfter
		}
	})
}

// makeTable encodes the node's labelled readings. It keeps its encoder, and with
// it what the head has learned, until it has half as many rows again or is asked
// for more effort.
func makeTable(data gossip.Data, recipe learner.Recipe, slot int, old table, installed wire.EncoderID) (table, error) {
	samples, readings, err := data.Examples()
	if err != nil {
		return table{}, err
	}
	if len(samples) > gossip.MaxExamples {
		return table{}, fmt.Errorf("%d labelled readings, and the limit is %d", len(samples), gossip.MaxExamples)
	}
	// A replacement device has not got the readings that the old one recorded.
	if len(samples) == 0 || readings.Width == 0 || len(old.Columns) > 0 && 2*len(samples) < old.Columns[0].Rows {
		return old, nil
	}
	made := table{Samples: wire.PackSamples(samples)}
	effort := recipe.Effort
	if effort == 0 {
		effort = 1
	}
	if len(old.Columns) > 0 && 2*len(samples) < 3*old.Columns[0].Rows && effort <= old.Columns[0].Effort {
		made.Columns = []column{old.Columns[0]}
	} else {
		targets, held, err := data.Labels(samples)
		if err != nil {
			return table{}, err
		}
		encoder := learner.FitEncoder(recipe, slot, readings, targets, held)
		made.Columns = []column{{Encoder: encoder.Marshal(), Rows: len(samples), Effort: effort}}
	}
	if c, found := old.column(installed); found && installed != wire.EncoderIDOf(made.Columns[0].Encoder) {
		made.Columns = append(made.Columns, c)
	}
	for i := range made.Columns {
		encoder, err := learner.UnmarshalEncoder(made.Columns[i].Encoder)
		if err != nil {
			return table{}, err
		}
		if !encoder.Fits(readings) {
			return table{}, errors.New("the readings no longer fit the node's encoder")
		}
		made.Columns[i].setLatents(encoder.Encode(readings))
	}
	return made, nil
}
