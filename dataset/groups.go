package dataset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"patchwork/dataset/table"
	"patchwork/internal/plural"
)

// A group is the columns of one node.
type group struct {
	name    string
	columns []Column
}

// An owner is one of [Options.Nodes].
type owner struct {
	name     string
	patterns []string
}

type owners []owner

// unsafeInName matches what may not be in a node's name, which is also the
// name of its kit's folder.
var unsafeInName = regexp.MustCompile(`^[^\pL\pN]+|[^\pL\pM\pN_-]+`)

// parseOwners parses [Options.Nodes], and checks it against the columns.
func parseOwners(nodes, columns []string) (owners, error) {
	var all owners
	for _, text := range nodes {
		name, patterns, _ := strings.Cut(text, "=")
		o := owner{strings.TrimSpace(name), splitNames(columns, patterns)}
		switch {
		case o.name == "" || len(o.patterns) == 0:
			return nil, fmt.Errorf("`node` %q is not NAME=COLUMNS: write it as in `node 'hall=hall_*,door'`", text)
		case unsafeInName.MatchString(o.name):
			return nil, fmt.Errorf("`node` %q: a node's name is also a folder's, so use letters, digits, - and _", text)
		case slices.ContainsFunc(all, func(other owner) bool { return strings.EqualFold(other.name, o.name) }):
			return nil, fmt.Errorf("`node %s` is given twice: list all of its columns in one, with commas between",
				o.name)
		}
		if err := checkPatterns("node "+o.name, []string{patterns}, columns); err != nil {
			return nil, err
		}
		for _, column := range filter(columns, func(column string) bool { return matchesAny(o.patterns, column) }) {
			if other, _ := all.of(column); other >= 0 {
				return nil, fmt.Errorf("`node` gives column %s to both %s and %s: a column has one owner, "+
					"so narrow one of them", quote(column), all[other].name, o.name)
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
	return index, index >= 0 && slices.ContainsFunc(all[index].patterns, func(pattern string) bool {
		return table.Key(pattern) == table.Key(column)
	})
}

func (s *Set) groupByOwner(all owners) error {
	s.groups = make([]group, len(all))
	for _, column := range s.Train.columns {
		i, _ := all.of(column.Name)
		s.groups[i].columns = append(s.groups[i].columns, column)
	}
	for i, o := range all {
		s.groups[i].name = o.name
		if len(s.groups[i].columns) == 0 {
			return fmt.Errorf("`node %s` has no column left, after leaving out %s: "+
				"give it others, or name a column in full to keep it", o.name, s.describeLeftOut())
		}
	}
	return nil
}

// prefixMarks end the part of a column's name that may name its sensor.
const prefixMarks = "_ .-:/"

// prefixOf returns what comes before the first of some marks in a name, or all of it.
func prefixOf(name, marks string) string {
	if end := strings.IndexAny(name, marks); end > 0 {
		return name[:end]
	}
	return name
}

// groupByPrefix groups columns by what comes before the first of some marks.
func groupByPrefix(columns []Column, marks string) []group {
	var groups []group
	byPrefix, taken := map[string]int{}, map[string]bool{}
	for _, column := range columns {
		prefix := prefixOf(column.Name, marks)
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
		defaultNodes = 4   // enough to show the mesh outlive a node, and few enough to train quickly
		mostPrefixes = 256 // with more, the prefixes are unlikely to be sensors
	)
	if s.groups != nil {
		if nodes != 0 && nodes != len(s.groups) {
			return nil, fmt.Errorf("`nodes` is %d, but `node` or the folder's files make %s: leave `nodes` out",
				nodes, plural.Of(len(s.groups), "node"))
		}
		return s.groups, nil
	}

	// Prefixes are taken to name sensors if nearly all columns have one.
	columns, prefixed := s.Train.columns, 0
	for _, column := range columns {
		if prefixOf(column.Name, prefixMarks) != column.Name {
			prefixed++
		}
	}
	groups := groupByPrefix(columns, prefixMarks)
	fits := nodes == len(groups) || (nodes == 0 && len(groups) <= mostPrefixes)
	if 4*prefixed >= 3*len(columns) && len(groups) > 1 && fits {
		return groups, nil
	}

	if nodes == 0 {
		nodes = min(defaultNodes, len(columns))
	}
	if nodes > len(columns) {
		return nil, fmt.Errorf("%s cannot be dealt over %d nodes: lower `nodes` to %d or fewer",
			plural.Of(len(columns), "column"), nodes, len(columns))
	}
	groups = make([]group, nodes)
	for slot, name := range Names(nodes) {
		groups[slot] = group{name, columns[slot*len(columns)/nodes : (slot+1)*len(columns)/nodes]}
	}
	return groups, nil
}
