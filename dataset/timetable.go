package dataset

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/binary"
	"io"
	"strings"
	"time"

	"patchwork/internal/readings"
)

// NoTime stands in a timetable for a row that has no time.
const NoTime = readings.NoTime

const (
	// A timetable travels in the manifest. A regular one takes a few bytes, and an irregular one is
	// rounded until it takes smallTimetable bytes, but never to more than a step. One that then takes
	// more than largeTimetable is left out. Higher limits would make a manifest slower on a radio.
	smallTimetable, largeTimetable = 32 << 10, 512 << 10
	// maxTimetableBytes caps a timetable once it is unpacked.
	maxTimetableBytes = 1 << 27
)

// Timetable returns the time of each sample from a table, in microseconds, or nil if the table had
// none. The times are Unix times if the scene is Dated. Each call unpacks them anew.
func (s Scene) Timetable() []int64 {
	if s.Times == "" {
		return nil
	}
	unpacker := flate.NewReader(base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(s.Times)))
	steps, _ := io.ReadAll(io.LimitReader(unpacker, maxTimetableBytes)) // The manifest's checks notice a short one.
	var times []int64
	var last int64
	for {
		step, size := binary.Varint(steps)
		if size <= 0 {
			return times
		}
		last += step
		times, steps = append(times, last), steps[size:]
	}
}

// packTimes returns times as [Scene.Times] holds them, or "" if they are too many and too irregular.
func packTimes(times []int64, step int64) string {
	var text string
	for _, unit := range []int64{1, time.Millisecond.Microseconds(), time.Second.Microseconds(), step} {
		text = packRounded(times, min(unit, step))
		if len(text) <= smallTimetable {
			break
		}
	}
	if len(text) > largeTimetable {
		return ""
	}
	return text
}

func packRounded(times []int64, unit int64) string {
	var steps []byte
	var last int64
	for _, t := range times {
		if t != NoTime {
			t = floorTo(t, unit)
		}
		steps = binary.AppendVarint(steps, t-last) // It may wrap around, and then wraps back in the sum.
		last = t
	}
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.DefaultCompression) // The level is valid, and a buffer cannot fail.
	_, _ = packer.Write(steps)
	_ = packer.Close()
	return base64.RawStdEncoding.EncodeToString(packed.Bytes())
}

func floorTo(t, unit int64) int64 { return t - (t%unit+unit)%unit }

// Window returns the length of window that suits the scene's table, or 0 if that had no times. A
// logger's step is seldom exact, so a step that is near a round length is taken for that length.
func (s Scene) Window() time.Duration {
	const tolerance = 25 // one part in so many
	step := time.Duration(s.StepUS) * time.Microsecond
	if s.Values > 0 {
		return step
	}
	for _, unit := range []time.Duration{time.Second / 10, time.Second, time.Minute, time.Hour} {
		for _, count := range []time.Duration{1, 2, 5, 10, 15, 20, 30} {
			if (step - count*unit).Abs() <= step/tolerance {
				return count * unit
			}
		}
	}
	return step.Round(time.Millisecond)
}

// TrainingLookback returns how many earlier windows a training row carries.
func (s Scene) TrainingLookback() int {
	if s.EachWindow {
		return 0
	}
	return s.Lookback
}

// WithPast returns a node's readings of a table's samples with their past. r starts with the sample first,
// and its leading rows serve only as the past of the others, so there are at most Lookback of them.
// timetable is the scene's.
func (s Scene) WithPast(r readings.Readings, timetable []int64, first, leading int) readings.Readings {
	if s.Lookback == 0 || r.Len() == 0 {
		return r
	}
	r.EachWindow = s.EachWindow
	return r.WithPast(s.Lookback, timetable[first:], s.StepUS, upTo(r.Len())[leading:])
}

// Examples returns a view's training and test readings with their past, as a node with a kit has them.
func (s *Set) Examples(v View) (train, test readings.Readings) {
	train, test = s.Train.Readings(v), s.Test.Readings(v)
	if s.Scene.Lookback == 0 {
		return train, test
	}
	rows, timetable := train.Len(), s.Scene.Timetable()
	all := s.Scene.WithPast(readings.Concat(train, test), timetable, 0, 0)
	if s.Scene.TrainingLookback() > 0 {
		train = all.Slice(0, rows)
	}
	return train, all.Slice(rows, all.Len())
}

// recordTimes puts the times of the set's samples in its scene.
func (s *Set) recordTimes() {
	if s.Scene.StepUS > 0 {
		s.Scene.Times = packTimes(append(s.Train.timetable(), s.Test.timetable()...), s.Scene.StepUS)
	}
}

func (p Part) timetable() []int64 {
	times := make([]int64, p.Len())
	for row := range times {
		times[row] = NoTime
		if p.times != nil {
			times[row] = p.times[p.place(row)]
		}
	}
	return times
}
