package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"patchwork/dataset/table"
	"patchwork/learner"
)

// DefaultImage is what a declared camera's frames are scaled to unless told.
const DefaultImage = "32x24x3"

// A Declaration describes a scene of which there is no data yet. Each field is
// the command-line flag of the same name.
type Declaration struct {
	Nodes   []string // NAME=COLUMN,COLUMN; a categorical column is COLUMN:A/B/C
	Cameras []string // names of nodes that see a whole picture
	Image   string   // WIDTHxHEIGHTxCHANNELS
	Label   string
	Classes []string
	Task    string
}

// Declare returns a set with no rows, which splits into the declared nodes.
func Declare(d Declaration) (*Set, error) {
	s := &Set{Scene: Scene{Target: Target{Name: cmp.Or(d.Label, "label"), Classes: splitPatterns(d.Classes...)}, Block: 1}}
	switch classes := s.Scene.Target.Classes; {
	case d.Task == "value" && len(classes) > 0:
		return nil, errors.New("--task value predicts a number, which has no classes: leave out one of --task and --classes")
	case d.Task != "value" && (len(classes) < 2 || !distinct(classes)):
		return nil, errors.New("with no --data, say what to predict: give two or more different --classes, as in empty,busy, or --task value for a number")
	case len(d.Nodes)+len(d.Cameras) == 0:
		return nil, errors.New("with no --data, name the nodes: give each a --node, as in hall=temperature,light, or a --camera")
	case d.Image != "" && len(d.Cameras) == 0:
		return nil, errors.New("--image is the size of a camera's picture: name one with --camera")
	}
	for _, flag := range d.Nodes {
		name, view, err := declareNode(flag)
		if err != nil {
			return nil, err
		}
		s.declared.names, s.declared.views = append(s.declared.names, name), append(s.declared.views, view)
	}
	if len(d.Cameras) > 0 {
		image := new(learner.Shape)
		_, err := fmt.Sscanf(cmp.Or(d.Image, DefaultImage)+"\n", "%dx%dx%d\n", &image.Width, &image.Height, &image.Channels)
		if err != nil || min(image.Width, image.Height) < 1 || max(image.Width, image.Height) > maxSide || image.Channels != 1 && image.Channels != 3 {
			return nil, fmt.Errorf("--image %q is not WIDTHxHEIGHTxCHANNELS: write it as in %s, with at most %d pixels a side, and 1 channel for grey", d.Image, DefaultImage, maxSide)
		}
		s.Scene.Image, s.Train.shape, s.Test.shape = image, *image, *image
	}
	for _, name := range splitPatterns(d.Cameras...) {
		s.declared.names, s.declared.views = append(s.declared.names, name), append(s.declared.views, s.Whole())
	}
	return s, nil
}

// declared is the nodes of a set that has no rows, by slot.
type declared struct {
	names []string
	views []View
}

// Declared reports whether the set came from [Declare].
func (s *Set) Declared() bool { return s.declared.names != nil }

func (d declared) split(nodes int) ([]string, []View, error) {
	if nodes != 0 && nodes != len(d.names) {
		return nil, nil, fmt.Errorf("--nodes or --hosts has %d nodes, but --node and --camera name %d: make them agree", nodes, len(d.names))
	}
	return slices.Clone(d.names), d.views, nil
}

func declareNode(flag string) (name string, view View, err error) {
	name, list, _ := strings.Cut(flag, "=")
	var names []string
	for _, text := range splitPatterns(list) {
		own, categories, categorical := strings.Cut(text, ":")
		column := Column{Name: own}
		if categorical {
			column.Categories = strings.Split(categories, "/")
		}
		if own == "" || categorical && (len(column.Categories) < 2 || !distinct(column.Categories)) {
			return "", view, fmt.Errorf("--node %s: %q is not a column with categories: write it as in door:open/shut", name, text)
		}
		if len(column.Categories) > MaxCategories {
			return "", view, fmt.Errorf("--node %s: %s has %d categories: keep to %d", name, own, len(column.Categories), MaxCategories)
		}
		names, view.Columns = append(names, own), append(view.Columns, column)
	}
	if len(names) == 0 || !distinct(names) || strings.ContainsAny(list, "*?") {
		return "", view, fmt.Errorf("--node %q: with no --data, name each column in full and once, as in hall=temperature,light", flag)
	}
	return strings.TrimSpace(name), view, nil
}

// distinct reports whether live input could tell all the names apart.
func distinct(names []string) bool {
	keys := map[string]bool{"": true}
	for _, name := range names {
		keys[table.Key(name)] = true
	}
	return len(keys) == len(names)+1
}
