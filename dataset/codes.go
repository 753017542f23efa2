package dataset

import (
	"maps"
	"slices"
	"strings"

	"patchwork/dataset/table"
	"patchwork/internal/gapcode"
)

// noCodes is the code in [Options.Missing] that turns off the search for codes.
const noCodes = "none"

// givenCodes returns the codes that [Options.Missing] gives for a column, and whether
// to search it for others.
func givenCodes(missing []string, column string) (codes []string, search bool) {
	search = true
	for _, text := range missing {
		pattern, list := cutScope(text)
		if pattern != "" && !matchesAny(splitNames([]string{column}, pattern), column) {
			continue
		}
		given := splitNames(nil, list)
		if table.IsNumber(list) { // Its comma is a decimal mark.
			given = []string{list}
		}
		for _, code := range given {
			if code == noCodes {
				search = false
			} else if !slices.Contains(codes, code) {
				codes = append(codes, code)
			}
		}
	}
	return codes, search
}

// checkMissing catches a mistyped column in [Options.Missing], which would let a code in.
func checkMissing(missing, columns []string) error {
	for _, text := range missing {
		pattern, _ := cutScope(text)
		if err := checkPatterns("missing", []string{pattern}, columns); err != nil {
			return err
		}
	}
	return nil
}

// A codeReport says what was made of one column's unusual values.
type codeReport struct {
	column string
	codes  []string // all that stand for a gap, given or found
	// counts has the number of cells with each code.
	counts map[string]int
	// doubtful values lie apart from the rest, and were kept.
	doubtful []gapcode.Value
}

// blankCodes empties the cells that stand for a gap in one column, which has a field in
// each part of the data.
func blankCodes(missing []string, name string, fields []field) codeReport {
	given, search := givenCodes(missing, name)
	r := codeReport{column: name, codes: given, counts: map[string]int{}}
	r.blankByText(fields, given)
	if !search {
		return r
	}
	numbers, ok := numbersOf(fields)
	if !ok { // The words that stand for a gap must go before the rest can be read as numbers.
		words := findGapWords(fields)
		r.codes = append(r.codes, words...)
		r.blankByText(fields, words)
		numbers, _ = numbersOf(fields) // A column of text has none, and a bad cell is reported later.
	}
	var extremes gapcode.Extremes
	for _, part := range numbers {
		for _, v := range part {
			extremes.Add(v)
		}
	}
	found, doubtful := extremes.Codes()
	r.doubtful = doubtful
	for _, code := range found {
		text := code.String()
		r.codes, r.counts[text] = append(r.codes, text), code.Count
		for i, f := range fields {
			for row, v := range numbers[i] {
				if v == code.Number {
					f.Blank(row, f.column)
				}
			}
		}
	}
	return r
}

// numbersOf reads each field as numbers, and reports whether all could be read.
func numbersOf(fields []field) (numbers [][]float64, ok bool) {
	ok = true
	for _, f := range fields {
		values, err := f.Numbers(f.column)
		numbers, ok = append(numbers, values), ok && err == nil
	}
	return numbers, ok
}

func (r *codeReport) blankByText(fields []field, codes []string) {
	for _, code := range codes {
		isCode := codeTest(code)
		for _, f := range fields {
			for row := range f.Len() {
				if cell := f.cell(row); cell != "" && isCode(cell) {
					f.Blank(row, f.column)
					r.counts[code]++
				}
			}
		}
	}
}

// findGapWords returns the words that keep coming up among a column's measurements. It
// finds none if there is a rare word, which may be a slip, or one that could be a state.
func findGapWords(fields []field) []string {
	const (
		mostWords     = 2 // more than this are likelier to be categories
		fewestRepeats = 3 // fewer than this are likelier to be slips
	)
	words, numbers := map[string]int{}, map[string]bool{}
	for _, f := range fields {
		for row := range f.Len() {
			switch cell := f.cell(row); {
			case table.IsNumber(cell):
				if len(numbers) <= fewValues {
					numbers[cell] = true
				}
			case !table.NoNumber(cell):
				words[cell]++
			}
			if len(words) > mostWords {
				return nil
			}
		}
	}
	for word, repeats := range words {
		_, isState := table.Switch(word)
		if len(numbers) <= fewValues || repeats < fewestRepeats || isState || strings.ContainsAny(word, "0123456789") {
			return nil
		}
	}
	return slices.Sorted(maps.Keys(words))
}

// noteCodes tells the user which values were taken for gaps, and which might have been.
func (s *Set) noteCodes(reports []codeReport) {
	var taken, kept listing
	for _, r := range reports {
		for _, code := range r.codes {
			if n := r.counts[code]; n > 0 {
				taken.add(code, remarked(r.column, "%d", n))
			}
		}
		for _, v := range r.doubtful {
			kept.add(v.String(), remarked(r.column, "%d", v.Count))
		}
	}
	for _, code := range taken.keys {
		s.note("took %s for a gap in %s; `missing COLUMN=%s` keeps a column's values as they are",
			code, join(taken.items[code]), noCodes)
	}
	for _, v := range kept.keys {
		s.note("kept %s, far from the other values, in %s; if it stands for no reading, pass `missing COLUMN=%s`",
			v, join(kept.items[v]), v)
	}
}
