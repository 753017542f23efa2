package dataset

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"patchwork/dataset/table"
)

// splitNames cuts lists of names or globs at their commas, except where a comma is a
// part of one of the columns' names.
func splitNames(columns []string, lists ...string) []string {
	withCommas := filter(columns, func(column string) bool { return strings.Contains(column, ",") })
	var names []string
	for _, list := range lists {
		for pieces := strings.Split(list, ","); len(pieces) > 0; {
			n := 1
			for _, column := range withCommas {
				for end := min(len(pieces), 1+strings.Count(column, ",")); end > n; end-- {
					if matches(strings.Join(pieces[:end], ","), column) {
						n = end
					}
				}
			}
			if name := strings.TrimSpace(strings.Join(pieces[:n], ",")); name != "" {
				names = append(names, name)
			}
			pieces = pieces[n:]
		}
	}
	return names
}

// literal disarms what path.Match would give a meaning, stars and question
// marks aside.
var literal = strings.NewReplacer("/", "\x00", "[", `\[`, `\`, `\\`)

// matches reports whether a column has a name, or fits a glob. Only * and ? are special,
// since names such as "speed [m/s]" are common. In a folder, a pattern with no file in
// it applies to every file.
func matches(pattern, column string) bool {
	glob := literal.Replace(table.Key(pattern))
	return slices.ContainsFunc([]string{column, ownName(column)}, func(name string) bool {
		ok, _ := path.Match(glob, strings.ReplaceAll(table.Key(name), "/", "\x00"))
		return ok
	})
}

// matchesAny reports whether a column fits one of some patterns, which [splitNames] has cut.
func matchesAny(patterns []string, column string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, column) })
}

// checkPatterns catches an option's pattern that fits no column, and so is mistyped.
func checkPatterns(option string, lists, columns []string) error {
	for _, pattern := range splitNames(columns, lists...) {
		if !slices.ContainsFunc(columns, func(column string) bool { return matches(pattern, column) }) {
			return fmt.Errorf("`%s`: %q matches no column: use one of %s", option, pattern, abridge(columns))
		}
	}
	return nil
}
