package manifest

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

// The file was signed once and must never be regenerated: it stands for every
// manifest in the field.
func TestAnOldSignatureStillHolds(t *testing.T) {
	m := must(Parse(must(os.ReadFile("testdata/format1.toml"))))
	if again := must(Parse(m.Marshal())); !reflect.DeepEqual(m, again) {
		t.Errorf("a round trip gave %+v", again)
	}
}

func TestALaterOptionalKeyKeepsTheDigest(t *testing.T) {
	type later struct {
		Rows
		Note  string
		Input struct{ Topics []string }
	}
	rows := Rows{1, 2}
	if Digest(later{Rows: rows}) != Digest(rows) || Digest(later{Rows: rows, Note: "set"}) == Digest(rows) {
		t.Error("a key must count exactly when it is set")
	}
}

func TestCommentsAndLayoutAreNotSigned(t *testing.T) {
	m, _ := newMesh()
	text := strings.ReplaceAll(string(m.Marshal()), "\n", "  # a note\r\n")
	if _, err := Parse([]byte("\ufeff" + strings.ReplaceAll(text, " = ", "="))); err != nil {
		t.Error(err)
	}
}

func TestEditsAreExplained(t *testing.T) {
	m, _ := newMesh()
	text := string(m.Marshal())
	line := func(of string) string {
		return fmt.Sprintf("line %d:", 1+strings.Count(text[:strings.Index(text, of)], "\n"))
	}
	for _, c := range []struct {
		old, new string
		want     []string
	}{
		{"neighbours =", "neighbors =", []string{line("neighbours ="), `"nodes.neighbors"`, "neighbours, view"}},
		{"store_mb", "storemb", []string{line("store_mb"), `"storemb"`, "store_mb"}},
		{"[method]", "[methods]", []string{line("[method]"), `"methods"`, "method, scene"}},
		{"{x = 0.0", "{z = 0.0", []string{line("{x = 0.0"), "z", "one of x, y"}},
		{"seed = 1", "seed = 'one'", []string{line("seed = 1")}},
		{"operator = '", "operator = 'ab", []string{line("operator = '"), "64 hexadecimal"}},
		{"format = 2", "format = 3\nnovelty = 1", []string{"upgrade"}},
		{"['n01', 'n02']", "['n01', 'n2']", []string{`"n00"`, `"n2"`}},
		{"latent = 8", "", []string{"latent = 8"}},
		{"{x = 0.0", "{x = nan", []string{"position"}},
		{"width = 14", "width = 29", []string{"within 28x28"}},
		{"seed = 1", "seed = 2", []string{"changed after it was signed", "patchwork sign"}},
		{"tcp/4001", "tcp/4009", []string{"changed after it was signed"}},
	} {
		_, err := Parse([]byte(strings.Replace(text, c.old, c.new, 1)))
		wantError(t, err, c.want...)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/format1.toml")))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := ParseDraft(text)
		if err != nil {
			return
		}
		if len(m.Graph()) != len(m.Nodes) || len(m.Nodes[0].ListenAddrs()) == 0 {
			t.Error("a valid manifest has no graph or no address")
		}
		if again := must(ParseDraft(m.Marshal())); !bytes.Equal(again.signedBytes(), m.signedBytes()) {
			t.Error("a round trip changed what is signed")
		}
	})
}
