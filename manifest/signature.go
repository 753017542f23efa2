package manifest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"github.com/pelletier/go-toml/v2"
)

// signingContext keeps a manifest's signature from passing for any other that
// the operator's key makes.
const signingContext = "patchwork manifest\x00"

// ErrStale is Accept's answer to a genuine manifest that is no newer than the
// one in hand. Gossip delivers those routinely.
var ErrStale = errors.New("the manifest is not newer than the one installed")

// Accept parses a manifest that claims to succeed m. It must describe the same
// mesh, be signed by the same operator, and have a higher version.
func (m *Manifest) Accept(text []byte) (*Manifest, error) {
	next, err := Parse(text)
	switch {
	case err != nil:
		return nil, err
	case next.Mesh != m.Mesh:
		return nil, fmt.Errorf("the manifest is of mesh %s, not %s: use this mesh's own folder", next.Mesh, m.Mesh)
	case !next.Operator.Is(ed25519.PublicKey(m.Operator)):
		return nil, errors.New("the manifest is not signed by this mesh's operator: sign it in the folder that init made")
	case next.Version <= m.Version:
		return nil, fmt.Errorf("%w: version %d does not follow %d", ErrStale, next.Version, m.Version)
	}
	return next, nil
}

// Signed returns m signed, as every reader of its text will see it.
func (m *Manifest) Signed(operator ed25519.PrivateKey) (*Manifest, error) {
	if err := m.validate(); err != nil {
		return nil, err
	}
	next := *m
	next.Signature = ed25519.Sign(operator, m.signedBytes())
	return Parse(next.Marshal())
}

func (m *Manifest) verify() error {
	if !ed25519.Verify(ed25519.PublicKey(m.Operator), m.signedBytes(), m.Signature) {
		return errors.New(`the manifest was changed after it was signed: undo the change, or make it in the operator's folder and run "patchwork sign DIR"`)
	}
	return nil
}

func (m *Manifest) signedBytes() []byte {
	unsigned := *m
	unsigned.Signature = nil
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
		panic(err) // the library cannot read what it wrote
	}
	mode, _ := cbor.CoreDetEncOptions().EncMode() // the library's own options are valid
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
			if inner = pruned(inner); inner != nil {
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
