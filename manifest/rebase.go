package manifest

import (
	"fmt"
	"reflect"
	"slices"
)

// Rebase makes the changes that lead from base to ours on a draft of theirs. Where
// both sides changed one thing, theirs stands, and lost names what ours gave up.
//
// A nil base means that no common ancestor is at hand. One side then stands whole:
// theirs, unless ours has the later origin.
func Rebase(base, ours, theirs *Manifest) (draft *Manifest, lost []string) {
	if base == nil && ours.origin() > theirs.origin() {
		return ours.Draft(), []string{fmt.Sprintf("the changes in the mesh's version %d", theirs.Version)}
	}
	everything := []string{fmt.Sprintf("the changes in this folder's version %d", ours.Version)}
	if base == nil {
		return theirs.Draft(), everything
	}
	r := rebase{draft: theirs.Draft()}
	base, ours = base.Draft(), ours.Draft()
	r.nodes(base.Nodes, ours.Nodes)
	r.sinks(base.Sinks, ours.Sinks)
	ours.copyBookkeeping(base)
	ours.Roster = base.Roster
	r.value("", reflect.ValueOf(base), reflect.ValueOf(ours), reflect.ValueOf(r.draft))
	if err := r.draft.validate(); err != nil {
		return theirs.Draft(), []string{fmt.Sprintf("%s, since together with the mesh's, %v", everything[0], err)}
	}
	return r.draft, r.lost
}

// rebase is a three-way merge in progress. The draft starts as theirs.
type rebase struct {
	draft *Manifest
	lost  []string
}

// value merges one value, or each field of a struct, into theirs.
func (r *rebase) value(path string, base, ours, theirs reflect.Value) {
	equal := func(a, b reflect.Value) bool { return reflect.DeepEqual(a.Interface(), b.Interface()) }
	switch {
	case equal(base, ours) || equal(ours, theirs):
	case base.Kind() == reflect.Pointer && !base.IsNil() && !ours.IsNil() && !theirs.IsNil():
		r.value(path, base.Elem(), ours.Elem(), theirs.Elem())
	case equal(base, theirs):
		theirs.Set(ours)
	case base.Kind() == reflect.Struct:
		for i := range base.NumField() {
			if field := base.Type().Field(i); field.IsExported() {
				r.value(path+"."+keyOf(field), base.Field(i), ours.Field(i), theirs.Field(i))
			}
		}
	default:
		r.lost = append(r.lost, "the change to "+path[1:])
	}
}

// nodes merges slot by slot. A kit's data names its slot, so a node that ours
// added is lost if theirs gave that slot to another.
func (r *rebase) nodes(base, ours []Node) {
	for slot, node := range ours {
		_, nameTaken := r.draft.Slot(node.Name)
		switch {
		case slot < min(len(base), len(r.draft.Nodes)) && r.draft.Nodes[slot].Name == node.Name:
			r.node(base[slot], node, &r.draft.Nodes[slot])
		case slot == len(r.draft.Nodes) && !nameTaken:
			r.draft.Nodes = append(r.draft.Nodes, node)
		case r.draft.Role(node.Key.Public()) == Stranger:
			r.lost = append(r.lost, fmt.Sprintf("the new node %q", node.Name))
		}
	}
	for slot := range r.draft.Nodes {
		node := &r.draft.Nodes[slot]
		node.Neighbours = slices.DeleteFunc(node.Neighbours, func(name string) bool {
			_, exists := r.draft.Slot(name)
			return !exists
		})
	}
}

func (r *rebase) node(base, ours Node, theirs *Node) {
	// Revoked is about one key, and must not pass to the other side's replacement.
	weReplaced, theyReplaced := !ours.Key.Is(base.Key.Public()), !theirs.Key.Is(base.Key.Public())
	switch {
	case ours.Key.Is(theirs.Key.Public()):
		theirs.Revoked = theirs.Revoked || ours.Revoked
	case weReplaced && !theyReplaced:
		theirs.Key, theirs.Revoked = ours.Key, ours.Revoked
	case weReplaced:
		r.lost = append(r.lost, fmt.Sprintf("the new key of %q", ours.Name))
	}

	theirs.Neighbours = slices.DeleteFunc(theirs.Neighbours, func(name string) bool {
		return slices.Contains(base.Neighbours, name) && !slices.Contains(ours.Neighbours, name)
	})
	for _, name := range ours.Neighbours {
		if !slices.Contains(base.Neighbours, name) && !slices.Contains(theirs.Neighbours, name) {
			theirs.Neighbours = append(theirs.Neighbours, name)
		}
	}

	ours.Key, ours.Revoked, ours.Neighbours = base.Key, base.Revoked, base.Neighbours
	r.value(".nodes."+ours.Name, reflect.ValueOf(base), reflect.ValueOf(ours), reflect.ValueOf(theirs).Elem())
}

// sinks merges by key.
func (r *rebase) sinks(base, ours []Sink) {
	find := func(sinks []Sink, sink Sink) int {
		return slices.IndexFunc(sinks, func(s Sink) bool { return s.Key.Is(sink.Key.Public()) })
	}
	r.draft.Sinks = slices.DeleteFunc(r.draft.Sinks, func(s Sink) bool {
		return find(base, s) >= 0 && find(ours, s) < 0
	})
	for _, sink := range ours {
		inBase, inDraft := find(base, sink), find(r.draft.Sinks, sink)
		switch {
		case inBase >= 0 && inDraft >= 0:
			theirs := reflect.ValueOf(&r.draft.Sinks[inDraft]).Elem()
			r.value(".sinks."+sink.Name, reflect.ValueOf(base[inBase]), reflect.ValueOf(sink), theirs)
		case inBase >= 0 || inDraft >= 0:
		case slices.Contains(r.draft.Everyone(), sink.Name):
			r.lost = append(r.lost, fmt.Sprintf("the new sink %q", sink.Name))
		default:
			r.draft.Sinks = append(r.draft.Sinks, sink)
		}
	}
}
