package message

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"patchwork/dataset"
	"patchwork/dataset/table"
	"patchwork/manifest"
)

// The words below have one meaning across devices. All are in the form of [table.Key].
var (
	// valueWords only say "the value", as in temperature/state, so a path may go on
	// with them after a column's name. An earlier word is preferred to a later one.
	valueWords = []string{"value", "v", "val", "state"}
	// nameWords are the keys whose text names the value beside them, as in
	// {"name": "temperature", "value": 21.5}.
	nameWords = []string{
		"name", "n", "key", "id", "entity_id", "type", "value_type", "sensor", "variable", "metric", "field",
	}
	// asideWords are the levels below a column's topic that carry something other
	// than its value: a command, a description, or the health of the device.
	asideWords = []string{
		"set", "get", "command", "cmd", "config", "attributes", "unit", "availability", "available", "status",
		"battery", "voltage", "linkquality", "rssi", "min", "max", "target", "setpoint",
	}
	// timeWords are the keys that a device gives its time under, and relayWords those
	// that a gateway adds.
	timeWords  = []string{"time", "timestamp", "ts"}
	relayWords = []string{"received_at", "last_seen"}
)

const (
	// timeColumn stands among the columns for a time that a field locates.
	timeColumn = -1
	// maxDepth caps the levels of a topic, and those of JSON, each of which may cost
	// another pass over the message.
	maxDepth = 16
	// maxValueWords allows for one value word in the topic and one in the JSON.
	maxValueWords = 2

	// A cell's rank is the sum of what counts against it. In order of weight: a
	// shortened name, each level of depth, a later value word, another letter case.
	rankShortened = 1 << 20
	rankLevel     = 1 << 8
	rankValueWord = 1 << 1
	rankRespelled = 1
)

// A Parser finds one node's columns in messages. It is safe for concurrent use.
type Parser struct {
	node    string
	columns []dataset.Column
	// byName maps each name that a column goes by, as a key, to those columns.
	byName map[string][]alias
	// longest is the length of the longest key in byName.
	longest int
	// queries are the fields whose paths search an array, in gjson's syntax.
	queries []query
	// timeKeys are the keys under which an object bears its time.
	timeKeys    []string
	ignoresTime bool
}

type alias struct {
	column int
	// spelled is the name as the manifest has it.
	spelled string
	rank    int
}

type query struct {
	column int
	path   string
}

// NewParser returns the parser for a node. A column that has a field goes by the
// field's path alone. Any other goes by its name, and by that name without the
// station's or the node's in front: hall_temp on the node hall is also temp.
func NewParser(node string, columns []dataset.Column, fields []manifest.Field) *Parser {
	p := &Parser{node: key(node), columns: columns, byName: map[string][]alias{}}
	p.timeKeys = slices.Concat(timeWords, relayWords)
	mapped := map[int]bool{}
	for _, field := range fields {
		// A field that names no column is for the time, and IndexFunc gives timeColumn.
		column := slices.IndexFunc(columns, func(c dataset.Column) bool { return c.Name == field.Column })
		mapped[column] = true
		p.addField(column, field.Path)
	}
	shortened := map[string][]int{}
	for i, column := range columns {
		if mapped[i] {
			continue
		}
		p.addName(alias{column: i, spelled: column.Name})
		short := strings.TrimPrefix(key(column.Name), p.node+"_")
		if _, own, qualified := strings.Cut(column.Name, ":"); qualified {
			short = key(own)
		}
		shortened[short] = append(shortened[short], i)
	}
	for short, owners := range shortened {
		if len(owners) == 1 && p.byName[short] == nil {
			p.addName(alias{column: owners[0], spelled: short, rank: rankShortened})
		}
	}
	p.timeKeys = slices.DeleteFunc(p.timeKeys, p.isColumn)
	return p
}

func (p *Parser) addField(column int, path string) {
	switch {
	case column == timeColumn && path == manifest.NoPath:
		p.ignoresTime = true
	case strings.Contains(path, "#("):
		p.queries = append(p.queries, query{column, path})
	default:
		p.addName(alias{column: column, spelled: path})
	}
	if column == timeColumn {
		p.timeKeys = []string{key(path[strings.LastIndexAny(path, "./")+1:])}
	}
}

