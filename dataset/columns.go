package dataset

import (
	"fmt"
	"math"
	"slices"

	"patchwork/dataset/table"
)

const (
	// MaxCategories caps a text column's distinct values. Each is an input of
	// the encoder and an entry in the manifest.
	MaxCategories = 256
	// fewValues is the most distinct whole numbers that look like classes
	// rather than a measurement.
	fewValues = 20
)

// A field is one column of one sheet.
type field struct {
	*sheet
	column int
}

func (f field) name() string { return f.Header[f.column] }

// distinct returns the field's values in order, each in its most common
// spelling, and how many cells it saw one in. It gives up beyond limit values.
func (f field) distinct(limit int) (values []string, filled int) {
	counts, folded, commonest := map[string]int{}, map[string]string{}, map[string]string{}
	for row := 0; row < f.Len() && len(commonest) <= limit; row++ {
		cell := f.Cell(row, f.column)
		if table.Missing(cell) {
			continue
		}
		filled++
		if counts[cell]++; counts[cell] == 1 {
			folded[cell] = fold(cell)
		}
		if key := folded[cell]; counts[cell] > counts[commonest[key]] {
			commonest[key] = cell
		}
	}
	for _, cell := range commonest {
		values = append(values, respell(cell))
	}
	slices.SortFunc(values, compareNames)
	return values, filled
}

// numeric reports whether the field is meant to hold numbers, even if a few
// cells do not. Those are then errors: taking such a column for categories
// would hide them. A scale such as 1, 2, 3, "more" is categories, and so are a few
// sizes such as "5 kg".
func (f field) numeric() bool {
	numbers, words := 0, 0
	for row := range f.Len() {
		switch cell := f.Cell(row, f.column); {
		case table.IsNumber(cell):
			numbers++
		case !table.NoNumber(cell):
			words++
		}
	}
	if words > numbers && f.mostly(f.column, table.HasUnit) {
		values, _ := f.distinct(fewValues)
		return len(values) > fewValues
	}
	if words > 0 && numbers >= words && numbers < 19*words {
		values, _ := f.distinct(fewValues)
		return len(values) > fewValues
	}
	return numbers > 0 && numbers >= words
}

// cells reads the field as numbers or, given names, as indices into them.
// Any other name is missing.
func (f field) cells(names []string) ([]float32, error) {
	if len(names) == 0 {
		return f.Float32s(f.column)
	}
	cells, known, byFold := make([]float32, f.Len()), map[string]float32{}, map[string]float32{}
	for i, name := range names {
		byFold[fold(name)] = float32(i)
	}
	for row := range cells {
		text := f.Cell(row, f.column)
		cell, ok := known[text]
		if !ok {
			if cell, ok = byFold[fold(text)]; !ok || table.Missing(text) {
				cell = gap
			}
			known[text] = cell
		}
		cells[row] = cell
	}
	return cells, nil
}

// read is [field.cells] for a column that another sheet has shown to exist.
func (s *sheet) read(name string, names []string) ([]float32, error) {
	column, ok := s.Column(name)
	if !ok {
		return nil, fmt.Errorf("%s has no column %s, as the other files do: add it, or pass --ignore %q", s.Name, name, name)
	}
	return field{s, column}.cells(names)
}

// judge decides how to read a field as a feature. If it should not be one,
// judge says why; insist overrules the reasons that are only suspicions.
func (f field) judge(insist bool) (column Column, reason string, err error) {
	column.Name = f.name()
	numeric := f.numeric()
	values, filled := f.distinct(MaxCategories)
	if filled == 0 {
		return column, "empty", nil
	}
	if !insist {
		if reason = f.bookkeeping(numeric); reason != "" {
			return column, reason, nil
		}
		if !numeric && len(values) > fewValues && 10*len(values) > 9*filled {
			return column, "text that hardly repeats", nil
		}
	}
	if numeric {
		return column, "", nil
	}
	if len(values) > MaxCategories {
		if insist {
			return column, "", fmt.Errorf("%s: column %s has more than %d categories: merge some, or leave it out", f.Name, f.name(), MaxCategories)
		}
		return column, fmt.Sprintf("text with over %d values", MaxCategories), nil
	}
	column.Categories = values
	return column, "", nil
}

// readTarget decides what the label's fields, training rows first, ask for.
func readTarget(name, task string, fields []field) (Target, error) {
	target, first := Target{Name: name}, fields[0]
	values, filled := first.distinct(MaxClasses)
	switch task {
	case "":
		whole := !slices.ContainsFunc(values, func(text string) bool { v, _ := table.Number(text); return v > math.Floor(v) })
		if first.numeric() && (!whole || len(values) > fewValues) {
			return target, nil
		}
	case "value":
		return target, nil
	case "classes":
	default:
		return target, fmt.Errorf("--task is %q: use classes or value", task)
	}
	if filled == 0 {
		return target, fmt.Errorf("%s: column %s is empty: give --label a column with the answers in it", first.Name, first.name())
	}
	target.Classes = values
	for _, f := range fields[1:] {
		others, _ := f.distinct(MaxClasses)
		for _, class := range others {
			if findName(target.Classes, class) < 0 {
				target.Classes = append(target.Classes, class)
			}
		}
	}
	switch classes := len(target.Classes); {
	case classes > MaxClasses:
		return target, fmt.Errorf("%s: column %s has more than %d classes: check --label, or pass --task value if it is a number", first.Name, first.name(), MaxClasses)
	case classes < 2:
		return target, fmt.Errorf("%s: column %s is always %q, so there is nothing to learn: add rows of other classes", first.Name, first.name(), values[0])
	}
	return target, nil
}
