package table

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A mark is one way to write numbers: with a decimal point or a decimal comma.
// Whichever is not the decimal mark may group thousands, as spaces may.
type mark struct {
	decimal, other string
	grouped        *regexp.Regexp
}

var (
	point = mark{".", ",", regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?$`)}
	comma = mark{",", ".", regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?$`)}

	ungroup    = strings.NewReplacer(" ", "", "'", "")
	typography = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "\u2019", "'")
)

func (m mark) parse(cell string) (float64, bool) {
	if v, ok := m.parsePlain(cell); ok {
		return v, true
	}
	cell = strings.TrimSpace(strings.TrimSuffix(typography.Replace(cell), "%"))
	if m.grouped.MatchString(cell) {
		cell = ungroup.Replace(strings.ReplaceAll(cell, m.other, ""))
	}
	return m.parsePlain(cell)
}

func (m mark) parsePlain(cell string) (float64, bool) {
	// ParseFloat also takes Go's own spellings, which in a table are codes.
	if strings.Contains(cell, m.other) || strings.ContainsAny(cell, "_xXnN") {
		return 0, false
	}
	v, err := strconv.ParseFloat(strings.Replace(cell, m.decimal, ".", 1), 64)
	return v, err == nil
}

// A numeral is a cell's value under each mark, or NaN where it has none.
type numeral struct{ point, comma float64 }

func parseNumber(cell string) numeral {
	if r, ok := scanNumber(cell); ok {
		return r
	}
	r := numeral{math.NaN(), math.NaN()}
	if !strings.ContainsAny(cell, "0123456789") {
		return r
	}
	if v, ok := point.parse(cell); ok {
		r.point = v
	}
	if v, ok := comma.parse(cell); ok {
		r.comma = v
	}
	return r
}

// scanNumber settles nearly every cell in one pass: a few digits, with at most a
// minus and one mark. Its values are exact, being one division of whole numbers.
func scanNumber(cell string) (r numeral, ok bool) {
	const mostDigits = 15
	text, negative := strings.CutPrefix(cell, "-")
	if len(text) > mostDigits {
		return r, false
	}
	whole, at := int64(0), -1
	for i := range len(text) {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			whole = 10*whole + int64(c-'0')
		case (c == '.' || c == ',') && at < 0 && len(text) > 1:
			at = i
		default:
			return r, false
		}
	}
	v := float64(whole)
	if negative {
		v = -v
	}
	if at < 0 {
		return numeral{v, v}, text != ""
	}
	decimals, asThousands := len(text)-at-1, math.NaN()
	if decimals == 3 && 1 <= at && at <= 3 && text[0] != '0' {
		asThousands = v
	}
	v /= math.Pow10(decimals)
	if text[at] == ',' {
		return numeral{asThousands, v}, true
	}
	return numeral{v, asThousands}, true
}

// marks records which decimal marks some cells have proved to be in use.
type marks struct{ point, comma bool }

func (r numeral) proves() marks {
	point, comma := !math.IsNaN(r.point), !math.IsNaN(r.comma)
	return marks{point && !comma, comma && !point}
}

func (m marks) or(other marks) marks { return marks{m.point || other.point, m.comma || other.comma} }

func (r numeral) valid() bool { return !math.IsNaN(r.point) || !math.IsNaN(r.comma) }

func (r numeral) ambiguous() bool { return r.point < r.comma || r.point > r.comma }

// IsNumber reports whether a cell is a number under either decimal mark.
func IsNumber(cell string) bool { return parseNumber(cell).valid() }

var withUnit = regexp.MustCompile(`^[-+]?(\p{Sc} ?-?\d[\d.,]*` +
	`|\d[\d.,]*[ \x{a0}]?[\pL\p{Sc}°℃℉][\pL/²³]{0,5}` +
	`|\d[\d.,]* \pL+/m[23])$`)

// HasUnit reports whether a cell is a number with a unit, as 21.5 °C and $3 are.
func HasUnit(cell string) bool { return withUnit.MatchString(cell) }

