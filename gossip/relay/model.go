package relay

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/forecast"
	"patchwork/topology"
)

// modelFormat is the version of a head item's body.
const modelFormat = 1

// Header says where a finished head came from.
type Header struct {
	Format int       `cbor:"1,keyasint"`
	Run    uint64    `cbor:"2,keyasint"`
	Parent wire.Hash `cbor:"3,keyasint"`
	// Encoders has, for each slot, the encoder whose latents the head takes, or zero.
	Encoders []wire.EncoderID `cbor:"4,keyasint"`
	Loss     float64          `cbor:"5,keyasint"`
	Trainers topology.Set     `cbor:"6,keyasint"`
	// Unrehearsed are the slots that the head reads only as its parent did, because the run had no latents of theirs.
	// Another run follows when a table of theirs turns up.
	Unrehearsed topology.Set `cbor:"7,keyasint,omitempty"`
	// Samples are those that the head was trained or validated on, packed by [wire.PackSamples]. Labels is the hash of
	// their targets, by which a later run can tell that one has been corrected.
	Samples []byte    `cbor:"8,keyasint,omitempty"`
	Labels  wire.Hash `cbor:"9,keyasint"`
	// Tables has, for each slot, the rank of the table that the run was given. Neither that table nor a copy of an
	// earlier one starts another run, even if there was nothing to learn from it.
	Tables []tableRank `cbor:"10,keyasint,omitempty"`
	// Rate is the bytes a second of the slowest link during the run, or zero if no link was slow.
	Rate int `cbor:"11,keyasint,omitempty"`
	// Order is the number of the order that the trainer held when the run began. It is zero in a head that is older
	// than this field.
	Order uint64 `cbor:"12,keyasint,omitempty"`
	// Validation is nil if no row was held, or if the head is from before scores were kept.
	Validation *Validation `cbor:"20,keyasint,omitempty"`
	// A forecaster was trained on so many Rows, up to the sample Last.
	Rows int   `cbor:"30,keyasint,omitempty"`
	Last int64 `cbor:"31,keyasint,omitempty"`
}

// tableRank is enough of a table's entry to tell which of two tables of one slot is the later. It is zero for no table.
type tableRank struct {
	_              struct{} `cbor:",toarray"`
	Epoch, Version uint64
	Body           uint32
}

func rankOf(table *wire.Entry) tableRank {
	if table == nil {
		return tableRank{}
	}
	return tableRank{Epoch: table.Epoch, Version: table.Version, Body: binary.BigEndian.Uint32(table.Body[:])}
}

// after orders ranks as [wire.Entry.Beats] orders their entries.
func (r tableRank) after(other tableRank) bool {
	return cmp.Or(
		cmp.Compare(r.Epoch, other.Epoch),
		cmp.Compare(r.Version, other.Version),
		cmp.Compare(r.Body, other.Body),
	) > 0
}

// given returns the rank of the table that the run was given for a slot.
func (h Header) given(slot int) tableRank {
	if slot >= len(h.Tables) {
		return tableRank{}
	}
	return h.Tables[slot]
}

// Entry returns the entry that describes the head, without its body's hash and size.
func (h Header) Entry() wire.Entry {
	return wire.Entry{Kind: wire.KindHead, Version: h.Run, Run: h.Run, Covers: h.Named(), Loss: h.Loss}
}

// Named returns the slots for which the header names an encoder.
func (h Header) Named() (slots topology.Set) {
	for slot, encoder := range h.Encoders {
		if encoder != 0 {
			slots.Add(slot)
		}
	}
	return slots
}

// Model is a finished relay head under its header. It never changes, but Answer
// is not safe for concurrent use.
type Model struct {
	Header
	Hash wire.Hash
	// A model has a Forecaster if its mesh predicts its own sensors, and otherwise a Head.
	Head       *learner.Head
	Forecaster *forecast.Head
}

type modelBody struct {
	Header Header `cbor:"1,keyasint"`
	Head   []byte `cbor:"2,keyasint"`
	// Forecasts says that Head is a forecaster's file.
	Forecasts bool `cbor:"3,keyasint,omitempty"`
}

func marshalModel(header Header, head *learner.Head) *run.Result {
	return modelBody{Header: header, Head: head.Marshal()}.result()
}

func (b modelBody) result() *run.Result {
	b.Header.Format = modelFormat
	return &run.Result{Entry: b.Header.Entry(), Body: wire.Marshal(b)}
}

// DecodeModel reads the body of a head item, and checks that its weights are sane.
func DecodeModel(body []byte) (*Model, error) {
	stored, err := wire.Unmarshal[modelBody](body)
	if err != nil {
		return nil, fmt.Errorf("malformed head: %w", err)
	}
	if stored.Header.Format != modelFormat {
		return nil, fmt.Errorf("the head has format %d and this build reads %d: upgrade Patchwork",
			stored.Header.Format, modelFormat)
	}
	m := &Model{Header: stored.Header, Hash: wire.HashOf(body)}
	if stored.Forecasts {
		m.Forecaster, err = forecast.UnmarshalHead(stored.Head)
	} else {
		m.Head, err = learner.UnmarshalHead(stored.Head)
	}
	if err != nil {
		return nil, err
	}
	if m.head().Slots() != len(m.Encoders) {
		return nil, errors.New("the head does not fit its header")
	}
	return m, nil
}

