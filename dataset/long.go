package dataset

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"patchwork/dataset/internal/timeline"
	"patchwork/dataset/table"
)

// A longForm is a sheet with a row for each reading, as databases export them. One
// column names the quantity and another holds its value.
type longForm struct {
	*sheet
	names, values field
}

// A series is the readings of one quantity at one place.
type series struct {
	name     string // its tags and its quantity, joined by underscores
	quantity string
	rows     []int
}

// These match the [table.Key] of a column's name.
var (
	valueName = regexp.MustCompile(`^_?(value|val|state|reading|payload)$`)
	// quantityNames are for the column that names what was measured, the surest first.
	quantityNames = []*regexp.Regexp{
		uniqueName,
		fieldName,
		regexp.MustCompile(`^_?(sensor|measurement|series|item|tag|key|type|name)(_?(name|id|type))?$`),
	}
	// uniqueName is for a name that tells one sensor from all others, with no tag.
	uniqueName = regexp.MustCompile(`^(entity|entity_id|statistic_id|topic)$`)
	// fieldName is for the name of one of a sensor's quantities.
	fieldName = regexp.MustCompile(`^_?(field|variable|parameter|metric|quantity|property|channel)(_?(name|id))?$`)
	// remarkName is for a column that describes a reading or the export, and is no tag.
	remarkName = regexp.MustCompile(`^(table|result)$|(^|_)(units?|quality|flags?|status|qc|qa|comments?|notes?)($|_)`)
	// changeName is for the clock of a log that has a row only when a value changes.
	changeName = regexp.MustCompile(`^last_(changed|updated)$`)
)

// findLongForm reports whether a sheet has a row for each reading. It has if the label
// is a name in one of its columns, or if it has nothing but names, tags and one column
// of values.
func (s *sheet) findLongForm(options Options) (longForm, bool) {
	free := s.fieldsBut(options.Ignore)
	values := slices.IndexFunc(free, func(f field) bool { return valueName.MatchString(f.key()) })
	if values < 0 {
		return longForm{}, false
	}
	l := longForm{sheet: s, values: free[values]}
	free = slices.Delete(free, values, values+1)
	label, labelled := s.findLabel(options.Label)
	if labelled && label != l.values {
		return longForm{}, false
	}
	for _, pattern := range quantityNames {
		i := slices.IndexFunc(free, func(f field) bool { return pattern.MatchString(f.key()) && f.canTag() })
		if i < 0 {
			continue
		}
		l.names = free[i]
		if labelled {
			return l, l.holdsOnlyValues()
		}
		return l, pattern == uniqueName || l.names.holdsName(options.Label) || l.holdsOnlyValues()
	}
	i := slices.IndexFunc(free, func(f field) bool { return !labelled && f.holdsName(options.Label) })
	if i >= 0 {
		l.names = free[i]
	}
	return l, i >= 0
}

// holdsName reports whether one of the field's cells is the name of the label.
func (f field) holdsName(label string) bool {
	names, _ := f.distinct(MaxClasses)
	return slices.ContainsFunc(names, func(name string) bool { return isLabel(name, label) })
}

// canTag reports whether a field's values repeat as the names of series do.
func (f field) canTag() bool {
	names, filled := f.distinct(MaxClasses)
	return len(names) > 0 && len(names) <= MaxClasses && 2*len(names) <= filled
}

// tags returns the columns that may tell apart the series of one quantity: text, and ids.
func (l longForm) tags() []field {
	// InfluxDB marks its own columns with an underscore, and all others are tags.
	allAreTags := strings.HasPrefix(l.names.key(), "_")
	return filter(l.fields(), func(f field) bool {
		switch {
		case f == l.names || f == l.values || f.tellsTime() || remarkName.MatchString(f.key()) || !f.canTag():
			return false
		case uniqueName.MatchString(l.names.key()):
			return fieldName.MatchString(f.key())
		}
		return allAreTags || idName.MatchString(f.name()) || !f.mostly(table.IsNumber)
	})
}

// holdsOnlyValues reports whether the sheet has several series, and no column of numbers
// but the values that changes within one. A wide table that merely has columns called
// "name" and "state" has such columns, or does not report many values for each name.
func (l longForm) holdsOnlyValues() bool {
	all := l.series()
	changes := func(f field) bool {
		return slices.ContainsFunc(all, func(s series) bool {
			return slices.ContainsFunc(s.rows, func(row int) bool { return f.cell(row) != f.cell(s.rows[0]) })
		})
	}
	isReading := func(f field) bool {
		return f != l.values && !remarkName.MatchString(f.key()) &&
			f.numeric() && f.bookkeeping(true) == "" && changes(f)
	}
	if uniqueName.MatchString(l.names.key()) {
		return len(all) > 1
	}
	return len(all) > 1 && l.values.mostly(table.IsNumber) && !slices.ContainsFunc(l.fields(), isReading)
}

// series groups the rows by quantity, and then by each tag that divides them further.
// The series are sorted by name, so that the order of the rows does not matter.
func (l longForm) series() []series {
	named := filter(upTo(l.Len()), func(row int) bool { return l.names.cell(row) != "" })
	all := divide([]series{{rows: named}}, l.names)
	for i := range all {
		all[i].quantity = all[i].name
	}
	for _, tag := range slices.Backward(l.tags()) {
		parts := divide(all, tag)
		if len(parts) > len(all) {
			all = parts
		}
	}
	slices.SortFunc(all, func(a, b series) int { return strings.Compare(a.name, b.name) })
	return all
}

