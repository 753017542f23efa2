package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const (
	// Format is the layout of mesh.toml that this build writes. It also reads
	// format 1, which has no history and no list of retired keys.
	Format = 2
	// MaxBytes caps a manifest's text. The largest complete graph fits.
	MaxBytes = 16 << 20
)

const preamble = `# A Patchwork mesh. Every node and sink holds this same file.
# To change it, edit the operator's copy and run "patchwork sign DIR".

`

// Marshal returns the manifest as the text of mesh.toml.
func (m *Manifest) Marshal() []byte {
	return append([]byte(preamble), mustTOML(m)...)
}

// mustTOML encodes a manifest or a part of one. Only a number beyond TOML's
// range could fail, and validation admits none.
func mustTOML(value any) []byte {
	text, err := toml.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// Parse reads a manifest, validates it and verifies that the operator it names
// signed it. It cannot know whether that is the right operator; see [Manifest.ParseRelated].
func Parse(text []byte) (*Manifest, error) {
	m, err := ParseDraft(text)
	if err != nil {
		return nil, err
	}
	if err := m.verify(); err != nil {
		return nil, err
	}
	return m, nil
}

// ParseDraft reads and validates a manifest that may have been edited since it was signed.
func ParseDraft(text []byte) (*Manifest, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the manifest is larger than %d MB: use fewer links or categories", MaxBytes>>20)
	}
	m := new(Manifest)
	text = bytes.TrimPrefix(text, []byte("\ufeff")) // some Windows editors add one
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(m)
	if m.Format > Format {
		return nil, fmt.Errorf("the manifest has format %d, and this build reads %d: upgrade Patchwork",
			m.Format, Format)
	}
	if err != nil {
		return nil, explain(err, text)
	}
	if err := m.validate(); err != nil {
		return nil, err
	}
	return m, nil
}

// explain rewrites a TOML error to give the line, the key and the fix.
func explain(err error, text []byte) error {
	at, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return err
	}
	line, _ := at.Position()
	if _, unknown := errors.AsType[*toml.StrictMissingError](err); unknown {
		path := fullPath(at.Key(), bytes.SplitN(text, []byte("\n"), line+1)[line-1])
		return fmt.Errorf("line %d: unknown key %q: remove it, or use one of %s",
			line, strings.Join(path, "."), strings.Join(knownKeys(reflect.TypeFor[Manifest](), path), ", "))
	}
	return fmt.Errorf("line %d: %s: correct it\n%s", line, strings.TrimPrefix(at.Error(), "toml: "), at.String())
}

// fullPath adds what the library leaves out of the path of a key in an inline
// table: the key that the table's line starts with.
func fullPath(path []string, line []byte) []string {
	outer, _, inline := bytes.Cut(line, []byte("="))
	key := string(bytes.TrimSpace(outer))
	if inline && bytes.Contains(line, []byte("{")) && !slices.Contains(path, key) {
		return slices.Insert(slices.Clone(path), max(0, len(path)-1), key)
	}
	return path
}

// knownKeys lists the keys of the innermost table that path leads into.
func knownKeys(table reflect.Type, path []string) []string {
	var keys []string
	for _, field := range reflect.VisibleFields(table) {
		key, inner := keyOf(field), field.Type
		for slices.Contains([]reflect.Kind{reflect.Slice, reflect.Pointer}, inner.Kind()) {
			inner = inner.Elem()
		}
		if len(path) > 1 && strings.EqualFold(key, path[0]) && inner.Kind() == reflect.Struct {
			return knownKeys(inner, path[1:])
		}
		if field.IsExported() && !field.Anonymous {
			keys = append(keys, key)
		}
	}
	return keys
}

// keyOf returns a field's key in the text.
func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
	return cmp.Or(key, strings.ToLower(field.Name))
}
