package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"patchwork/daemon/live/input/frame"
	"patchwork/daemon/live/input/message"
	"patchwork/dataset"
	"patchwork/dataset/table"
	"patchwork/gossip/wire"
	"patchwork/internal/readings"
	"patchwork/manifest"
)

const (
	// maxText caps a message that is not a frame, in bytes.
	maxText = 1 << 20
	// absentWindows is how many windows may pass before a column that no message has
	// named is a warning. Fewer would also blame a sensor that is only slow.
	absentWindows = 60
)

// These are the reasons to pass over a message, beside [message.ErrNoColumn].
var (
	errRetained = errors.New("the broker retained it and it bears no time, so it may be of any age")
	errNoFrame  = errors.New("it is not a PNG or JPEG image")
)

// An age says what is known of when a message was sent.
type age uint8

const (
	fresh      age = iota // just before it arrived
	retained              // at any time: the broker gives it to each new subscriber
	kept                  // while the node was away
	superseded            // as kept, and a later one on its topic was kept too
)

// received is a message on its way from a source to the intake.
type received struct {
	message.Message
	age age
	// time, if set, is the time of the readings that bear none of their own.
	time string
}

// intake turns messages into readings, and delivers them. It is safe for concurrent use.
type intake struct {
	faults  *faults
	memory  *memory
	started time.Time
	// format is replaced whole when the manifest changes.
	format atomic.Pointer[format]

	mu      sync.Mutex
	columns []*column
	clocks  *deviceClocks
	// passedOver counts the messages that were no readings, and overtaken the readings
	// that a later one made useless.
	passedOver, overtaken int64
}

// format is what the intake derives from a configuration.
type format struct {
	Config
	parser *message.Parser
	// places has, for each column that the parser knows, its place in the view. It knows no removed one.
	places []int
	zone   *time.Location
}

func newIntake(config Config, memory *memory, faults *faults) *intake {
	t := &intake{faults: faults, memory: memory, started: time.Now(), clocks: newDeviceClocks(memory)}
	var rows readings.Readings
	if config.Training != nil && !config.camera() {
		rows, _ = config.Training() // training reports a kit that cannot be read
	}
	t.columns = newColumns(config.View, rows)
	t.configure(config)
	t.setRecorded(memory.read().Ranges)
	return t
}

func (t *intake) configure(config Config) {
	f := &format{Config: config, zone: config.Scene.Location()}
	var read []dataset.Column
	fields := slices.Clone(config.Fields)
	for place, c := range config.View.Columns {
		if c.Removed {
			fields = slices.DeleteFunc(fields, func(field manifest.Field) bool { return field.Column == c.Name })
		} else {
			read, f.places = append(read, c), append(f.places, place)
		}
	}
	f.parser = message.NewParser(config.Node, read, fields)

	t.mu.Lock()
	defer t.mu.Unlock()
	all := newColumns(config.View, readings.Readings{})
	t.columns = append(t.columns, all[min(len(t.columns), len(all)):]...)
	for place, c := range config.View.Columns {
		t.columns[place].Column = c
	}
	t.format.Store(f)
}

func (c Config) maxMessage() int {
	if c.camera() {
		return frame.MaxBytes
	}
	return maxText
}