// divide splits each series by the values of a column, which go before its name. Spellings
// that differ only as [fold] forgives are one value.
func divide(all []series, by field) []series {
	values, _ := by.distinct(MaxClasses)
	spelling := map[string]string{}
	var parts []series
	for _, s := range all {
		byValue := map[string]int{}
		for _, row := range s.rows {
			cell := by.cell(row)
			if _, known := spelling[cell]; !known {
				spelling[cell] = cell
				if i := findName(values, cell); i >= 0 {
					spelling[cell] = values[i]
				}
			}
			value := spelling[cell]
			if _, seen := byValue[value]; !seen {
				byValue[value] = len(parts)
				name := strings.Join(slices.DeleteFunc([]string{value, s.name}, isEmpty), "_")
				parts = append(parts, series{name: name, quantity: s.quantity})
			}
			parts[byValue[value]].rows = append(parts[byValue[value]].rows, row)
		}
	}
	return parts
}

func isEmpty(text string) bool { return text == "" }

// widen returns the sheet with a column for each series. Its rows are the moments of the
// label's series, or of the busiest series if the sheet does not have the label. If the
// sheet is to be cut into windows, they are all its moments, so that no value is lost.
func (l longForm) widen(options Options) (*sheet, error) {
	all, label := l.series(), options.Label
	header := []string{l.clock.name}
	for _, s := range all {
		header = append(header, s.name)
	}
	if f, ok := l.findLabel(label); ok && f == l.values {
		return nil, fmt.Errorf("%s is in long form, with a row for each reading, so %s mixes several quantities: "+
			"give `label` one of %s", l.Name, f.name(), abridge(header[1:]))
	}
	labelled := findSeries(all, label)
	anchor := slices.MaxFunc(all, func(a, b series) int { return len(a.rows) - len(b.rows) })
	onChange := changeName.MatchString(table.Key(l.clock.name))
	pace := (&clock{Timeline: l.clock.Pick(anchor.rows), name: l.clock.name}).pace()
	windowed := pace > 0 && 2*pace <= float64(options.Window.Microseconds())
	if windowed {
		anchor = series{name: "all of them", rows: l.rowForEachTime()}
	} else if labelled >= 0 {
		// The few moments at which a state changed would be poor samples of it.
		rows := all[labelled].rows
		seldom := onChange && 2*len(rows) < len(anchor.rows) && !l.clock.Pick(rows).Regular()
		if !seldom {
			anchor = all[labelled]
		}
	}
	moments := l.clock.Pick(anchor.rows)
	reach := moments.Step / 2
	if windowed {
		reach = 0
	}
	var failure error
	wide, err := l.Widen(header, len(anchor.rows), func(i int) (int, []int) {
		if i == 0 {
			return l.names.column, anchor.rows // The clock is kept apart, so any cell will do.
		}
		rows, err := l.rowsAt(all[i-1], moments, reach, onChange)
		if err != nil {
			failure = err
		}
		return l.values.column, rows
	})
	if err := cmp.Or(failure, err); err != nil {
		return nil, err
	}
	wide.Notes = append(wide.Notes, fmt.Sprintf("%s has a row for each reading: "+
		"made a column of each of its %d series, "+
		"at the times of %s", l.Name, len(all), anchor.name))
	return &sheet{Table: wide, stem: l.stem, clock: &clock{moments, l.clock.name, []int{0}}, label: 1 + labelled}, nil
}

// rowForEachTime returns one row for each of the sheet's times, in order of time.
func (l longForm) rowForEachTime() []int {
	return slices.CompactFunc(l.clock.Order(), func(a, b int) bool { return l.clock.Times[a] == l.clock.Times[b] })
}

// findSeries returns the index of the series that has the label's name, or of the only
// one that has it for its quantity, or -1.
func findSeries(all []series, label string) int {
	if label == "" {
		return -1
	}
	if i := slices.IndexFunc(all, func(s series) bool { return isLabel(s.name, label) }); i >= 0 {
		return i
	}
	measures := func(s series) bool { return isLabel(s.quantity, label) }
	if len(filter(all, measures)) > 1 {
		return -1
	}
	return slices.IndexFunc(all, measures)
}

// rowsAt returns a series' row for each of some moments, or -1. In a log of changes, a
// value stands until the next one. Elsewhere only a reading within reach counts.
func (l longForm) rowsAt(s series, moments *timeline.Timeline, reach float64, onChange bool) ([]int, error) {
	own := l.clock.Pick(s.rows)
	rows := own.Nearest(moments, reach)
	if onChange {
		// Only a sensor that reports at a steady pace may be taken from just after the moment.
		regular := own.Regular()
		rows = own.Nearest(moments, min(moments.Step, own.Step)/2)
		for i, latest := range own.Latest(moments) {
			if rows[i] < 0 || !regular {
				rows[i] = latest
			}
		}
	}
	clashes := own.Clashes(moments, func(a, b int) bool { return l.values.cell(s.rows[a]) != l.values.cell(s.rows[b]) })
	for i, row := range rows {
		if row >= 0 {
			rows[i] = s.rows[row]
		}
		if row >= 0 && onChange && l.values.cell(rows[i]) == "unknown" {
			rows[i] = -1
		}
	}
	if 2*count(clashes) > len(clashes) {
		return rows, fmt.Errorf("%s has several values of %s at each time (%s): "+
			"add a column of text that names their sensors, or name the clock with `time`",
			l.Name, s.name, l.clock.name)
	}
	return rows, nil
}

// count returns how many of the marks are set.
func count(marks []bool) int {
	return len(filter(marks, func(set bool) bool { return set }))
}
