package message

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"github.com/tidwall/gjson"

	"patchwork/dataset/table"
	"patchwork/internal/plural"
)

// MaxLine caps one line of text, in bytes.
const MaxLine = 64 << 10

// ErrLongLine is the fault of a line beyond [MaxLine].
var ErrLongLine = fmt.Errorf("a line is longer than %d bytes: end each reading with a newline", MaxLine)

// pairName finds each name of a line such as "temp=21,5 door=half open".
var pairName = regexp.MustCompile(`(?:^|[\s,;&]+)([^\s,;&=]+)\s*=`)

// An Order remembers the last header line that a source sent, which names the bare
// values after it. With none, they are in the order of the node's columns. Its zero
// value is ready, and it is safe for concurrent use.
type Order struct {
	header atomic.Pointer[[]string]
}

// readLines reads a record from each line that is no comment or header.
func (s *scan) readLines(body string) {
	order := s.Order
	if order == nil {
		order = new(Order) // a header holds for this message alone
	}
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		switch {
		case s.stopped:
			return
		case line == "" || line[0] == '#':
		case len(line) > MaxLine:
			s.emit(Record{Err: ErrLongLine})
		case isStructured(line):
			s.readJSON(gjson.Parse(line))
		case line[0] == '{':
			s.emit(Record{Err: fmt.Errorf("%.60q is not one JSON object: send each on one line, and whole", line)})
		case strings.Contains(line, "="):
			r, ok := s.lineProtocol(line)
			if !ok {
				r = s.pairs(line)
			}
			s.emit(r)
		default:
			s.emit(s.bareValues(line, order))
		}
	}
}

// lineProtocol reads a line such as "room,floor=2 temp=21.5,rh=40i 1700000000000", and
// reports whether it is one. The time's size tells its unit.
func (s *scan) lineProtocol(line string) (Record, bool) {
	decoder := lineprotocol.NewDecoderWithBytes([]byte(line))
	decoder.Next()
	measurement, err := decoder.Measurement()
	if err != nil || slices.Contains(measurement, '=') {
		return Record{}, false
	}
	var r Record
	base := append(s.topic, string(measurement))
	named := base
	for {
		tag, value, err := decoder.NextTag()
		if err != nil {
			return Record{}, false
		}
		if tag == nil {
			break
		}
		s.offer(&r, append(base, string(tag)), string(value))
		if slices.Contains(nameWords, key(string(tag))) {
			named = slices.Concat(base, splitName(string(value)))
		}
	}
	for {
		field, value, err := decoder.NextField()
		if err != nil {
			return Record{}, false
		}
		if field == nil {
			break
		}
		text := fmt.Sprint(value.Interface())
		if !s.offer(&r, append(base, string(field)), text) {
			s.offer(&r, append(named, string(field)), text)
		}
	}
	stamp, err := decoder.TimeBytes()
	r.Time = string(stamp)
	return r, err == nil
}

func (s *scan) pairs(line string) Record {
	var r Record
	end := len(line)
	for _, at := range slices.Backward(pairName.FindAllStringSubmatchIndex(line, -1)) {
		s.offerNamed(&r, unquote(line[at[2]:at[3]]), unquote(strings.TrimRight(line[at[1]:end], ",;")))
		end = at[0]
	}
	return r
}

// offerNamed takes a value that has a plain name, which may be that of the time.
func (s *scan) offerNamed(r *Record, name, text string) {
	if s.isTime(name) && !table.Missing(text) {
		r.Time = text
		return
	}
	s.offer(r, append(s.topic, name), text)
}

// bareValues reads a line that has no names: a header, the value of the column that
// its topic names, or values in order.
func (s *scan) bareValues(line string, order *Order) Record {
	var r Record
	values := splitValues(strings.TrimSuffix(strings.TrimPrefix(line, "["), "]"))
	header := order.header.Load()
	named := s.namedLevels(s.topic)
	if named != nil && len(named) < len(s.topic) && !s.suits(named, line) {
		named = nil // a topic below the column's own also has its name, its unit and the like
	}
	switch {
	case s.isHeader(values):
		order.header.Store(&values)
	case header != nil && len(*header) == len(values):
		for i, name := range *header {
			s.offerNamed(&r, name, values[i])
		}
	case named != nil && s.isOneValue(named, line, len(values)):
		s.offer(&r, named, unquote(line))
	case header != nil:
		r.Err = fmt.Errorf("%.60q has %s, and the header before it named %d: send them all, or as name=value",
			line, plural.Of(len(values), "value"), len(*header))
	case s.Order != nil:
		return s.inColumnOrder(line, values)
	}
	return r
}

// isHeader reports whether values name all the columns, or only columns and the time.
func (s *scan) isHeader(values []string) bool {
	columns, others := 0, 0
	for _, value := range values {
		if s.isColumn(value) {
			columns++
		} else if !s.isTime(value) {
			others++
		}
	}
	return columns >= len(s.columns) || (columns > 0 && len(values) > 1 && others == 0)
}

// isOneValue reports whether a line on a column's topic is that column's value, as
// "21,5" is, and not a row. Only a source with an Order sends rows, and its topic
// may well be named for the node.
func (s *scan) isOneValue(named []string, line string, values int) bool {
	isRow := values > 1 && (values == len(s.columns) || values == len(s.columns)+1)
	if s.Order == nil || !isRow {
		return true
	}
	_, noTime := table.ParseStamp(splitValues(line)[0])
	return key(named[len(named)-1]) != s.node && noTime != nil && s.suits(named, line)
}

// suits reports whether a line could be a value of the column that a topic names.
func (s *scan) suits(named []string, line string) bool {
	column := s.match(named)[0].column
	if column == timeColumn {
		return false
	}
	_, err := s.columns[column].Parse(unquote(line))
	return err == nil
}

// inColumnOrder takes one value for each column, which a time may precede.
func (s *scan) inColumnOrder(line string, values []string) Record {
	var r Record
	if len(values) == len(s.columns)+1 {
		if !table.Missing(values[0]) {
			r.Time = values[0]
		}
		values = values[1:]
	}
	if len(values) != len(s.columns) {
		return Record{Err: fmt.Errorf("%.60q has %s for %s: send them all in order, or as name=value",
			line, plural.Of(len(values), "value"), plural.Of(len(s.columns), "column"))}
	}
	for column, text := range values {
		r.put(column, Cell{Text: text})
	}
	return r
}

// splitValues takes a comma for a decimal mark if the line has a surer separator.
func splitValues(line string) []string {
	values := strings.Fields(line)
	for _, separator := range []string{";", "\t", ","} {
		if strings.Contains(line, separator) {
			values = strings.Split(line, separator)
			break
		}
	}
	for i := range values {
		values[i] = unquote(values[i])
	}
	return values
}

func unquote(text string) string { return strings.Trim(text, "\"' \t") }
