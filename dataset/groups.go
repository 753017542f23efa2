package dataset

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"patchwork/dataset/table"
)

// A group is the columns of one node.
type group struct {
	name    string
	columns []Column
}

// An owner is one --node flag.
type owner struct {
	name     string
	patterns []string
}

type owners []owner

// unsafeInName matches what may not be in a node's name, which is also the
// name of its kit's folder.
var unsafeInName = regexp.MustCompile(`^[^\pL\pN]+|[^\pL\pM\pN_-]+`)

// parseOwners parses the --node flags and checks them against the columns.
func parseOwners(flags, columns []string) (owners, error) {
	var all owners
	claimed := map[string]string{}
	for _, flag := range flags {
		name, patterns, _ := strings.Cut(flag, "=")
		o := owner{strings.TrimSpace(name), splitPatterns(patterns)}
		switch {
		case o.name == "" || len(o.patterns) == 0:
			return nil, fmt.Errorf("--node %q is not NAME=COLUMNS: write it as in --node 'hall=hall_*,door'", flag)
		case unsafeInName.MatchString(o.name):
			return nil, fmt.Errorf("--node %q: a node's name is also a folder's, so use letters, digits, - and _", flag)
		case slices.ContainsFunc(all, func(other owner) bool { return strings.EqualFold(other.name, o.name) }):
			return nil, fmt.Errorf("--node %s is given twice: list all of its columns in one, with commas between", o.name)
		}
		for _, pattern := range o.patterns {
			matches, found := matcher(pattern), false
			for _, column := range columns {
				if !matches(column) {
					continue
				}
				if other, ok := claimed[column]; ok && other != o.name {
					return nil, fmt.Errorf("--node gives column %s to both %s and %s: a column has one owner, so narrow one of them", column, other, o.name)
				}
				claimed[column], found = o.name, true
			}
			if !found {
				return nil, fmt.Errorf("--node %s: %q matches no column: use some of %s", o.name, pattern, abridge(columns))
			}
		}
		all = append(all, o)
	}
	return all, nil
}

// of returns the index of a column's owner, or -1, and whether the owner asked
// for that very column rather than for a glob.
func (all owners) of(column string) (index int, byName bool) {
	index = slices.IndexFunc(all, func(o owner) bool { return matchesAny(o.patterns, column) })
	return index, index >= 0 && slices.ContainsFunc(all[index].patterns, func(pattern string) bool { return table.Key(pattern) == table.Key(column) })
}

func splitPatterns(lists ...string) []string {
	var patterns []string
	for pattern := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if pattern = strings.TrimSpace(pattern); pattern != "" {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// literal disarms what path.Match would give a meaning, stars and question
// marks aside.
var literal = strings.NewReplacer("/", "\x00", "[", `\[`, `\`, `\\`)

// matcher returns a test of column names against a name or a glob. Only * and
// ? are special, since names such as "speed [m/s]" are common. In a folder, a
// pattern with no file in it applies to every file.
func matcher(pattern string) func(column string) bool {
	glob := literal.Replace(table.Key(pattern))
	match := func(name string) bool {
		ok, _ := path.Match(glob, strings.ReplaceAll(table.Key(name), "/", "\x00"))
		return ok
	}
	return func(column string) bool { return match(column) || match(ownName(column)) }
}

func matchesAny(lists []string, column string) bool {
	return slices.ContainsFunc(splitPatterns(lists...), func(pattern string) bool { return matcher(pattern)(column) })
}

// checkIgnored catches a mistyped --ignore, which would let a column leak.
func checkIgnored(flags, columns []string) error {
	for _, pattern := range splitPatterns(flags...) {
		if !slices.ContainsFunc(columns, matcher(pattern)) {
			return fmt.Errorf("--ignore %q matches no column: use one of %s", pattern, abridge(columns))
		}
	}
	return nil
}

func (s *Set) groupByOwner(all owners) error {
	s.groups = make([]group, len(all))
	for _, column := range s.Train.columns {
		i, _ := all.of(column.Name)
		s.groups[i].columns = append(s.groups[i].columns, column)
	}
	for i, o := range all {
		if s.groups[i].name = o.name; len(s.groups[i].columns) == 0 {
			return fmt.Errorf("--node %s has no column left, after leaving out %s: give it others, or name a column in full to keep it",
				o.name, strings.Join(append(s.ignored, "the label"), "; "))
		}
	}
	return nil
}

// groupByPrefix groups columns by what comes before the first of some marks.
func groupByPrefix(columns []Column, marks string) []group {
	var groups []group
	byPrefix, taken := map[string]int{}, map[string]bool{}
	for _, column := range columns {
		prefix := column.Name
		if end := strings.IndexAny(prefix, marks); end > 0 {
			prefix = prefix[:end]
		}
		i, ok := byPrefix[table.Key(prefix)]
		if !ok {
			name := strings.Trim(unsafeInName.ReplaceAllString(prefix, "-"), "-")
			for number := len(groups); name == "" || taken[strings.ToLower(name)]; number++ {
				name = fmt.Sprintf("n%02d", number)
			}
			i = len(groups)
			groups = append(groups, group{name: name})
			byPrefix[table.Key(prefix)], taken[strings.ToLower(name)] = i, true
		}
		groups[i].columns = append(groups[i].columns, column)
	}
	return groups
}

// groupColumns settles which node gets which columns.
func (s *Set) groupColumns(nodes int) ([]group, error) {
	const (
		marks        = "_ .-:/"
		defaultNodes = 4
		mostPrefixes = 256
	)
	if s.groups != nil {
		if nodes != 0 && nodes != len(s.groups) {
			return nil, fmt.Errorf("--nodes is %d, but --node or the folder's files make %d nodes: leave --nodes out", nodes, len(s.groups))
		}
		return s.groups, nil
	}

	// Prefixes are taken to name sensors if nearly all columns have one.
	columns, prefixed := s.Train.columns, 0
	for _, column := range columns {
		if strings.IndexAny(column.Name, marks) > 0 {
			prefixed++
		}
	}
	groups := groupByPrefix(columns, marks)
	if 4*prefixed >= 3*len(columns) && len(groups) > 1 && (nodes == len(groups) || nodes == 0 && len(groups) <= mostPrefixes) {
		return groups, nil
	}

	if nodes == 0 {
		nodes = min(defaultNodes, len(columns))
	}
	if nodes > len(columns) {
		return nil, fmt.Errorf("%d columns cannot be dealt over %d nodes: lower --nodes to %d or fewer", len(columns), nodes, len(columns))
	}
	groups = make([]group, nodes)
	for slot, name := range Names(nodes) {
		groups[slot] = group{name, columns[slot*len(columns)/nodes : (slot+1)*len(columns)/nodes]}
	}
	return groups, nil
}
