package relay

import (
	"errors"
	"fmt"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// modelFormat is the version of a head item's body.
const modelFormat = 1

// Header says where a finished head came from.
type Header struct {
	Format int       `cbor:"1,keyasint"`
	Run    uint64    `cbor:"2,keyasint"`
	Parent wire.Hash `cbor:"3,keyasint"`
	// Encoders has, by slot, the encoder whose latents the head reads.
	Encoders []wire.EncoderID `cbor:"4,keyasint"`
	Loss     float64          `cbor:"5,keyasint"`
	Trainers topology.Set     `cbor:"6,keyasint"`
	// Unrehearsed are the slots that the head reads as its parent taught it, because
	// their tables were out of reach. Another run follows when one turns up.
	Unrehearsed topology.Set `cbor:"7,keyasint,omitempty"`
	// Samples are the labelled ones that it was trained or validated on, packed by PackSamples.
	Samples []byte `cbor:"8,keyasint,omitempty"`
}

// Encoder returns the encoder that the head expects of a slot, or zero.
func (h Header) Encoder(slot int) wire.EncoderID {
	if slot < 0 || slot >= len(h.Encoders) {
		return 0
	}
	return h.Encoders[slot]
}

// Covers returns the slots whose latents the head reads.
func (h Header) Covers() topology.Set {
	var covers topology.Set
	for slot, encoder := range h.Encoders {
		if encoder != 0 {
			covers.Add(slot)
		}
	}
	return covers
}

// Reads reports whether the head was trained on the parcel's encoder.
func (h Header) Reads(parcel wire.Parcel) bool {
	return parcel.Encoder != 0 && parcel.Encoder == h.Encoder(parcel.Slot)
}

// Model is a finished relay head under its header. It never changes, but Answer
// is not safe for concurrent use.
type Model struct {
	Header
	Hash wire.Hash
	Head *learner.Head
}

type modelBody struct {
	Header Header `cbor:"1,keyasint"`
	Head   []byte `cbor:"2,keyasint"`
}

func marshalModel(header Header, head *learner.Head) (wire.Entry, []byte) {
	header.Format = modelFormat
	entry := wire.Entry{Kind: wire.KindHead, Version: header.Run, Run: header.Run, Covers: header.Covers(), Loss: header.Loss}
	return entry, wire.Marshal(modelBody{Header: header, Head: head.Marshal()})
}

// DecodeModel reads the body of a head item, and checks that its weights are sane.
func DecodeModel(body []byte) (*Model, error) {
	stored, err := wire.Unmarshal[modelBody](body)
	if err != nil {
		return nil, fmt.Errorf("malformed head: %w", err)
	}
	if stored.Header.Format != modelFormat {
		return nil, fmt.Errorf("the head has format %d and this build reads %d: upgrade Patchwork", stored.Header.Format, modelFormat)
	}
	head, err := learner.UnmarshalHead(stored.Head)
	if err != nil {
		return nil, err
	}
	if head.Slots() != len(stored.Header.Encoders) {
		return nil, errors.New("the head does not fit its header")
	}
	return &Model{Header: stored.Header, Hash: wire.HashOf(body), Head: head}, nil
}

// Share returns a model that may answer at the same time as m, from the same weights.
func (m *Model) Share() *Model { return &Model{Header: m.Header, Hash: m.Hash, Head: m.Head.Share()} }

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
	parcels = slices.DeleteFunc(slices.Clone(parcels), func(p wire.Parcel) bool { return !m.Reads(p) || len(p.Data) != count*width })
	latents := learner.NewLatents(count, m.Head.Slots(), width)
	answers.Model = m.Hash
	// all is who is heard at every row but the odd ones.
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
	return answers, drift
}

// sift takes a row's suspect latents out, unless they are most of them, and returns who is left.
func sift(latents learner.Latents, row int, parcels []wire.Parcel) (heard topology.Set, drift bool) {
	var suspect topology.Set
	for _, parcel := range parcels {
		if latents.Has(row, parcel.Slot) {
			if heard.Add(parcel.Slot); parcel.Suspect.Has(row) {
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
