package input

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"patchwork/daemon/live/input/message"
	"patchwork/dataset"
	"patchwork/dataset/table"
	"patchwork/gossip/wire"
	"patchwork/internal/gapcode"
	"patchwork/internal/readings"
)

// A value far outside training is either a sensor's error code or a world that has
// changed. A code repeats exactly and stands alone, while a measurement varies and is
// reached by steps. These constants tell the two apart.
const (
	// farFactor is how far outside the training range a value must be to be doubted, as
	// a multiple of the range's width or magnitude. After 18 to 24, it doubts what is
	// below -18 or above 60. More would let 85 through, and less would doubt a heat wave.
	farFactor = 1.5
	// A value that is written as codes are, such as -127 or 99.9, is already doubted at
	// markerFactor times the range's width. Any negative value, if training had none, is
	// doubted at narrowFactor times that width, which matters for air pressure.
	markerFactor = 0.5
	narrowFactor = 10
	// Two values are near each other within this share of their distance from the range.
	nearShare = 1.0 / 3
	// A far value is believed if it is near the last one believed, or near this many
	// other far values. More would withstand sensors that have several codes, and lose
	// more readings at the start of a real shift.
	witnesses = 2
	// farMemory is how many distinct far values a column remembers.
	farMemory = 16
)

// valueRange is the least and the greatest of some values.
type valueRange struct {
	_         struct{} `cbor:",toarray"`
	Low, High float32
	// Known is false for the range of no values.
	Known bool
}

func (r valueRange) union(other valueRange) valueRange {
	if !r.Known || !other.Known {
		return cmp.Or(r, other)
	}
	return valueRange{Low: min(r.Low, other.Low), High: max(r.High, other.High), Known: true}
}

// distance returns how far a value lies outside the range.
func (r valueRange) distance(value float32) float64 {
	return max(float64(r.Low)-float64(value), float64(value)-float64(r.High), 0)
}

// isFar reports whether a value is to be doubted. A range that has nothing but zero
// gives no sense of scale, so nothing is far from it.
func (r valueRange) isFar(value float32) bool {
	low, high := float64(r.Low), float64(r.High)
	scale := max(high-low, high, -low)
	reach := farFactor * scale
	switch {
	case scale == 0 || r.distance(value) == 0:
		return false
	case gapcode.Value{Number: float64(value)}.IsMarker(value > r.High):
		reach = markerFactor * (high - low)
	case value < 0 && low >= 0:
		reach = min(reach, narrowFactor*(high-low))
	}
	return r.distance(value) > reach
}

func (r valueRange) String() string { return fmt.Sprint(r.Low, " to ", r.High) }

// column reads one column's values, and remembers enough of them to judge the next.
type column struct {
	dataset.Column
	// inKit is the range of the kit's rows. Trained includes the recorded readings.
	inKit, trained valueRange
	// named says that some message has had a value for the column.
	named bool
	// last is the last value believed, and far the latest distinct values far from training.
	last float32
	far  []float32
}

func newColumns(view dataset.View, kitRows readings.Readings) []*column {
	var columns []*column
	for i, values := range numericValues(view, kitRows) {
		c := &column{Column: view.Columns[i], inKit: rangeOf(values)}
		c.setRecorded(valueRange{})
		columns = append(columns, c)
	}
	return columns
}

// setRecorded takes the range of the recorded readings. What was believed under another
// range, or under none, may have been a code, so it is forgotten.
func (c *column) setRecorded(recorded valueRange) {
	c.trained, c.last, c.far = c.inKit.union(recorded), float32(math.NaN()), nil
}

// read returns a cell's value, or NaN for a gap. With either it may return something
// to warn of, and the warning's code.
func (c *column) read(cell message.Cell, checkRange bool) (value float32, code string, err error) {
	gap := float32(math.NaN())
	c.named = true
	value, err = c.Parse(cell.Text)
	_, isSwitch := table.Switch(cell.Text)
	switch {
	case cell.Err != nil || err != nil:
		return gap, wire.WarnBadValue, cmp.Or(cell.Err, err)
	case isGap(value) || len(c.Categories) > 0 || !checkRange:
		return value, "", nil
	case isSwitch && !table.IsNumber(cell.Text) && (c.trained.Low < 0 || c.trained.High > 1):
		err = fmt.Errorf("%.20q has no meaning, since training had %v: send numbers", cell.Text, c.trained)
		return gap, wire.WarnBadValue, err
	case !c.trained.isFar(value):
		c.last = value
		return value, "", nil
	case c.believes(value):
		c.last = value
		err = fmt.Errorf("values near %v are far outside the %v of training, but they vary, so they count: "+
			"label the new conditions and train again", value, c.trained)
		return value, wire.WarnDrift, err
	}
	err = fmt.Errorf("%v is far outside the %v of training, so it counts as a gap: check the sensor", value, c.trained)
	return gap, wire.WarnOutOfRange, err
}

// believes reports whether a far value is a measurement.
func (c *column) believes(value float32) bool {
	reach := nearShare * c.trained.distance(value)
	near := func(other float32) bool { return math.Abs(float64(value)-float64(other)) <= reach }
	c.far = slices.DeleteFunc(c.far, func(other float32) bool { return other == value })
	count := 0
	for _, other := range c.far {
		if near(other) {
			count++
		}
	}
	c.far = append(c.far[max(0, len(c.far)-farMemory+1):], value)
	return count >= witnesses || near(c.last)
}

// numericValues yields each column of a view with its values in some rows, gaps left
// out. A column with categories has none.
func numericValues(view dataset.View, rows readings.Readings) iter.Seq2[int, []float32] {
	return func(yield func(int, []float32) bool) {
		var values []float32
		offset := 0
		for i, c := range view.Columns {
			values = values[:0]
			hasNumbers := len(c.Categories) == 0 && offset < rows.Width
			for at := offset; at < len(rows.Values) && hasNumbers; at += rows.Width {
				if !isGap(rows.Values[at]) {
					values = append(values, rows.Values[at])
				}
			}
			if !yield(i, values) {
				return
			}
			offset += max(1, len(c.Categories))
		}
	}
}

func rangeOf(values []float32) valueRange {
	if len(values) == 0 {
		return valueRange{}
	}
	return valueRange{Low: slices.Min(values), High: slices.Max(values), Known: true}
}

// recordedRanges returns each column's range in some rows. What a node recorded before
// its first training was not checked, so the codes in them are left out, as in a file.
func recordedRanges(view dataset.View, rows readings.Readings) []valueRange {
	var ranges []valueRange
	for _, values := range numericValues(view, rows) {
		var extremes gapcode.Extremes
		for _, value := range values {
			extremes.Add(float64(value))
		}
		codes, _ := extremes.Codes()
		for _, code := range codes {
			values = slices.DeleteFunc(values, func(value float32) bool { return float64(value) == code.Number })
		}
		ranges = append(ranges, rangeOf(values))
	}
	return ranges
}

func isGap(value float32) bool { return math.IsNaN(float64(value)) }
