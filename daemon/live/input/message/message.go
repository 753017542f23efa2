// Package message finds a node's columns in the text that devices send: JSON,
// SenML, InfluxDB's line protocol, name=value pairs and bare values.
//
// One rule serves them all. Each value in a message has a path, which is the levels
// of its topic followed by the names that lead to it, and a column takes the value
// whose path ends in the column's name. The package returns values as text. It does
// not judge them, reads no clock and does no I/O.
package message

import (
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// ErrNoColumn is the fault of a message, or a line of one, that names none of the
// node's columns. Devices send many such, so it is no sign of trouble.
var ErrNoColumn = errors.New("it names none of the node's columns")

// A Message is what a source received in one piece.
type Message struct {
	// Topic is an MQTT topic, a request's path, or empty.
	Topic string
	Body  []byte
	// Arrived is what relative times count from.
	Arrived time.Time
	// Order is set if the source carries nothing but this node's readings, so that
	// values with no names may be taken for its columns.
	Order *Order
}

// A Record is the values that a message gives for one moment.
type Record struct {
	// Cells has a cell for each column found, by the column's index.
	Cells map[int]Cell
	// Time is the time that the values bear, as written, or empty.
	Time string
	// Err says why this part of the message could not be read.
	Err error
}

// A Cell is the text that was found for a column.
type Cell struct {
	Text string
	// Err is set if several places fit the column equally well, and disagree.
	Err error

	// path is where the text was found, and rank how well that fits. Lower is better.
	path string
	rank int
}

// Records yields the records of a message one at a time, so that a long message
// costs no more memory than a short one. It yields at least one.
func (p *Parser) Records(m Message) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		s := scan{Parser: p, Message: m, topic: splitPath(m.Topic), yield: yield}
		body := strings.TrimSpace(strings.TrimPrefix(string(m.Body), "\ufeff"))
		if isStructured(body) {
			s.readJSON(gjson.Parse(body))
		} else {
			s.readLines(body)
		}
		if !s.yielded {
			s.emit(Record{Err: ErrNoColumn})
		}
	}
}

// isStructured reports whether text is a JSON object, or an array that starts with
// one. The standard library validates it, because that caps the depth.
func isStructured(text string) bool {
	inner := strings.TrimLeft(strings.TrimPrefix(text, "["), " \t\r\n")
	return strings.HasPrefix(inner, "{") && json.Valid([]byte(text))
}

// scan is the reading of one message.
type scan struct {
	*Parser
	Message
	// topic has the levels of the topic. It has no spare capacity, so appending copies it.
	topic []string
	yield func(Record) bool
	// pending is held back in case the next record completes it.
	pending          Record
	yielded, stopped bool
}

// emit yields a record, unless it has neither a value nor a fault.
func (s *scan) emit(r Record) {
	if cell, mapped := r.Cells[timeColumn]; mapped {
		r.Time = cell.Text
		delete(r.Cells, timeColumn)
	}
	if s.ignoresTime {
		r.Time = ""
	}
	if s.stopped || (len(r.Cells) == 0 && r.Err == nil) {
		return
	}
	s.yielded = true
	s.stopped = !s.yield(r)
}

// join emits records that bear one time and fill different columns as one. The last
// is emitted by flush.
func (s *scan) join(r Record) {
	if len(r.Cells) == 0 {
		return
	}
	joins := len(s.pending.Cells) > 0 && s.pending.Time == r.Time
	for column := range r.Cells {
		_, taken := s.pending.Cells[column]
		joins = joins && !taken
	}
	if !joins {
		s.flush()
		s.pending = r
		return
	}
	for column, cell := range r.Cells {
		s.pending.Cells[column] = cell
	}
}

func (s *scan) flush() {
	s.emit(s.pending)
	s.pending = Record{}
}