// take delivers the readings in a message, and returns the first fault. If ctx ends
// before all are delivered, it returns the context's error.
func (t *intake) take(ctx context.Context, m received) error {
	f := t.format.Load()
	switch {
	case len(m.Body) > f.maxMessage():
		return t.deliver(ctx, m, Reading{Err: f.tooLong()})
	case f.camera():
		return t.deliver(ctx, m, t.readFrame(f, m))
	}
	var first error
	for record := range f.parser.Records(m.Message) {
		err := t.deliver(ctx, m, t.readRecord(f, m, record))
		if err != nil && errors.Is(err, ctx.Err()) {
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}

// refuse delivers a fault that a source found before it had a message.
func (t *intake) refuse(ctx context.Context, err error) error {
	return t.deliver(ctx, received{Message: message.Message{Arrived: time.Now()}}, Reading{Err: err})
}

func (c Config) tooLong() error {
	return fmt.Errorf("a message is longer than %d MB: send less at once", c.maxMessage()>>20)
}

// deliver hands a reading to the daemon, unless it is only to be counted.
func (t *intake) deliver(ctx context.Context, m received, r Reading) error {
	f := t.format.Load()
	r.Arrived, r.topic = m.Arrived, m.Topic
	if m.age == retained && r.Time.IsZero() && !isPassedOver(r.Err) {
		r = Reading{Arrived: m.Arrived, topic: m.Topic, Err: errRetained}
	}
	switch {
	case f.rehearsal:
	case isPassedOver(r.Err):
		t.mu.Lock()
		defer t.mu.Unlock()
		t.passedOver++
		return r.Err
	case m.age == superseded && r.Time.IsZero() && r.Err == nil:
		// With no time it could only count for the present, which a later one tells better.
		t.mu.Lock()
		defer t.mu.Unlock()
		t.overtaken++
		return nil
	case r.Err != nil && strings.Trim(m.Topic, "/") != "":
		r.Err = fmt.Errorf("on %.60q: %w", m.Topic, r.Err)
	}
	return f.Deliver(ctx, r)
}

func isPassedOver(err error) bool {
	return errors.Is(err, message.ErrNoColumn) || errors.Is(err, errRetained) || errors.Is(err, errNoFrame)
}

func (t *intake) readFrame(f *format, m received) Reading {
	// A source that is not the camera's alone also brings its status and the like.
	if m.Order == nil && !frame.Starts(m.Body) {
		return Reading{Err: errNoFrame}
	}
	at, err := t.readTime(f, m, m.time)
	if err != nil {
		return Reading{Err: err}
	}
	values, size, err := frame.Camera{Scene: f.Scene, View: f.View, Crop: f.Crop}.Read(m.Body)
	return Reading{Values: values, Time: at, Err: err, frameSize: fmt.Sprintf("%dx%d", size.X, size.Y)}
}

// readRecord makes a reading of a record. A value that cannot be used is a gap, and
// the others still count.
func (t *intake) readRecord(f *format, m received, record message.Record) Reading {
	if record.Err != nil {
		return Reading{Err: record.Err}
	}
	at, err := t.readTime(f, m, cmp.Or(record.Time, m.time))
	if err != nil {
		return Reading{Err: err}
	}
	r := Reading{Time: at}
	t.mu.Lock()
	defer t.mu.Unlock()
	cells := slices.Repeat([]float32{float32(math.NaN())}, len(t.columns))
	usable := false
	for _, i := range slices.Sorted(maps.Keys(record.Cells)) {
		c := t.columns[f.places[i]]
		value, code, err := c.read(record.Cells[i], !slices.Contains(f.Unchecked, c.Name))
		if err != nil {
			err = fmt.Errorf("column %s: %w", table.Printable(c.Name), err)
			t.faults.note(code+" "+c.Name, code, err)
		}
		if isGap(value) {
			r.noteGap(c.Name, err)
		}
		cells[f.places[i]], usable = value, usable || !isGap(value)
	}
	r.Values = f.View.Reading(cells)
	if usable {
		r.Err = nil
	}
	return r
}

// noteGap records why a column has no value. The first such cause is also the
// reading's, should it have no value at all.
func (r *Reading) noteGap(column string, cause error) {
	if cause == nil {
		cause = fmt.Errorf("column %s: the sensor says that it has no value", table.Printable(column))
	}
	if r.gaps == nil {
		r.gaps = map[string]string{}
	}
	r.gaps[column] = cause.Error()
	r.Err = cmp.Or(r.Err, cause)
}

// readTime returns the zero time for no text.
func (t *intake) readTime(f *format, m received, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	stamp, err := table.ParseStamp(text)
	switch {
	case err != nil:
		return time.Time{}, fmt.Errorf("%w; or ignore it, with the field time=none", err)
	case stamp.Zoned || f.Scene.Zone != "":
		return stamp.In(f.zone, m.Arrived), nil
	}
	return t.clocks.toUTC(m, stamp.Time, f.Late)
}

// learn takes the ranges of the labelled readings that the node has recorded, as those
// that a model was trained on.
func (t *intake) learn(model wire.Hash) {
	f := t.format.Load()
	rows, err := f.Recorded()
	if err != nil {
		return // the journal reports it, and the old ranges stand
	}
	ranges := recordedRanges(f.View, rows)
	t.setRecorded(ranges)
	t.faults.clearCode(wire.WarnDrift)
	t.faults.clearCode(wire.WarnOutOfRange)
	t.memory.update(func(l *learned) { l.Model, l.Ranges = model, ranges })
}

func (t *intake) setRecorded(ranges []valueRange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range min(len(ranges), len(t.columns)) {
		t.columns[i].setRecorded(ranges[i])
	}
}

func (t *intake) describe(health *wire.Health) {
	f := t.format.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	health.PassedOver = t.passedOver
	health.Readings += t.overtaken

	// A node that hears nothing at all gets the daemon's own warning.
	absent := slices.IndexFunc(t.columns, func(c *column) bool { return !c.named && !c.Removed })
	hears := t.passedOver > 0 || slices.ContainsFunc(t.columns, func(c *column) bool { return c.named })
	if absent >= 0 && hears && time.Since(t.started) > absentWindows*f.Window+f.Hold {
		cause := fmt.Errorf("messages come, but none has named the column %s: see them with patchworkd --test, "+
			"and give the column a field", table.Printable(t.columns[absent].Name))
		health.Warnings = append(health.Warnings, wire.Warn(wire.WarnNoReadings, cause))
	}
}
