package wire

// Blob stands in a message for bytes that may be too many for one.
type Blob struct {
	Size int    `cbor:"1,keyasint,omitempty"`
	Data []byte `cbor:"2,keyasint,omitempty"`
}
