package wire

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Message is what one node says to one neighbour. Any of its parts may be set.
// A message is never changed once sent, so the in-memory network can hand it
// over without a copy. The version of this format is in p2p's protocol id.
type Message struct {
	Beat    *Beat     `cbor:"1,keyasint,omitempty"`
	Hello   *Hello    `cbor:"2,keyasint,omitempty"`
	Reports []*Report `cbor:"3,keyasint,omitempty"`
	Offers  []*Entry  `cbor:"4,keyasint,omitempty"`
	Want    *Want     `cbor:"5,keyasint,omitempty"`
	Chunk   *Chunk    `cbor:"6,keyasint,omitempty"`
	Share   *Share    `cbor:"7,keyasint,omitempty"`
	Latents *Latents  `cbor:"8,keyasint,omitempty"`
	Frame   *Frame    `cbor:"9,keyasint,omitempty"`
}

// DecodeFirst reads the first of the messages in a packet. The node that
// receives it checks its parts against the mesh.
func DecodeFirst(packet []byte) (m *Message, rest []byte, err error) {
	m = new(Message)
	if rest, err = cbor.UnmarshalFirst(packet, m); err != nil {
		return nil, nil, fmt.Errorf("malformed message: %w", err)
	}
	return m, rest, nil
}

// Marshal encodes one of Patchwork's wire or stored types as CBOR. The result has room for
// a checksum, so that appending one copies nothing.
func Marshal[T any](value T) []byte {
	buffer := scratch.Get().(*bytes.Buffer)
	defer scratch.Put(buffer)
	buffer.Reset()
	MarshalTo(buffer, value)
	return append(make([]byte, 0, buffer.Len()+4), buffer.Bytes()...)
}

var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// MarshalTo appends to a buffer what Marshal would return.
func MarshalTo[T any](buffer *bytes.Buffer, value T) {
	if err := cbor.MarshalToBuffer(value, buffer); err != nil {
		panic(err) // only a type with no CBOR form fails, whatever its value
	}
}

// Unmarshal is the inverse of [Marshal]. The decoder checks every declared
// length against the input before it allocates, and caps lists at 131,072.
func Unmarshal[T any](data []byte) (T, error) {
	var value T
	err := cbor.Unmarshal(data, &value)
	return value, err
}

// Beat is a heartbeat. It also lets the receiver notice that news was lost.
type Beat struct {
	// Digest sums the sender's reports in one half, and its catalogue in the other.
	Digest uint64 `cbor:"1,keyasint"`
	// Unmet asks for a Hello.
	Unmet bool `cbor:"2,keyasint,omitempty"`
	// Clock is for the hosts, which agree on the time. The sender's fills it in.
	Clock []byte `cbor:"3,keyasint,omitempty"`
}

// Hello marks a message that carries all of the sender's reports and offers.
type Hello struct {
	// Recent lets the receiver fill in the latents that the sender missed.
	Recent []Holding `cbor:"1,keyasint,omitempty"`
}

// Want asks for part of an item's body.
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