// Number parses a lone cell, with no column around it to show the decimal
// mark: 1.234 has a decimal point, and 1,234 is refused. Missing is NaN.
func Number(cell string) (float64, error) {
	cell = strings.TrimSpace(cell)
	switch r := parseNumber(cell); {
	case r.ambiguous() && strings.Contains(cell, ","):
		return 0, r.ambiguity(cell)
	case r.proves().comma:
		return r.comma, nil
	case r.valid() || NoNumber(cell):
		return r.point, nil
	}
	return 0, fmt.Errorf("%.40q is not a number", cell)
}

func (r numeral) ambiguity(cell string) error {
	return fmt.Errorf("%q could be %v or %v: %w", cell, r.point, r.comma, ErrDecimalMark)
}

// A DecimalMark says how to read a number such as 1,234.
type DecimalMark string

// These are the marks that may come before a number's decimals.
const (
	DecimalPoint DecimalMark = "point"
	DecimalComma DecimalMark = "comma"
)

// ErrDecimalMark ends the error for a number that could have either [DecimalMark].
var ErrDecimalMark = errors.New("write numbers without thousands separators, and with other than three decimals")

// ErrWord ends the error for a word in a column of numbers.
var ErrWord = errors.New("correct the cell, or empty it")

// Numbers parses a column. Missing cells are NaN. The decimal mark is the one
// that the column's cells prove, or else the hinted one, or else the one that the
// whole file's cells prove.
func (t *Table) Numbers(column int) ([]float64, error) {
	var proved marks
	numerals := make([]numeral, t.Len())
	for row := range numerals {
		cell := t.Cell(row, column)
		r := parseNumber(cell)
		numerals[row], proved = r, proved.or(r.proves())
		switch {
		case !r.valid() && HasUnit(cell):
			return nil, t.badCell(row, column, "is not a number, since it has a unit: keep units to the header")
		case !r.valid() && !NoNumber(cell):
			return nil, fmt.Errorf("%w: %w", t.badCell(row, column, "is not a number"), ErrWord)
		case proved.point && proved.comma:
			return nil, t.badCell(row, column, "has another decimal mark than the cells above it: use one throughout")
		}
	}
	if row := slices.IndexFunc(numerals, numeral.ambiguous); row >= 0 && proved == (marks{}) {
		cell := t.Cell(row, column)
		proved = marks{point: t.hints.Decimal == DecimalPoint, comma: t.hints.Decimal == DecimalComma}
		if t.hints.Decimal == "" {
			proved = t.fileMarks()
		}
		// Only where semicolons separate cells is 1.234 likely to be a thousand.
		if proved.point == proved.comma && (t.separator == ';' || strings.Contains(cell, ",")) {
			return nil, t.cellErrorf(row, column, "in column %s, %w", t.Header[column], numerals[row].ambiguity(cell))
		}
	}
	values := make([]float64, len(numerals))
	for row, r := range numerals {
		values[row] = r.point
		if proved.comma && !proved.point {
			values[row] = r.comma
		}
	}
	return values, nil
}

// Float32s is [Table.Numbers] at the precision that models have.
func (t *Table) Float32s(column int) ([]float32, error) {
	values, err := t.Numbers(column)
	cells := make([]float32, len(values))
	for row, v := range values {
		if math.Abs(v) > math.MaxFloat32 {
			return nil, t.badCell(row, column, "is too large: correct the cell, or empty it")
		}
		cells[row] = float32(v)
	}
	return cells, err
}

// badCell returns an error that quotes a cell, and goes on to say what is wrong with it.
func (t *Table) badCell(row, column int, fault string) error {
	return t.cellErrorf(row, column, "%.40q in column %s %s", t.Cell(row, column), t.Header[column], fault)
}

func (t *Table) scanMarks() (all marks) {
	for row := range t.Len() {
		for column := range t.Header {
			all = all.or(parseNumber(t.written(row, column)).proves())
		}
	}
	return all
}
