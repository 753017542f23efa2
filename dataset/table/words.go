package table

import "strings"

// Missing reports whether a cell says that there is no value, whatever its column holds.
func Missing(cell string) bool {
	switch cell {
	case "", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NaT", "null", "NULL", "unavailable":
		return true
	}
	return isErrorCell(cell)
}

// isErrorCell reports whether a cell is what a spreadsheet shows for a formula that failed.
func isErrorCell(cell string) bool {
	switch cell {
	case "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!":
		return true
	}
	return false
}

// NoNumber is [Missing] for a numeric column. It also takes words that in a column
// of text could be real values, and cells of nothing but dashes, stars or the like.
func NoNumber(cell string) bool {
	switch strings.ToLower(strings.Trim(cell, "+-–—.*/#_ ")) {
	case "", "na", "n/a", "n.a", "nan", "none", "nil", "null", "inf", "infinity", "∞", "mm", "missing", "no data",
		"nodata", "unavailable", "unknown", "undefined", "offline", "invalid", "error", "err":
		return true
	}
	return Missing(cell)
}

// Switch reads the state of something that is on or off. It knows true, on, yes
// and 1, and their opposites, in any letter case.
func Switch(cell string) (on, ok bool) {
	switch strings.ToLower(cell) {
	case "true", "on", "yes", "1", "1.0":
		return true, true
	case "false", "off", "no", "0", "0.0":
		return false, true
	}
	return false, false
}
