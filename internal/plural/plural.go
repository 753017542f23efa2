// Package plural spells a count of things in English. It imports nothing of the project.
package plural

import (
	"fmt"
	"strings"
)

// Of returns a count and its noun, as in "1 node", "2 nodes" and "2 classes".
func Of[N int | int64](count N, noun string) string {
	ending := "s"
	if strings.HasSuffix(noun, "s") {
		ending = "es"
	}
	return fmt.Sprint(count, " ", Pick(count, noun, noun+ending))
}

// Pick returns the form of a word that agrees with a count, such as "has" or "have".
func Pick[N int | int64](count N, one, other string) string {
	if count == 1 {
		return one
	}
	return other
}
