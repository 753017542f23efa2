package relay

import (
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// History is what one node could go back to.
type History struct {
	Heads []Summary `cbor:"1,keyasint,omitempty"`
	// Encoders are those of its own that it still has.
	Encoders []wire.EncoderID `cbor:"2,keyasint,omitempty"`
}

// Summary describes a head in a few bytes.
type Summary struct {
	Model      wire.Hash    `cbor:"1,keyasint"`
	Run        uint64       `cbor:"2,keyasint"`
	Covers     topology.Set `cbor:"3,keyasint,omitempty"`
	Loss       float64      `cbor:"4,keyasint,omitempty"`
	Validation *Validation  `cbor:"5,keyasint,omitempty"`
}

// Summary describes the model.
func (m *Model) Summary() Summary {
	return Summary{Model: m.Hash, Run: m.Run, Covers: m.Covers(), Loss: m.Loss, Validation: m.Validation}
}

// answerHistory reads the node's stored heads and encoders in a job.
func (r *relay) answerHistory(reply func([]byte, error)) {
	store, decode := r.mesh.Store(), r.server.method.Decode
	own, archived := r.mesh.Held(wire.KindTable, r.mesh.Self()), r.mesh.Held(wire.KindPart, r.mesh.Self())
	var history History
	r.mesh.WorkOnDisk(func() {
		for _, entry := range store.Entries() {
			if entry.Kind != wire.KindHead {
				continue
			}
			if model := readModel(store, entry.Body, decode); model != nil {
				history.Heads = append(history.Heads, model.Summary())
			}
		}
		t, _ := readTable(store, own) // An unreadable table has no encoder to go back to.
		for _, c := range slices.Concat(t.Columns, readArchive(store, archived)) {
			history.Encoders = append(history.Encoders, wire.EncoderIDOf(c.Encoder))
		}
	}, func() { reply(wire.Marshal(history), nil) })
}
