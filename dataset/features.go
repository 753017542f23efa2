package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"patchwork/dataset/table"
	"patchwork/internal/plural"
)

// A feature is a column of the files that may become an input.
type feature struct {
	Column
	source source
	field  field // in the source's training sheet

	reason  string      // why it is left out, if it is
	byParts [][]float32 // its cells otherwise
	report  codeReport
	// waveforms has all its values in each part, if a sample is a window of several rows.
	waveforms []waveform
}

// readFeatures reads every column that is fit to learn from.
func (s *Set) readFeatures(options Options, sources []source, label codeReport) error {
	var features []feature
	var names []string
	for _, src := range sources {
		for _, sheet := range src.sheets {
			s.notes = append(s.notes, sheet.Notes...)
		}
		for _, f := range src.sheets[0].fields() {
			features = append(features, feature{Column: Column{Name: src.prefix + f.name()}, source: src, field: f})
			names = append(names, src.prefix+f.name())
		}
	}
	owners, err := parseOwners(options.Nodes, names)
	err = cmp.Or(err, checkPatterns("ignore", options.Ignore, names), checkMissing(options.Missing, names))
	if err != nil {
		return err
	}
	targets := s.Train.Targets
	if len(options.Predict) > 0 {
		targets = make([]float32, len(targets)) // Every row is learned from.
	} else if known := len(targets) - countGaps(targets); known < fewestLabels {
		return fmt.Errorf("%s has %s with a label, and learning needs at least %d: add more",
			sources[0].sheets[0].Name, plural.Of(known, "row"), fewestLabels)
	}
	if cells := int64(len(features)) * int64(s.Train.Len()+s.Test.Len()); 4*cells > maxBytes {
		return tooLarge(options.Path)
	}

	ignored := splitNames(names, options.Ignore...)
	labelKey := table.Key(strings.TrimPrefix(s.Scene.Target.Name, sources[0].prefix))
	err = each(len(features), func(i int) error {
		f := &features[i]
		owner, insist := owners.of(f.Name)
		switch {
		case f.Name == s.Scene.Target.Name:
			f.reason = "the label"
		case matchesAny(ignored, f.Name):
			f.reason = "`ignore`"
		case f.field.key() == labelKey && !insist:
			f.reason = "named as the label is"
		default:
			return f.read(options.Missing, insist, len(owners) == 0 || owner >= 0)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(owners) == 0 {
		dropIdle(features, targets)
	}
	reports := []codeReport{label}
	for _, f := range features {
		reports = append(reports, f.report)
	}
	s.noteCodes(reports)
	return s.adopt(features, owners)
}

// read reads the feature's cells in each part, unless it finds a reason to leave it out.
func (f *feature) read(missing []string, insist, wanted bool) error {
	fields, absent := fieldsNamed(f.source.sheets, f.field.name())
	report := blankCodes(missing, f.Name, fields)
	var err error
	f.Categories, f.reason, err = f.field.judge(insist)
	if f.reason == "" && !wanted {
		f.reason = "in no `node`"
	}
	if err != nil || f.reason != "" {
		return err
	}
	if absent != nil {
		return absent
	}
	f.report, f.Missing = report, report.codes
	for part, found := range fields {
		cells, err := found.cells(f.Column)
		if err != nil {
			return err
		}
		if f.source.windows != nil {
			f.waveforms = append(f.waveforms, waveform{f.source.windows[part], cells})
			cells = f.waveforms[part].reduce(len(f.Categories))
		} else if f.source.rows != nil {
			cells = pickCells(cells, f.source.rows[part])
		}
		f.byParts = append(f.byParts, cells)
	}
	return nil
}

// pickCells returns the cell of each of some rows, or a gap for the row -1.
func pickCells(cells []float32, rows []int) []float32 {
	picked := slices.Repeat([]float32{gap}, len(rows))
	for i, row := range rows {
		if row >= 0 {
			picked[i] = cells[row]
		}
	}
	return picked
}

// dropIdle leaves out the features that a model could learn nothing from, so that they
// do not become nodes: constants, and a logger's notes of rare events. A column of zeros
// stays if another with the same prefix changes, since it is then a sensor's true zero.
// If nothing changes at all, the constants stay, and the model learns the usual answer.
func dropIdle(features []feature, targets []float32) {
	const oneIn = 50 // text that is filled in on fewer of the rows is a note, not a state
	var constants []*feature
	changing := map[string]bool{}
	for i := range features {
		f := &features[i]
		if f.reason != "" {
			continue
		}
		var known []float32
		for row, cell := range f.byParts[0] {
			if !isGap(cell) && !isGap(targets[row]) {
				known = append(known, cell)
			}
		}
		switch {
		case len(f.Categories) > 0 && len(known) <= max(2, len(targets)/oneIn):
			f.reason = "rare events"
		case len(known) == 0:
			f.reason = "empty on every row with a label"
		case slices.Min(known) < slices.Max(known) || (f.waveforms != nil && f.waveforms[0].varies()):
			changing[table.Key(prefixOf(f.Name, prefixMarks))] = true
		default:
			constants = append(constants, f)
		}
	}
	for _, f := range constants {
		isZero := len(f.Categories) == 0 && slices.Contains(f.byParts[0], 0)
		trueZero := isZero && changing[table.Key(prefixOf(f.Name, prefixMarks))]
		if !trueZero && len(changing) > 0 {
			f.reason = "always the same"
		}
	}
}

// adopt makes the features the set's columns, and settles who owns them.
func (s *Set) adopt(features []feature, owners owners) error {
	var ignored listing
	for _, f := range features {
		if f.reason == "" {
			for part, cells := range f.byParts {
				s.part(part).cells = append(s.part(part).cells, cells)
			}
			for part, w := range f.waveforms {
				s.part(part).waveforms = append(s.part(part).waveforms, w)
			}
			s.Train.columns = append(s.Train.columns, f.Column)
		} else if f.Name != s.Scene.Target.Name {
			ignored.add(f.reason, f.Name)
		}
	}
	s.Test.columns = s.Train.columns
	clocks := slices.Concat(ignored.items[isTime], ignored.items[isOneWay])
	if len(clocks) > 0 && features[0].field.clock == nil {
		s.note("the rows are taken to be in no order of time: if they are a log, pass `time %q`", clocks[0])
	}
	for _, reason := range ignored.keys {
		s.ignored = append(s.ignored, fmt.Sprintf("%s (%s)", abridge(ignored.items[reason]), reason))
	}
	switch width := s.Whole().width(); {
	case width == 0:
		return fmt.Errorf("no column is left to learn from, after leaving out %s: "+
			"add columns of readings, or name one in `node`", s.describeLeftOut())
	case 4*int64(width)*int64(s.Train.Len()+s.Test.Len()) > maxBytes:
		return tooLarge("the table, with an input for each category,")
	case len(owners) > 0:
		return s.groupByOwner(owners)
	case features[0].source.prefix != "":
		s.groups = groupByPrefix(s.Train.columns, ":")
		slices.SortFunc(s.groups, func(a, b group) int { return strings.Compare(a.name, b.name) })
	}
	return nil
}

func (s *Set) describeLeftOut() string { return strings.Join(append(s.ignored, "the label"), "; ") }

func countGaps(cells []float32) int { return len(filter(cells, isGap)) }
