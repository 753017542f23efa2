package relay

import (
	"bufio"
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// tableFormat is the version of a table item's body. Format 1 did not deflate its latents.
const tableFormat = 2

var errTableFormat = fmt.Errorf("the training latents are not in a format up to %d", tableFormat)

// table is all that the mesh needs from one node in order to train: its encoder, and the latents of its labelled
// readings. Other nodes keep copies, so a dead node stays in later training and its replacement gets its encoder back.
type table struct {
	Format int `cbor:"1,keyasint"`
	// Samples is packed by [wire.PackSamples].
	Samples []byte `cbor:"2,keyasint,omitempty"`
	// Columns has the newest encoder first. If the installed head names an older one, that follows, so that the node
	// can go on answering and a new head can be compared with the installed one on the same rows.
	Columns []column `cbor:"3,keyasint,omitempty"`
	// Stamp ties the table to its entry, so that no garbled entry can pass it off as newer, or as another node's.
	Stamp wire.Hash `cbor:"4,keyasint"`
}

// column is an encoder and its latents for each of the table's samples. It has no latents if the node's labelled
// readings are out of the encoder's range.
type column struct {
	Encoder []byte `cbor:"1,keyasint"`
	// Deflated has the latents. In format 1, Plain has them.
	Plain    []byte `cbor:"2,keyasint,omitempty"`
	Deflated []byte `cbor:"5,keyasint,omitempty"`
	// Rows and Effort are what the encoder was fitted with.
	Rows   int     `cbor:"3,keyasint"`
	Effort float64 `cbor:"4,keyasint"`
	// Doubted marks an encoder from before a key was retired, which a stolen device may have made.
	Doubted bool `cbor:"6,keyasint,omitempty"`
	// Unknown are the columns of a reading that had no value when the encoder was fitted.
	Unknown topology.Set `cbor:"20,keyasint,omitempty"`
}

// knownPart returns the part of some readings that an encoder knows. That leaves out the columns which the node has
// gained since the encoder was fitted, and those which had no value then.
func knownPart(r learner.Readings, encoder learner.Encoder, unknown topology.Set) learner.Readings {
	for columns := r.LevelCount(); columns > 0 && !r.IsImage(); columns-- {
		if encoder.Fits(r.Slice(0, 0).WithColumns(columns, nil)) {
			return r.WithColumns(columns, unknown.Has)
		}
	}
	return r
}

// marshal completes an entry that has its slot, version and run, and returns the body that goes with it.
func (t table) marshal(entry *wire.Entry) []byte {
	entry.Kind, entry.Rows = wire.KindTable, countSamples(t.Samples)
	for _, c := range t.Columns {
		if c.Plain != nil || c.Deflated != nil {
			entry.Encoders = append(entry.Encoders, wire.EncoderIDOf(c.Encoder))
		}
	}
	t.Format, t.Stamp = tableFormat, stamp(entry)
	return wire.Marshal(t)
}

func stamp(e *wire.Entry) wire.Hash {
	return wire.HashOf(wire.Marshal(wire.Entry{Slot: e.Slot, Version: e.Version, Run: e.Run, Encoders: e.Encoders}))
}

// vetTable reads only the stamp. Any bytes make valid latents, and trainers skip a table that they cannot read.
func vetTable(entry *wire.Entry, body []byte) error {
	t, err := wire.Unmarshal[struct {
		Stamp wire.Hash `cbor:"4,keyasint"`
	}](body)
	if err != nil || t.Stamp != stamp(entry) {
		return errors.New("the table is not what its entry promised")
	}
	return nil
}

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

// hasLatents reports whether a table's entry, which may be nil, offers anything to learn from.
func hasLatents(entry *wire.Entry) bool { return entry != nil && len(entry.Encoders) > 0 }

func (t table) column(id wire.EncoderID) (column, bool) {
	for _, c := range t.Columns {
		if wire.EncoderIDOf(c.Encoder) == id {
			return c, true
		}
	}
	return column{}, false
}

// setLatents stores latents in the column.
func (c *column) setLatents(latents []byte) {
	// The level is valid and a buffer takes every write, so nothing here can fail.
	var deflated bytes.Buffer
	w, _ := flate.NewWriter(&deflated, flate.BestSpeed)
	_, _ = w.Write(latents)
	_ = w.Close()
	c.Plain, c.Deflated = nil, deflated.Bytes()
}

// fill copies a column's latents into one slot of dst, whose rows are the given ascending samples. It inflates them as
// a stream, so a table that claims far more rows than are wanted costs no memory. Where the column ends early or is
// garbage, the remaining rows are left as they were.
func (t table) fill(dst learner.Latents, slot int, c column, samples []int64) {
	var latents io.Reader = bytes.NewReader(c.Plain)
	if c.Deflated != nil {
		latents = bufio.NewReader(flate.NewReader(bytes.NewReader(c.Deflated)))
	}
	latent, row := make([]byte, dst.Width), 0
	for sample := range wire.UnpackSamples(t.Samples, gossip.MaxExamples) {
		for row < len(samples) && samples[row] < sample {
			row++
		}
		if _, err := io.ReadFull(latents, latent); err != nil || row == len(samples) {
			return
		}
		if samples[row] == sample {
			dst.Put(row, slot, latent)
		}
	}
}

func countSamples(packed []byte) (count int) {
	for range wire.UnpackSamples(packed, gossip.MaxExamples) {
		count++
	}
	return count
}

// thinSamples unpacks samples. If there are more than limit, it returns at most that many, evenly spaced.
func thinSamples(packed []byte, limit int) (samples []int64) {
	stride, seen := (countSamples(packed)+limit-1)/limit, 0
	for sample := range wire.UnpackSamples(packed, gossip.MaxExamples) {
		if seen%stride == 0 {
			samples = append(samples, sample)
		}
		seen++
	}
	return samples
}
