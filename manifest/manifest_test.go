package manifest

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"

	"patchwork/dataset"
	"patchwork/learner"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got the error %v, want one with %q", err, word)
		}
	}
}

func newKey() (Key, ed25519.PrivateKey) {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	return Key(public), private
}

// newMesh returns the first version of a 2x2 grid with the sinks home and drone, and its operator's key.
func newMesh() (*Manifest, ed25519.PrivateKey) {
	public, operator := newKey()
	m := &Manifest{
		Format: Format, Version: 1, Mesh: "test", Roster: Roster{Operator: public}, Seed: 1, StoreMB: 256,
		Method: must(Method{}.Resolve(4)),
		Scene:  dataset.Scene{Image: &learner.Shape{Height: 28, Width: 28, Channels: 1}},
	}
	for _, name := range []string{"home", "drone"} {
		key, _ := newKey()
		m.Sinks = append(m.Sinks, Sink{Name: name, Key: key})
	}
	for slot, neighbours := range [][]string{{"n01", "n02"}, {"n00", "n03"}, {"n00", "n03"}, {"n01", "n02"}} {
		node := Node{Name: fmt.Sprintf("n%02d", slot), Neighbours: neighbours}
		node.Key, _ = newKey()
		node.View.Patch = &dataset.Patch{X: slot % 2 * 14, Y: slot / 2 * 14, Width: 14, Height: 14}
		check(node.SetAddress("", 4000+slot))
		m.Nodes = append(m.Nodes, node)
	}
	return must(m.Signed(operator)), operator
}
