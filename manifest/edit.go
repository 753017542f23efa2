package manifest

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Permits reports whether everything stored under m still reads under next.
func (m *Manifest) Permits(next *Manifest) error {
	if !slices.EqualFunc(m.Nodes, next.Nodes, func(a, b Node) bool { return a.Name == b.Name }) {
		return errors.New(`slots are permanent, so nodes cannot be added, removed, renamed or reordered by hand: undo that, and use "patchwork node add" or "patchwork node revoke"`)
	}
	changed := map[string]bool{
		"mesh":           m.Mesh != next.Mesh,
		"operator":       !m.Operator.Is(ed25519.PublicKey(next.Operator)),
		"scene":          Digest(m.Scene) != Digest(next.Scene),
		"live.window_ms": m.Live != nil && (next.Live == nil || m.Live.WindowMS != next.Live.WindowMS),
		"rows":           m.Rows != next.Rows,
		"method.name":    m.Method.Name != next.Method.Name,
		"method.split":   m.Method.Split != next.Method.Split,
		"method.latent":  m.Method.Latent != next.Method.Latent,
		"method.hidden":  m.Method.Hidden != next.Method.Hidden,
		"method.depth":   m.Method.Depth != next.Method.Depth,
		"method.model":   m.Method.Model != next.Method.Model,
		"method.skew":    m.Method.Skew != next.Method.Skew,
		"pool":           Digest(struct{ Pool *Pool }{m.Pool}) != Digest(struct{ Pool *Pool }{next.Pool}) || !slices.Equal(m.SiloCounts(), next.SiloCounts()),
	}
	for slot, node := range m.Nodes {
		if !node.Key.Is(ed25519.PublicKey(next.Nodes[slot].Key)) {
			return fmt.Errorf(`the key of %q cannot change by hand: undo that, and use "patchwork node replace"`, node.Name)
		}
		changed[fmt.Sprintf("the view of %q", node.Name)] = Digest(node.View) != Digest(next.Nodes[slot].View)
	}
	maps.DeleteFunc(changed, func(_ string, differs bool) bool { return !differs })
	if len(changed) > 0 {
		return fmt.Errorf(`stored data and models depend on %s: undo the change, or start a new mesh with "patchwork init"`, strings.Join(slices.Sorted(maps.Keys(changed)), " and "))
	}
	return nil
}