// anyHead is what both kinds of head have in common.
type anyHead interface {
	Slots() int
	Reads(slot int) bool
}

func (m *Model) head() anyHead {
	if m.Forecaster != nil {
		return m.Forecaster
	}
	return m.Head
}

// fits reports whether the model is for a mesh with the given method, and at most so many slots.
func (m *Model) fits(method Method, slots int) bool {
	if m.Forecaster != nil {
		return method.Forecast != nil && m.Forecaster.Fits(method.Forecast)
	}
	head, recipe := m.Head, method.Recipe
	sameShape := head.Latent() == recipe.Latent && head.Slots() <= slots
	return method.Forecast == nil && recipe.Task.Includes(head.Task()) && sameShape
}

// Share returns a model that may answer at the same time as m, from the same weights.
func (m *Model) Share() *Model {
	twin := *m
	if m.Forecaster != nil {
		twin.Forecaster = m.Forecaster.Share()
	} else {
		twin.Head = m.Head.Share()
	}
	return &twin
}

// Encoder returns the encoder whose latents the model reads for a slot, or zero if it reads none. A model reads no slot
// for which its head has no weights, whatever its header names.
func (m *Model) Encoder(slot int) wire.EncoderID {
	if slot < 0 || slot >= len(m.Encoders) || !m.head().Reads(slot) {
		return 0
	}
	return m.Encoders[slot]
}

// Covers returns the slots whose latents the model reads.
func (m *Model) Covers() (slots topology.Set) {
	for slot := range m.Encoders {
		if m.Encoder(slot) != 0 {
			slots.Add(slot)
		}
	}
	return slots
}

// Reads reports whether the model was trained on the parcel's encoder.
func (m *Model) Reads(parcel wire.Parcel) bool {
	return parcel.Encoder != 0 && parcel.Encoder == m.Encoder(parcel.Slot)
}

// accountsFor reports whether the model has learned from one of a table's encoders, or its run was given that table
// or a later one.
func (m *Model) accountsFor(table *wire.Entry) bool {
	learned := slices.Contains(table.Encoders, m.Encoder(table.Slot)) && !m.Unrehearsed.Has(table.Slot)
	return learned || !rankOf(table).after(m.given(table.Slot))
}

// Readable counts the parcels that the model reads.
func (m *Model) Readable(parcels []wire.Parcel) int {
	count := 0
	for _, parcel := range parcels {
		if m.Reads(parcel) {
			count++
		}
	}
	return count
}

// Answer predicts count samples from whichever parcels the model reads. Nodes
// and the sink both answer through it.
//
// A suspect latent counts as missing, unless most of a sample's latents are
// suspect. Then it is the scene that changed, and drift is true.
func (m *Model) Answer(count int, parcels []wire.Parcel) (answers wire.Answers, drift bool) {
	width := m.Head.Latent()
	parcels = slices.DeleteFunc(slices.Clone(parcels), func(p wire.Parcel) bool {
		return !m.Reads(p) || len(p.Data) != count*width
	})
	latents := learner.NewLatents(count, m.Head.Slots(), width)
	answers.Model = m.Hash
	// odd has the rows at which some latent is missing or suspect. At the remaining rows, all the parcels are heard.
	var all, odd topology.Set
	for _, parcel := range parcels {
		all.Add(parcel.Slot)
		odd.Merge(parcel.Suspect)
		for row := range count {
			if latent := parcel.Data[row*width:]; latent[0] == learner.Missing {
				odd.Add(row)
			} else {
				latents.Put(row, parcel.Slot, latent)
			}
		}
	}
	sameForAll := true
	answers.Heard = make([]topology.Set, 0, count)
	for row := range count {
		heard := all
		if odd.Has(row) {
			var shifted bool
			heard, shifted = sift(latents, row, parcels)
			drift = drift || shifted
		}
		if row > 0 && heard.Equal(answers.Heard[row-1]) {
			heard = answers.Heard[row-1]
		} else {
			sameForAll = row == 0
		}
		answers.Heard = append(answers.Heard, heard)
	}
	if sameForAll {
		answers.Heard = []topology.Set{answers.Heard[0]}
	}
	answers.Outputs = m.Head.Predict(latents)
	for row := range count {
		if low, high, ok := m.Head.Interval(answers.Outputs[row], answers.HeardAt(row).Len()); ok {
			answers.Bounds = append(answers.Bounds, low, high)
		}
	}
	return answers, drift
}

// sift removes a row's suspect latents, unless most are suspect, and returns the slots that are left.
func sift(latents learner.Latents, row int, parcels []wire.Parcel) (heard topology.Set, drift bool) {
	var suspect topology.Set
	for _, parcel := range parcels {
		if latents.Has(row, parcel.Slot) {
			heard.Add(parcel.Slot)
			if parcel.Suspect.Has(row) {
				suspect.Add(parcel.Slot)
			}
		}
	}
	if suspect.Len() > max(1, heard.Len()/2) {
		return heard, true
	}
	for slot := range suspect.All() {
		latents.At(row, slot)[0] = learner.Missing
	}
	return heard.Minus(suspect), false
}
