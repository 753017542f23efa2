package dataset

import (
	"maps"
	"slices"
	"strings"

	"patchwork/dataset/internal/gapcode"
	"patchwork/dataset/table"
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
	if search {
		r.codes = append(r.codes, findGapWords(fields, given)...)
	}
	// Words go first, since a column that has one cannot be read as numbers.
	r.blankByText(fields)
	var extremes gapcode.Extremes
	numbers := make([][]float64, len(fields))
	for i, f := range fields {
		numbers[i], _ = f.Numbers(f.column) // A column of text has none, and a bad cell is reported later.
		for _, v := range numbers[i] {
			extremes.Add(v)
		}
	}
	if !search {
		return r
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

func (r *codeReport) blankByText(fields []field) {
	for _, code := range r.codes {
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
func findGapWords(fields []field, given []string) []string {
	const (
		mostWords     = 2 // more than this are likelier to be categories
		fewestRepeats = 3 // fewer than this are likelier to be slips
	)
	known := Column{Missing: given}
	words, numbers := map[string]int{}, map[string]bool{}
	for _, f := range fields {
		for row := range f.Len() {
			switch cell := f.cell(row); {
			case table.IsNumber(cell):
				if len(numbers) <= fewValues {
					numbers[cell] = true
				}
			case !table.NoNumber(cell) && !known.isCode(cell):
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
