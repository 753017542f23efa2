package message

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"patchwork/dataset/table"
)

// readJSON reads an object, or an array of objects that are each a record.
func (s *scan) readJSON(root gjson.Result) {
	defer s.flush()
	var whole Record
	for _, q := range s.queries {
		if found := root.Get(q.path); found.Exists() {
			whole.put(q.column, Cell{Text: textOf(found)})
		}
	}
	path := s.topic
	if root.IsObject() {
		stamp := s.timeOf(root, true)
		whole.Time = stamp
		s.visit(&whole, root, path, stamp)
		s.join(whole)
		return
	}
	s.join(whole)
	if isSenML(root.Get("0")) {
		s.readSenML(root)
		return
	}
	for index, element := range root.ForEach {
		var r Record
		s.visit(&r, element, append(path, index.String()), s.timeOf(element, true))
		s.join(r)
	}
}

// visit offers every value within a JSON value to a record, which takes the time of
// the nearest object round a value that it uses. An array's element that bears a
// time is a record of its own.
func (s *scan) visit(r *Record, value gjson.Result, path []string, stamp string) {
	if value.Type != gjson.JSON {
		if s.offer(r, path, textOf(value)) {
			r.Time = cmp.Or(stamp, r.Time)
		}
		return
	}
	if len(path) > len(s.topic)+maxDepth || s.stopped {
		return
	}
	stamp = cmp.Or(s.timeOf(value, false), stamp)
	name := nameOf(value)
	for label, inner := range value.ForEach {
		if value.IsArray() && s.timeOf(inner, false) != "" {
			var own Record
			s.visit(&own, inner, append(path, label.String()), stamp)
			s.join(own)
			continue
		}
		s.visit(r, inner, append(path, label.String()), stamp)
		if len(name) > 0 && inner.Type != gjson.JSON && slices.Contains(valueWords, key(label.Str)) {
			s.visit(r, inner, slices.Concat(path, name, []string{label.Str}), stamp)
		}
	}
}

// nameOf returns the levels of the name that an object gives its value, if any.
func nameOf(object gjson.Result) []string {
	var name string
	best := len(nameWords)
	for label, value := range object.ForEach {
		at := slices.Index(nameWords, key(label.Str))
		if at >= 0 && at < best && value.Type == gjson.String {
			name, best = value.Str, at
		}
	}
	return splitName(name)
}

// timeOf returns the time that an object bears, or nothing. Deep in a message "time"
// may be a counter or a duration, so there it counts only if it reads as a time.
func (s *scan) timeOf(object gjson.Result, outermost bool) string {
	if !object.IsObject() {
		return ""
	}
	var stamp string
	best := len(s.timeKeys)
	for label, value := range object.ForEach {
		name := key(label.Str)
		at := slices.Index(s.timeKeys, name)
		if at < 0 || at >= best || value.Type == gjson.JSON || table.Missing(textOf(value)) {
			continue
		}
		_, err := table.ParseStamp(textOf(value))
		if err == nil || (outermost && slices.Contains(timeWords, name)) {
			stamp, best = textOf(value), at
		}
	}
	return stamp
}

func textOf(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

// isSenML reports whether the first element of an array is a record of RFC 8428.
func isSenML(first gjson.Result) bool {
	has := func(label string) bool { return first.Get(label).Exists() }
	return has("bn") || has("bt") || (has("n") && (has("v") || has("vb") || has("vs")))
}

// readSenML reads a pack of RFC 8428, in which a base name, time or value holds for
// every later record.
func (s *scan) readSenML(pack gjson.Result) {
	var baseName []string
	var baseTime, baseValue float64
	for _, entry := range pack.ForEach {
		if base := entry.Get("bn"); base.Exists() {
			baseName = splitName(base.Str)
		}
		if base := entry.Get("bt"); base.Exists() {
			baseTime = base.Num
		}
		if base := entry.Get("bv"); base.Exists() {
			baseValue = base.Num
		}
		text := cmp.Or(entry.Get("vb").Raw, entry.Get("vs").Str)
		if number := entry.Get("v"); number.Exists() {
			text = strconv.FormatFloat(baseValue+number.Float(), 'g', -1, 64)
		}
		if text != "" {
			r := Record{Time: s.senMLTime(baseTime + entry.Get("t").Num)}
			s.offer(&r, slices.Concat(s.topic, baseName, splitName(entry.Get("n").Str)), text)
			s.join(r)
		}
	}
}

// senMLTime spells a time in seconds. Zero means now, and a small one is relative to now.
func (s *scan) senMLTime(seconds float64) string {
	const firstAbsolute = 1 << 28
	switch {
	case seconds == 0:
		return ""
	case seconds < firstAbsolute:
		return s.Arrived.Add(time.Duration(seconds * float64(time.Second))).UTC().Format(time.RFC3339Nano)
	}
	return strconv.FormatFloat(seconds, 'f', -1, 64)
}
