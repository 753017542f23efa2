package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"patchwork/dataset"
	"patchwork/dataset/table"
)

var (
	// timeNames are the keys under which a record may bear its time.
	timeNames = []string{"time", "timestamp", "ts"}
	// pairName finds each name of a line such as "temp=21,5 door=half open".
	pairName = regexp.MustCompile(`(?:^|[\s,;&]+)([^\s,;&=]+)\s*=`)
)

// errNoReading is for a line that is not meant as one: empty, a comment or a header.
var errNoReading = errors.New("no reading")

// headerLine is an errNoReading that names the values of the lines after it.
type headerLine []string

func (h headerLine) Error() string { return "no reading, but a header" }
func (h headerLine) Unwrap() error { return errNoReading }

// parseLine reads a JSON object, name=value pairs, or bare values in the order of
// the header. With no header their order is that of the view's columns, and a time
// may precede them. A bare line is the value of the column called hint, if there is one.
func parseLine(view dataset.View, line, hint string, header ...string) (r Reading) {
	record, err := recordOf(view, strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")), hint, header)
	if err != nil {
		return Reading{Err: err}
	}
	for _, name := range slices.Sorted(maps.Keys(record)) {
		if slices.Contains(timeNames, table.Key(name)) && !hasColumn(view, name) && !table.Missing(record[name]) {
			if r.Time, err = table.Time(record[name]); err != nil {
				return Reading{Err: err}
			}
		}
	}
	r.Values, r.Err = view.Record(record)
	if r.Err == nil && !slices.ContainsFunc(r.Values.Values, func(v float32) bool { return !math.IsNaN(float64(v)) }) {
		r.Err = fmt.Errorf("%.60q has no usable value: send numbers, or categories that the manifest lists", line)
	}
	return r
}

func recordOf(view dataset.View, line, hint string, header []string) (map[string]string, error) {
	switch {
	case line == "" || line[0] == '#':
		return nil, errNoReading
	case line[0] == '{':
		return jsonRecord(view, line)
	case strings.Contains(line, "="):
		return pairRecord(line), nil
	}
	values := splitValues(strings.TrimSuffix(strings.TrimPrefix(line, "["), "]"))
	record := map[string]string{}
	switch count := len(view.Columns); {
	case len(slices.DeleteFunc(slices.Clone(values), func(v string) bool { return !hasColumn(view, v) })) >= count:
		return nil, headerLine(values)
	case len(values) == 1 && hasColumn(view, hint):
		return map[string]string{hint: values[0]}, nil
	case count > 1 && hasColumn(view, hint): // "21,5" must not spill into the next column
		return map[string]string{hint: unquote(line)}, nil
	case len(values) == len(header):
		for i, name := range header {
			record[name] = values[i]
		}
		return record, nil
	case len(header) > 0:
		return nil, fmt.Errorf("%.60q has %d values, and the header before it named %d: send them all, or as name=value", line, len(values), len(header))
	case len(values) == count+1:
		record[timeNames[0]], values = values[0], values[1:]
	case len(values) != count:
		return nil, fmt.Errorf("%.60q has %d values for %d columns: send them all in order, or as name=value", line, len(values), count)
	}
	for i, column := range view.Columns {
		record[column.Name] = values[i]
	}
	return record, nil
}

func hasColumn(view dataset.View, name string) bool {
	_, err := view.Record(map[string]string{name: ""})
	return err == nil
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

func pairRecord(line string) map[string]string {
	record, end := map[string]string{}, len(line)
	for _, at := range slices.Backward(pairName.FindAllStringSubmatchIndex(line, -1)) {
		record[unquote(line[at[2]:at[3]])], end = unquote(strings.TrimRight(line[at[1]:end], ",;")), at[0]
	}
	return record
}

func jsonRecord(view dataset.View, line string) (map[string]string, error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &object); err != nil {
		return nil, fmt.Errorf("%.60q is not one JSON object: %w", line, err)
	}
	record := map[string]string{}
	for name, raw := range object {
		// Firmware often puts each chip's values in an object of their own.
		var inner map[string]json.RawMessage
		if raw[0] == '{' && json.Unmarshal(raw, &inner) == nil {
			for key, raw := range inner {
				record[name+"."+key] = jsonCell(view, name+"."+key, raw)
			}
		}
		record[name] = jsonCell(view, name, raw)
	}
	return record, nil
}

func jsonCell(view dataset.View, name string, raw json.RawMessage) string {
	text := string(raw)
	if raw[0] == '"' {
		_ = json.Unmarshal(raw, &text) // the whole object has parsed
		return text
	}
	if digit, isBool := map[string]string{"false": "0", "true": "1"}[text]; isBool {
		if _, err := view.Record(map[string]string{name: text}); err != nil {
			return digit // the column is numeric
		}
	}
	return text
}

// parseFrame reads a PNG or JPEG image, cuts the crop from it and scales that to
// the scene.
func (in *Inputs) parseFrame(data []byte) (r Reading) {
	frame, err := dataset.DecodeFrame(data)
	if err != nil {
		return Reading{Err: err}
	}
	if c := in.Crop; c != nil {
		crop := image.Rect(c.X, c.Y, c.X+c.Width, c.Y+c.Height)
		whole, ok := frame.(interface {
			SubImage(image.Rectangle) image.Image
		})
		if !ok || !crop.In(frame.Bounds()) {
			return Reading{Err: fmt.Errorf("the crop %v leaves the frame %v: send larger frames, or change the crop", crop, frame.Bounds())}
		}
		frame = whole.SubImage(crop)
	}
	r.Values, r.Err = in.Scene.Frame(in.View, frame)
	return r
}

// parseMessage reads what came in one piece: a frame, a JSON object over any
// number of lines, or lines.
func (in *Inputs) parseMessage(data []byte, hint string) []Reading {
	arrived := time.Now()
	var readings []Reading
	switch trimmed := bytes.TrimSpace(data); {
	case len(data) > in.maxMessage():
		readings = []Reading{{Err: fmt.Errorf("a message is longer than %d bytes: send less at once", in.maxMessage())}}
	case in.camera():
		readings = []Reading{in.parseFrame(data)}
	case json.Valid(trimmed):
		readings = []Reading{in.parseLine(string(trimmed), hint)}
	default:
		for line := range strings.Lines(string(data)) {
			readings = append(readings, in.parseLine(line, hint))
		}
	}
	for i := range readings {
		readings[i].Arrived = arrived
	}
	return slices.DeleteFunc(readings, func(r Reading) bool { return errors.Is(r.Err, errNoReading) })
}

// parseLine reads a line under the last header that the node was sent.
func (in *Inputs) parseLine(line, hint string) Reading {
	in.mu.Lock()
	defer in.mu.Unlock()
	reading := parseLine(in.View, line, hint, in.header...)
	errors.As(reading.Err, &in.header)
	return reading
}

func (in *Inputs) maxMessage() int {
	if in.camera() {
		return MaxFrame
	}
	return 16 * MaxLine
}
