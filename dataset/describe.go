package dataset

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// Describe writes what Load understood and how Split dealt it, for the user to
// check before anything is trained.
func (s *Set) Describe(w io.Writer, names []string, views []View) {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	line := func(topic, format string, args ...any) {
		_, _ = fmt.Fprintf(out, topic+"\t"+format+"\n", args...)
	}
	line("rows", "%d for training, %d for testing", s.Train.Len(), s.Test.Len())
	line("target", "%s", s.describeTarget())
	if image := s.Scene.Image; image != nil {
		colour := "colour"
		if image.Channels == 1 {
			colour = "grey"
		}
		line("images", "%dx%d, %s", image.Width, image.Height, colour)
		line("nodes", "%d, with patches of %s", len(views), describePatches(views))
	} else {
		line("nodes", "%d", len(views))
		for slot, view := range views {
			line("", "%s: %s", names[slot], describeColumns(view.Columns))
		}
	}
	for _, note := range s.notes {
		line("note", "%s", note)
	}
	_ = out.Flush()
}

func (s *Set) describeTarget() string {
	target := s.Scene.Target
	known := slices.DeleteFunc(slices.Clone(s.Train.Targets), isNaN)
	if len(target.Classes) == 0 {
		if len(known) == 0 {
			return target.Name + ", a value"
		}
		return fmt.Sprintf("%s, a value from %s to %s", target.Name, target.Format(slices.Min(known)), target.Format(slices.Max(known)))
	}
	counts := make([]int, len(target.Classes))
	for _, class := range known {
		counts[int(class)]++
	}
	classes := make([]string, len(counts))
	for class, count := range counts {
		classes[class] = fmt.Sprintf("%s (%d)", target.Classes[class], count)
	}
	return fmt.Sprintf("%s, %d classes: %s", target.Name, len(classes), abridge(classes))
}

func describePatches(views []View) string {
	var sizes []string
	for _, view := range views {
		if view.Patch != nil {
			sizes = append(sizes, fmt.Sprintf("%dx%d", view.Patch.Width, view.Patch.Height))
		}
	}
	slices.Sort(sizes)
	return strings.Join(slices.Compact(sizes), ", ")
}

func describeColumns(columns []Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
		if len(column.Categories) > 0 {
			names[i] += fmt.Sprintf(" (%d categories)", len(column.Categories))
		}
	}
	return abridge(names)
}
