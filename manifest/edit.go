package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Draft returns a copy that shares nothing with m, to be changed and then [Manifest.Signed].
func (m *Manifest) Draft() *Manifest {
	draft := new(Manifest)
	if err := toml.Unmarshal(mustTOML(m), draft); err != nil {
		panic(err) // The library can read what it wrote.
	}
	return draft
}

// copyBookkeeping gives m the values of from that signing sets.
func (m *Manifest) copyBookkeeping(from *Manifest) {
	m.Format, m.Version, m.Signature, m.History = from.Format, from.Version, from.Signature, from.History
	m.Retired, m.RetiredElsewhere = from.Retired, from.RetiredElsewhere
}

// SameSettings reports whether two manifests differ at most in the values that signing sets.
func (m *Manifest) SameSettings(other *Manifest) bool {
	settings := *other
	settings.copyBookkeeping(m)
	return Digest(m) == Digest(&settings)
}

// CheckEdit says why a hand-edited draft may not succeed m, if it may not.
func (m *Manifest) CheckEdit(draft *Manifest) error {
	if !slices.EqualFunc(m.Nodes, draft.Nodes, func(a, b Node) bool { return a.Name == b.Name }) {
		return errors.New("slots are permanent, so nodes cannot be added, removed, renamed or reordered by hand: " +
			`undo that, and use "patchwork node add" or "patchwork node revoke"`)
	}
	for slot, node := range m.Nodes {
		if err := node.checkEdit(draft.Nodes[slot]); err != nil {
			return err
		}
	}
	for _, sink := range draft.Sinks {
		if slices.ContainsFunc(m.Retired, func(r Retirement) bool { return r.Key.Is(sink.Key.Public()) }) {
			return fmt.Errorf(`the key of %q was revoked for good: remove that sink, and use "patchwork sink add"`,
				sink.Name)
		}
	}
	if err := m.checkClasses(draft.Scene.Target.Classes); err != nil {
		return err
	}
	if changed := m.fixedChanges(draft); len(changed) > 0 {
		return fmt.Errorf(
			`stored data and models depend on %s: undo the change, or start a new mesh with "patchwork init"`,
			strings.Join(changed, " and "))
	}
	return nil
}

func (n Node) checkEdit(draft Node) error {
	if !n.Key.Is(draft.Key.Public()) {
		return fmt.Errorf(`the key of %q cannot change by hand: undo that, and use "patchwork node replace"`, n.Name)
	}
	if n.Revoked && !draft.Revoked {
		return fmt.Errorf(`the key of %q was revoked for good: undo that, and use "patchwork node add"`, n.Name)
	}
	// An address is checked only when it is new, so that stored manifests keep working.
	for _, addr := range draft.Addrs {
		if err := checkDialable(addr); err != nil && !slices.Contains(n.Addrs, addr) {
			return fmt.Errorf("node %q: %w", n.Name, err)
		}
	}
	return nil
}

// checkClasses allows new classes after the present ones, since labels and answers are stored by a class's place.
func (m *Manifest) checkClasses(draft []string) error {
	classes := m.Scene.Target.Classes
	switch {
	case slices.Equal(classes, draft):
		return nil
	case len(classes) == 0:
		return errors.New(`the scene's target is a value, and cannot get classes: use "patchwork init" for a new mesh`)
	case len(draft) < len(classes) || !slices.Equal(classes, draft[:len(classes)]):
		return fmt.Errorf("stored labels and answers depend on the scene's classes: keep %.200q as they are, "+
			"and add any new class after them", classes)
	case m.Live == nil:
		return fmt.Errorf("the scene cannot learn a new class, because %w", ErrNotLive)
	}
	return nil
}

// fixedChanges names the values that kits and stores depend on and that a draft with the same slots changes.
func (m *Manifest) fixedChanges(draft *Manifest) []string {
	scene := draft.Scene
	scene.Zone = m.Scene.Zone // Stored times are absolute, so the zone may change.
	scene.Target.Classes = m.Scene.Target.Classes
	changed := map[string]bool{
		"mesh":           m.Mesh != draft.Mesh,
		"operator":       !m.Operator.Is(draft.Operator.Public()),
		"signed_labels":  m.SignedLabels != draft.SignedLabels,
		"scene":          Digest(m.Scene) != Digest(scene),
		"live.window_ms": m.Live != nil && (draft.Live == nil || m.Live.WindowMS != draft.Live.WindowMS),
		"rows":           m.Rows != draft.Rows,
		"method.name":    m.Method.Name != draft.Method.Name,
		"method.split":   m.Method.Split != draft.Method.Split,
		"method.latent":  m.Method.Latent != draft.Method.Latent,
		"method.hidden":  m.Method.Hidden != draft.Method.Hidden,
		"method.depth":   m.Method.Depth != draft.Method.Depth,
		"method.model":   m.Method.Model != draft.Method.Model,
		"method.skew":    m.Method.Skew != draft.Method.Skew,
		"pool":           !m.samePool(draft),
	}
	for slot, node := range m.Nodes {
		was, is := node.View.Original(), draft.Nodes[slot].View.Original()
		changed[fmt.Sprintf("the view of %q", node.Name)] = Digest(was) != Digest(is)
	}
	maps.DeleteFunc(changed, func(_ string, differs bool) bool { return !differs })
	return slices.Sorted(maps.Keys(changed))
}
