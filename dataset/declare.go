package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"patchwork/dataset/table"
	"patchwork/internal/plural"
	"patchwork/learner"
)

// DefaultImage is what a declared camera's frames are scaled to unless told.
const DefaultImage = "32x24x3"

// A Declaration describes a scene of which there is no data yet. Messages name its
// fields as they do those of [Options].
type Declaration struct {
	Nodes   []string // NAME=COLUMN,COLUMN; a categorical column is COLUMN:A/B/C
	Cameras []string // names of nodes that see a whole picture
	Image   string   // WIDTHxHEIGHTxCHANNELS
	Label   string
	Classes []string
	Task    string
	Missing []string // as in [Options]
	Zone    []string // as in [Options]
	// Lookback is as in [Options].
	Lookback *int
	// Predict, Horizons and Window are as in [Options].
	Predict  []string
	Horizons []time.Duration
	Window   time.Duration
}

// Declare returns a set with no rows, which splits into the declared nodes.
func Declare(d Declaration) (*Set, error) {
	options := Options{
		Zone: d.Zone, Label: d.Label, Task: d.Task, Lookback: d.Lookback, Predict: d.Predict, Horizons: d.Horizons,
	}
	zone, err := options.SceneZone()
	err = cmp.Or(err, options.checkForecast())
	target := Target{Name: cmp.Or(d.Label, "label"), Classes: splitNames(nil, d.Classes...)}
	target.Missing, _ = givenCodes(d.Missing, target.Name)
	s := &Set{Scene: Scene{Target: target, Block: 1, Zone: zone}}
	switch classes := target.Classes; {
	case err != nil:
		return nil, err
	case len(d.Predict) > 0 && len(classes)+len(d.Cameras) > 0:
		return nil, errors.New("`predict` is for numeric columns, with no labels: leave out `classes` and `camera`")
	case d.Task == "value" && len(classes) > 0:
		return nil, errors.New("`task value` predicts a number, which has no classes: " +
			"leave out one of `task` and `classes`")
	case d.Task != "value" && len(d.Predict) == 0 && (len(classes) < 2 || !distinct(classes)):
		return nil, errors.New("with no `data`, say what to predict: " +
			"give two or more different `classes`, as in empty,busy, `task value` for a number, " +
			"or `predict '*'` for the columns themselves")
	case len(d.Nodes)+len(d.Cameras) == 0:
		return nil, errors.New("with no `data`, name the nodes: " +
			"give each a `node`, as in hall=temperature,light, or a `camera`")
	case d.Image != "" && len(d.Cameras) == 0:
		return nil, errors.New("`image` is the size of a camera's picture: name one with `camera`")
	}
	columns := []string{target.Name}
	for _, text := range d.Nodes {
		name, view, err := declareNode(text)
		if err != nil {
			return nil, err
		}
		for i, column := range view.Columns {
			view.Columns[i].Missing, _ = givenCodes(d.Missing, column.Name)
			columns = append(columns, column.Name)
		}
		s.declared.add(name, view)
	}
	if len(d.Cameras) > 0 {
		image, err := parseShape(cmp.Or(d.Image, DefaultImage))
		if err != nil {
			return nil, err
		}
		s.Scene.Image, s.Train.shape, s.Test.shape = &image, image, image
	}
	for _, name := range splitNames(nil, d.Cameras...) {
		s.declared.add(name, s.Whole())
	}
	switch {
	case len(d.Predict) > 0:
		var all []Column
		for _, view := range s.declared.views {
			all = append(all, view.Columns...)
		}
		window := cmp.Or(d.Window, DefaultWindow)
		return s, cmp.Or(checkMissing(d.Missing, columns), s.planForecast(options, all, window))
	case d.Lookback != nil:
		s.Scene.Lookback, s.Scene.FixedLookback = *d.Lookback, true
	case len(d.Nodes) > 0:
		s.Scene.Lookback = DefaultLookback
	}
	return s, cmp.Or(checkMissing(d.Missing, columns), checkTiming(Options{Lookback: d.Lookback}, len(d.Nodes) == 0))
}

func parseShape(text string) (image learner.Shape, err error) {
	_, err = fmt.Sscanf(text+"\n", "%dx%dx%d\n", &image.Width, &image.Height, &image.Channels)
	sized := min(image.Width, image.Height) >= 1 && max(image.Width, image.Height) <= maxSide
	if err != nil || !sized || (image.Channels != 1 && image.Channels != 3) {
		return image, fmt.Errorf("`image` %q is not WIDTHxHEIGHTxCHANNELS: write it as in %s, "+
			"with at most %d pixels a side, and 1 channel for grey", text, DefaultImage, maxSide)
	}
	return image, nil
}

// declared is the nodes of a set that has no rows, by slot.
type declared struct {
	names []string
	views []View
}

func (d *declared) add(name string, view View) {
	d.names = append(d.names, name)
	d.views = append(d.views, view)
}

// Declared reports whether the set came from [Declare].
func (s *Set) Declared() bool { return s.declared.names != nil }

func (d *declared) split(nodes int) ([]string, []View, error) {
	if nodes != 0 && nodes != len(d.names) {
		return nil, nil, fmt.Errorf("`nodes` or `hosts` has %s, but `node` and `camera` name %d: make them agree",
			plural.Of(nodes, "node"), len(d.names))
	}
	return slices.Clone(d.names), d.views, nil
}

func declareNode(node string) (name string, view View, err error) {
	name, list, _ := strings.Cut(node, "=")
	var names []string
	for _, text := range splitNames(nil, list) {
		own, categories, categorical := strings.Cut(text, ":")
		column := Column{Name: own}
		if categorical {
			column.Categories = strings.Split(categories, "/")
		}
		if own == "" || (categorical && (len(column.Categories) < 2 || !distinct(column.Categories))) {
			return "", view, fmt.Errorf("`node` %s: %q is not a column with categories: write it as in door:open/shut",
				name, text)
		}
		if len(column.Categories) > maxCategories {
			return "", view, fmt.Errorf("`node` %s: %s has %d categories: keep to %d",
				name, own, len(column.Categories), maxCategories)
		}
		names, view.Columns = append(names, own), append(view.Columns, column)
	}
	if len(names) == 0 || !distinct(names) || strings.ContainsAny(list, "*?") {
		return "", view, fmt.Errorf("`node` %q: with no `data`, name each column in full and once, "+
			"as in hall=temperature,light", node)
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
