package manifest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
)

// Key is a public key, written in hexadecimal.
type Key ed25519.PublicKey

// Public returns the key as package ed25519 takes it.
func (k Key) Public() ed25519.PublicKey { return ed25519.PublicKey(k) }

// Is reports whether k is that key.
func (k Key) Is(key ed25519.PublicKey) bool { return bytes.Equal(k, key) }

// MarshalText implements [encoding.TextMarshaler].
func (k Key) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, k), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *Key) UnmarshalText(text []byte) (err error) {
	*k, err = hex.AppendDecode(nil, text)
	if err != nil || len(*k) != ed25519.PublicKeySize {
		return fmt.Errorf("a key is %d hexadecimal digits", 2*ed25519.PublicKeySize)
	}
	return nil
}

// Signature is the operator's signature, written in hexadecimal.
type Signature []byte

// MarshalText implements [encoding.TextMarshaler].
func (s Signature) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, s), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Signature) UnmarshalText(text []byte) (err error) {
	*s, err = hex.AppendDecode(nil, text)
	return err
}
