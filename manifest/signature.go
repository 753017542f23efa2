package manifest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"reflect"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"github.com/pelletier/go-toml/v2"
)

// signingContext keeps a manifest's signature from passing for any other that
// the operator's key makes.
const signingContext = "patchwork manifest\x00"

// Signed signs a draft as the successor of its parents, and returns it as every
// reader of its text will see it. A first version has no parent, and one that
// joins two rivals has both.
//
// The parents decide the version and the history. Their retired keys stay retired,
// and each key of theirs that the draft drops or revokes is retired too.
func (m *Manifest) Signed(operator ed25519.PrivateKey, parents ...*Manifest) (*Manifest, error) {
	next := *m
	next.Format = Format
	next.descendFrom(parents)
	next.retire(operator, parents)
	if err := next.validate(); err != nil {
		return nil, err
	}
	next.Signature = ed25519.Sign(operator, next.signedBytes())
	return Parse(next.Marshal())
}

func (m *Manifest) verify() error {
	if !ed25519.Verify(m.Operator.Public(), m.signedBytes(), m.Signature) {
		return errors.New("the manifest was changed after it was signed: undo the change, " +
			`or make it in the operator's folder and run "patchwork sign DIR"`)
	}
	return m.verifyRetiredElsewhere()
}

func (m *Manifest) signedBytes() []byte {
	unsigned := *m
	unsigned.Signature, unsigned.RetiredElsewhere = nil, nil
	sum := Digest(unsigned)
	return append([]byte(signingContext), sum[:]...)
}

// Digest hashes the canonical form of a manifest or a part of one: its TOML
// keys and values as deterministic CBOR, less every key whose value is zero or
// empty. So layout and order do not matter, and a later build that knows more
// optional keys still verifies today's signatures.
func Digest(value any) [sha256.Size]byte {
	var tree map[string]any
	if err := toml.Unmarshal(mustTOML(value), &tree); err != nil {
		panic(err) // The library can read what it wrote.
	}
	mode, _ := cbor.CoreDetEncOptions().EncMode() // The library's own options are valid.
	canonical, _ := mode.Marshal(pruned(tree))    // CBOR has every type that TOML has
	return sha256.Sum256(canonical)
}

// pruned returns a decoded TOML value without its empty keys, or nil if
// nothing is left.
func pruned(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, inner := range value {
			inner = pruned(inner)
			if inner != nil {
				kept[strings.ToLower(key)] = inner
			}
		}
		if len(kept) > 0 {
			return kept
		}
	case []any:
		for i := range value {
			value[i] = pruned(value[i])
		}
		if len(value) > 0 {
			return value
		}
	default:
		if !reflect.ValueOf(value).IsZero() {
			return value
		}
	}
	return nil
}