func (p *Parser) addName(a alias) {
	name := key(a.spelled)
	p.byName[name] = append(p.byName[name], a)
	p.longest = max(p.longest, len(name))
}

// key is the form in which names are compared. Levels are joined by underscores, so
// that bme/temp, bme.temp and bme_temp are one name.
func key(name string) string { return table.Key(strings.ReplaceAll(name, "/", "_")) }

func splitPath(path string) []string {
	return lastLevels(strings.FieldsFunc(path, func(r rune) bool { return r == '/' }))
}

// splitName cuts a qualified name, such as sensor.temp or urn:dev:1:temp, into levels.
func splitName(name string) []string {
	return lastLevels(strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == ':' || r == '.' }))
}

func lastLevels(path []string) []string { return slices.Clip(path[max(0, len(path)-maxDepth):]) }

func (p *Parser) isColumn(name string) bool {
	return slices.ContainsFunc(p.byName[key(name)], func(a alias) bool { return a.column != timeColumn })
}

func (p *Parser) isTime(name string) bool { return slices.Contains(p.timeKeys, key(name)) }

// match returns the columns whose name ends a path, value words aside. The name that
// starts earliest wins, so that device_temp is not taken for temp.
func (p *Parser) match(path []string) []alias {
	// keys has the last levels of the path, as many as could be part of a name.
	var keys []string
	words, length := 0, 0
	for _, level := range slices.Backward(path) {
		if len(level) > p.longest+len("value") || length > p.longest {
			break
		}
		keys = append(keys, key(level))
		if words == len(keys)-1 && words < maxValueWords && slices.Contains(valueWords, keys[words]) {
			words++
		} else {
			length += len(keys[len(keys)-1])
		}
	}
	slices.Reverse(keys)
	for start := range keys {
		for end := len(keys); end > start && end >= len(keys)-words; end-- {
			if found := p.byName[strings.Join(keys[start:end], "_")]; found != nil {
				return found
			}
		}
	}
	return nil
}

// namedLevels returns the topic up to the last level that names a column, or nil.
// Levels may follow that one, as in temperature/probe1, unless they are asides, or
// unless the level is the node's own name, which a column may share.
func (p *Parser) namedLevels(topic []string) []string {
	for end := len(topic); end > 0; end-- {
		last := key(topic[end-1])
		isNodesPrefix := last == p.node && end < len(topic)
		if !isNodesPrefix && p.match(topic[:end]) != nil {
			return topic[:end]
		}
		if slices.Contains(asideWords, last) || strings.HasPrefix(last, "$") {
			return nil
		}
	}
	return nil
}

// offer gives a value to the columns that its path names, and reports whether there
// were any.
func (p *Parser) offer(r *Record, path []string, text string) bool {
	found := p.match(path)
	for _, a := range found {
		last := path[len(path)-1]
		rank := a.rank + rankLevel*len(path) + rankValueWord*(1+slices.Index(valueWords, key(last)))
		if last != a.spelled {
			rank += rankRespelled
		}
		r.put(a.column, Cell{Text: text, path: describe(path), rank: rank})
	}
	return found != nil
}

// describe spells the end of a path for a person.
func describe(path []string) string {
	last := path[len(path)-1]
	if len(path) == 1 {
		return fmt.Sprintf("%.40s", last)
	}
	return fmt.Sprintf("%.40s.%.40s", path[len(path)-2], last)
}

// put keeps the better of a column's cells.
func (r *Record) put(column int, cell Cell) {
	if r.Cells == nil {
		r.Cells = map[int]Cell{}
	}
	held, taken := r.Cells[column]
	switch {
	case !taken || cell.rank < held.rank:
		r.Cells[column] = cell
	case cell.rank == held.rank && cell.Text != held.Text:
		held.Err = cmp.Or(held.Err, fmt.Errorf("both %q and %q could be it: give it a field", held.path, cell.path))
		r.Cells[column] = held
	}
}
