package table

import (
	"strconv"
	"strings"
)

// Inert keeps a spreadsheet from taking text for a formula. A number stays a number.
func Inert(cell string) string {
	start := strings.TrimLeft(cell, " ")
	if start == "" || !strings.ContainsRune("=+-@\t\r\n", rune(start[0])) {
		return cell
	}
	if _, err := strconv.ParseFloat(cell, 64); err == nil && strings.Trim(cell, "+-.0123456789eE") == "" {
		return cell
	}
	return "'" + cell
}
