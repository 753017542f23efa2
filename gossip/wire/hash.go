package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"patchwork/topology"
)

// Hash names a body of bytes by its content. The zero Hash names nothing.
type Hash [16]byte

// HashOf returns the first half of data's SHA-256.
func HashOf(data []byte) Hash {
	sum := sha256.Sum256(data)
	return Hash(sum[:len(Hash{})])
}

// String returns enough of the hash for a person to tell two apart.
func (h Hash) String() string { return hex.EncodeToString(h[:4]) }

// EncoderID is the start of an encoder's hash. It is short because it travels
// with every parcel, and only has to tell apart the few encoders of one slot.
// Zero means no encoder.
type EncoderID uint32

// EncoderIDOf returns the id of an encoder in its stored form.
func EncoderIDOf(encoder []byte) EncoderID {
	hash := HashOf(encoder)
	return max(1, EncoderID(binary.LittleEndian.Uint32(hash[:])))
}

// Scramble mixes words into one that looks random.
func Scramble(words ...uint64) uint64 {
	var x uint64
	for _, word := range words {
		x = topology.SplitMix(x+word, 0)
	}
	return x
}
