package wire

import (
	"crypto/ed25519"
	"errors"
	"slices"
)

// Keyring says whose signature each kind of item must bear. It comes from the manifest in force.
//
//   - An order is signed by the operator, and so is a head that is put back in use.
//   - A batch of labels is signed by the operator, or by a sink that may write.
//   - A table or a part is signed by the node that it belongs to, and a head by any node.
//   - A manifest has its signature in its body.
//
// What a node signed before its key was retired stays valid, so that a replacement device gets the old head and its old
// encoder. It cannot outrank anything that is signed later, because its epoch must be an earlier one.
type Keyring struct {
	Operator ed25519.PublicKey
	Writers  []ed25519.PublicKey
	// Nodes has each slot's key, or nil if it is revoked. Retired has each slot's earlier keys.
	Nodes   []ed25519.PublicKey
	Retired map[int][]ed25519.PublicKey
	// Epoch counts the keys that the mesh has retired.
	Epoch uint64
	// NodeLabels admits labels that a node signed. Only a mesh from before sinks signed labels has such items.
	NodeLabels bool
}

// ErrUnsigned is for an item that does not bear the signature that its kind needs.
var ErrUnsigned = errors.New("the item is not signed by a key that may make it")

// Verify checks an entry's signature.
func (k *Keyring) Verify(e *Entry) error {
	if e.Kind == KindManifest {
		if e.Epoch > 0 || e.Signature != nil {
			return ErrUnsigned
		}
		return nil
	}
	if !slices.ContainsFunc(k.Signers(e), e.SignedBy) {
		return ErrUnsigned
	}
	return nil
}

// SignedBy reports whether an entry bears a key's signature.
func (e *Entry) SignedBy(key ed25519.PublicKey) bool {
	return len(key) == ed25519.PublicKeySize && ed25519.Verify(key, e.signedBytes(), e.Signature)
}

// Signers returns the keys that are allowed to have signed an entry.
func (k *Keyring) Signers(e *Entry) []ed25519.PublicKey {
	if e.Sink != nil {
		isWriter := slices.ContainsFunc(k.Writers, func(key ed25519.PublicKey) bool { return key.Equal(e.Sink) })
		isOperator := k.Operator.Equal(e.Sink)
		mayOrder := e.Kind == KindOrder && isOperator
		mayLabel := e.Kind == KindLabels && (isOperator || isWriter)
		mayChoose := e.Kind == KindHead && isOperator && e.Epoch <= k.Epoch
		if mayChoose || (e.Epoch == 0 && (mayOrder || mayLabel)) {
			return []ed25519.PublicKey{e.Sink}
		}
		return nil
	}
	switch {
	case e.Author < 0 || e.Author >= len(k.Nodes) || e.Epoch > k.Epoch:
		return nil
	case e.Kind == KindOrder || (e.Kind == KindLabels && !k.NodeLabels):
		return nil
	case e.Kind != KindHead && e.Author != e.Slot:
		return nil
	case e.Epoch == k.Epoch:
		return k.Nodes[e.Author : e.Author+1]
	}
	return slices.Concat(k.Nodes[e.Author:e.Author+1], k.Retired[e.Author])
}

// SignAsNode signs an entry as the node in a slot.
func (e *Entry) SignAsNode(key ed25519.PrivateKey, slot int, epoch uint64) {
	e.Author, e.Epoch = slot, epoch
	e.Signature = ed25519.Sign(key, e.signedBytes())
}

// SignAsSink returns an order or a batch of labels as an item that a sink or the operator has signed.
func SignAsSink(key ed25519.PrivateKey, kind Kind, version uint64, body []byte) Item {
	entry := Entry{Kind: kind, Version: version, Body: HashOf(body), Size: len(body)}
	entry.Sink = key.Public().(ed25519.PublicKey)
	entry.Signature = ed25519.Sign(key, entry.signedBytes())
	return Item{Entry: entry, Body: body}
}

// Choose returns a head's entry under the operator's signature, as a rollback. The version must be later than every
// run so far, and the epoch the present one.
func (e Entry) Choose(operator ed25519.PrivateKey, version, epoch uint64) Entry {
	e.Version, e.Run, e.Rollback = version, version, version
	e.Author, e.Epoch, e.Sink = 0, epoch, operator.Public().(ed25519.PublicKey)
	e.Signature = ed25519.Sign(operator, e.signedBytes())
	return e
}

// signedBytes starts with a context, so that no other signature by the same key can pass for an entry's.
func (e *Entry) signedBytes() []byte {
	unsigned := *e
	unsigned.Signature = nil
	return append([]byte("patchwork entry 1\n"), Marshal(unsigned)...)
}
