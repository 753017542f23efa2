package dataset

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"patchwork/dataset/table"
	"patchwork/internal/plural"
)

// Describe writes what Load understood and how Split dealt it, for the user to
// check before anything is trained.
func (s *Set) Describe(w io.Writer, names []string, views []View) {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	line := func(topic, format string, args ...any) {
		_, _ = fmt.Fprintf(out, "%s\t%s\n", topic, table.Printable(fmt.Sprintf(format, args...)))
	}
	line("rows", "%s", s.describeRows())
	line("target", "%s", s.describeTarget())
	if image := s.Scene.Image; image != nil {
		colour := "colour"
		if image.Channels == 1 {
			colour = "grey"
		}
		line("images", "%dx%d, %s", image.Width, image.Height, colour)
	}
	switch {
	case len(views) == 0:
	case s.Scene.Image != nil:
		line("nodes", "%d, with patches of %s", len(views), describePatches(views))
	default:
		line("nodes", "%d", len(views))
		for slot, view := range views {
			columns := strings.ReplaceAll(describeColumns(view.Columns), names[slot]+":", "")
			line("", "%s: %s", names[slot], columns)
		}
	}
	if s.time != "" {
		line("time", "%s", s.time)
	}
	if s.Scene.StepUS > 0 && (s.Scene.Dated || s.Scene.Values > 0) {
		line("window", "%s", s.Scene.describeWindows())
	}
	for _, ignored := range s.ignored {
		line("ignored", "%s", ignored)
	}
	if gaps := s.describeGaps(); gaps != "" {
		line("gaps", "%s", gaps)
	}
	if train, test := countGaps(s.Train.Targets), countGaps(s.Test.Targets); train+test > 0 && s.Scene.Forecast == nil {
		line("no label", "%s, %s", plural.Of(train, "training row"), plural.Of(test, "test row"))
	}
	for _, note := range s.notes {
		line("note", "%s", note)
	}
	_ = out.Flush()
}

func (s *Set) describeRows() string {
	text := fmt.Sprintf("%d for training, %d for testing", s.Train.Len(), s.Test.Len())
	switch {
	case !s.Unsplit:
		return text
	case s.Scene.Forecast != nil:
		return text + " (the latest, as there is no test file)"
	case s.Scene.Block > 1:
		return text + " (whole blocks of time, as there is no test file)"
	}
	return text + " (drawn at random, as there is no test file)"
}

func (s *Set) describeTarget() string {
	if s.Scene.Forecast != nil {
		return s.Scene.Forecast.String()
	}
	target := s.Scene.Target
	known := slices.DeleteFunc(slices.Clone(s.Train.Targets), isGap)
	if len(target.Classes) == 0 {
		if len(known) == 0 {
			return target.Name + ", a value"
		}
		low, high := target.Format(slices.Min(known)), target.Format(slices.Max(known))
		return fmt.Sprintf("%s, a value from %s to %s", target.Name, low, high)
	}
	counts := target.count(known)
	classes := make([]string, len(counts))
	for class, count := range counts {
		classes[class] = remarked(target.Classes[class], "%d", count)
	}
	return fmt.Sprintf("%s, %d classes: %s", target.Name, len(classes), join(classes))
}

// describeGaps counts the missing cells of each column. A run of columns with
// the same count, as a sensor's outage leaves, is listed once.
func (s *Set) describeGaps() string {
	counts := make([]int, len(s.Train.columns))
	for i := range counts {
		counts[i] = s.Train.gaps(i) + s.Test.gaps(i)
	}
	var gaps []string
	for first, end := 0, 0; first < len(counts); first = end {
		for end < len(counts) && counts[end] == counts[first] {
			end++
		}
		from, to := s.Train.columns[first].Name, s.Train.columns[end-1].Name
		switch {
		case counts[first] == 0:
		case end-first > 1:
			gaps = append(gaps, quote(from)+" to "+remarked(to, "%d each", counts[first]))
		default:
			gaps = append(gaps, remarked(from, "%d", counts[first]))
		}
	}
	return join(gaps)
}

func (p Part) gaps(column int) (count int) {
	for row := range p.Len() {
		if isGap(p.cells[column][p.place(row)]) {
			count++
		}
	}
	return count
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
		names[i] = quote(column.Name)
		if len(column.Categories) > 0 {
			names[i] = remarked(column.Name, "%d categories", len(column.Categories))
		}
	}
	return join(names)
}

// quote quotes a name that has a comma in it, or that cannot be printed as it is.
func quote(name string) string {
	if strings.Contains(name, ",") {
		return strconv.Quote(name)
	}
	return table.Printable(name)
}

// abridge lists names for a person to read.
func abridge(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return join(quoted)
}

// remarked returns a name with a remark in brackets after it.
func remarked(name, format string, args ...any) string {
	return quote(name) + " (" + fmt.Sprintf(format, args...) + ")"
}

// join lists items, and cuts the middle out of a long list. It keeps the last ones, since
// that is where a table's label tends to be.
func join(items []string) string {
	const first, last = 17, 3
	if skipped := len(items) - first - last; skipped > 1 {
		items = slices.Concat(items[:first], []string{fmt.Sprintf("(%d more)", skipped)}, items[first+skipped:])
	}
	return strings.Join(items, ", ")
}

// A listing groups items under keys, which it keeps in the order of their first use.
type listing struct {
	keys  []string
	items map[string][]string
}

func (l *listing) add(key, item string) {
	if l.items == nil {
		l.items = map[string][]string{}
	}
	if l.items[key] == nil {
		l.keys = append(l.keys, key)
	}
	l.items[key] = append(l.items[key], item)
}
