package wire

import (
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

// Message is what one node says to one neighbour. Any of its parts may be set. A message is never changed once it has
// been sent, so the in-memory network can hand it over without a copy.
type Message struct {
	// Sequence counts the sender's messages on this link from 1 to 255, and then starts again. A step of more than
	// one tells the receiver that something was lost.
	Sequence uint8 `cbor:"0,keyasint,omitempty"`

	// These parts are for package gossip.
	Beat  *Beat  `cbor:"1,keyasint,omitempty"`
	Hello *Hello `cbor:"2,keyasint,omitempty"`
	// Synced marks the reply to a Hello. Its Reports and Offers are all that the receiver lacked.
	Synced  bool      `cbor:"10,keyasint,omitempty"`
	Reports []*Report `cbor:"3,keyasint,omitempty"`
	Offers  []*Entry  `cbor:"4,keyasint,omitempty"`
	Want    *Want     `cbor:"5,keyasint,omitempty"`
	Chunk   *Chunk    `cbor:"6,keyasint,omitempty"`

	// These parts are for the methods.
	Share   *Share   `cbor:"7,keyasint,omitempty"`
	Latents *Latents `cbor:"8,keyasint,omitempty"`
	Frame   *Frame   `cbor:"9,keyasint,omitempty"`
	Bundle  *Bundle  `cbor:"11,keyasint,omitempty"`
	Pull    *Pull    `cbor:"12,keyasint,omitempty"`
	Pulled  *Pulled  `cbor:"13,keyasint,omitempty"`
	// Stale says that the sender has stored latents which the receiver may lack, and should pull.
	Stale bool `cbor:"14,keyasint,omitempty"`
	// Payload is for a method from outside this module, which chooses its encoding.
	Payload []byte `cbor:"15,keyasint,omitempty"`
}

// DecodeFirst reads the first of the messages in a packet. The node that receives it checks its parts against the mesh.
func DecodeFirst(packet []byte) (m *Message, rest []byte, err error) {
	m = new(Message)
	rest, err = cbor.UnmarshalFirst(packet, m)
	if err != nil {
		return nil, nil, fmt.Errorf("malformed message: %w", err)
	}
	return m, rest, nil
}

// Carries returns the span for which a message has latents, if it has any.
func (m *Message) Carries() (Span, bool) {
	switch {
	case m.Bundle != nil:
		return m.Bundle.Span(), true
	case m.Latents != nil && len(m.Latents.Parcels) > 0:
		return m.Latents.Span, true
	}
	return Span{}, false
}

// Beat is a heartbeat.
type Beat struct {
	// Digest sums the sender's reports and catalogue. Two nodes that hold the same have the same digest.
	Digest uint32 `cbor:"1,keyasint"`
	// Probe asks for a Beat at once, and Reply marks that Beat.
	Probe bool `cbor:"2,keyasint,omitempty"`
	Reply bool `cbor:"4,keyasint,omitempty"`
	// Clock is for the hosts, which agree on the time. The sender's host fills it in.
	Clock []byte `cbor:"3,keyasint,omitempty"`
}

// Hello lists what the sender holds, and asks for the reports and offers that it lacks.
type Hello struct {
	// Reports has the version of each slot's report, or zero.
	Reports []uint64 `cbor:"1,keyasint,omitempty"`
	// Items has the digest of each entry in the catalogue.
	Items []uint32 `cbor:"2,keyasint,omitempty"`
	// Missed says that the link is new or has lost messages, so nothing sent earlier can be relied on.
	Missed bool `cbor:"3,keyasint,omitempty"`
}

// Want asks for part of a body.
type Want struct {
	_            struct{} `cbor:",toarray"`
	Body         Hash
	Offset, Size int
}

// Chunk answers a Want. It is empty if the sender no longer has the body.
type Chunk struct {
	_      struct{} `cbor:",toarray"`
	Body   Hash
	Offset int
	Data   []byte
}

// Blob stands in a message for bytes that may be too many for one. It has either the bytes, or the hash under which
// the sender serves them in chunks.
type Blob struct {
	Size int    `cbor:"1,keyasint,omitempty"`
	Data []byte `cbor:"2,keyasint,omitempty"`
	Hash *Hash  `cbor:"3,keyasint,omitempty"`
}
