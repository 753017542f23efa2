package dataset

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"patchwork/dataset/table"
)

// fold reduces the name of a class or a category to what survives retyping, so
// that "Busy", "BUSY" and "busy." are one. A lone letter keeps its case: there
// the case may be the very thing to tell apart.
func fold(name string) string {
	name = respell(norm.NFKC.String(strings.TrimSuffix(name, ".")))
	if utf8.RuneCountInString(name) == 1 {
		return name
	}
	return strings.ToLower(name)
}

// respell undoes what exports do to a name that is a number: pandas writes 1.0
// for 1, and half the world 2,5 for 2.5. Codes such as 007 and 1.10 stay.
func respell(name string) string {
	if !strings.ContainsAny(name, ".,") || !table.IsNumber(name) {
		return name
	}
	switch v, err := table.Number(name); {
	case err != nil:
		return name
	case v == math.Trunc(v):
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return strings.Replace(name, ",", ".", 1)
}

// findName returns the index of a class or a category, or -1. Failing a name that
// folds alike, it takes one that is the same state of a switch, such as off for false.
func findName(names []string, text string) int {
	i := slices.Index(names, text)
	if i >= 0 || table.Missing(text) {
		return i
	}
	text = fold(text)
	i = slices.IndexFunc(names, func(name string) bool { return fold(name) == text })
	if alike := sameState(names, text); i < 0 && len(alike) > 0 {
		return slices.Index(names, alike[0])
	}
	return i
}

// sameState returns the names that mean the same state of a switch as text does.
func sameState(names []string, text string) []string {
	state, isSwitch := table.Switch(text)
	return filter(names, func(name string) bool {
		on, ok := table.Switch(name)
		return isSwitch && ok && on == state
	})
}

// areSwitches reports whether every value is a state of a switch.
func areSwitches(values []string) bool {
	return !slices.ContainsFunc(values, func(value string) bool {
		_, ok := table.Switch(value)
		return !ok
	})
}

// compareNames puts numbers in their own order, 2 before 10.
func compareNames(a, b string) int {
	x, _ := table.Number(a)
	y, _ := table.Number(b)
	return cmp.Or(cmp.Compare(x, y), strings.Compare(a, b))
}
