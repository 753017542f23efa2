package dataset

import (
	"fmt"
	"math"
	"slices"

	"patchwork/dataset/table"
)

const (
	// maxCategories caps a text column's distinct values. Each is an input of
	// the encoder and an entry in the manifest.
	maxCategories = 256
	// fewValues is the most distinct whole numbers that look like classes. More would
	// take counts for classes, and fewer would take classes for a measurement.
	fewValues = 20
)

// A field is one column of one sheet.
type field struct {
	*sheet
	column int
}

func (f field) name() string { return f.Header[f.column] }

func (f field) key() string { return table.Key(f.name()) }

func (f field) cell(row int) string { return f.Cell(row, f.column) }

// mostly reports whether a test holds for most of the field's cells, going by some
// that are spread over the file. Missing cells do not count.
func (f field) mostly(test func(cell string) bool) bool {
	const sample = 50
	passed, tested := 0, 0
	for row := 0; row < f.Len(); row++ {
		cell := f.cell(row)
		if table.Missing(cell) {
			continue
		}
		tested++
		if test(cell) {
			passed++
		}
		row += f.Len() / sample
	}
	return 2*passed > tested
}

// distinct returns the field's values in order, each in its most common
// spelling, and how many cells it saw one in. It gives up beyond limit values.
func (f field) distinct(limit int) (values []string, filled int) {
	counts, folded, commonest := map[string]int{}, map[string]string{}, map[string]string{}
	for row := 0; row < f.Len() && len(commonest) <= limit; row++ {
		cell := f.cell(row)
		if table.Missing(cell) {
			continue
		}
		filled++
		counts[cell]++
		if counts[cell] == 1 {
			folded[cell] = fold(cell)
		}
		if key := folded[cell]; counts[cell] > counts[commonest[key]] {
			commonest[key] = cell
		}
	}
	for _, cell := range commonest {
		values = append(values, cell)
	}
	slices.SortFunc(values, compareNames)
	if areSwitches(values) {
		// Spellings of one state, such as on and true, are one value.
		byCount := func(a, b string) int { return counts[a] - counts[b] }
		values = filter(values, func(v string) bool { return slices.MaxFunc(sameState(values, v), byCount) == v })
	}
	for i := range values {
		values[i] = respell(values[i])
	}
	slices.SortFunc(values, compareNames)
	return values, filled
}

// numeric reports whether the field is meant to hold numbers, even if a few
// cells do not. Those are then errors, since taking such a column for categories
// would hide them. A scale such as 1, 2, 3, "more" is categories, and so are a few
// sizes such as "5 kg".
func (f field) numeric() bool {
	const oneIn = 20 // words that are rarer than this among numbers are slips
	numbers, words := 0, 0
	for row := range f.Len() {
		switch cell := f.cell(row); {
		case table.IsNumber(cell):
			numbers++
		case !table.NoNumber(cell):
			words++
		}
	}
	withUnits := words > numbers && f.mostly(table.HasUnit)
	mixed := words > 0 && numbers >= words && oneIn*words > numbers+words
	if withUnits || mixed {
		values, _ := f.distinct(fewValues)
		return len(values) > fewValues
	}
	return numbers > 0 && numbers >= words
}

// cells reads the field as a column's numbers, or as indices of its categories.
// Any other category is a gap.
func (f field) cells(c Column) ([]float32, error) {
	if len(c.Categories) == 0 {
		cells, err := f.Float32s(f.column)
		if err == nil {
			return cells, nil
		}
		if values, _ := f.distinct(fewValues); !areSwitches(values) {
			return nil, err
		}
	}
	cells, known := make([]float32, f.Len()), map[string]float32{}
	for row := range cells {
		text := f.cell(row)
		if _, ok := known[text]; !ok {
			known[text], _ = c.Parse(text) // It gives a gap with its error.
		}
		cells[row] = known[text]
	}
	return cells, nil
}

// judge decides how to read a field as an input. If it should not be one, judge gives
// the reason. With insist, it overrules the reasons that are only suspicions.
func (f field) judge(insist bool) (categories []string, reason string, err error) {
	numeric := f.numeric()
	values, filled := f.distinct(maxCategories)
	if filled == 0 || (len(values) == 1 && table.NoNumber(values[0]) && !insist) {
		return nil, "empty", nil
	}
	if !insist {
		reason = f.bookkeeping(numeric)
	}
	switch {
	case reason != "" || numeric:
		return nil, reason, nil
	case !insist && len(values) > fewValues && 10*len(values) > 9*filled:
		return nil, "text that hardly repeats", nil
	case len(values) <= maxCategories:
		return values, "", nil
	case insist:
		return nil, "", fmt.Errorf("%s: column %s has more than %d categories: merge some, or leave it out",
			f.Name, f.name(), maxCategories)
	}
	return nil, fmt.Sprintf("text with over %d values", maxCategories), nil
}

// readClasses decides what the label's fields, training rows first, ask for. It returns
// the classes, or none for a numeric value.
func readClasses(task string, fields []field) ([]string, error) {
	first := fields[0]
	classes, filled := first.distinct(MaxClasses)
	hasFraction := func(text string) bool {
		v, _ := table.Number(text)
		return v > math.Floor(v)
	}
	switch {
	case task != "" && task != "value" && task != "classes":
		return nil, fmt.Errorf("`task` is %q: use classes or value", task)
	case task == "value":
		return nil, nil
	case task == "" && first.numeric() && (len(classes) > fewValues || slices.ContainsFunc(classes, hasFraction)):
		return nil, nil
	case filled == 0:
		return nil, fmt.Errorf("%s: column %s is empty: give `label` a column with the answers in it",
			first.Name, first.name())
	}
	for _, f := range fields[1:] {
		others, _ := f.distinct(MaxClasses)
		for _, class := range others {
			if findName(classes, class) < 0 {
				classes = append(classes, class)
			}
		}
	}
	if first.numeric() { // Among numbered classes, a word such as MM is a gap.
		classes = slices.DeleteFunc(classes, table.NoNumber)
	}
	switch {
	case len(classes) > MaxClasses:
		return nil, fmt.Errorf("%s: column %s has more than %d classes: check `label`, "+
			"or pass `task value` if it is a number", first.Name, first.name(), MaxClasses)
	case len(classes) < 2:
		return nil, fmt.Errorf("%s: column %s is always %q, so there is nothing to learn: add rows of other classes",
			first.Name, first.name(), classes[0])
	}
	return classes, nil
}

// readTarget decides what to predict from the label's fields, training rows first.
func readTarget(options Options, name string, fields []field) (Target, codeReport, error) {
	report := blankCodes(options.Missing, name, fields)
	classes, err := readClasses(options.Task, fields)
	return Target{Name: name, Classes: classes, Missing: report.codes}, report, err
}
