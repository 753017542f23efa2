package wire

import (
	"bytes"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Marshal encodes one of Patchwork's wire or stored types as CBOR. The result has room for a checksum, so that
// appending one copies nothing.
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
		panic(err) // Only a type with no CBOR form fails, whatever its value.
	}
}

// Unmarshal is the inverse of [Marshal]. The decoder checks every declared length against the input before it
// allocates, and caps lists at 131,072.
func Unmarshal[T any](data []byte) (T, error) {
	var value T
	err := cbor.Unmarshal(data, &value)
	return value, err
}
